// Two stages on different devices.
!v = tensor<8xf32>
func.func @main(%x: !v) -> !v {
  %a = call @square(%x) {plait.stage = "first", plait.devices = array<i64: 0>} : (!v) -> !v
  %b = call @square(%a) {plait.stage = "second", plait.devices = array<i64: 1>} : (!v) -> !v
  return %b : !v
}
func.func private @square(%x: !v) -> !v {
  %y = stablehlo.multiply %x, %x : !v
  return %y : !v
}

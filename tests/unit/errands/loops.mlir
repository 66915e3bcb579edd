// A loop of the host's around a product and a resident loop; then a sort, a branch and an FFT.
!m = tensor<24x24xf32>
!f = tensor<f32>
!i = tensor<i32>
func.func @main(%x: !m) -> (!m, tensor<24x13xcomplex<f32>>, !f) {
  %zero = stablehlo.constant dense<0> : !i
  %one = stablehlo.constant dense<1> : !i
  %two = stablehlo.constant dense<2> : !i
  %tenth = stablehlo.constant dense<0.1> : !f
  %outer:2 = stablehlo.while(%n = %zero, %v = %x) : !i, !m cond {
    %go = stablehlo.compare LT, %n, %two : (!i, !i) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %product = stablehlo.dot_general %v, %x, contracting_dims = [1] x [0] : (!m, !m) -> !m
    %sorted = "stablehlo.sort"(%product) ({
    ^bb0(%a: !f, %b: !f):
      %less = stablehlo.compare LT, %a, %b : (!f, !f) -> tensor<i1>
      stablehlo.return %less : tensor<i1>
    }) {dimension = 1 : i64} : (!m) -> !m
    %next = stablehlo.add %n, %one : !i
    stablehlo.return %next, %sorted : !i, !m
  }
  %sum = stablehlo.reduce(%x init: %tenth) applies stablehlo.add across dimensions = [0, 1] : (!m, !f) -> !f
  %inner = stablehlo.while(%s = %sum) : !f cond {
    %go = stablehlo.compare GT, %s, %tenth : (!f, !f) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %smaller = stablehlo.multiply %s, %tenth : !f
    stablehlo.return %smaller : !f
  }
  %chosen = "stablehlo.case"(%outer#0) ({
    stablehlo.return %x : !m
  }, {
    %root = stablehlo.sqrt %outer#1 : !m
    stablehlo.return %root : !m
  }) : (!i) -> !m
  %spectrum = stablehlo.fft %x, type = RFFT, length = [24] : (!m) -> tensor<24x13xcomplex<f32>>
  return %chosen, %spectrum, %inner : !m, tensor<24x13xcomplex<f32>>, !f
}

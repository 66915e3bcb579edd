module @sharded {
  sdy.mesh @mesh = <["x"=4, "y"=2]>
  sdy.mesh @reversed = <["z"=8], device_ids=[7, 6, 5, 4, 3, 2, 1, 0]>
  sdy.mesh @one = <[], device_ids=[3]>
  func.func @main(%x: tensor<8xf8E5M2> {
      sdy.sharding = #sdy.sharding<@mesh, [{"x":(1)2, ?}], replicated={"y"}>}) -> tensor<8xf8E5M2> {
    %0 = sdy.sharding_constraint %x <@mesh, [{?}], unreduced={"x"}> : tensor<8xf8E5M2>
    %1 = sdy.reshard %0 <@reversed, [{"z"}]> : tensor<8xf8E5M2>
    %2 = sdy.sharding_constraint %1 <mesh<["w"=8]>, [{}]> : tensor<8xf8E5M2>
    %3 = sdy.propagation_barrier %2 allowed_direction=BACKWARD : tensor<8xf8E5M2>
    sdy.sharding_group %3 group_id=5 : tensor<8xf8E5M2>
    %4 = sdy.manual_computation(%3) in_shardings=[<@mesh, [{"x", "y"}]>]
        out_shardings=[<@mesh, [{"y"}], unreduced={"x"}>] manual_axes={"x", "y"} (%a: tensor<1xf8E5M2>) {
      %b = stablehlo.broadcast_in_dim %a, dims = [0] : (tensor<1xf8E5M2>) -> tensor<4xf8E5M2>
      sdy.return %b : tensor<4xf8E5M2>
    } : (tensor<8xf8E5M2>) -> tensor<8xf8E5M2>
    %5 = stablehlo.after_all : !stablehlo.token
    %6 = sdy.manual_computation(%5) in_shardings=[<@mesh, []>] out_shardings=[<@mesh, []>]
        manual_axes={"y"} (%t: !stablehlo.token) {
      sdy.return %t : !stablehlo.token
    } : (!stablehlo.token) -> !stablehlo.token
    return %4 : tensor<8xf8E5M2>
  }
}

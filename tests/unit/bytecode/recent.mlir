// What VHLO has gained since 1.0.0.
!f = tensor<f32>
!m = tensor<2x3xf32>

module @recent {
  func.func public @main(%m: !m, %at: tensor<4x2x1xi32>, %pair: tensor<2xi64>) {
    %0 = stablehlo.tan %m : !m
    %1 = stablehlo.constant dense<[0.5, 2.0]> : tensor<2xf8E4M3>
    %2 = stablehlo.constant dense<[0.5, 2.0]> : tensor<2xf8E3M4>
    %3 = stablehlo.constant dense<[0.5, 2.0]> : tensor<2xf8E8M0FNU>
    %4 = "stablehlo.gather"(%m, %at) {dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [1], operand_batching_dims = [0], start_indices_batching_dims = [1], start_index_map = [1], index_vector_dim = 2>, slice_sizes = array<i64: 1, 1>} : (!m, tensor<4x2x1xi32>) -> tensor<4x2xf32>
    %5 = "stablehlo.dynamic_gather"(%m, %at, %pair) {dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [1], operand_batching_dims = [0], start_indices_batching_dims = [1], start_index_map = [1], index_vector_dim = 2>} : (!m, tensor<4x2x1xi32>, tensor<2xi64>) -> tensor<4x2xf32>
    %6 = "stablehlo.scatter"(%m, %at, %4) ({
    ^bb0(%a: !f, %b: !f):
      stablehlo.return %b : !f
    }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [1], input_batching_dims = [0], scatter_indices_batching_dims = [1], scatter_dims_to_operand_dims = [1], index_vector_dim = 2>, indices_are_sorted = true} : (!m, tensor<4x2x1xi32>, tensor<4x2xf32>) -> !m
    %7:2 = "stablehlo.all_gather"(%m, %0) {all_gather_dim = 0 : i64, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (!m, !m) -> (tensor<4x3xf32>, tensor<4x3xf32>)
    %8 = stablehlo.custom_call @target(%m) {api_version = 4 : i32, backend_config = {big = 18446744073709551615 : ui64, lower = true, name = "x", scale = -0.25 : f64, side = 76 : ui8}} : (!m) -> !m
    return
  }
}

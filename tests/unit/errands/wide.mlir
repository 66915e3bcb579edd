// Enough work to be shared among threads.
func.func @main(%x: tensor<512xf32>) -> tensor<512xf32> {
  %rows = stablehlo.broadcast_in_dim %x, dims = [0] : (tensor<512xf32>) -> tensor<512x512xf32>
  %columns = stablehlo.broadcast_in_dim %x, dims = [1] : (tensor<512xf32>) -> tensor<512x512xf32>
  %ratios = stablehlo.divide %rows, %columns : tensor<512x512xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sums = stablehlo.reduce(%ratios init: %zero) applies stablehlo.add across dimensions = [1]
      : (tensor<512x512xf32>, tensor<f32>) -> tensor<512xf32>
  return %sums : tensor<512xf32>
}

module @model {
  func.func public @main(%x: tensor<8x16xf32>) -> tensor<8x16xf32> {
    %rows = stablehlo.iota dim = 0 : tensor<16x16xf32>
    %columns = stablehlo.iota dim = 1 : tensor<16x16xf32>
    %products = stablehlo.multiply %rows, %columns : tensor<16x16xf32>
    %weights = stablehlo.sqrt %products : tensor<16x16xf32>
    %first = stablehlo.dot_general %x, %weights, contracting_dims = [1] x [0]
        : (tensor<8x16xf32>, tensor<16x16xf32>) -> tensor<8x16xf32>
    %hidden = stablehlo.tanh %first : tensor<8x16xf32>
    %second = stablehlo.dot_general %hidden, %weights, contracting_dims = [1] x [0]
        : (tensor<8x16xf32>, tensor<16x16xf32>) -> tensor<8x16xf32>
    return %second : tensor<8x16xf32>
  }
}

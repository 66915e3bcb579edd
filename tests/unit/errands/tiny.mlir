// Small enough for the evaluator. Its constants are folded, and they round or are subnormal.
func.func @main(%x: tensor<6xf32> {tf.aliasing_output = 0 : i32}) -> (tensor<6xf32>, tensor<6xf32>) {
  %tenth = stablehlo.constant dense<0.1> : tensor<6xf32>
  %three = stablehlo.constant dense<3.0> : tensor<6xf32>
  %least = stablehlo.constant dense<1.0e-40> : tensor<6xf32>
  %ratio = stablehlo.divide %tenth, %three : tensor<6xf32>
  %less = stablehlo.multiply %least, %tenth : tensor<6xf32>
  %scaled = stablehlo.multiply %x, %ratio : tensor<6xf32>
  %y = stablehlo.exponential %scaled : tensor<6xf32>
  %z = stablehlo.multiply %x, %less : tensor<6xf32>
  return %y, %z : tensor<6xf32>, tensor<6xf32>
}

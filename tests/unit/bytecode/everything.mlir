// Every operation that VHLO 1.0.0 shares with Plait, with attributes that are not the defaults.
!f = tensor<f32>
!i = tensor<i32>
!v = tensor<3xf32>
!m = tensor<2x3xf32>
!n = tensor<2x3xi32>
!z = tensor<2x3xcomplex<f32>>
!pair = tensor<2xi64>
!token = !stablehlo.token

module @everything attributes {mhlo.num_partitions = 1 : i32, test.note = "kept"} {
  func.func public @main(%m: !m {tf.aliasing_output = 0 : i32}, %s: !f, %v: !v {jax.buffer_donor = true})
      -> (!m {jax.result_info = "result"}) {
    %0 = stablehlo.negate %m {test.scale = 2.5 : f32, test.list = [-1 : i8, "two"]} : !m loc("outer"(callsite("inner"("model.py":12:5 to :9) at "train.py":40:1)))
    %1 = stablehlo.abs %0 : !m loc(callsite(unknown at fused["name", "train.py":41:2]))
    return %1 : !m
  }

  func.func private @elementwise(%m: !m, %n: !n, %s: !f) {
    %0 = stablehlo.sign %m : !m
    %1 = stablehlo.ceil %m : !m
    %2 = stablehlo.floor %m : !m
    %3 = stablehlo.round_nearest_afz %m : !m
    %4 = stablehlo.round_nearest_even %m : !m
    %5 = stablehlo.sqrt %m : !m
    %6 = stablehlo.rsqrt %m : !m
    %7 = stablehlo.cbrt %m : !m
    %8 = stablehlo.exponential %m : !m
    %9 = stablehlo.exponential_minus_one %m : !m
    %10 = stablehlo.log %m : !m
    %11 = stablehlo.log_plus_one %m : !m
    %12 = stablehlo.logistic %m : !m
    %13 = stablehlo.sine %m : !m
    %14 = stablehlo.cosine %m : !m
    %15 = stablehlo.tanh %m : !m
    %16 = stablehlo.add %m, %0 : !m
    %17 = stablehlo.multiply %m, %0 : !m
    %18 = stablehlo.maximum %m, %0 : !m
    %19 = stablehlo.minimum %m, %0 : !m
    %20 = stablehlo.subtract %m, %0 : !m
    %21 = stablehlo.divide %m, %0 : !m
    %22 = stablehlo.remainder %m, %0 : !m
    %23 = stablehlo.power %m, %0 : !m
    %24 = stablehlo.atan2 %m, %0 : !m
    %25 = stablehlo.not %n : !n
    %26 = stablehlo.popcnt %n : !n
    %27 = stablehlo.count_leading_zeros %n : !n
    %28 = stablehlo.and %n, %25 : !n
    %29 = stablehlo.or %n, %25 : !n
    %30 = stablehlo.xor %n, %25 : !n
    %31 = stablehlo.shift_left %n, %25 : !n
    %32 = stablehlo.shift_right_arithmetic %n, %25 : !n
    %33 = stablehlo.shift_right_logical %n, %25 : !n
    %34 = stablehlo.is_finite %m : (!m) -> tensor<2x3xi1>
    %35 = stablehlo.select %34, %m, %0 : tensor<2x3xi1>, !m
    %36 = stablehlo.complex %m, %0 : !z
    %37 = stablehlo.real %36 : (!z) -> !m
    %38 = stablehlo.imag %36 : (!z) -> !m
    %39 = stablehlo.reduce_precision %m, format = e5m10 : !m
    %40 = stablehlo.convert %m : (!m) -> !n
    %41 = stablehlo.compare LE, %n, %25, SIGNED : (!n, !n) -> tensor<2x3xi1>
    %42 = stablehlo.clamp %s, %m, %0 : (!f, !m, !m) -> !m
    %43 = stablehlo.bitcast_convert %m : (!m) -> tensor<2x3x2xui16>
    return
  }

  func.func private @constants() {
    %0 = stablehlo.constant dense<[true, false, false, true, true, false, true, false, false, true, true]> : tensor<11xi1>
    %1 = stablehlo.constant dense<[false, true, true]> : tensor<3xi1>
    %2 = stablehlo.constant dense<true> : tensor<20xi1>
    %3 = stablehlo.constant dense<false> : tensor<20xi1>
    %4 = stablehlo.constant dense<true> : tensor<i1>
    %5 = stablehlo.constant dense<> : tensor<0x3xf32>
    %6 = stablehlo.constant dense<[-8, 7, -1]> : tensor<3xi4>
    %7 = stablehlo.constant dense<-3> : tensor<5xi4>
    %8 = stablehlo.constant dense<[15, 1]> : tensor<2xui4>
    %9 = stablehlo.constant dense<(1.5, -2.0)> : tensor<2xcomplex<f64>>
    %10 = stablehlo.constant dense<[0x7FC00001, 0xFF800000]> : tensor<2xf32>
    %11 = stablehlo.constant dense<2.0> : tensor<1000000x1000000xf64>
    %12 = stablehlo.constant dense<[-1, 2]> : tensor<2xi8>
    %13 = stablehlo.constant dense<[-1, 2]> : tensor<2xi16>
    %14 = stablehlo.constant dense<[-1, 2]> : tensor<2xi32>
    %15 = stablehlo.constant dense<[-1, 2]> : tensor<2xi64>
    %16 = stablehlo.constant dense<[1, 200]> : tensor<2xui8>
    %17 = stablehlo.constant dense<[1, 200]> : tensor<2xui16>
    %18 = stablehlo.constant dense<[1, 200]> : tensor<2xui32>
    %19 = stablehlo.constant dense<[1, 200]> : tensor<2xui64>
    %20 = stablehlo.constant dense<[0.5, -3.0]> : tensor<2xf8E4M3FN>
    %21 = stablehlo.constant dense<[0.5, -3.0]> : tensor<2xf8E5M2>
    %22 = stablehlo.constant dense<[0.5, -3.0]> : tensor<2xf8E4M3FNUZ>
    %23 = stablehlo.constant dense<[0.5, -3.0]> : tensor<2xf8E5M2FNUZ>
    %24 = stablehlo.constant dense<[0.5, -3.0]> : tensor<2xf8E4M3B11FNUZ>
    %25 = stablehlo.constant dense<[0.5, -3.0]> : tensor<2xbf16>
    %26 = stablehlo.constant dense<[0.5, -3.0]> : tensor<2xf16>
    return
  }

  func.func private @views(%m: !m, %v: !v, %s: !f, %i: !i, %at: tensor<4x1xi32>, %pair: !pair) {
    %0 = stablehlo.iota dim = 1 : !m
    %1 = stablehlo.broadcast_in_dim %v, dims = [1] : (!v) -> !m
    %2 = stablehlo.reshape %m : (!m) -> tensor<6xf32>
    %3 = stablehlo.transpose %m, dims = [1, 0] : (!m) -> tensor<3x2xf32>
    %4 = stablehlo.reverse %m, dims = [1] : !m
    %5 = stablehlo.slice %m [1:2, 0:3:2] : (!m) -> tensor<1x2xf32>
    %6 = stablehlo.pad %m, %s, low = [-1, 0], high = [2, 1], interior = [0, 2] : (!m, !f) -> tensor<3x8xf32>
    %7 = stablehlo.concatenate %m, %0, dim = 1 : (!m, !m) -> tensor<2x6xf32>
    %8 = stablehlo.dynamic_slice %m, %i, %i, sizes = [1, 2] : (!m, !i, !i) -> tensor<1x2xf32>
    %9 = stablehlo.dynamic_update_slice %m, %5, %i, %i : (!m, tensor<1x2xf32>, !i, !i) -> !m
    %10 = "stablehlo.gather"(%m, %at) {dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [1], index_vector_dim = 1>, slice_sizes = array<i64: 1, 2>, indices_are_sorted = true} : (!m, tensor<4x1xi32>) -> tensor<4x2xf32>
    %11 = "stablehlo.scatter"(%m, %at, %10) ({
    ^bb0(%a: !f, %b: !f):
      %c = stablehlo.add %a, %b : !f
      stablehlo.return %c : !f
    }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [1], index_vector_dim = 1>, unique_indices = true} : (!m, tensor<4x1xi32>, tensor<4x2xf32>) -> !m
    %12 = stablehlo.get_dimension_size %m, dim = 1 : (!m) -> !i
    %13 = stablehlo.dynamic_iota %pair, dim = 1 : (!pair) -> !m
    %14 = stablehlo.dynamic_broadcast_in_dim %v, %pair, dims = [1] : (!v, !pair) -> !m
    %15 = stablehlo.dynamic_reshape %2, %pair : (tensor<6xf32>, !pair) -> !m
    %16 = "stablehlo.dynamic_gather"(%m, %at, %pair) {dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [1], index_vector_dim = 1>} : (!m, tensor<4x1xi32>, !pair) -> tensor<4x2xf32>
    %17 = stablehlo.real_dynamic_slice %m, %pair, %pair, %pair : (!m, !pair, !pair, !pair) -> tensor<1x2xf32>
    %18 = stablehlo.dynamic_pad %m, %s, %pair, %pair, %pair : (!m, !f, !pair, !pair, !pair) -> tensor<4x5xf32>
    return
  }

  func.func private @reductions(%m: !m, %v: !v, %s: !f) {
    %0 = stablehlo.reduce(%m init: %s) applies stablehlo.add across dimensions = [0] : (!m, !f) -> !v
    %1 = "stablehlo.reduce_window"(%m, %s) ({
    ^bb0(%a: !f, %b: !f):
      %c = stablehlo.maximum %a, %b : !f
      stablehlo.return %c : !f
    }) {window_dimensions = array<i64: 1, 2>, window_strides = array<i64: 2, 1>, base_dilations = array<i64: 3, 1>, window_dilations = array<i64: 1, 2>, padding = dense<[[0, 1], [2, -1]]> : tensor<2x2xi64>} : (!m, !f) -> tensor<3x2xf32>
    %2 = "stablehlo.sort"(%m) ({
    ^bb0(%a: !f, %b: !f):
      %c = stablehlo.compare GT, %a, %b, TOTALORDER : (!f, !f) -> tensor<i1>
      stablehlo.return %c : tensor<i1>
    }) {dimension = -1 : i64, is_stable = true} : (!m) -> !m
    %3 = "stablehlo.map"(%m, %2) ({
    ^bb0(%a: !f, %b: !f):
      %c = stablehlo.divide %a, %b : !f
      stablehlo.return %c : !f
    }) {dimensions = array<i64: 0, 1>} : (!m, !m) -> !m
    %4 = "stablehlo.select_and_scatter"(%m, %1, %s) ({
    ^bb0(%a: !f, %b: !f):
      %c = stablehlo.compare GT, %a, %b, TOTALORDER : (!f, !f) -> tensor<i1>
      stablehlo.return %c : tensor<i1>
    }, {
    ^bb0(%a: !f, %b: !f):
      %c = stablehlo.add %a, %b : !f
      stablehlo.return %c : !f
    }) {window_dimensions = array<i64: 2, 3>, window_strides = array<i64: 1, 2>, padding = dense<1> : tensor<2x2xi64>} : (!m, tensor<3x2xf32>, !f) -> !m
    %5:3 = "stablehlo.batch_norm_training"(%m, %v, %v) {epsilon = 0.125 : f32, feature_index = 1 : i64} : (!m, !v, !v) -> (!m, !v, !v)
    %6 = "stablehlo.batch_norm_inference"(%m, %v, %v, %5#1, %5#2) {epsilon = 0.125 : f32, feature_index = 1 : i64} : (!m, !v, !v, !v, !v) -> !m
    %7:3 = "stablehlo.batch_norm_grad"(%m, %v, %5#1, %5#2, %6) {epsilon = 0.125 : f32, feature_index = 1 : i64} : (!m, !v, !v, !v, !m) -> (!m, !v, !v)
    return
  }

  func.func private @numerics(%m: !m, %s: !f, %square: tensor<3x3xf32>, %image: tensor<4x9x2xf32>, %kernel: tensor<6x2x2xf32>, %padding: tensor<1x2xi64>, %state: tensor<2xui64>) {
    %0 = stablehlo.transpose %m, dims = [1, 0] : (!m) -> tensor<3x2xf32>
    %1 = stablehlo.dot_general %m, %0, batching_dims = [0] x [1], contracting_dims = [1] x [0], precision = [HIGH, HIGHEST] : (!m, tensor<3x2xf32>) -> tensor<2xf32>
    %2 = "stablehlo.convolution"(%image, %kernel) {dimension_numbers = #stablehlo.conv<[f, 0, b]x[o, 0, i]->[0, b, f]>, window_strides = array<i64: 4>, lhs_dilation = array<i64: 2>, rhs_dilation = array<i64: 3>, window_reversal = array<i1: true>, feature_group_count = 2 : i64, batch_group_count = 1 : i64, padding = dense<[[1, 2]]> : tensor<1x2xi64>} : (tensor<4x9x2xf32>, tensor<6x2x2xf32>) -> tensor<5x2x6xf32>
    %3 = "stablehlo.dynamic_conv"(%image, %kernel, %padding) {dimension_numbers = #stablehlo.conv<[f, 0, b]x[o, 0, i]->[0, b, f]>, window_strides = array<i64: 4>, lhs_dilation = array<i64: 2>, rhs_dilation = array<i64: 3>, window_reversal = array<i1: true>, feature_group_count = 2 : i64, batch_group_count = 1 : i64} : (tensor<4x9x2xf32>, tensor<6x2x2xf32>, tensor<1x2xi64>) -> tensor<5x2x6xf32>
    %4 = stablehlo.fft %m, type = RFFT, length = [3] : (!m) -> tensor<2x2xcomplex<f32>>
    %5 = stablehlo.cholesky %square, lower = true : tensor<3x3xf32>
    %6 = "stablehlo.triangular_solve"(%square, %m) {left_side = false, lower = true, unit_diagonal = false, transpose_a = #stablehlo<transpose ADJOINT>} : (tensor<3x3xf32>, !m) -> !m
    %7 = stablehlo.constant dense<[2, 3]> : !pair
    %8 = stablehlo.rng %s, %s, %7, distribution = NORMAL : (!f, !f, !pair) -> !m
    %9:2 = stablehlo.rng_bit_generator %state, algorithm = PHILOX : (tensor<2xui64>) -> (tensor<2xui64>, !n)
    return
  }

  func.func private @same(%m: !m) -> !m {
    return %m : !m
  }

  func.func private @control(%m: !m, %i: !i, %flag: tensor<i1>) {
    %0 = func.call @same(%m) : (!m) -> !m
    %1 = stablehlo.composite "test.same" %m {composite_attributes = {k = 3 : i64}, decomposition = @same, version = 2 : i32} : (!m) -> !m
    %2:2 = stablehlo.while(%count = %i, %sum = %m) : !i, !m cond {
      %more = stablehlo.compare LT, %count, %i, SIGNED : (!i, !i) -> tensor<i1>
      stablehlo.return %more : tensor<i1>
    } do {
      %next = "stablehlo.case"(%count) ({
        stablehlo.return %0 : !m
      }, {
        %added = stablehlo.add %sum, %1 : !m
        stablehlo.return %added : !m
      }) : (!i) -> !m
      stablehlo.return %count, %next : !i, !m
    }
    %3 = "stablehlo.if"(%flag) ({
      stablehlo.return %2#1 : !m
    }, {
      stablehlo.return %m : !m
    }) : (tensor<i1>) -> !m
    %4 = stablehlo.tuple %m, %i : tuple<!m, !i>
    %5 = stablehlo.get_tuple_element %4[1] : (tuple<!m, !i>) -> !i
    %6:2 = stablehlo.optimization_barrier %m, %5 : !m, !i
    %7:2 = stablehlo.custom_call @target(%i, %m) {api_version = 2 : i32, backend_config = "opaque", called_computations = [@same], has_side_effect = true, operand_layouts = [dense<> : tensor<0xindex>, dense<[0, 1]> : tensor<2xindex>], result_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<0> : tensor<1xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [0], operand_index = 1, operand_tuple_indices = []>]} : (!i, !m) -> (!m, !v)
    return
  }

  func.func private @transfers(%m: !m) {
    %0 = stablehlo.create_token : !token
    %1 = stablehlo.after_all %0, %0 : !token
    %2 = "stablehlo.send"(%m, %1) {channel_handle = #stablehlo.channel_handle<handle = 5, type = 2>, is_host_transfer = true} : (!m, !token) -> !token
    %3:2 = "stablehlo.recv"(%2) {channel_handle = #stablehlo.channel_handle<handle = 6, type = 3>, is_host_transfer = true} : (!token) -> (!m, !token)
    %4:2 = "stablehlo.infeed"(%3#1) {infeed_config = "in"} : (!token) -> (!m, !token)
    %5 = "stablehlo.outfeed"(%4#0, %4#1) {outfeed_config = "out"} : (!m, !token) -> !token
    %6 = stablehlo.partition_id : tensor<ui32>
    %7 = stablehlo.replica_id : tensor<ui32>
    %8 = "stablehlo.all_gather"(%m) {all_gather_dim = 1 : i64, replica_groups = dense<[[2, 0, 1]]> : tensor<1x3xi64>, channel_handle = #stablehlo.channel_handle<handle = 7, type = 0>, use_global_device_ids} : (!m) -> tensor<2x9xf32>
    %9 = "stablehlo.all_reduce"(%m) ({
    ^bb0(%a: !f, %b: !f):
      %c = stablehlo.add %a, %b : !f
      stablehlo.return %c : !f
    }) {replica_groups = dense<[[2, 0, 1]]> : tensor<1x3xi64>} : (!m) -> !m
    %10 = "stablehlo.all_to_all"(%m) {split_dimension = 1 : i64, concat_dimension = 0 : i64, split_count = 3 : i64, replica_groups = dense<[[2, 0, 1]]> : tensor<1x3xi64>} : (!m) -> tensor<6x1xf32>
    %11 = "stablehlo.reduce_scatter"(%m) ({
    ^bb0(%a: !f, %b: !f):
      %c = stablehlo.add %a, %b : !f
      stablehlo.return %c : !f
    }) {scatter_dimension = 1 : i64, replica_groups = dense<[[2, 0, 1]]> : tensor<1x3xi64>} : (!m) -> tensor<2x1xf32>
    %12 = "stablehlo.collective_broadcast"(%m) {replica_groups = dense<[[2, 0, 1]]> : tensor<1x3xi64>} : (!m) -> !m
    %13 = "stablehlo.collective_permute"(%m) {source_target_pairs = dense<[[0, 1], [1, 2]]> : tensor<2x2xi64>, channel_handle = #stablehlo.channel_handle<handle = 7, type = 0>} : (!m) -> !m
    return
  }
}

/* The operations, by the file that defines them. */
#ifndef PLAIT_EVAL_HANDLERS_H
#define PLAIT_EVAL_HANDLERS_H

#include "eval/job.h"

/* elementwise.c */
Handler eval_formula, eval_bitcast, eval_map;

/* rearrange.c */
Handler eval_constant, eval_iota, eval_dimension_size, eval_broadcast, eval_reshape, eval_transpose,
    eval_reverse, eval_slice, eval_real_dynamic_slice, eval_dynamic_slice,
    eval_dynamic_update_slice, eval_concatenate, eval_pad;

/* indexed.c */
Handler eval_gather, eval_scatter;

/* reduce.c */
Handler eval_reduce, eval_reduce_window;

/* window.c */
Handler eval_windows, eval_select_and_scatter;

/* contract.c */
Handler eval_dot, eval_convolution;

/* sort.c */
Handler eval_sort, eval_top_k;

/* fft.c */
Handler eval_fft;

/* linear.c */
Handler eval_cholesky, eval_triangular_solve;

/* batch_norm.c */
Handler eval_batch_norm, eval_batch_norm_grad;

/* random.c */
Handler eval_rng, eval_rng_bits;

/* control.c */
Handler eval_call, eval_while, eval_branch, eval_tuple, eval_tuple_element, eval_identity,
    eval_zero, eval_custom_call;

/* collective.c */
Handler eval_device_id, eval_collective;

#endif

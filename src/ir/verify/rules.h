/* The type rules of the operations, and what they are written with.
 *
 * A rule may rely on the checks in node.c: the numbers of operands, results and regions, the
 * classes of the operands, the limits on types, and the kinds of attributes. Its message says only
 * what is wrong; the caller adds the operation and its source line. */
#ifndef PLAIT_IR_VERIFY_RULES_H
#define PLAIT_IR_VERIFY_RULES_H

#include "ir/graph.h"

#include <inttypes.h>

typedef struct Check {
    Arena *scratch;
    Error *error;
    const Node *node;
    const Function *callee; /* of a call or composite */
} Check;

#define REQUIRE(check, condition, ...)                                                             \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return fail((check)->error, ERR_INVALID, __VA_ARGS__);                                 \
    } while (0)

typedef struct Shape {
    int rank;
    int64_t dims[2 * MAX_RANK]; /* room for any rank that a rule can infer */
} Shape;

/* One bit for each axis. */
typedef uint64_t AxisSet;

static inline bool has_axis(AxisSet axes, int axis)
{
    return axes >> axis & 1;
}

static inline Type operand_type(const Check *check, int index)
{
    return node_operand(check->node, index)->type;
}

static inline Type result_type(const Check *check, int index)
{
    return node_result(check->node, index)->type;
}

static inline void shape_add(Shape *shape, int64_t extent)
{
    shape->dims[shape->rank++] = extent;
}

/* require.c */

Shape shape_of(Type type);

/* Appends the extents of the axes that are not in `dropped`. */
void shape_add_others(Shape *shape, Type type, AxisSet dropped);

/* A view of `shape`, which must outlive it. */
Type shaped(Element element, const Shape *shape);

Values values_span(Values values, int first, int count);

/* `what` and `index` name a value in the message, as in "operand 2". */
Status require_type(const Check *check, const char *what, int index, Type actual, Type expected);
Status require_operand(const Check *check, int index, Type expected);
Status require_result(const Check *check, int index, Type expected);

/* For a result whose element type is free. */
Status require_result_shape(const Check *check, int index, const Shape *shape);

Status require_count(const Check *check, const char *what, int actual, int expected);
Status require_like(const Check *check, const char *what, Values actual, Values expected);
Status require_same_shapes(const Check *check, int first, int count);

Status require_range(const Check *check, Key key, int64_t low, int64_t high);
Status require_length(const Check *check, Key key, int length);
Status require_items_in(const Check *check, Key key, int64_t low, int64_t high);

/* A list that is absent, or has `length` items from `low` up to MAX_ELEMENTS. */
Status require_optional_list(const Check *check, Key key, int length, int64_t low);

/* The attribute, one axis or a list, names axes below `rank` that are not yet in `used`, and adds
 * them to it. */
Status require_axes(const Check *check, Key key, int rank, AxisSet *used);
Status require_sorted_axes(const Check *check, Key key, int rank, AxisSet *used);
Status require_axis(const Check *check, Key key, int rank);

/* Region `index` folds pairs of scalars. Its types may be wider than those of `inputs`. */
Status require_combiner(const Check *check, int index, Values inputs);
Element combined_element(const Check *check, int region, int index);

/* Region `index` takes two scalars for each of `inputs`, and returns one bool. */
Status require_comparator(const Check *check, int index, Values inputs);

/* Strides, dilations and padding make indices range over a space larger than any tensor. `*reach`
 * starts at 1, and is multiplied by each axis's `span`; it must leave room to add a few indices. */
Status require_reach(const Check *check, int64_t *reach, int64_t span);

/* The span of `extent` elements that lie `step` apart. It saturates above any valid reach. */
int64_t dilated_extent(int64_t extent, int64_t step);

typedef Status Rule(const Check *check);

/* elementwise.c */
Rule verify_elementwise, verify_bitcast;

/* shapes.c */
Rule verify_constant, verify_iota, verify_broadcast, verify_reshape, verify_transpose,
    verify_reverse, verify_slice, verify_pad, verify_concatenate, verify_dynamic_slice,
    verify_dynamic_update_slice, verify_get_dimension_size, verify_dynamic_iota,
    verify_dynamic_broadcast, verify_dynamic_reshape, verify_real_dynamic_slice, verify_dynamic_pad;

/* An operand that is a list of `length` integers. */
Status require_index_list(const Check *check, int index, int length);

/* indexing.c */
Rule verify_gather, verify_dynamic_gather, verify_scatter;

/* reductions.c */
Rule verify_reduce, verify_sort, verify_map, verify_top_k, verify_batch_norm;

/* The operands are inputs of one shape, then a scalar to start from for each result. */
Status require_reduction(const Check *check);

/* windows.c */
Rule verify_reduce_window, verify_select_and_scatter, verify_convolution, verify_windows;

/* numerics.c */
Rule verify_dot_general, verify_fft, verify_cholesky, verify_triangular_solve, verify_rng,
    verify_rng_bit_generator;

Status require_precisions(const Check *check);

/* control.c */
Rule verify_call, verify_while, verify_branches, verify_tuple, verify_get_tuple_element,
    verify_barrier, verify_token_result, verify_custom_call, verify_send, verify_receive;

/* collectives.c */
Rule verify_device_id, verify_all_gather, verify_all_reduce, verify_all_to_all,
    verify_reduce_scatter, verify_collective_broadcast, verify_collective_permute,
    verify_collective_scatter, verify_sharding_group, verify_manual_computation;

/* node.c: everything about one node but its scope and the insides of its regions. */
Status verify_node(const Check *check);
Status verify_type(Type type, Error *error);

#endif

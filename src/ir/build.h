/* Adding operations to a region, with their result types inferred. Operands must fit the
 * operation: the verifier, not the builder, is what checks. */
#ifndef PLAIT_IR_BUILD_H
#define PLAIT_IR_BUILD_H

#include "ir/graph.h"

/* At most one integer for each axis: a shape, a permutation, a list of axes. */
typedef struct Dims {
    int count;
    int64_t items[MAX_RANK];
} Dims;

static inline void dims_push(Dims *dims, int64_t item)
{
    dims->items[dims->count++] = item;
}

static inline Ints dims_ints(const Dims *dims)
{
    return (Ints){dims->items, dims->count};
}

Dims dims_filled(int count, int64_t item);
Dims dims_range(int first, int count);
Dims dims_inverse(Dims permutation);
Dims type_dims(Type type);
Dims node_dims(const Node *node, Key key);

typedef struct Builder {
    Module *module;
    Region *region;
    Location location;
    /* If set, takes each finished node in place of the region, and gives the values to use. */
    Values (*intercept)(struct Builder *builder, Node *node);
} Builder;

/* Any operation: draft a node, set its attributes and regions, then build it. */
Node *draft_node(Builder *b, Op op, Value *const *operands, int count);
void draft_attr(Builder *b, Node *node, Attr attr); /* replaces one with the same key */
void draft_dims(Builder *b, Node *node, Key key, Dims dims);

/* With the operation and attributes of `model`. It takes over the model's regions. */
Node *draft_like(Builder *b, const Node *model, Value *const *operands, int count);

Values build_node(Builder *b, Node *node); /* whose results have been added */
Value *build_result(Builder *b, Node *node, Element element, Dims shape);

/* Constants. The last three are splats; an integer wraps and a number rounds to the element. */
Value *build_constant(Builder *b, Literal literal);
Value *build_splat(Builder *b, Type type, const void *element);
Value *build_integer(Builder *b, Type type, int64_t value);
Value *build_number(Builder *b, Type type, double value);
Value *build_iota(Builder *b, Element element, Dims shape, int axis);

/* Elementwise, on operands of one shape. */
Value *build_unary(Builder *b, Op op, Value *x);
Value *build_binary(Builder *b, Op op, Value *x, Value *y);
Value *build_compare(Builder *b, Direction direction, Value *x, Value *y);
Value *build_select(Builder *b, Value *predicate, Value *on_true, Value *on_false);
Value *build_convert(Builder *b, Value *x, Element element);

/* Between elements of unequal width, the narrower side has a further last axis. */
Value *build_bitcast(Builder *b, Value *x, Element element);

Value *build_broadcast(Builder *b, Value *x, Dims shape, Dims axes);
Value *build_fill(Builder *b, Value *scalar, Dims shape);
Value *build_reshape(Builder *b, Value *x, Dims shape);
Value *build_transpose(Builder *b, Value *x, Dims permutation);
Value *build_reverse(Builder *b, Value *x, Dims axes);
Value *build_slice(Builder *b, Value *x, Dims starts, Dims sizes, Dims strides);
Value *build_pad(Builder *b, Value *x, Value *padding, Dims low, Dims high, Dims interior);
Value *build_concatenate(Builder *b, Value *const *pieces, int count, int axis);
Value *build_windows(Builder *b, Value *x, Dims sizes, Dims strides, Dims dilations);

/* Entry `at` along `axis`, without that axis. */
Value *build_entry(Builder *b, Value *x, int axis, int64_t at);

/* `starts` holds a scalar for each axis of `x`. */
Value *build_dynamic_slice(Builder *b, Value *x, Value *const *starts, Dims sizes);
Value *build_dynamic_update_slice(Builder *b, Value *x, Value *update, Value *const *starts);

/* `operands` holds the inputs, then their initial values. */
Values build_reduce(Builder *b, Values operands, Dims axes, Region *reducer);
Value *build_sum(Builder *b, Value *x, Value *initial, Dims axes);

/* One side of a dot_general. */
typedef struct DotSide {
    Value *value;
    Dims batch, contracting;
} DotSide;

DotSide dot_side(const Node *dot, int side);
Dims dot_free_axes(const DotSide *side);

/* `precision` is the operation's precision_config, and may be empty. */
Value *build_dot(Builder *b, const DotSide *lhs, const DotSide *rhs, Element element,
                 Ints precision);

#endif

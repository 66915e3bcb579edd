/* The rewriter rebuilds each region in order. Every node, old or made by a rule, passes through the
 * rules and then through a table of the nodes already there, so a rule finds its operands
 * simplified and need not simplify what it builds.
 *
 * Shapes are kept in one form, so that equal values meet: elementwise work, reshapes, transposes,
 * reductions and contractions have no axis of extent 1 and none along which they merely repeat;
 * a broadcast with ascending axes puts those back. */
#ifndef PLAIT_SIMPLIFY_REWRITER_H
#define PLAIT_SIMPLIFY_REWRITER_H

#include "base/table.h"
#include "ir/build.h"
#include "simplify/passes.h"

typedef struct Scope {
    struct Scope *outer;
    int depth;
    bool is_scalar; /* in a reducer, a comparator or the like */
    Table nodes;
} Scope;

typedef struct ValueFacts {
    Value *replacement;
    int depth; /* of the scope that defines it */
    int uses;  /* as the round began, with those of the values that it has replaced */
} ValueFacts;

typedef struct Rewriter {
    Builder builder; /* first, so that the builder's hook can find the rest */
    const SimplifyOptions *options;
    Round *round;
    Arena *scratch;
    Scope *scope;
    VEC(ValueFacts) facts;
    int rule_depth; /* 1 for a node of the source, more for what rules build */
    Status status;
    Error *error;
} Rewriter;

/* Valid until the next call. */
ValueFacts *facts_of(Rewriter *r, const Value *value);
void replace_value(Rewriter *r, Value *old, Value *replacement);

/* Rewrites the nodes of `source` into the current region, and gives its results. */
Values rewrite_nodes(Rewriter *r, Region source);

/* Whether a region of scalars can be applied to whole tensors, and doing so. */
bool region_is_elementwise(const Region *region);
Values apply_region(Rewriter *r, const Region *region, Value *const *arguments, Dims shape);

/* merge.c: an equal node that is visible here, or else NULL once `node` is entered. */
const Node *merge_node(Rewriter *r, Node *node);

/* Whether a node costs nothing to repeat but would be large to store. Each region has its own. */
bool is_local_node(const Node *node);

/* control.c. The first runs before a loop's regions are rewritten, the second after a case's. */
void capture_unchanged_carries(Rewriter *r, Node *loop);
void forward_common_results(Rewriter *r, const Node *choice);
const Region *chosen_branch(const Node *choice);

/* The families of rules. Each gives what replaces the node, or else NULL or no values. */
Value *simplify_view(Rewriter *r, Node *node);
Value *simplify_slicing(Rewriter *r, Node *node);
Value *simplify_elementwise(Rewriter *r, Node *node);
Value *simplify_algebra(Rewriter *r, Node *node);
Value *simplify_dot(Rewriter *r, Node *node);
Value *swap_transposed_dot(Rewriter *r, Node *transpose);
Value *simplify_gather(Rewriter *r, Node *node);
Values simplify_scatter(Rewriter *r, Node *node);
Value *share_out_scatter(Builder *b, const Node *node);
Values simplify_reduce(Rewriter *r, Node *node);
Value *make_static(Rewriter *r, Node *node);
Values simplify_single_device(Rewriter *r, Node *node);
Value *expand_convolution(Rewriter *r, Node *node);
Values expand_reduce_window(Rewriter *r, Node *node);
Value *expand_select_and_scatter(Rewriter *r, Node *node);
Values expand_batch_norm(Rewriter *r, Node *node);
Values expand_random_bits(Rewriter *r, Node *node);
Value *expand_map(Rewriter *r, Node *node);
Value *expand_bitcast(Rewriter *r, Node *node);
Value *expand_chlo(Rewriter *r, Node *node);
Value *split_complex(Rewriter *r, Node *node);
Values fold_node(Rewriter *r, Node *node);

/* fold.c: the contents of a small value that depends on constants alone. */
bool evaluate_value(Rewriter *r, Value *value, Literal *literal);

/* queries.c */

/* A set of axes, one bit each. */
typedef uint32_t AxisSet;

static inline bool has_axis(AxisSet set, int64_t axis)
{
    return set >> axis & 1;
}

AxisSet axis_set(Dims axes);
AxisSet wide_axes(Type type); /* those of extent other than 1 */
AxisSet varying_axes(const Value *value);
Dims axes_in(AxisSet set);
Dims dims_at(Dims dims, AxisSet set);
int axis_position(AxisSet set, int64_t axis); /* how many of the set lie before it */
bool is_identity(Dims permutation);

/* `value` with only the axes of `kept`, taken at index 0 of the others. */
Value *keep_axes(Builder *b, Value *value, AxisSet kept);

/* Whether the node's region does nothing but apply `op` to its two parameters. */
bool reduces_by(const Node *reduce, Op op);

bool is_empty(Type type);
bool converts_exactly(Element from, Element to);

/* ELEMENT_COUNT for a width under a byte or over 64 bits. */
Element unsigned_of_width(int bits);

/* The one element of a constant that has no other, or NULL. */
const void *splat_element(const Value *value);
bool same_splat(const Value *a, const Value *b);

/* An index as it counts, whatever its element: one too large for int64_t saturates. */
int64_t load_index(Element element, const void *source);

static inline Value *only_result(const Node *node)
{
    return node_result(node, 0);
}

static inline Dims shape_of(const Value *value)
{
    return type_dims(value->type);
}

/* No values for NULL. */
Values one_value(Rewriter *r, Value *value);

#endif

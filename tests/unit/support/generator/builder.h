/* What the parts of the random graph generator share. Keep random choices in separate statements:
 * C leaves the order of a call's arguments open, and a seed should mean one graph everywhere. */
#ifndef PLAIT_TESTS_GENERATOR_BUILDER_H
#define PLAIT_TESTS_GENERATOR_BUILDER_H

#include "base/arith.h"
#include "ir/op.h"
#include "support/random_graph.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_AXES = 6 };

/* Extents, axes, strides and the like. */
typedef struct List {
    int count;
    int64_t at[4 * MOST_AXES];
} List;

typedef struct Builder {
    Arena *arena;
    RandomGraph *graph;
    uint64_t state;
    int64_t size_limit; /* on the elements of a tensor */
    bool is_large, allows_empty, is_broad, is_wild;
    Element palette[3];
    int depth;
    Statements *statements; /* of the open region */
    Tensors visible;        /* the public tensors in scope */
    Tensors leaves;         /* outputs that nothing may use */
} Builder;

#define FORMAT(builder, ...) arena_printf((builder)->arena, __VA_ARGS__)

static inline void list_add(List *list, int64_t item)
{
    list->at[list->count++] = item;
}

static inline bool is_float(const Tensor *tensor)
{
    return element_is(tensor->type.element, CLASS_INEXACT);
}

static inline bool is_complex(const Tensor *tensor)
{
    return element_is(tensor->type.element, CLASS_COMPLEX);
}

/* A real float of 16 bits or more. */
static inline bool is_usual_float(Element element)
{
    return element_is(element, CLASS_FLOAT) && element_bits(element) >= 16;
}

static inline bool is_wild(const Tensor *tensor)
{
    return is_float(tensor) && !isfinite(tensor->facts.bound);
}

static inline bool is_exact(const Tensor *tensor)
{
    return tensor->facts.error == 0;
}

/* choices.c */

uint64_t next_bits(uint64_t *state);
int64_t between(Builder *builder, int64_t low, int64_t high);
int below(Builder *builder, int count);
bool one_in(Builder *builder, int count);
#define ANY_OF(builder, array) ((array)[below((builder), COUNT_OF(array))])

List shuffled_axes(Builder *builder, int rank);
List some_axes(Builder *builder, int rank, int count); /* sorted */
bool list_has(List list, int64_t item);
int64_t list_product(List list);
List dims_of(const Tensor *tensor);

int64_t random_extent(Builder *builder, int64_t limit);
List random_dims(Builder *builder);
Element random_element(Builder *builder);
Element element_in(Builder *builder, unsigned classes); /* of the palette, if that has one */

/* facts.c */

Facts exactly(double bound);

/* What is left of `facts` in an element that cannot hold small integers. */
Facts facts_in(Element element, Facts facts);
Facts either(Facts a, Facts b);
Facts sum_facts(Facts a, Facts b);
Facts product_facts(Element element, Facts a, Facts b);

/* After one rounding that every engine does, or one that an engine may skip by fusing. */
Facts rounded(Element element, Facts facts);
Facts perhaps_rounded(Element element, Facts facts);

/* A sum of `count` terms in any order. */
Facts total_facts(Element element, Element accumulator, Facts term, int64_t count);

/* A function whose values are within `bound` and whose slope is within `slope`. */
Facts smooth_facts(Element element, Facts operand, double bound, double slope);

Element accumulator_of(Element element);
bool is_worth_checking(const Builder *builder, const Tensor *tensor);

/* text.c */

Type type_of(Builder *builder, Element element, List dims);
Tensor *new_tensor(Builder *builder, Type type, Facts facts);
Tensors tensors_of(Builder *builder, Tensor *const *items);
#define TENSORS(builder, ...) tensors_of((builder), (Tensor *[]){__VA_ARGS__, NULL})

/* `details` are the regions and attributes, in generic syntax. */
void emit_many(Builder *builder, const char *op, Tensors operands, const char *details,
               Tensors results);
Tensor *emit(Builder *builder, const char *op, Tensors operands, const char *details, Type type,
             Facts facts);

const char *list_text(Builder *builder, List list);  /* 1, 2 */
const char *array_text(Builder *builder, List list); /* array<i64: 1, 2> */
const char *padding_text(Builder *builder, List lows_and_highs);
const char *parameters_text(Arena *arena, Tensors tensors);
const char *types_text(Arena *arena, Tensors tensors);

/* The statements that `results` need, and a return. `needed` is marked with each id in them. */
const char *block_text(const RandomGraph *graph, Statements statements, const char *terminator,
                       Tensors results, bool *needed);

/* contents.c */

/* Any bits, and one time in `rarity` a value at which something changes. */
void store_wild(Element element, char *place, uint64_t *state, uint64_t rarity);

/* operands.c */

/* Offers `tensor` to later steps, unless it is too large or too inexact. */
void publish(Builder *builder, Tensor *tensor);
/* Makes an output of a tensor that is known only to within its tolerance, outside any region. */
void publish_leaf(Builder *builder, Tensor *tensor);
Tensor *pick(Builder *builder);
Tensor *pick_exact(Builder *builder);
Tensor *argument(Builder *builder, Element element, List dims);
Tensor *splat(Builder *builder, Element element, List dims, double value);
Tensor *wild_splat(Builder *builder, Element element, List dims);
Tensor *iota(Builder *builder, Element element, List dims, int axis);

/* A constant that holds `items`, for the operations that take their shapes as values. */
Tensor *shape_operand(Builder *builder, List items);

/* Whether to write an operation in such a form. */
bool takes_shapes(Builder *builder);

/* Integers that mostly, but not always, lie in [0, last]. */
Tensor *indices(Builder *builder, Element element, List dims, int64_t last);
Element index_element(Builder *builder);

/* Any exact tensor of this type, made from earlier ones where that can be done. */
Tensor *operand(Builder *builder, Element element, List dims);

/* An exact tensor reduced to integers of magnitude at most TAME_BOUND. */
enum { TAME_BOUND = 6 };
Tensor *tamed(Builder *builder, Tensor *tensor);
Tensor *converted(Builder *builder, Tensor *tensor, Element element);

/* In a wild graph, these close what engines may differ in: which NaN, and which zero a sum gives.
 */
Tensor *with_one_nan(Builder *builder, Tensor *tensor);
Tensor *with_one_zero(Builder *builder, Tensor *tensor);

/* A tensor that can be summed in any order. If it was wild, a few NaNs and infinities may stay,
 * which its facts do not tell; `sum_of` gives them to the result. An inexact one is left as it is.
 */
Tensor *summable(Builder *builder, Tensor *tensor);
Tensor *sum_of(Tensor *sum, const Tensor *terms);

/* Each step adds a few operations and publishes their results, or gives up. */
typedef void Step(Builder *builder);

/* graph.c */
void add_steps(Builder *builder, int count);

/* elementwise.c */
Step step_unary, step_binary, step_select, step_convert, step_smooth, step_with_own_view;
Tensor *unary(Builder *builder, const char *op, Tensor *x, Facts facts);
Tensor *binary(Builder *builder, const char *op, Tensor *x, Tensor *y);
Tensor *compared(Builder *builder, const char *direction, Tensor *x, Tensor *y);
Tensor *selected(Builder *builder, Tensor *predicate, Tensor *on_true, Tensor *on_false);
Tensor *reinterpreted(Builder *builder, Tensor *x, Element element); /* converted, if it must be */
Tensor *combined(Builder *builder, Tensor *x, Tensor *y); /* by any operation that suits them */

/* functions.c */
Step step_function, step_odd_constant, step_bitcast, step_map;

/* views.c */
Step step_broadcast, step_reshape, step_transpose, step_reverse, step_slice, step_pad,
    step_concatenate, step_dynamic_slice, step_dynamic_update, step_windows, step_extent;
Tensor *broadcast(Builder *builder, Tensor *x, List dims, List axes);
Tensor *reshaped(Builder *builder, Tensor *x, List dims);
Tensor *transposed(Builder *builder, Tensor *x, List permutation);
Tensor *reversed(Builder *builder, Tensor *x, List axes);
Tensor *resized(Builder *builder, Tensor *x, List dims); /* cropped or padded; of the same rank */
Tensor *rearranged(Builder *builder, Tensor *x);         /* of the same type */

/* `position`, unless NULL, is an i32 scalar to use among the start indices. */
Tensor *dynamic_slice(Builder *builder, Tensor *x, List sizes, Tensor *position);
Tensor *dynamic_update(Builder *builder, Tensor *x, Tensor *update, Tensor *position);
List part_of(Builder *builder, const Tensor *x);

/* indexing.c */
Step step_gather, step_scatter;

/* reductions.c */
Step step_reduce, step_normalize, step_softmax, step_argmax, step_reduce_window, step_non_finite,
    step_select_and_scatter;

/* A region that applies `op` to two scalars, or returns the second if `op` is NULL. */
const char *combiner_text(Builder *builder, const char *op, Element element);

const char *reducing_op(Builder *builder, Element element);

/* `start` may be NULL, for any that suits `op`. */
Tensor *reduced(Builder *builder, const char *op, Tensor *x, List axes, Tensor *start);
Tensor *broadcast_back(Builder *builder, Tensor *summary, const Tensor *x, List axes);

/* sorts.c */
Step step_sort, step_top_k;

/* A region that compares its first two parameters, and has a pair for each of `operands`. */
const char *comparator_text(Builder *builder, Tensors operands, const char *direction,
                            bool is_total);

/* numerics.c */
Step step_fft, step_cholesky, step_triangular_solve, step_batch_norm, step_random_bits;

/* collectives.c */
Step step_collective;

/* contractions.c */
Step step_dot, step_convolution;

typedef struct Side {
    Tensor *tensor;
    List batch, contracting;
} Side;

Tensor *dot(Builder *builder, const Side *lhs, const Side *rhs);

/* attention.c */
Step step_attention;

/* control.c */
Step step_while, step_case, step_call, step_pass_through;

#endif

/* Scalar expressions: what one element of a tensor is, in terms of elements of others.
 *
 * Every read carries its own index map. Expressions are interned, so a value that two paths reach
 * at the same index is one node. Their depth is bounded by the fuser, so walks may recurse. */
#ifndef PLAIT_FUSE_EXPR_H
#define PLAIT_FUSE_EXPR_H

#include "index/index.h"
#include "kernel/scalar_op.h"

/* Something that can be read, by row-major position. */
typedef struct Tensor {
    Element element;
    int64_t count;
    const Value *value; /* NULL for one that is private to a fusion */
} Tensor;

typedef enum ExprKind {
    EXPR_CONSTANT,  /* the element stored as `bits` */
    EXPR_INDEX,     /* `index`, as an i32 or i64 */
    EXPR_READ,      /* tensor[index] */
    EXPR_APPLY,     /* op(args) */
    EXPR_GUARD,     /* args[0] if index >= 0, else args[1]; only the chosen one may read memory */
    EXPR_PARAMETER, /* parameter `bits` of a combiner */
} ExprKind;

/* An index variable whose `source` is set stands for that expression's value. */
typedef struct Expr {
    ExprKind kind;
    Element element;
    ScalarOp op;
    const struct Expr *args[3];
    uint64_t bits;
    const Tensor *tensor;
    const Index *index;
    bool varies; /* with some axis */
} Expr;

typedef VEC(const Expr *) Exprs;

typedef struct ExprPool {
    IndexPool indices;
    Table interned, data_variables;
} ExprPool;

ExprPool *expr_pool_create(Arena *arena);

const Expr *expr_constant(ExprPool *pool, Element element, uint64_t bits);
const Expr *expr_integer(ExprPool *pool, Element element, int64_t value);
const Expr *expr_float(ExprPool *pool, Element element, double value);
const Expr *expr_index(ExprPool *pool, Element element, const Index *index);
const Expr *expr_read(ExprPool *pool, const Tensor *tensor, const Index *position);
const Expr *expr_parameter(ExprPool *pool, Element element, int number);
const Expr *expr_guard(ExprPool *pool, const Index *test, const Expr *inside, const Expr *outside);

/* `args` has three entries, of which the unused are NULL. */
const Expr *expr_apply(ExprPool *pool, ScalarOp op, Element element, const Expr *const *args);
const Expr *expr_binary(ExprPool *pool, Op op, const Expr *a, const Expr *b);
const Expr *expr_compare(ExprPool *pool, Direction direction, const Expr *a, const Expr *b);
const Expr *expr_select(ExprPool *pool, const Expr *choice, const Expr *yes, const Expr *no);
const Expr *expr_convert(ExprPool *pool, Element element, const Expr *a);

/* The index that an i32 or i64 known to lie in [0, max] gives. */
const Index *expr_as_index(ExprPool *pool, const Expr *value, int64_t max);

/* Rebuilds expressions in `pool`. Any hook may be NULL. */
typedef struct Rewriter {
    ExprPool *pool;
    void *context;
    /* Maps each index, after the data in it has been rewritten. */
    const Index *(*index)(void *context, const Index *index);
    /* Gives what a read becomes, or NULL to keep it. */
    const Expr *(*read)(void *context, const Tensor *tensor, const Index *position);
    /* What has been rewritten; an entry made beforehand replaces that expression. */
    PointerMap done;
} Rewriter;

const Expr *expr_rewrite(Rewriter *rewriter, const Expr *expr);
const Index *expr_rewrite_index(Rewriter *rewriter, const Index *index);

/* Gathers each distinct node once, operands first, those behind indices included. */
typedef struct ExprSet {
    Arena *arena;
    Exprs nodes;
    PointerMap seen;
} ExprSet;

void expr_collect(ExprSet *set, const Expr *expr);
void expr_collect_index(ExprSet *set, const Index *index);

/* The nodes of one expression, in that order. */
Exprs expr_parts(Arena *arena, const Expr *expr);

bool index_has_data(const Index *index);

/* Whether `index` depends on `variable`, directly or through the data that it uses. */
bool index_depends(Arena *arena, const Index *index, const Index *variable);

/* Roughly the instructions that one application takes. */
int op_cost(Op op, Element element);

#endif

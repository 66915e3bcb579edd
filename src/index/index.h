/* Index expressions: integer arithmetic on bounded variables, always in simplified form.
 *
 * Expressions are interned, so equal pointers mean equal values; different pointers prove nothing.
 * Division and remainder round towards minus infinity. */
#ifndef PLAIT_INDEX_INDEX_H
#define PLAIT_INDEX_INDEX_H

#include "base/table.h"
#include "base/text.h"

typedef enum IndexKind {
    INDEX_SUM, /* constant + terms; with no terms, a constant. The other kinds are atoms. */
    INDEX_VARIABLE,
    INDEX_DIV,
    INDEX_MOD,
    INDEX_MIN,
    INDEX_MAX,
} IndexKind;

typedef struct Index Index;

typedef struct IndexTerm {
    int64_t factor;
    const Index *atom;
} IndexTerm;

struct Index {
    IndexKind kind;
    int id;           /* order of creation, which fixes the order of terms */
    int64_t min, max; /* inclusive bounds on the value */
    int64_t constant; /* a sum's offset; the divisor of DIV and MOD */
    int term_count;
    const IndexTerm *terms;
    const Index *left, *right; /* DIV and MOD use `left` alone */
    const void *source;        /* of a variable: whatever its maker says that it stands for */
};

/* Owns expressions. Start one with `IndexPool pool = {.arena = arena}`. */
typedef struct IndexPool {
    Arena *arena;
    Table interned;
    int count;
} IndexPool;

const Index *index_constant(IndexPool *pool, int64_t value);

/* A new variable, distinct from all others; the constant itself if `min` equals `max`. */
const Index *index_variable(IndexPool *pool, int64_t min, int64_t max, const void *source);

const Index *index_add(IndexPool *pool, const Index *a, const Index *b);
const Index *index_subtract(IndexPool *pool, const Index *a, const Index *b);

/* a * factor + offset */
const Index *index_affine(IndexPool *pool, const Index *a, int64_t factor, int64_t offset);

/* a * factor + b */
const Index *index_scale_add(IndexPool *pool, const Index *a, int64_t factor, const Index *b);

/* The divisor is positive. */
const Index *index_div(IndexPool *pool, const Index *a, int64_t divisor);
const Index *index_mod(IndexPool *pool, const Index *a, int64_t divisor);

const Index *index_min(IndexPool *pool, const Index *a, const Index *b);
const Index *index_max(IndexPool *pool, const Index *a, const Index *b);

/* The simplest expression that is at least zero exactly where `a` is. Tests take this form. */
const Index *index_test(IndexPool *pool, const Index *a);

/* Between coordinates and a row-major position. */
const Index *index_flatten(IndexPool *pool, int rank, const int64_t *dims, const Index *const *at);
void index_unflatten(IndexPool *pool, int rank, const int64_t *dims, const Index *position,
                     const Index **at);

/* Gives a variable's replacement, which may be the variable. If it replaces them all, the
 * expression may come from another pool. */
typedef const Index *IndexBinding(void *context, const Index *variable);
const Index *index_substitute(IndexPool *pool, const Index *a, IndexBinding *bind, void *context);
const Index *index_replace(IndexPool *pool, const Index *a, const Index *variable, const Index *by);

/* Calls `visit` on each occurrence of a variable until it returns true; says whether it did. */
typedef bool IndexVisitor(void *context, const Index *variable);
bool index_any_variable(const Index *a, IndexVisitor *visit, void *context);
bool index_uses(const Index *a, const Index *variable);

/* Whether `a` is stride * variable plus something free of the variable. */
bool index_stride(const Index *a, const Index *variable, int64_t *stride);

static inline bool index_is_constant(const Index *a)
{
    return a->kind == INDEX_SUM && a->term_count == 0;
}

/* Prints a C expression. It calls floor_div and floor_mod where an operand may be negative, and min
 * and max, each with `suffix` on its name. */
typedef void IndexNamer(void *context, Text *text, const Index *variable);
void index_print(Text *text, const Index *a, const char *suffix, IndexNamer *name, void *context);

#endif

/* The rules for division, remainder, minimum, maximum and tests. */
#include "index/sum.h"

#include "base/arith.h"

/* a = unit * whole + rest */
typedef struct Parts {
    int64_t unit;
    const Index *whole, *rest;
} Parts;

/* Moves to `whole` the terms that `unit` divides, and leaves the least of `rest` in [0, unit). */
static Parts separate(IndexPool *pool, const Index *a, int64_t unit)
{
    Sum whole = {.pool = pool}, rest = {.pool = pool, .constant = constant_part(a)};
    for (int t = 0; t < term_count(a); t++) {
        IndexTerm term = term_at(a, t);
        if (term.factor % unit == 0)
            sum_add(&whole, term.atom, term.factor / unit);
        else
            sum_add(&rest, term.atom, term.factor);
    }
    const Index *remainder = sum_finish(&rest);
    whole.constant = floor_div(remainder->min, unit);
    remainder = index_affine(pool, remainder, 1, -whole.constant * unit);
    return (Parts){unit, sum_finish(&whole), remainder};
}

/* The largest unit above 1 that divides `multiple` (any, if that is 0) and leaves a rest too small
 * to carry: the lanes in 8 * i + lane cannot change a quotient by 64. Its unit is 1 if none does.
 */
static Parts separate_low_digits(IndexPool *pool, const Index *a, int64_t multiple)
{
    Parts best = {.unit = 1};
    for (int t = 0; t < term_count(a); t++) {
        int64_t least = gcd_i64(term_at(a, t).factor, 0), unit = multiple;
        for (int u = 0; u < term_count(a); u++)
            if (gcd_i64(term_at(a, u).factor, 0) >= least)
                unit = gcd_i64(unit, term_at(a, u).factor);
        if (unit <= best.unit)
            continue;
        Parts parts = separate(pool, a, unit);
        if (parts.rest->max < unit)
            best = parts;
    }
    return best;
}

static bool is_zero(const Index *a)
{
    return index_is_constant(a) && a->constant == 0;
}

const Index *index_div(IndexPool *pool, const Index *a, int64_t divisor)
{
    if (divisor == 1)
        return a;
    int64_t min = floor_div(a->min, divisor), max = floor_div(a->max, divisor);
    if (min == max)
        return index_constant(pool, min);
    Parts parts = separate(pool, a, divisor);
    if (!is_zero(parts.whole))
        return index_add(pool, parts.whole, index_div(pool, parts.rest, divisor));
    parts = separate_low_digits(pool, a, divisor);
    if (parts.unit > 1)
        return index_div(pool, parts.whole, divisor / parts.unit);
    IndexTerm first = term_at(a, 0);
    if (term_count(a) == 1 && first.factor == 1 && first.atom->kind == INDEX_DIV) {
        int64_t inner = first.atom->constant;
        const Index *shifted = index_affine(pool, first.atom->left, 1, constant_part(a) * inner);
        return index_div(pool, shifted, inner * divisor);
    }
    if (a->kind == INDEX_MOD && a->constant % divisor == 0)
        return index_mod(pool, index_div(pool, a->left, divisor), a->constant / divisor);
    return index_intern(
        pool, (Index){.kind = INDEX_DIV, .min = min, .max = max, .constant = divisor, .left = a});
}

/* An inner remainder changes nothing when it drops only multiples of `divisor`. */
static const Index *without_inner_remainders(IndexPool *pool, const Index *a, int64_t divisor)
{
    Sum sum = {.pool = pool, .constant = constant_part(a)};
    for (int t = 0; t < term_count(a); t++) {
        IndexTerm term = term_at(a, t);
        bool idle =
            term.atom->kind == INDEX_MOD && term.factor * term.atom->constant % divisor == 0;
        sum_add(&sum, idle ? term.atom->left : term.atom, term.factor);
    }
    return sum_finish(&sum);
}

const Index *index_mod(IndexPool *pool, const Index *a, int64_t divisor)
{
    a = separate(pool, a, divisor).rest;
    if (a->max < divisor)
        return a;
    Parts parts = separate_low_digits(pool, a, divisor);
    if (parts.unit > 1)
        return index_scale_add(pool, index_mod(pool, parts.whole, divisor / parts.unit), parts.unit,
                               parts.rest);
    const Index *plainer = without_inner_remainders(pool, a, divisor);
    if (plainer != a)
        return index_mod(pool, plainer, divisor);
    return index_intern(
        pool, (Index){.kind = INDEX_MOD, .max = divisor - 1, .constant = divisor, .left = a});
}

static const Index *extremum(IndexPool *pool, IndexKind kind, const Index *a, const Index *b)
{
    const Index *difference = index_subtract(pool, a, b);
    if (difference->max <= 0)
        return kind == INDEX_MIN ? a : b;
    if (difference->min >= 0)
        return kind == INDEX_MIN ? b : a;
    int64_t (*pick)(int64_t, int64_t) = kind == INDEX_MIN ? min_i64 : max_i64;
    return index_intern(pool, (Index){.kind = kind,
                                      .min = pick(a->min, b->min),
                                      .max = pick(a->max, b->max),
                                      .left = a->id < b->id ? a : b,
                                      .right = a->id < b->id ? b : a});
}

const Index *index_min(IndexPool *pool, const Index *a, const Index *b)
{
    return extremum(pool, INDEX_MIN, a, b);
}

const Index *index_max(IndexPool *pool, const Index *a, const Index *b)
{
    return extremum(pool, INDEX_MAX, a, b);
}

const Index *index_test(IndexPool *pool, const Index *a)
{
    if (a->min >= 0 || a->max < 0)
        return index_constant(pool, a->min >= 0 ? 0 : -1);
    Parts parts = separate_low_digits(pool, a, 0);
    if (parts.unit > 1)
        return index_test(pool, parts.whole);
    IndexTerm only = term_at(a, 0);
    if (term_count(a) == 1 && only.atom->kind == INDEX_DIV) {
        /* x / d + c >= 0 where x + d * c >= 0, and c - x / d >= 0 where d * c + d - 1 - x >= 0. */
        int64_t divisor = only.atom->constant;
        int64_t offset = divisor * constant_part(a) + (only.factor < 0 ? divisor - 1 : 0);
        return index_test(pool, index_affine(pool, only.atom->left, only.factor, offset));
    }
    return a;
}

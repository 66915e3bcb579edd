/* Interning, and sums in canonical form. */
#include "index/sum.h"

#include "base/arith.h"
#include "base/hash.h"

#include <string.h>

static uint64_t hash_index(const Index *a)
{
    uint64_t hash = hash_word(a->kind, (uint64_t)a->constant);
    hash = hash_pointer(hash_pointer(hash, a->left), a->right);
    for (int t = 0; t < a->term_count; t++)
        hash = hash_pointer(hash_word(hash, (uint64_t)a->terms[t].factor), a->terms[t].atom);
    return hash;
}

static bool same_index(const void *entry, const void *key)
{
    const Index *a = entry, *b = key;
    if (a->kind != b->kind || a->constant != b->constant || a->left != b->left ||
        a->right != b->right || a->term_count != b->term_count)
        return false;
    for (int t = 0; t < a->term_count; t++)
        if (a->terms[t].factor != b->terms[t].factor || a->terms[t].atom != b->terms[t].atom)
            return false;
    return true;
}

const Index *index_intern(IndexPool *pool, Index candidate)
{
    if (candidate.min == candidate.max)
        candidate = (Index){.min = candidate.min, .max = candidate.min, .constant = candidate.min};
    uint64_t hash = hash_index(&candidate);
    Index *found = table_find(&pool->interned, hash, same_index, &candidate);
    if (found)
        return found;
    found = COPY_ARRAY(pool->arena, &candidate, 1);
    found->id = pool->count++;
    if (candidate.term_count)
        found->terms = COPY_ARRAY(pool->arena, candidate.terms, candidate.term_count);
    table_add(pool->arena, &pool->interned, hash, found);
    return found;
}

const Index *index_constant(IndexPool *pool, int64_t value)
{
    return index_intern(pool, (Index){.min = value, .max = value});
}

const Index *index_variable(IndexPool *pool, int64_t min, int64_t max, const void *source)
{
    ENSURE(pool->arena, min <= max);
    if (min == max)
        return index_constant(pool, min);
    Index *variable = NEW(pool->arena, Index);
    *variable = (Index){
        .kind = INDEX_VARIABLE, .id = pool->count++, .min = min, .max = max, .source = source};
    return variable;
}

static int64_t multiply_add(IndexPool *pool, int64_t a, int64_t b, int64_t c)
{
    int64_t result;
    bool overflows =
        __builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result);
    ENSURE(pool->arena, !overflows);
    return result;
}

static IndexTerm *terms_of(Sum *sum)
{
    return sum->spilled_terms ? sum->spilled_terms : sum->first_terms;
}

static void add_term(Sum *sum, const Index *atom, int64_t factor)
{
    IndexTerm *terms = terms_of(sum);
    int at = 0;
    /* While an index moves between pools, two atoms may share an id. They keep their order. */
    while (at < sum->count && terms[at].atom != atom && terms[at].atom->id <= atom->id)
        at++;
    if (at < sum->count && terms[at].atom == atom) {
        terms[at].factor += factor;
        if (!terms[at].factor)
            memmove(terms + at, terms + at + 1, (size_t)(--sum->count - at) * sizeof *terms);
        return;
    }
    if (sum->count == max_i64(sum->capacity, INLINE_TERMS)) {
        sum->capacity = 2 * sum->count;
        sum->spilled_terms = NEW_ARRAY(sum->pool->arena, IndexTerm, sum->capacity);
        terms = memcpy(sum->spilled_terms, terms, (size_t)sum->count * sizeof *terms);
    }
    memmove(terms + at + 1, terms + at, (size_t)(sum->count++ - at) * sizeof *terms);
    terms[at] = (IndexTerm){factor, atom};
}

void sum_add(Sum *sum, const Index *a, int64_t factor)
{
    if (!factor)
        return;
    sum->constant = multiply_add(sum->pool, constant_part(a), factor, sum->constant);
    for (int t = 0; t < term_count(a); t++) {
        IndexTerm term = term_at(a, t);
        add_term(sum, term.atom, multiply_add(sum->pool, term.factor, factor, 0));
    }
}

/* What `low` + d * `high` is, for `low` = x % d, if `high` is the digit or digits above it. */
static const Index *joined_digits(IndexPool *pool, const Index *low, const Index *high)
{
    const Index *quotient = index_div(pool, low->left, low->constant);
    if (high == quotient)
        return low->left;
    if (high->kind == INDEX_MOD && high == index_mod(pool, quotient, high->constant))
        return index_mod(pool, low->left, low->constant * high->constant);
    return NULL;
}

/* Undoes one split of a number into digits, which is what lets a reshape cancel its inverse. */
static bool join_digits(Sum *sum)
{
    const IndexTerm *terms = terms_of(sum);
    for (int l = 0; l < sum->count; l++) {
        for (int h = 0; terms[l].atom->kind == INDEX_MOD && h < sum->count; h++) {
            IndexTerm low = terms[l], high = terms[h];
            if (high.factor % low.factor || high.factor / low.factor != low.atom->constant)
                continue;
            const Index *joined = joined_digits(sum->pool, low.atom, high.atom);
            if (!joined)
                continue;
            sum_add(sum, low.atom, -low.factor);
            sum_add(sum, high.atom, -high.factor);
            sum_add(sum, joined, low.factor);
            return true;
        }
    }
    return false;
}

const Index *sum_finish(Sum *sum)
{
    /* A join can be split again by index_mod, so the number of rounds needs a bound. */
    for (int rounds = sum->count; rounds > 1 && join_digits(sum); rounds--)
        continue;
    const IndexTerm *terms = terms_of(sum);
    if (sum->count == 1 && terms[0].factor == 1 && sum->constant == 0)
        return terms[0].atom;
    Index result = {.constant = sum->constant, .term_count = sum->count, .terms = terms};
    result.min = result.max = sum->constant;
    for (int t = 0; t < sum->count; t++) {
        const Index *atom = terms[t].atom;
        int64_t factor = terms[t].factor;
        result.min =
            multiply_add(sum->pool, factor, factor > 0 ? atom->min : atom->max, result.min);
        result.max =
            multiply_add(sum->pool, factor, factor > 0 ? atom->max : atom->min, result.max);
    }
    return index_intern(sum->pool, result);
}

const Index *index_scale_add(IndexPool *pool, const Index *a, int64_t factor, const Index *b)
{
    Sum sum = {.pool = pool};
    sum_add(&sum, a, factor);
    sum_add(&sum, b, 1);
    return sum_finish(&sum);
}

const Index *index_add(IndexPool *pool, const Index *a, const Index *b)
{
    return index_scale_add(pool, a, 1, b);
}

const Index *index_subtract(IndexPool *pool, const Index *a, const Index *b)
{
    return index_scale_add(pool, b, -1, a);
}

const Index *index_affine(IndexPool *pool, const Index *a, int64_t factor, int64_t offset)
{
    Sum sum = {.pool = pool, .constant = offset};
    sum_add(&sum, a, factor);
    return sum_finish(&sum);
}

const Index *index_flatten(IndexPool *pool, int rank, const int64_t *dims, const Index *const *at)
{
    const Index *position = index_constant(pool, 0);
    for (int d = 0; d < rank; d++)
        position = index_scale_add(pool, position, dims[d], at[d]);
    return position;
}

void index_unflatten(IndexPool *pool, int rank, const int64_t *dims, const Index *position,
                     const Index **at)
{
    int outermost = 0;
    while (outermost < rank - 1 && dims[outermost] == 1)
        at[outermost++] = index_constant(pool, 0);
    for (int d = rank - 1; d > outermost; d--) {
        at[d] = index_mod(pool, position, dims[d]);
        position = index_div(pool, position, dims[d]);
    }
    if (rank)
        at[outermost] = position;
}

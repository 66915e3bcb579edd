#include "base/arith.h"
#include "base/hash.h"
#include "index/index.h"
#include "support/unit.h"

enum { VARIABLES = 3, SIDE = 6, POINTS = SIDE * SIDE * SIDE, LEAST = -1 };

/* An expression beside its value at every point, worked out with no simplifier. */
typedef struct Tabulated {
    const Index *index;
    int64_t values[POINTS];
} Tabulated;

static int64_t evaluate(const Index *a, int point)
{
    switch (a->kind) {
    case INDEX_VARIABLE: return ((const Tabulated *)a->source)->values[point];
    case INDEX_DIV: return floor_div(evaluate(a->left, point), a->constant);
    case INDEX_MOD: return floor_mod(evaluate(a->left, point), a->constant);
    case INDEX_MIN: return min_i64(evaluate(a->left, point), evaluate(a->right, point));
    case INDEX_MAX: return max_i64(evaluate(a->left, point), evaluate(a->right, point));
    default: break;
    }
    int64_t sum = a->constant;
    for (int t = 0; t < a->term_count; t++)
        sum += a->terms[t].factor * evaluate(a->terms[t].atom, point);
    return sum;
}

static int pick(uint64_t *state, int count)
{
    *state = hash_word(*state, 0);
    return (int)((*state >> 33) % (uint64_t)count);
}

static void combine(IndexPool *pool, uint64_t *state, const Tabulated *a, const Tabulated *b,
                    Tabulated *result)
{
    static const int64_t numbers[] = {1, 2, 3, 4, 6, 6, 8, 12, 36};
    int64_t number = numbers[pick(state, 9)], offset = pick(state, 9) - 4;
    int64_t factor = pick(state, 5) ? number : -number;
    int rule = pick(state, 9);
    result->index = rule < 3    ? index_scale_add(pool, a->index, factor, b->index)
                    : rule < 5  ? index_div(pool, a->index, number)
                    : rule < 7  ? index_mod(pool, a->index, number)
                    : rule == 7 ? index_affine(pool, a->index, 1, offset)
                                : index_min(pool, a->index, b->index);
    for (int p = 0; p < POINTS; p++) {
        int64_t x = a->values[p], y = b->values[p];
        result->values[p] = rule < 3    ? x * factor + y
                            : rule < 5  ? floor_div(x, number)
                            : rule < 7  ? floor_mod(x, number)
                            : rule == 7 ? x + offset
                                        : min_i64(x, y);
    }
}

static void simplification_keeps_values_and_bounds(Arena *arena)
{
    enum { STEPS = 12 };
    Tabulated *known = NEW_ARRAY(arena, Tabulated, STEPS);
    for (uint64_t seed = 0; seed < 1500; seed++) {
        IndexPool pool = {.arena = arena};
        uint64_t state = seed;
        for (int v = 0, stride = 1; v < VARIABLES; v++, stride *= SIDE) {
            int64_t least = v ? 0 : LEAST;
            known[v].index = index_variable(&pool, least, least + SIDE - 1, &known[v]);
            for (int p = 0; p < POINTS; p++)
                known[v].values[p] = least + p / stride % SIDE;
        }
        for (int n = VARIABLES; n < STEPS; n++) {
            const Tabulated *recent = &known[n - 1 - pick(&state, VARIABLES)];
            combine(&pool, &state, recent, &known[pick(&state, n)], &known[n]);
            const Index *index = known[n].index, *test = index_test(&pool, index);
            for (int p = 0; p < POINTS; p++) {
                int64_t value = known[n].values[p];
                if (evaluate(index, p) != value || value < index->min || value > index->max ||
                    (evaluate(test, p) >= 0) != (value >= 0))
                    fail_msg("seed %d, step %d", (int)seed, n);
            }
        }
    }
}

/* Their order once changed at each step of the simplifier, which therefore never ended. */
static void variables_of_two_pools_may_share_an_id(Arena *arena)
{
    IndexPool old = {.arena = arena}, pool = {.arena = arena};
    const Index *x = index_variable(&old, 0, 191, NULL), *y = index_variable(&pool, 0, 4, NULL);
    const Index *sum = index_add(&pool, x, y);
    assert_ptr_equal(index_affine(&pool, sum, 1, 0), sum);
    assert_ptr_equal(index_subtract(&pool, index_subtract(&pool, sum, x), y),
                     index_constant(&pool, 0));
    assert_int_equal(index_mod(&pool, sum, 2)->max, 1);
}

static void reshapes_cancel(Arena *arena)
{
    IndexPool pool = {.arena = arena};
    const int64_t first[] = {2, 3, 5, 7}, second[] = {6, 35};
    const Index *position = index_variable(&pool, 0, 209, NULL), *at[4];
    index_unflatten(&pool, 4, first, position, at);
    const Index *again = index_flatten(&pool, 4, first, at);
    assert_ptr_equal(again, position);
    index_unflatten(&pool, 2, second, again, at);
    assert_ptr_equal(index_flatten(&pool, 2, second, at), position);
}

static void aligned_lanes_leave_quotients_and_tests(Arena *arena)
{
    IndexPool pool = {.arena = arena};
    const Index *vector = index_variable(&pool, 0, 99, NULL);
    const Index *lane = index_variable(&pool, 0, 7, NULL);
    const Index *position = index_scale_add(&pool, vector, 8, lane);
    assert_ptr_equal(index_div(&pool, position, 64), index_div(&pool, vector, 8));
    assert_false(index_uses(index_test(&pool, index_affine(&pool, position, 1, -64)), lane));
    assert_true(index_uses(index_test(&pool, index_affine(&pool, position, 1, -63)), lane));
    int64_t stride;
    assert_true(index_stride(index_mod(&pool, position, 64), lane, &stride));
    assert_int_equal(stride, 1);
    assert_false(index_stride(index_mod(&pool, position, 60), lane, &stride));
}

static void name_variable(void *context, Text *text, const Index *variable)
{
    (void)context;
    text_add(text, variable->source);
}

static void prints_as_c(Arena *arena)
{
    IndexPool pool = {.arena = arena};
    const Index *i = index_variable(&pool, 0, 99, "i"), *j = index_variable(&pool, 0, 9, "j");
    const Index *quotient = index_div(&pool, index_affine(&pool, i, 1, 1), 3);
    Text text = {.arena = arena};
    index_print(&text, index_scale_add(&pool, quotient, -4, index_affine(&pool, j, 1, -2)), "",
                name_variable, NULL);
    assert_string_equal(text_string(&text), "j - 4 * ((i + 1) / 3) - 2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(simplification_keeps_values_and_bounds),
        arena_test(variables_of_two_pools_may_share_an_id),
        arena_test(reshapes_cancel),
        arena_test(aligned_lanes_leave_quotients_and_tests),
        arena_test(prints_as_c),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

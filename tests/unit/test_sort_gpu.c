/* The GPU's kernels for sort and top_k give the evaluator's results on OpenCL, bit for bit. Under
 * the generic limits a tile has 1,024 items of two 32-bit columns. */
#include "support/runtime_rig.h"
#include "support/sort_case.h"

#define TILE "tile sort"
#define SELECTION "selection"

static void assert_cases(Arena *arena, const SortCase *cases, int count, int kinds)
{
    Client *client =
        open_client((ClientOptions){.devices = "opencl", .engine = "compiled", .isa = "generic"});
    assert_sort_cases(arena, client, cases, count, kinds);
    client_destroy(client);
}

static void short_rows_share_a_block(Arena *arena)
{
    static const SortCase cases[] = {
        {"f32", "c LT! a0 b0 f32", 3, 1, 1, .method = TILE},
        {"bf16", "c GT! a0 b0 bf16", 70, 3, 9, .method = TILE},
        {"i8 f64", "l LT a0 b0 i8; e EQ b0 a0 i8; r GT! a1 b1 f64; t and r e i1; c or t l i1", 19,
         37, 1, .method = TILE},
    };
    assert_cases(arena, cases, COUNT_OF(cases), CONTENTS_COUNT);
}

static void long_rows_merge_between_blocks(Arena *arena)
{
    static const SortCase cases[] = {{"i32", "c LT a0 b0 i32", 1, 2049, 2, .method = TILE}};
    assert_cases(arena, cases, COUNT_OF(cases), CONTENTS_COUNT);
}

/* NaNs make the first no ordering, and the second is none at all. */
static void any_comparator_gives_the_evaluators_permutation(Arena *arena)
{
    static const SortCase cases[] = {{"f32", "c LT a0 b0 f32", 2, 1500, 1, .method = TILE},
                                     {"i8 i8", "c LT a0 b1 i8", 5, 43, 1, .method = TILE}};
    assert_cases(arena, cases, COUNT_OF(cases), CONTENTS_COUNT);
}

static void top_k_keeps_the_best_of_each_piece(Arena *arena)
{
    static const SortCase cases[] = {{"f32", NULL, 20, 64, .k = 5, .method = TILE},
                                     {"f32", NULL, 2, 5130, .k = 250, .method = SELECTION},
                                     {"i32", NULL, 1, 1800, .k = 700, .method = TILE}};
    assert_cases(arena, cases, COUNT_OF(cases), CONTENTS_COUNT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(short_rows_share_a_block),
        arena_test(long_rows_merge_between_blocks),
        arena_test(any_comparator_gives_the_evaluators_permutation),
        arena_test(top_k_keeps_the_best_of_each_piece),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

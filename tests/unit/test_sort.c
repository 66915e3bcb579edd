/* The kernels of sort and top_k give the evaluator's results, bit for bit. */
#include "support/runtime_rig.h"
#include "support/sort_case.h"

#include <string.h>

#define RANKS "rank sort"
#define RADIX "radix sort"
#define MERGE "merge sort"
#define SELECTION "selection"

static void assert_cases(Arena *arena, const SortCase *cases, int count, int kinds)
{
    Client *client = open_client((ClientOptions){.engine = "compiled", .threads = 3});
    assert_sort_cases(arena, client, cases, count, kinds);
    client_destroy(client);
}

static void every_element_orders_by_its_bits(Arena *arena)
{
    SortCases cases = {0};
    for (int element = ELEMENT_BOOL; element <= ELEMENT_F64; element++) {
        if (!scalar_element_supported((Element)element))
            continue;
        const char *name = element_name((Element)element);
        const char *comparator = arena_printf(arena, "c %s%s a0 b0 %s", element % 2 ? "LT" : "GT",
                                              element >= ELEMENT_F8E3M4 ? "!" : "", name);
        vec_push(arena, &cases, (SortCase){name, comparator, 40, 19, 1, .method = RANKS});
    }
    assert_cases(arena, cases.items, cases.count, 1);
}

static void comparators_are_recognised_by_structure(Arena *arena)
{
    static const SortCase cases[] = {
        {"i32", "c LT b0 a0 i32", 3, 21, 1, .method = RANKS},
        {"i32 f16", "p abs a0 i32; q abs b0 i32; c GT q p i32", 2, 900, 3, .method = RADIX},
        {"i32 i32", "p xor a0 a1 i32; q xor b0 b1 i32; c LT p q i32", 3, 21, 5, .method = RANKS},
        /* Lexicographic, with the operands of and, or and == either way round. */
        {"i8 f64", "l LT a0 b0 i8; e EQ b0 a0 i8; r GT! a1 b1 f64; t and r e i1; c or t l i1", 5,
         37, 1, .method = RANKS},
        {"i1 i64 bf16",
         "l LT a1 b1 i64; e EQ a1 b1 i64; r LT! a2 b2 bf16; t and e r i1; rest or l t i1;"
         "m GT a0 b0 i1; f EQ a0 b0 i1; u and f rest i1; c or m u i1",
         2, 1100, 1, .method = RADIX},
        /* The positions are themselves a key. */
        {"ui4", "l LT a0 b0 ui4; e EQ a0 b0 ui4; r GT a1 b1 i32; t and e r i1; c or l t i1", 3, 20,
         1, .method = RANKS},
        /* These only look like orders of keys. */
        {"f32", "c LT a0 b0 f32", 7, 45, 3, .method = MERGE},
        {"i32", "c LE a0 b0 i32", 3, 64, 1, .method = MERGE},
        {"i32 i32", "c LT a0 b1 i32", 3, 65, 1, .method = MERGE},
        {"i32", "p subtract a0 b0 i32; q subtract b0 a0 i32; c LT p q i32", 3, 33, 1,
         .method = MERGE},
        {"f32 i8", "l LT! a0 b0 f32; e EQ a0 b0 f32; r LT a1 b1 i8; t and e r i1; c or l t i1", 3,
         50, 1, .method = MERGE},
        {"i8 i8", "l LT a0 b0 i8; e EQ a1 b1 i8; r LT a1 b1 i8; t and e r i1; c or l t i1", 3, 31,
         1, .method = MERGE},
        {"i8", "c EQ a0 a0 i8", 2, 13, 1, .method = MERGE},
    };
    assert_cases(arena, cases, COUNT_OF(cases), CONTENTS_COUNT);
}

static void short_and_empty_rows(Arena *arena)
{
    static const int64_t lengths[] = {0, 1, 2, 7, 8, 9, 32, 33};
    SortCases cases = {0};
    for (int at = 0; at < COUNT_OF(lengths); at++) {
        vec_push(arena, &cases, (SortCase){"f32", "c LT! a0 b0 f32", 300, lengths[at], 1, 0, NULL});
        if (lengths[at] < 8)
            vec_push(arena, &cases,
                     (SortCase){"f64", "c LT a0 b0 f64", 3, lengths[at], 2, 0, NULL});
    }
    vec_push(arena, &cases, (SortCase){"i32", "c LT a0 b0 i32", 0, 5, 1, 0, NULL});
    vec_push(arena, &cases, (SortCase){"i32", "c LT a0 b0 i32", 2, 50, 131, 0, RANKS});
    assert_cases(arena, cases.items, cases.count, 1);
}

/* What changes at a threshold: the method, the launches or their phases. */
static const char *outline(Arena *arena, const Client *client, SortCase test, int64_t length)
{
    test.length = length;
    const Program *program = plan_sort_case(arena, client, test);
    const ProgramKernel *first = &program->kernels.items[0];
    return arena_printf(arena, "%s %d %s", first->scheduler, program->steps.count,
                        strchr(first->schedule, '\n'));
}

/* Adds the case at the lengths on both sides of each threshold from its own length to `longest`. */
static void add_thresholds(Arena *arena, const Client *client, SortCase test, int64_t longest,
                           SortCases *cases)
{
    const char *last = outline(arena, client, test, longest);
    for (const char *now; strcmp(now = outline(arena, client, test, test.length), last) != 0;) {
        for (int64_t step = INT64_C(1) << 16; step; step /= 2)
            if (test.length + step < longest &&
                strcmp(outline(arena, client, test, test.length + step), now) == 0)
                test.length += step;
        vec_push(arena, cases, test);
        test.length++;
        vec_push(arena, cases, test);
    }
}

static void both_sides_of_each_threshold(Arena *arena)
{
    Client *client = open_client((ClientOptions){.engine = "compiled", .threads = 3});
    SortCases cases = {0};
    add_thresholds(arena, client, (SortCase){"f32", "c LT! a0 b0 f32", 1, 2, 1, 0, NULL}, 40000,
                   &cases);
    assert_int_equal(cases.count, 2 * 3); /* to radix, to wide digits, to split rows */
    add_thresholds(arena, client, (SortCase){"f32", "c LT a0 b0 f32", 1, 2, 1, 0, NULL}, 40000,
                   &cases);
    add_thresholds(arena, client, (SortCase){"f32", NULL, 1, 5, 1, 5, NULL}, 70000, &cases);
    assert_int_equal(cases.count, 2 * 6); /* to split rows; to selection, to split rows */
    assert_sort_cases(arena, client, cases.items, cases.count, 1);
    client_destroy(client);
}

static void split_rows_skip_constant_digits(Arena *arena)
{
    static const SortCase cases[] = {{"i64", "c GT a0 b0 i64", 1, 33001, 2, .method = RADIX}};
    assert_cases(arena, cases, COUNT_OF(cases), CONTENTS_EQUAL + 1);
}

static void top_k_matches_its_decomposition(Arena *arena)
{
    static const SortCase cases[] = {
        {"f32", NULL, 3, 9, .k = 0},
        {"f32", NULL, 3, 9, .k = 9, .method = RANKS},
        {"f32", NULL, 70, 64, .k = 8},
        {"i32", NULL, 2, 1500, .k = 700, .method = RADIX},
        {"f32", NULL, 5, 1003, .k = 1, .method = SELECTION},
        {"f32", NULL, 3, 2001, .k = 40, .method = SELECTION},
        {"i32", NULL, 1, 6000, .k = 600, .method = SELECTION},
        {"f64", NULL, 3, 777, .k = 13, .method = SELECTION},
        {"bf16", NULL, 3, 500, .k = 3, .method = SELECTION},
        {"ui8", NULL, 3, 500, .k = 20, .method = SELECTION},
        {"i1", NULL, 3, 300, .k = 4, .method = SELECTION},
    };
    assert_cases(arena, cases, COUNT_OF(cases), CONTENTS_COUNT);
}

static void long_rows_take_tasks_and_little_scratch(Arena *arena)
{
    static const SortCase cases[] = {{"f64", "c LT! a0 b0 f64", 1, 10000000, 1, 0, NULL},
                                     {"f32", "c LT! a0 b0 f32", 16, 1000000, 1, 0, NULL},
                                     {"f32", NULL, 1, 10000000, 1, 50, NULL}};
    Client *client = open_client((ClientOptions){.engine = "compiled"});
    for (int at = 0; at < COUNT_OF(cases); at++) {
        const Program *program = plan_sort_case(arena, client, cases[at]);
        assert_true(program->kernels.items[0].task_count >= 16);
        assert_true(program->kernels.items[0].work >= 10000000);
        FOR_EACH (kernel, program->kernels)
            assert_true(kernel.scratch_bytes < 1 << 16);
    }
    client_destroy(client);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(every_element_orders_by_its_bits),
        arena_test(comparators_are_recognised_by_structure),
        arena_test(short_and_empty_rows),
        arena_test(both_sides_of_each_threshold),
        arena_test(split_rows_skip_constant_digits),
        arena_test(top_k_matches_its_decomposition),
        arena_test(long_rows_take_tasks_and_little_scratch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/table.h"
#include "base/text.h"
#include "base/vec.h"
#include "support/unit.h"

#include <string.h>

static void for_each_honours_break_and_continue(Arena *arena)
{
    IntVec numbers = {0};
    for (int n = 0; n < 100; n++)
        vec_push(arena, &numbers, n);
    int sum = 0;
    FOR_EACH (n, numbers) {
        if (n % 2)
            continue;
        if (n > 6)
            break;
        sum += n + 100;
    }
    assert_int_equal(sum, 412);
}

static void map_survives_growth(Arena *arena)
{
    PointerMap map = {0};
    char *keys = NEW_ARRAY(arena, char, 1001);
    for (int n = 0; n < 1000; n++)
        map_set(arena, &map, keys + n, keys + 999 - n);
    for (int n = 0; n < 1000; n++)
        assert_ptr_equal(map_get(&map, keys + n), keys + 999 - n);
    assert_null(map_get(&map, keys + 1000));
}

static void text_takes_long_formats(Arena *arena)
{
    Text text = {.arena = arena};
    text_printf(&text, "a%0600d", 7);
    text_add(&text, "b");
    assert_int_equal(strlen(text_string(&text)), 602);
    assert_string_equal(text_string(&text) + 599, "07b");
}

static Status ask_too_much(void *arena)
{
    arena_alloc(arena_child(arena), SIZE_MAX / 2, 4);
    return OK;
}

static Status break_invariant(void *arena)
{
    ENSURE(arena, arena == NULL);
    return OK;
}

static void guard_reports_and_the_arena_still_works(Arena *arena)
{
    Error error;
    assert_int_equal(arena_guard(arena, &error, ask_too_much, arena), ERR_NO_MEMORY);
    assert_int_equal(arena_guard(arena, &error, break_invariant, arena), ERR_INTERNAL);
    assert_non_null(strstr(error.message, "arena == NULL"));
    assert_string_equal(arena_printf(arena, "%d", 42), "42");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(for_each_honours_break_and_continue),
        arena_test(map_survives_growth),
        arena_test(text_takes_long_formats),
        arena_test(guard_reports_and_the_arena_still_works),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

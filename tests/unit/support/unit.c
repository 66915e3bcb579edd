#include "support/unit.h"

#include <stdlib.h>

/* PLAIT_CASE picks tests by name, and may have wildcards. */
__attribute__((constructor)) static void pick_cases(void)
{
    cmocka_set_test_filter(getenv("PLAIT_CASE"));
}

typedef struct Run {
    const ArenaTest *test;
    Arena *arena;
} Run;

static Status run_body(void *context)
{
    Run *run = context;
    run->test->body(run->arena);
    return OK;
}

void run_arena_test(void **state)
{
    Run run = {*state, arena_create(&system_allocator)};
    assert_non_null(run.arena);
    Error error;
    Status status = arena_guard(run.arena, &error, run_body, &run);
    arena_destroy(run.arena);
    assert_ok(status, error);
}

/* cmocka, after the headers that it needs, and what most tests share. */
#ifndef PLAIT_TESTS_UNIT_H
#define PLAIT_TESTS_UNIT_H

#include "base/arena.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

/* cmocka has a `fail` of its own; tests use fail_msg. */
#pragma push_macro("fail")
#undef fail
#include <cmocka.h>
#undef fail_msg
#define fail_msg(...)                                                                              \
    (print_error(__VA_ARGS__), print_error("\n"), _fail(__FILE__, __LINE__), __builtin_trap())
#pragma pop_macro("fail")

/* Fails the test with the error's message unless `call` succeeds. */
#define assert_ok(call, error)                                                                     \
    do {                                                                                           \
        if ((call) != OK)                                                                          \
            fail_msg("%s", (error).message);                                                       \
    } while (0)

/* Runs the test that `*state` describes with a fresh arena, under that arena's guard. */
void run_arena_test(void **state);

typedef struct ArenaTest {
    void (*body)(Arena *arena);
} ArenaTest;

/* A cmocka entry for `static void body(Arena *arena)`. */
#define arena_test(body)                                                                           \
    ((struct CMUnitTest){#body, run_arena_test, NULL, NULL, &(ArenaTest){body}})

#endif

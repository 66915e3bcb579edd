/* Running without a usable C compiler. */
#include "support/host_rig.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COUNT = 5000 }; /* too many for a tiny program */

typedef struct Heard {
    int count;
    char message[2048];
} Heard;

static void hear(void *user, const char *message)
{
    Heard *heard = user;
    heard->count++;
    strncpy(heard->message, message, sizeof heard->message - 1);
}

static Client *open_with(const char *compiler, const char *cache_folder, Heard *heard)
{
    return open_client((ClientOptions){.engine = "auto",
                                       .compiler = compiler,
                                       .cache_folder = cache_folder,
                                       .notices = {hear, heard}});
}

static Status compile_scaling(Arena *arena, Client *client, int factor, Executable **executable,
                              Error *error)
{
    const char *type = arena_printf(arena, "tensor<%dxi32>", COUNT);
    const char *text = arena_printf(arena,
                                    "func.func @main(%%x: %s) -> %s {\n"
                                    "  %%k = stablehlo.constant dense<%d> : %s\n"
                                    "  %%y = stablehlo.multiply %%x, %%k : %s\n"
                                    "  return %%y : %s\n}",
                                    type, type, factor, type, type, type);
    return executable_compile(client, "scaling", text, strlen(text), (DeviceList){0}, executable,
                              error);
}

/* Checks the answers, and tells whether kernels gave them. */
static bool scales_by_kernel(Arena *arena, Client *client, int factor)
{
    Executable *executable;
    Error error;
    assert_ok(compile_scaling(arena, client, factor, &executable, &error), error);
    int32_t *values = NEW_ARRAY(arena, int32_t, COUNT), *scaled = NEW_ARRAY(arena, int32_t, COUNT);
    for (int at = 0; at < COUNT; at++) {
        values[at] = at;
        scaled[at] = at * factor;
    }
    Buffer *argument = upload_ints(client, 0, values, COUNT);
    Buffer *result = run_for_result(executable, &argument, 1);
    assert_ints(result, scaled, COUNT);
    Report report = *executable_report(executable);
    assert_int_equal(report.kernels > 0, report.reference_ops == 0);
    buffer_destroy(argument);
    buffer_destroy(result);
    executable_release(executable);
    return report.kernels > 0;
}

static void assert_evaluates(Arena *arena, const char *compiler, const char *cause)
{
    Heard heard = {0};
    Client *client = open_with(compiler, NO_CACHE, &heard);
    assert_false(scales_by_kernel(arena, client, 3));
    assert_false(scales_by_kernel(arena, client, 5));
    assert_int_equal(heard.count, 1);
    if (!strstr(heard.message, cause) || !strstr(heard.message, "install gcc or clang"))
        fail_msg("'%s' or the remedy is not in: %s", cause, heard.message);
    client_destroy(client);
}

static void the_evaluator_takes_over_and_says_so_once(Arena *arena)
{
    assert_evaluates(arena, "no-such-cc", "cannot find the C compiler 'no-such-cc'");
    assert_evaluates(arena, " ", "cannot find the C compiler");
    assert_evaluates(arena, "false", "failed");
    assert_evaluates(arena, "true", "made no output");
    assert_evaluates(arena, "cc -Dvector_size=aligned", "failed");
    assert_evaluates(arena, "cc -c", "cannot load");

    const char *path = arena_printf(arena, "%s", getenv("PATH"));
    setenv("PATH", "/nowhere", 1);
    unsetenv("PLAIT_CC");
    assert_evaluates(arena, NULL, "none of cc, gcc and clang");
    setenv("PATH", path, 1);
}

static void a_broken_compiler_is_not_started_again(Arena *arena)
{
    const char *folder = scratch_folder(arena), *log = arena_printf(arena, "%s/started", folder);
    Heard heard = {0};
    Client *client =
        open_with(write_script(arena, folder, "cc", arena_printf(arena, "touch '%s'; exit 1", log)),
                  NO_CACHE, &heard);
    assert_false(scales_by_kernel(arena, client, 3));
    assert_int_equal(unlink(log), 0);
    assert_false(scales_by_kernel(arena, client, 5));
    assert_int_equal(unlink(log), -1);
    client_destroy(client);
    remove_tree(folder);
}

static void a_working_compilers_refusal_is_an_error(Arena *arena)
{
    const char *folder = scratch_folder(arena);
    const char *picky =
        write_script(arena, folder, "cc",
                     "case \"$*\" in *probe.c*) exec cc \"$@\";; esac; echo bad kernel; exit 1");
    Heard heard = {0};
    Client *client = open_with(picky, NO_CACHE, &heard);
    Executable *executable;
    Error error;
    for (int attempt = 0; attempt < 2; attempt++)
        assert_refused(compile_scaling(arena, client, 3, &executable, &error), error, ERR_SYSTEM,
                       "bad kernel");
    assert_int_equal(heard.count, 0);
    client_destroy(client);
    remove_tree(folder);
}

static void cached_kernels_still_load(Arena *arena)
{
    const char *folder = scratch_folder(arena);
    Heard heard = {0};
    Client *client = open_with("cc", folder, &heard);
    assert_true(scales_by_kernel(arena, client, 3));
    client_destroy(client);
    client = open_with("cc -DOTHER", folder, &heard);
    assert_true(scales_by_kernel(arena, client, 5));
    client_destroy(client);

    const char *const unusable[] = {"no-such-cc", "false"};
    for (int at = 0; at < COUNT_OF(unusable); at++) {
        heard.count = 0;
        client = open_with(unusable[at], folder, &heard);
        assert_true(scales_by_kernel(arena, client, 3));
        assert_int_equal(heard.count, 0);
        assert_false(scales_by_kernel(arena, client, 5)); /* made with other flags */
        assert_true(scales_by_kernel(arena, client, 3));
        assert_int_equal(heard.count, 1);
        client_destroy(client);
    }

    client = open_client(
        (ClientOptions){.engine = "compiled", .compiler = "no-such-cc", .cache_folder = folder});
    Executable *executable;
    Error error;
    assert_refused(compile_scaling(arena, client, 3, &executable, &error), error, ERR_SYSTEM,
                   "cannot find the C compiler");
    client_destroy(client);
    remove_tree(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(the_evaluator_takes_over_and_says_so_once),
        arena_test(a_broken_compiler_is_not_started_again),
        arena_test(a_working_compilers_refusal_is_an_error),
        arena_test(cached_kernels_still_load),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

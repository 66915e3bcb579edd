/* A host may set a locale whose decimal mark is a comma. */
#include "ir/print.h"
#include "read/read.h"
#include "support/sharded_run.h"

#include <locale.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Few machines have such a locale ready made. */
static void use_commas(Arena *arena, const char *folder)
{
    char *source = arena_printf(arena, "%s/source", folder);
    FILE *file = fopen(source, "w");
    assert_non_null(file);
    fputs("LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\ngrouping 3\nEND LC_NUMERIC\n",
          file);
    fclose(file);
    char *words[] = {
        "localedef", "--quiet", "-c", "-i", source, arena_printf(arena, "%s/commas", folder), NULL};
    pid_t child;
    assert_int_equal(posix_spawnp(&child, words[0], NULL, NULL, words, environ), 0);
    waitpid(child, NULL, 0);
    setenv("LOCPATH", folder, 1);
    assert_non_null(setlocale(LC_NUMERIC, "commas"));
    assert_string_equal(localeconv()->decimal_point, ",");
}

static void numbers_are_read_printed_and_compiled_alike(Arena *arena)
{
    const char *text = "func.func @main(%x: tensor<2xf64>) -> tensor<2xf64> {"
                       "  %a = stablehlo.constant dense<[1234.5, 2.5e-1]> : tensor<2xf64>"
                       "  %b = stablehlo.constant dense<0.375> : tensor<2xf64>"
                       "  %s = stablehlo.add %x, %a : tensor<2xf64>"
                       "  %p = stablehlo.multiply %s, %b : tensor<2xf64>"
                       "  return %p : tensor<2xf64> }";
    const char *folder = scratch_folder(arena);
    use_commas(arena, folder);
    Module *module;
    Error error;
    Text printed = {.arena = arena};
    assert_ok(read_module(arena, "test", text, strlen(text), &module, &error), error);
    print_module(&printed, module, (PrintOptions){0});
    assert_non_null(strstr(text_string(&printed), "dense<[1234.5, 0.25]>"));

    Client *client = open_client((ClientOptions){.engine = "compiled", .cache_folder = folder});
    Executable *executable = compile_text(client, text);
    void **results = *run_shards(arena, executable, (void **const[]){(void *[]){(double[]){1, 2}}});
    assert_memory_equal(results[0], ((double[]){1235.5 * 0.375, 2.25 * 0.375}), 2 * sizeof(double));
    executable_release(executable);
    client_destroy(client);
    setlocale(LC_NUMERIC, "C");
    remove_tree(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {arena_test(numbers_are_read_printed_and_compiled_alike)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

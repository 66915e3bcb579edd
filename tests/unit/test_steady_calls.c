/* A repeated call through plait.h takes nothing from the heap: not through Plait's allocator, and
 * not by way of the C library either. */
#include "plait.h"
#include "support/unit.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)

/* The sanitizer itself allocates on each new thread, whenever that comes to start. */
static _Thread_local long heap_requests;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): the sanitizers' and glibc's own names. */
void __sanitizer_malloc_hook(const volatile void *memory, size_t size);
__attribute__((visibility("default"))) void __sanitizer_malloc_hook(const volatile void *memory,
                                                                    size_t size)
{
    (void)memory, (void)size;
    heap_requests++;
}

#else

#include <errno.h>
#include <malloc.h>

static atomic_long heap_requests;

#define COUNTED(name, parameters, real, arguments)                                                 \
    void *real parameters;                                                                         \
    __attribute__((visibility("default"))) void *name parameters                                   \
    {                                                                                              \
        heap_requests++;                                                                           \
        return real arguments;                                                                     \
    }
COUNTED(malloc, (size_t size), __libc_malloc, (size))
COUNTED(calloc, (size_t nmemb, size_t size), __libc_calloc, (nmemb, size))
COUNTED(realloc, (void *ptr, size_t size), __libc_realloc, (ptr, size))
COUNTED(memalign, (size_t alignment, size_t size), __libc_memalign, (alignment, size))
COUNTED(aligned_alloc, (size_t alignment, size_t size), __libc_memalign, (alignment, size))

__attribute__((visibility("default"))) int posix_memalign(void **memptr, size_t alignment,
                                                          size_t size)
{
    *memptr = memalign(alignment, size);
    return *memptr ? 0 : ENOMEM;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

#endif

#define assert_fine(call) assert_ok((Status)(call), error)

/* w x + 1, in the memory of x. */
static const char program[] =
    "func.func @main(%x: tensor<4xf32> {tf.aliasing_output = 0 : i32}, %w: tensor<4x4xf32>)\n"
    "    -> tensor<4xf32> {\n"
    "  %sums = stablehlo.dot_general %w, %x, contracting_dims = [1] x [0]\n"
    "      : (tensor<4x4xf32>, tensor<4xf32>) -> tensor<4xf32>\n"
    "  %one = stablehlo.constant dense<1.0> : tensor<4xf32>\n"
    "  %y = stablehlo.add %sums, %one : tensor<4xf32>\n"
    "  return %y : tensor<4xf32>\n}";

static void count_success(void *user, const plait_error *failure)
{
    *(int *)user += !failure;
}

/* All that a server's loop would do. */
static void call(plait_client *client, plait_executable *executable, plait_buffer *weights,
                 float *values)
{
    plait_error error;
    plait_buffer *arguments[] = {NULL, weights}, *result;
    plait_event *done;
    int successes = 0;
    assert_fine(plait_buffer_upload(client, 0, plait_argument_type(executable, 0), values, NULL,
                                    &arguments[0], &error));
    assert_fine(plait_run(executable, arguments, 2, &result, 1, NULL, &done, &error));
    assert_fine(plait_event_wait(done, &error));
    assert_fine(plait_event_on_ready(done, count_success, &successes, &error));
    assert_int_equal(successes, 1);
    assert_fine(plait_buffer_read(result, values, 4 * sizeof *values, &error));
    plait_event_destroy(done);
    plait_buffer_destroy(result);
    plait_buffer_destroy(arguments[0]);
}

static void later_calls_allocate_nothing(void **state)
{
    enum { WARM_CALLS = 3, CALLS = 1000 };
    const char *engine = *state;
    plait_client_options options = {sizeof options, .devices = "cpu", .engine = engine};
    plait_client *client;
    plait_executable *executable;
    plait_buffer *weights;
    plait_error error;
    assert_fine(plait_client_create(&options, &client, &error));
    assert_fine(plait_compile(client, program, strlen(program), NULL, &executable, &error));
    assert_int_equal(plait_explain_count(executable, "kernels") > 0, strcmp(engine, "auto") != 0);
    const float identity[4][4] = {{1}, {0, 1}, {0, 0, 1}, {0, 0, 0, 1}};
    assert_fine(plait_buffer_upload(client, 0, plait_argument_type(executable, 1), identity, NULL,
                                    &weights, &error));

    float values[4] = {0, 1, 2, 3};
    long at_start = heap_requests;
    for (int at = 0; at < WARM_CALLS; at++)
        call(client, executable, weights, values);
    long when_warm = heap_requests;
    assert_true(when_warm > at_start);
    for (int at = WARM_CALLS; at < CALLS; at++)
        call(client, executable, weights, values);
    assert_int_equal(heap_requests, when_warm);
    for (int at = 0; at < 4; at++)
        assert_true(values[at] == (float)(CALLS + at));

    plait_buffer_destroy(weights);
    plait_executable_destroy(executable);
    plait_client_destroy(client);
}

static void the_c_librarys_requests_are_counted(void **state)
{
    (void)state;
    long before = heap_requests;
    char *path = realpath(".", NULL);
    assert_true(heap_requests > before);
    free(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_c_librarys_requests_are_counted),
        cmocka_unit_test_prestate(later_calls_allocate_nothing, (void *)"auto"),
        cmocka_unit_test_prestate(later_calls_allocate_nothing, (void *)"compiled"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The OpenCL back end under the runtime: its memory, its cache, host steps and failures. A driver
 * that fails is played by replacing one of a device's functions. */
#define CL_TARGET_OPENCL_VERSION 120
#include "backend/opencl/device.h"
#include "runtime/state.h"
#include "support/runtime_rig.h"

#include <CL/cl.h>
#include <stdlib.h>
#include <string.h>

#define CONSTANT(name, value) _Static_assert(CL_##name == (value), #name);
#define FAILURE(name, value, meaning) CONSTANT(name, value)
#include "backend/opencl/constants.def"
#define CALL(result, name, ...)                                                                    \
    _Static_assert(__builtin_types_compatible_p(__typeof__(cl##name), result(__VA_ARGS__)), #name);
#include "backend/opencl/calls.def"

#define FOUR "tensor<4xi32>"

static const char squaring[] = "func.func @main(%a: " FOUR ") -> " FOUR " {\n"
                               "  %b = stablehlo.multiply %a, %a : " FOUR "\n"
                               "  return %b : " FOUR "\n}";

static Client *open_opencl(ClientOptions options)
{
    options.devices = options.devices ? options.devices : "opencl";
    options.engine = options.engine ? options.engine : "compiled";
    return open_client(options);
}

static Executable *compile_text(Client *client, const char *text)
{
    Executable *executable;
    Error error;
    assert_ok(executable_compile(client, "test", text, strlen(text), (DeviceList){0}, &executable,
                                 &error),
              error);
    return executable;
}

/* Gives the result for 1, 2, 3, 4. */
static Buffer *run_on_four(Executable *executable)
{
    Buffer *argument = upload_ints(executable_client(executable), 0, INTS(1, 2, 3, 4));
    Buffer *result = run_for_result(executable, &argument, 1);
    buffer_destroy(argument);
    return result;
}

static void assert_squares(Client *client, const char *text)
{
    Executable *executable = compile_text(client, text);
    Buffer *result = run_on_four(executable);
    assert_ints(result, INTS(1, 4, 9, 16));
    buffer_destroy(result);
    executable_release(executable);
}

static OpenCl *functions_of(const Client *client)
{
    return &client->executors[0].device->cl;
}

static void buffers_move_between_devices_and_take_strides(Arena *arena)
{
    Client *client = open_opencl((ClientOptions){.devices = "opencl:2"});
    const int32_t values[] = {1, 2, 3, 4, 5, 6};
    Buffer *reversed, *moved;
    Error error;
    assert_ok(buffer_upload(client, 1, type_tensor(arena, ELEMENT_I32, 1, &(int64_t){3}),
                            &values[5], &(int64_t){-8}, &reversed, &error),
              error);
    assert_false(buffer_is_on_host(reversed));
    assert_ok(buffer_copy(reversed, 0, &moved, &error), error);
    assert_ints(moved, INTS(6, 4, 2));
    buffer_destroy(reversed);
    buffer_destroy(moved);
    client_destroy(client);
}

static ClProgram refuse_binary(ClContext context, uint32_t count, const ClDevice *devices,
                               const size_t *sizes, const unsigned char **binaries, int32_t *states,
                               int32_t *code)
{
    (void)context, (void)count, (void)devices, (void)sizes, (void)binaries, (void)states;
    *code = CL_INVALID_BINARY;
    return NULL;
}

static void binaries_come_from_the_disk_unless_the_driver_refuses_them(Arena *arena)
{
    const char *folder = scratch_folder(arena);
    for (int turn = 0; turn < 3; turn++) {
        Client *client = open_opencl((ClientOptions){.cache_folder = folder});
        if (turn == 2)
            functions_of(client)->CreateProgramWithBinary = refuse_binary;
        assert_squares(client, squaring);
        DeviceStatistics statistics = client_device_statistics(client, 0);
        assert_int_equal(statistics.kernels_from_disk, turn == 1);
        assert_int_equal(statistics.kernels_compiled, turn != 1);
        client_destroy(client);
    }
    remove_tree(folder);
}

static void assert_explained(const Executable *executable, const char *words)
{
    char *text;
    Error error;
    assert_ok(executable_explain(executable, EXPLAIN_TEXT, &text, &error), error);
    if (!strstr(text, words))
        fail_msg("no '%s' in: %s", words, text);
    deallocate(&system_allocator, text);
}

static void a_type_that_the_device_lacks_goes_to_the_host(Arena *arena)
{
    (void)arena;
    const char *text = "func.func @main(%a: " FOUR ") -> " FOUR " {\n"
                       "  %b = stablehlo.multiply %a, %a : " FOUR "\n"
                       "  %c = stablehlo.multiply %b, %b : " FOUR "\n"
                       "  %d = stablehlo.convert %c : (" FOUR ") -> tensor<4xf64>\n"
                       "  %e = stablehlo.sqrt %d : tensor<4xf64>\n"
                       "  %f = stablehlo.convert %e : (tensor<4xf64>) -> " FOUR "\n"
                       "  return %f : " FOUR "\n}";
    Client *client = open_opencl((ClientOptions){.isa = "no-f64"});
    Executable *executable = compile_text(client, text);
    assert_int_equal(executable_report(executable)->reference_ops, 3);
    assert_int_equal(executable_report(executable)->kernels, 1);
    assert_explained(executable, "on the host: the device has no f64");
    assert_squares(client, text);
    executable_release(executable);
    client_destroy(client);
}

static void a_tiny_program_is_not_compiled(Arena *arena)
{
    (void)arena;
    Client *client = open_opencl((ClientOptions){.engine = "auto"});
    assert_squares(client, squaring);
    DeviceStatistics statistics = client_device_statistics(client, 0);
    assert_int_equal(statistics.kernels_compiled + statistics.kernels_from_disk, 0);
    client_destroy(client);
}

static int32_t report_failed_event(uint32_t count, const ClEvent *events)
{
    (void)count, (void)events;
    return CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
}

static int32_t report_fault(ClEvent event, uint32_t question, size_t size, void *answer,
                            size_t *used)
{
    (void)event, (void)question, (void)used;
    memcpy(answer, &(int32_t){CL_OUT_OF_RESOURCES}, size);
    return CL_SUCCESS;
}

static void a_kernel_that_fails_later_fails_its_run_and_the_device(Arena *arena)
{
    Client *client = open_opencl((ClientOptions){0});
    Executable *executable = compile_text(client, squaring);
    Buffer *argument = upload_ints(client, 0, INTS(1, 2, 3, 4));
    OpenCl real = *functions_of(client);
    functions_of(client)->WaitForEvents = report_failed_event;
    functions_of(client)->GetEventInfo = report_fault;
    Buffer *result = run_for_result(executable, &argument, 1), *later;
    Error error;
    assert_refused(wait_for_buffer(result, &error), error, ERR_SYSTEM, "a kernel faulted");
    *functions_of(client) = real;
    assert_refused(buffer_upload(client, 0, type_tensor(arena, ELEMENT_I32, 0, NULL), &(int32_t){1},
                                 NULL, &later, &error),
                   error, ERR_SYSTEM, "a kernel faulted");
    buffer_destroy(result);
    buffer_destroy(argument);
    executable_release(executable);
    client_destroy(client);
}

static int32_t lack_memory(ClKernel kernel, uint32_t number, size_t size, const void *value)
{
    (void)kernel, (void)number, (void)size, (void)value;
    return CL_MEM_OBJECT_ALLOCATION_FAILURE;
}

static void running_out_of_memory_leaves_the_device_usable(Arena *arena)
{
    Client *client = open_opencl((ClientOptions){0});
    Buffer *huge;
    Error error;
    Type type = type_tensor(arena, ELEMENT_I32, 1, &(int64_t){INT64_C(1) << 39});
    assert_refused(buffer_upload(client, 0, type, &(int32_t){1}, &(int64_t){0}, &huge, &error),
                   error, ERR_NO_MEMORY, "on the opencl device");

    Executable *executable = compile_text(client, squaring);
    OpenCl real = *functions_of(client);
    functions_of(client)->SetKernelArg = lack_memory;
    Buffer *result = run_on_four(executable);
    assert_refused(wait_for_buffer(result, &error), error, ERR_NO_MEMORY,
                   "could not launch a kernel: the device is out of memory");
    *functions_of(client) = real;
    assert_squares(client, squaring);
    buffer_destroy(result);
    executable_release(executable);
    client_destroy(client);
}

static void a_refused_kernel_gives_the_compilers_log(Arena *arena)
{
    Client *client = open_opencl((ClientOptions){0});
    ProgramKernel kernel = {.source = {.digest = digest_bytes("wrong", 5),
                                       .symbol = "wrong",
                                       .code = "__kernel void wrong(void) { no_such_name; }"}};
    LoadedKernel **code = NEW(arena, LoadedKernel *);
    Error error;
    assert_refused(opencl_backend.load(client->executors[0].device, &kernel, 1, code,
                                       (Cancellation){0}, &error),
                   error, ERR_SYSTEM, "no_such_name");
    client_destroy(client);
}

static void each_failed_allocation_is_reported_and_leaks_nothing(Arena *arena)
{
    (void)arena;
    Status status = ERR_NO_MEMORY;
    for (long fail_at = 1; status != OK; fail_at++) {
        WatchedAllocator watched;
        watch_allocator(&watched);
        watched.fail_at = fail_at;
        ClientOptions options = {&watched.allocator, "opencl", "compiled", .threads = 1};
        Client *client = NULL;
        Executable *executable = NULL;
        Error error;
        status = client_create(&options, &client, &error);
        if (status == OK)
            status = executable_compile(client, "test", squaring, strlen(squaring), (DeviceList){0},
                                        &executable, &error);
        assert_true(status == OK || status == ERR_NO_MEMORY);
        executable_release(executable);
        client_destroy(client);
        assert_int_equal(watched.live, 0);
        status = watched.requests < fail_at ? status : ERR_NO_MEMORY;
    }
}

int main(void)
{
    setenv("POCL_DEVICES", "pthread pthread", 1);
    setenv("PLAIT_OPENCL_DEVICE", "Portable Computing Language", 1);
    const struct CMUnitTest tests[] = {
        arena_test(buffers_move_between_devices_and_take_strides),
        arena_test(binaries_come_from_the_disk_unless_the_driver_refuses_them),
        arena_test(a_type_that_the_device_lacks_goes_to_the_host),
        arena_test(a_tiny_program_is_not_compiled),
        arena_test(a_kernel_that_fails_later_fails_its_run_and_the_device),
        arena_test(running_out_of_memory_leaves_the_device_usable),
        arena_test(a_refused_kernel_gives_the_compilers_log),
        arena_test(each_failed_allocation_is_reported_and_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

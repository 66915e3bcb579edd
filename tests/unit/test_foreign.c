/* Foreign calls in the forms that JAX never emits, their failures, and cancelling the evaluator. */
#include "support/runtime_rig.h"

#include <semaphore.h>
#include <string.h>

static const char *const engines[] = {"reference", "auto", "compiled"};

static int64_t size_of(const FfiBuffer *buffer)
{
    int64_t size = buffer->element == 17 ? 0 : 1; /* a token has no elements */
    for (int d = 0; d < buffer->rank; d++)
        size *= buffer->dims[d];
    return size;
}

/* Result k is argument k plus each element's position in memory. */
static FfiError *ramp(FfiFrame *frame)
{
    for (int k = 0; k < frame->results.count; k++) {
        const FfiBuffer *from = frame->arguments.items[k], *to = frame->results.items[k];
        for (int at = 0; at < size_of(to); at++)
            ((int32_t *)to->data)[at] = ((const int32_t *)from->data)[at] + at;
    }
    return NULL;
}

/* Doubles whatever it finds in its results. */
static FfiError *twice(FfiFrame *frame)
{
    for (int k = 0; k < frame->results.count; k++)
        for (int at = 0; at < size_of(frame->results.items[k]); at++)
            ((int32_t *)frame->results.items[k]->data)[at] *= 2;
    return NULL;
}

static void add_one(void *number)
{
    ++*(int32_t *)number;
}

/* Gives each element of an aliased result to a task, and returns without waiting for them. */
static FfiError *scatter_tasks(FfiFrame *frame)
{
    const FfiBuffer *result = frame->results.items[0];
    for (int at = 0; at < size_of(result); at++)
        frame->api->schedule(&(FfiSchedule){FFI_HEAD(FfiSchedule, data), frame->context, add_one,
                                            (int32_t *)result->data + at});
    return NULL;
}

static sem_t has_begun;

static FfiError *announce(FfiFrame *frame)
{
    (void)frame;
    sem_post(&has_begun);
    return NULL;
}

static Executable *recursive;

static void post(void *semaphore, const Error *failure)
{
    (void)failure;
    sem_post(semaphore);
}

/* Counts the first element up to 15, each time by running its own program. It
 * learns of the end as JAX does, without helping the stream. */
static FfiError *recurse(FfiFrame *frame)
{
    const FfiBuffer *matrix = frame->results.items[0];
    if (++*(int32_t *)matrix->data == 15)
        return NULL;
    Buffer *argument, *result;
    Event *done;
    Error error;
    assert_ok(buffer_upload(executable_client(recursive), 0,
                            (Type){ELEMENT_I32, 2, matrix->dims, 0, NULL}, matrix->data, NULL,
                            &argument, &error),
              error);
    result = run_for_result(recursive, &argument, 1);
    assert_ok(buffer_download(result, matrix->data, &done, &error), error);
    sem_t is_done;
    sem_init(&is_done, 0, 0);
    assert_ok(event_on_ready(done, post, &is_done, &error), error);
    sem_wait(&is_done);
    sem_destroy(&is_done);
    event_release(done);
    buffer_destroy(argument);
    buffer_destroy(result);
    return NULL;
}

static void find_target(void *user, const char *name, ForeignTarget *target)
{
    (void)user;
    static const struct {
        const char *name;
        FfiHandler *handler;
    } targets[] = {{"ramp", ramp},
                   {"twice", twice},
                   {"tasks", scatter_tasks},
                   {"announce", announce},
                   {"recurse", recurse}};
    for (int at = 0; at < COUNT_OF(targets); at++)
        if (strcmp(name, targets[at].name) == 0)
            target->execute = targets[at].handler;
    target->is_callback = target->execute == announce || target->execute == recurse;
}

#define MATRIX "tensor<2x3xi32>"
#define TYPED "api_version = 4 : i32, backend_config = {}"
#define COLUMNS "dense<[0, 1]> : tensor<2xindex>"
#define ALIAS(output, operand, member)                                                             \
    "#stablehlo.output_operand_alias<output_tuple_indices = [" output                              \
    "], operand_index = " operand ", operand_tuple_indices = [" member "]>"

/* `body` takes the matrix %x to the matrix %r. */
static Status compile_body(Arena *arena, Client *client, const char *body, Executable **executable,
                           Error *error)
{
    const char *text = arena_printf(
        arena, "func.func @main(%%x: " MATRIX ") -> " MATRIX " {\n%s\nreturn %%r : " MATRIX "\n}",
        body);
    return executable_compile(client, "test", text, strlen(text), (DeviceList){0}, executable,
                              error);
}

static Buffer *upload_matrix(Client *client)
{
    static const int32_t values[] = {10, 20, 30, 40, 50, 60};
    static const int64_t dims[] = {2, 3};
    Buffer *buffer;
    Error error;
    assert_ok(buffer_upload(client, 0, (Type){ELEMENT_I32, 2, dims, 0, NULL}, values, NULL, &buffer,
                            &error),
              error);
    return buffer;
}

static void assert_gives(Arena *arena, const char *body, const int32_t *expected, int64_t count)
{
    for (int at = 0; at < COUNT_OF(engines); at++) {
        Client *client = open_client(
            (ClientOptions){.engine = engines[at], .handlers.find_target = find_target});
        Executable *executable;
        Error error;
        assert_ok(compile_body(arena, client, body, &executable, &error), error);
        Buffer *x = upload_matrix(client), *result = run_for_result(executable, &x, 1);
        assert_ints(result, expected, count);
        assert_ints(x, INTS(10, 20, 30, 40, 50, 60));
        buffer_destroy(x);
        buffer_destroy(result);
        executable_release(executable);
        client_destroy(client);
    }
}

static void a_tuple_result_has_a_layout_for_each_member(Arena *arena)
{
    assert_gives(arena,
                 "%t = stablehlo.custom_call @ramp(%x, %x) {" TYPED ", operand_layouts = [" COLUMNS
                 ", " COLUMNS "], result_layouts = [" COLUMNS ", dense<[1, 0]> : tensor<2xindex>]}"
                 " : (" MATRIX ", " MATRIX ") -> tuple<" MATRIX ", " MATRIX ">\n"
                 "%a = stablehlo.get_tuple_element %t[0] : (tuple<" MATRIX ", " MATRIX
                 ">) -> " MATRIX "\n%b = stablehlo.get_tuple_element %t[1] : (tuple<" MATRIX
                 ", " MATRIX ">) -> " MATRIX "\n%r = stablehlo.subtract %a, %b : " MATRIX,
                 INTS(10 - 10, 22 - 41, 34 - 22, 41 - 53, 53 - 34, 65 - 65));
}

#define PAIR "tuple<!stablehlo.token, " MATRIX ">"

static const char nested_alias[] =
    "%k = stablehlo.create_token : !stablehlo.token\n"
    "%y = stablehlo.negate %x : " MATRIX "\n"
    "%p = stablehlo.tuple %k, %y : " PAIR "\n"
    "%q = stablehlo.custom_call @twice(%x, %p) {" TYPED ", output_operand_aliases = [" ALIAS(
        "", "1", "") "]} : (" MATRIX ", " PAIR ") -> " PAIR "\n"
                     "%r = stablehlo.custom_call @twice(%q) {" TYPED
                     ", output_operand_aliases = [" ALIAS("", "0", "1") "]} : (" PAIR
                                                                        ") -> " MATRIX;

static void aliases_reach_into_tuples(Arena *arena)
{
    assert_gives(arena, nested_alias, INTS(-40, -80, -120, -160, -200, -240));
}

static void a_call_may_have_any_number_of_buffers(Arena *arena)
{
    Text operands = {.arena = arena}, types = {.arena = arena};
    for (int at = 0; at < 40; at++) {
        text_add(&operands, at ? ", %x" : "%x");
        text_add(&types, at ? ", " MATRIX : MATRIX);
    }
    assert_gives(arena,
                 arena_printf(arena,
                              "%%r = stablehlo.custom_call @ramp(%s) {" TYPED "} : (%s) -> " MATRIX,
                              text_string(&operands), text_string(&types)),
                 INTS(10, 21, 32, 43, 54, 65));
}

static void a_call_ends_only_with_its_tasks(Arena *arena)
{
    assert_gives(arena,
                 "%r = stablehlo.custom_call @tasks(%x) {" TYPED
                 ", output_operand_aliases = [" ALIAS("", "0", "") "]} : (" MATRIX ") -> " MATRIX,
                 INTS(11, 21, 31, 41, 51, 61));
}

static void bad_calls_are_refused_when_compiling(Arena *arena)
{
    static const struct {
        const char *call;
        Status status;
        const char *words;
    } cases[] = {
        {"@absent(%x) {" TYPED "}", ERR_UNSUPPORTED, "registered for the custom call `absent`"},
        {"@ramp(%x)", ERR_UNSUPPORTED, "legacy"},
        {"@ramp(%x) {api_version = 4 : i32, backend_config = {odd = [\"a\"]}}", ERR_UNSUPPORTED,
         "`odd`"},
        {"@ramp(%x) {" TYPED
         ", output_operand_aliases = [" ALIAS("", "0", "") ", " ALIAS("", "0", "") "]}",
         ERR_INVALID, "two aliases"},
        {"@ramp(%x) {" TYPED ", operand_layouts = [" COLUMNS
         "], output_operand_aliases = [" ALIAS("", "0", "") "]}",
         ERR_INVALID, "layout"},
    };
    Client *client = open_client((ClientOptions){.handlers.find_target = find_target});
    for (int at = 0; at < COUNT_OF(cases); at++) {
        const char *body = arena_printf(
            arena, "%%r = stablehlo.custom_call %s : (" MATRIX ") -> " MATRIX, cases[at].call);
        Executable *executable;
        Error error;
        assert_refused(compile_body(arena, client, body, &executable, &error), error,
                       cases[at].status, cases[at].words);
    }
    client_destroy(client);
}

static void running_out_of_memory_while_binding_leaks_nothing(Arena *arena)
{
    WatchedAllocator watched;
    watch_allocator(&watched);
    Client *client = open_client((ClientOptions){.allocator = &watched.allocator,
                                                 .engine = "reference",
                                                 .handlers.find_target = find_target});
    Executable *executable;
    Error error;
    for (long request = 1;; request++) {
        watched.fail_at = watched.requests + request;
        Status status = compile_body(arena, client, nested_alias, &executable, &error);
        if (status == OK)
            break;
        assert_int_equal(status, ERR_NO_MEMORY);
    }
    executable_release(executable);
    client_destroy(client);
    assert_int_equal(watched.live, 0);
}

static void a_callback_may_run_programs_on_its_own_device(Arena *arena)
{
    Client *client =
        open_client((ClientOptions){.engine = "reference", .handlers.find_target = find_target});
    Error error;
    assert_ok(compile_body(arena, client,
                           "%r = stablehlo.custom_call @recurse(%x) {" TYPED
                           ", output_operand_aliases = [" ALIAS("", "0", "") "]} : (" MATRIX
                                                                             ") -> " MATRIX,
                           &recursive, &error),
              error);
    Buffer *x = upload_matrix(client), *results[20];
    for (int at = 0; at < COUNT_OF(results); at++)
        results[at] = run_for_result(recursive, &x, 1);
    for (int at = 0; at < COUNT_OF(results); at++) {
        assert_ints(results[at], INTS(15, 20, 30, 40, 50, 60));
        buffer_destroy(results[at]);
    }
    buffer_destroy(x);
    executable_release(recursive);
    client_destroy(client);
}

static void destroying_a_client_ends_the_evaluators_loop(Arena *arena)
{
    sem_init(&has_begun, 0, 0);
    Client *client =
        open_client((ClientOptions){.engine = "reference", .handlers.find_target = find_target});
    Executable *executable;
    Error error;
    assert_ok(compile_body(arena, client,
                           "stablehlo.custom_call @announce() {" TYPED "} : () -> ()\n"
                           "%r = stablehlo.while(%y = %x) : " MATRIX " cond {\n"
                           "%true = stablehlo.constant dense<true> : tensor<i1>\n"
                           "stablehlo.return %true : tensor<i1>\n"
                           "} do { stablehlo.return %y : " MATRIX " }",
                           &executable, &error),
              error);
    Buffer *x = upload_matrix(client), *cancelled = run_for_result(executable, &x, 1);
    sem_wait(&has_begun);
    client_cancel(client);
    assert_refused(wait_for_buffer(cancelled, &error), error, ERR_CANCELLED, "cancelled");
    buffer_destroy(cancelled);

    buffer_destroy(run_for_result(executable, &x, 1));
    sem_wait(&has_begun);
    buffer_destroy(x);
    executable_release(executable);
    client_destroy(client);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(a_tuple_result_has_a_layout_for_each_member),
        arena_test(aliases_reach_into_tuples),
        arena_test(a_call_may_have_any_number_of_buffers),
        arena_test(a_call_ends_only_with_its_tasks),
        arena_test(bad_calls_are_refused_when_compiling),
        arena_test(running_out_of_memory_while_binding_leaks_nothing),
        arena_test(a_callback_may_run_programs_on_its_own_device),
        arena_test(destroying_a_client_ends_the_evaluators_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The plugin through its function table, for what JAX never sends and for the sanitizers. */
#include "support/unit.h"

#include "pjrt/abi.h"

#include <string.h>

enum {
    ERROR_DESTROY = 0,
    ERROR_MESSAGE = 1,
    ERROR_CODE = 2,
    EVENT_DESTROY = 5,
    EVENT_AWAIT = 8,
    CLIENT_CREATE = 10,
    CLIENT_DESTROY = 11,
    LOOKUP_DEVICE = 17,
    COMPILE = 20,
    BUFFER_FROM_HOST = 22,
    EXECUTABLE_DESTROY = 40,
    COST_ANALYSIS = 46,
    SERIALIZE = 49,
    LOADED_DESTROY = 50,
    GET_EXECUTABLE = 51,
    EXECUTABLE_DELETE = 53,
    EXECUTE = 55,
    DESERIALIZE = 56,
    BUFFER_DESTROY = 58,
    BUFFER_IS_DELETED = 68,
    BUFFER_TO_HOST = 70,
    TOPOLOGY_CREATE = 82,
};
enum { PJRT_I32 = 4 };

#define RECORD(Record, ...) ((Record){.head = {SIZE_OF_##Record, NULL}, __VA_ARGS__})
#define BYTES(literal) ((String){(literal), sizeof(literal) - 1})

static const char negate[] = "func.func @main(%x: tensor<3xi32> {tf.aliasing_output = 0 : i32})"
                             "    -> tensor<3xi32> {\n"
                             "  %y = stablehlo.negate %x : tensor<3xi32>\n"
                             "  return %y : tensor<3xi32>\n"
                             "}";

static PjrtError *call(int slot, void *record)
{
    return GetPjrtApi()->slots[slot](record);
}

static const char *message_of(PjrtError *error)
{
    StringQuery message = RECORD(StringQuery, .self = error);
    assert_null(call(ERROR_MESSAGE, &message));
    return message.answer.chars;
}

static void succeed(int slot, void *record)
{
    PjrtError *error = call(slot, record);
    if (error)
        fail_msg("%s", message_of(error));
}

static void command(int slot, void *object)
{
    succeed(slot, &RECORD(Command, .self = object));
}

static void refuse(int slot, void *record, PjrtCode code, const char *phrase)
{
    PjrtError *error = call(slot, record);
    assert_non_null(error);
    if (!strstr(message_of(error), phrase))
        fail_msg("'%s' lacks '%s'", message_of(error), phrase);
    IntQuery query = RECORD(IntQuery, .self = error);
    succeed(ERROR_CODE, &query);
    assert_int_equal(query.answer, code);
    command(ERROR_DESTROY, error);
}

static int create_client(void **state)
{
    ClientCreate create = RECORD(ClientCreate, .options = NULL);
    succeed(CLIENT_CREATE, &create);
    *state = create.client;
    return 0;
}

static int destroy_client(void **state)
{
    command(CLIENT_DESTROY, *state);
    return 0;
}

static ClientCompile request_to_compile(PjrtClient *client, String options)
{
    static const ProgramRecord program = {
        {SIZE_OF_ProgramRecord, NULL}, {negate, sizeof negate - 1}, {"mlir", 4}};
    return RECORD(ClientCompile, .client = client, .program = &program, .options = options);
}

static Buffer *upload_three(PjrtClient *client, const int32_t *values)
{
    LookupDevice lookup = RECORD(LookupDevice, .client = client);
    succeed(LOOKUP_DEVICE, &lookup);
    BufferFromHost upload = RECORD(BufferFromHost, .client = client, .device = lookup.device,
                                   .data = values, .element = PJRT_I32, .dims = {&(int64_t){3}, 1});
    succeed(BUFFER_FROM_HOST, &upload);
    command(EVENT_DESTROY, upload.done_with_data);
    return upload.buffer;
}

static bool is_deleted(Buffer *buffer)
{
    BoolQuery query = RECORD(BoolQuery, .self = buffer);
    succeed(BUFFER_IS_DELETED, &query);
    return query.answer;
}

static void every_slot_answers(void **state)
{
    (void)state;
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        PjrtError *error = call(slot, &(Head){0});
        assert_non_null(error);
        command(ERROR_DESTROY, error);
    }
    refuse(EXECUTE, &(Head){72, NULL}, CODE_INVALID_ARGUMENT, "72 bytes and needs 80");
    refuse(TOPOLOGY_CREATE, &(Head){0}, CODE_UNIMPLEMENTED, "PJRT_TopologyDescription_Create");
}

static void runs_and_respects_kept_arguments(void **state)
{
    ClientCompile compile = request_to_compile(*state, (String){0});
    succeed(COMPILE, &compile);
    Buffer *argument = upload_three(*state, (int32_t[]){1, -2, 3}), *result = NULL;
    ExecuteOptions options = RECORD(ExecuteOptions, .kept = {&(int64_t){0}, 1});
    Execute execute = RECORD(Execute, .executable = compile.executable, .options = &options,
                             .arguments = (Buffer *const *[]){&argument}, .device_count = 1,
                             .argument_count = 1, .results = (Buffer * *[]){&result});
    succeed(EXECUTE, &execute);
    assert_false(is_deleted(argument));

    int32_t values[3], expected[] = {-1, 2, -3};
    BufferToHost download =
        RECORD(BufferToHost, .buffer = result, .destination = values, .size = sizeof values);
    succeed(BUFFER_TO_HOST, &download);
    command(EVENT_AWAIT, download.done);
    command(EVENT_DESTROY, download.done);
    assert_memory_equal(values, expected, sizeof values);

    command(EXECUTABLE_DELETE, compile.executable);
    refuse(EXECUTE, &execute, CODE_INVALID_ARGUMENT, "deleted");
    command(LOADED_DESTROY, compile.executable);
    command(BUFFER_DESTROY, argument);
    command(BUFFER_DESTROY, result);
}

static void an_executable_outlives_its_loaded_handle(void **state)
{
    ClientCompile compile = request_to_compile(*state, (String){0});
    succeed(COMPILE, &compile);
    PointerQuery get = RECORD(PointerQuery, .self = compile.executable);
    succeed(GET_EXECUTABLE, &get);
    command(LOADED_DESTROY, compile.executable);
    CountedListQuery analysis = RECORD(CountedListQuery, .self = get.answer);
    succeed(COST_ANALYSIS, &analysis);
    const NamedValue *text = (const NamedValue *)analysis.answer.items + analysis.answer.count - 1;
    assert_non_null(strstr(text->chars, "negate"));
    command(EXECUTABLE_DESTROY, get.answer);
}

static void downloads_check_size_and_layout(void **state)
{
    Buffer *buffer = upload_three(*state, (int32_t[]){1, 2, 3});
    BufferToHost download = RECORD(BufferToHost, .buffer = buffer);
    succeed(BUFFER_TO_HOST, &download);
    assert_int_equal(download.size, 12);
    char too_small[8];
    download.destination = too_small;
    download.size = sizeof too_small;
    refuse(BUFFER_TO_HOST, &download, CODE_INVALID_ARGUMENT, "12 bytes does not fit in 8");
    download.layout = &RECORD(LayoutRecord, .kind = LAYOUT_STRIDED);
    refuse(BUFFER_TO_HOST, &download, CODE_UNIMPLEMENTED, "row-major");
    command(BUFFER_DESTROY, buffer);
}

static void bad_compile_options_are_refused(void **state)
{
    /* Build options that hold an unknown fixed-width field and an assignment to device 300. */
    String whole = BYTES("\x1a\x0d\x7d....\x4a\x06\x1a\x04\x0a\x02\xac\x02");
    ClientCompile compile = request_to_compile(*state, whole);
    refuse(COMPILE, &compile, CODE_INVALID_ARGUMENT, "no device 300");
    while (--compile.options.length)
        refuse(COMPILE, &compile, CODE_INVALID_ARGUMENT, "not a valid protocol buffer");
    compile.options = BYTES("\x1a\x02\x20\x02");
    refuse(COMPILE, &compile, CODE_INVALID_ARGUMENT, "runs on 2 devices");
}

static void given_options_replace_serialized_ones(void **state)
{
    ClientCompile compile = request_to_compile(*state, BYTES("\x1a\x02\x20\x01"));
    succeed(COMPILE, &compile);
    LentListQuery saved = RECORD(LentListQuery, .self = compile.executable);
    succeed(SERIALIZE, &saved);
    command(LOADED_DESTROY, compile.executable);
    Deserialize load = RECORD(Deserialize, .client = *state,
                              .bytes = {saved.answer.list.items, saved.answer.list.count});
    succeed(DESERIALIZE, &load);
    command(LOADED_DESTROY, load.executable);
    load.options = BYTES("\x1a\x02\x20\x02");
    refuse(DESERIALIZE, &load, CODE_INVALID_ARGUMENT, "runs on 2 devices");
    load.bytes.length--;
    refuse(DESERIALIZE, &load, CODE_INVALID_ARGUMENT, "truncated");
    saved.answer.loan.release(saved.answer.loan.owner);
}

static void several_processes_need_a_launcher(void **state)
{
    (void)state;
    NamedValue nodes =
        RECORD(NamedValue, .name = BYTES("num_nodes"), .kind = VALUE_INT64, .integer = 2);
    refuse(CLIENT_CREATE, &RECORD(ClientCreate, .options = &nodes, .option_count = 1),
           CODE_INVALID_ARGUMENT, "mpirun -n 2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_slot_answers),
        cmocka_unit_test(runs_and_respects_kept_arguments),
        cmocka_unit_test(an_executable_outlives_its_loaded_handle),
        cmocka_unit_test(downloads_check_size_and_layout),
        cmocka_unit_test(bad_compile_options_are_refused),
        cmocka_unit_test(given_options_replace_serialized_ones),
        cmocka_unit_test(several_processes_need_a_launcher),
    };
    return cmocka_run_group_tests(tests, create_client, destroy_client);
}

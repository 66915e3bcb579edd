/* Damaged files. tests/python/test_cli.py exchanges sound ones with NumPy. */
#include "base/vec.h"
#include "read/npy.h"
#include "support/unit.h"

#include <string.h>

static Text sample_file(Arena *arena)
{
    Text file = {.arena = arena};
    Type type = type_tensor(arena, ELEMENT_I16, 2, (int64_t[]){2, 3});
    write_npy(&file, (HostArray){type, (int16_t[]){1, 2, 3, 4, 5, -6}});
    return file;
}

static Status read_copy(Arena *arena, const char *bytes, size_t size, HostArray *array,
                        Error *error)
{
    return read_npy(arena, "a.npy", arena_copy(arena, bytes, size, 1), size, ELEMENT_I16, array,
                    error);
}

static void only_the_whole_file_reads(Arena *arena)
{
    Text file = sample_file(arena);
    HostArray array;
    Error error;
    for (size_t size = 0; size < file.length; size++) {
        assert_int_equal(read_copy(arena, file.chars, size, &array, &error), ERR_INVALID);
        if (size >= 8 && size < file.length - 12)
            assert_string_equal(error.message, "a.npy: the file ends inside its header");
    }
    assert_ok(read_copy(arena, file.chars, file.length, &array, &error), error);
    assert_string_equal(type_string(arena, array.type), "tensor<2x3xi16>");
    assert_memory_equal(array.data, ((int16_t[]){1, 2, 3, 4, 5, -6}), 12);
}

static void a_changed_byte_never_changes_the_size(Arena *arena)
{
    static const char bytes[] = "\0\xFF'(),:9{}";
    Text file = sample_file(arena);
    for (size_t at = 0; at < file.length; at++) {
        for (size_t choice = 0; choice < sizeof bytes - 1; choice++) {
            char original = file.chars[at];
            file.chars[at] = bytes[choice];
            HostArray array;
            Error error;
            if (read_copy(arena, file.chars, file.length, &array, &error) == OK)
                assert_int_equal(type_bytes(array.type), 12);
            file.chars[at] = original;
        }
    }
}

static void bad_headers_are_named(Arena *arena)
{
    static const char *const cases[][3] = {
        {"'|O'", "()", "NumPy's type '|O' cannot be read as i16"},
        {"'<V2'", "()", "NumPy's type '<V2' cannot be read as i16"},
        {"[('a', '<i2')]", "()", "structured arrays"},
        {"'<i2'", "(-1,)", "shape in the header is malformed"},
        {"'<i2'", "(99999999999999999999999,)", "more than 2^48"},
        {"'<i2'", "(1099511627776,)", "takes 2199023255552 bytes, but the file holds 0"},
    };
    for (int at = 0; at < COUNT_OF(cases); at++) {
        const char *header =
            arena_printf(arena, "{'descr': %s, 'fortran_order': False, 'shape': %s}", cases[at][0],
                         cases[at][1]);
        Text file = {.arena = arena};
        text_printf(&file, "\x93NUMPY\x01%c%c%c%s", 0, (int)strlen(header), 0, header);
        HostArray array;
        Error error;
        assert_int_not_equal(read_copy(arena, file.chars, file.length, &array, &error), OK);
        assert_non_null(strstr(error.message, cases[at][2]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(only_the_whole_file_reads),
        arena_test(a_changed_byte_never_changes_the_size),
        arena_test(bad_headers_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

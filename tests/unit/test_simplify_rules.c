/* The local rules: what each leaves, and that the values stay the same. */
#include "base/text.h"
#include "support/simplified.h"
#include "support/unit.h"

#define ADD_F32 "({^bb0(%u: <f32>, %v: <f32>): %w = $add %u, %v : <f32> $return %w : <f32>})"
#define SET_F32 "({^bb0(%u: <f32>, %v: <f32>): $return %v : <f32>})"
#define ZERO "%zero = $constant dense<0.0> : <f32>"

static void only_exact_identities_are_used(Arena *arena)
{
    static const struct {
        const char *op, *element, *constant, *outline;
    } rows[] = {
        {"add", "f32", "0.0", "add"},
        {"add", "f32", "-0.0", ""},
        {"subtract", "f32", "0.0", ""},
        {"subtract", "f32", "-0.0", "subtract"},
        {"multiply", "f32", "1.0", ""},
        {"multiply", "f32", "0.0", "multiply"},
        {"divide", "f32", "1.0", ""},
        {"divide", "f32", "-8.0", "multiply"},
        {"divide", "f32", "3.0", "divide"},
        {"divide", "f32", "0x00000001", "divide"},
        {"divide", "f16", "0x0002", "divide"},
        {"maximum", "f32", "0xFF800000", ""},
        {"minimum", "f32", "0x7F800000", ""},
        {"minimum", "f32", "0xFF800000", "minimum"},
        {"power", "f32", "0.0", ""},
        {"power", "f32", "2.0", "multiply"},
        {"power", "f32", "-1.0", "divide"},
        {"power", "f32", "0.5", "power"},
        {"power", "i32", "2", "multiply"},
        {"add", "i32", "0", ""},
        {"multiply", "i32", "0", ""},
        {"divide", "i32", "2", "divide"},
        {"and", "ui8", "255", ""},
        {"or", "i1", "true", ""},
        {"xor", "i1", "true", "xor"},
        {"shift_left", "i32", "0", ""},
    };
    for (int at = 0; at < COUNT_OF(rows); at++) {
        const char *type = arena_printf(arena, "<32x%s>", rows[at].element);
        SimplifyCase test = {
            arena_printf(arena, "(%%x: %s) -> %s", type, type),
            arena_printf(arena,
                         "%%k = $constant dense<%s> : %s %%r = $%s %%x, %%k : %s return %%r : %s",
                         rows[at].constant, type, rows[at].op, type, type),
            .outline = rows[at].outline};
        assert_simplify_cases(arena, &test, 1);
    }
}

static void only_lossless_conversions_are_skipped(Arena *arena)
{
    static const char *const rows[][4] = {
        {"bf16", "f32", "bf16", ""},
        {"f32", "bf16", "f32", "convert convert"},
        {"i8", "i32", "f32", "convert"},
        {"i8", "ui32", "i64", "convert convert"},
        {"i32", "f32", "i32", "convert convert"},
        {"i8", "f32", "ui8", "convert convert"},
        {"i1", "f32", "i1", ""},
    };
    for (int at = 0; at < COUNT_OF(rows); at++) {
        const char *const *row = rows[at];
        SimplifyCase test = {
            arena_printf(arena, "(%%x: <9x%s>) -> <9x%s>", row[0], row[2]),
            arena_printf(
                arena,
                "%%m = $convert %%x : (<9x%s>) -> <9x%s> %%r = $convert %%m : (<9x%s>) -> <9x%s>"
                "return %%r : <9x%s>",
                row[0], row[1], row[1], row[2], row[2]),
            .outline = row[3]};
        assert_simplify_cases(arena, &test, 1);
    }
}

static void views_merge_and_cancel(Arena *arena)
{
    static const SimplifyCase cases[] = {
        {"(%x: <2x3xf32>) -> <2x3xf32>",
         "%a = $transpose %x, dims = [1, 0] : (<2x3xf32>) -> <3x2xf32>"
         "%b = $reshape %a : (<3x2xf32>) -> <6xf32> %c = $reshape %b : (<6xf32>) -> <3x1x2xf32>"
         "%d = $transpose %c, dims = [2, 1, 0] : (<3x1x2xf32>) -> <2x1x3xf32>"
         "%r = $reshape %d : (<2x1x3xf32>) -> <2x3xf32> return %r : <2x3xf32>",
         .outline = ""},
        {"(%x: <3xf32>, %y: <4xf32>) -> <4xf32>",
         ZERO
         "%a = $concatenate %x, %y, dim = 0 : (<3xf32>, <4xf32>) -> <7xf32>"
         "%b = $pad %a, %zero, low = [2], high = [1], interior = [1] : (<7xf32>, <f32>) -> <16xf32>"
         "%r = $slice %b [8:15:2] : (<16xf32>) -> <4xf32> return %r : <4xf32>",
         .outline = ""},
        {"(%x: <5xf32>) -> <2xf32>",
         "%k = $constant dense<9> : <i32>"
         "%r = $dynamic_slice %x, %k, sizes = [2] : (<5xf32>, <i32>) -> <2xf32> return %r : "
         "<2xf32>",
         .outline = "slice"},
        {"(%x: <5xf32>, %y: <5xf32>, %k: <i32>) -> <5xf32>",
         "%r = $dynamic_update_slice %x, %y, %k : (<5xf32>, <5xf32>, <i32>) -> <5xf32> return %r : "
         "<5xf32>",
         .outline = ""},
    };
    assert_simplify_cases(arena, cases, COUNT_OF(cases));
}

static void work_is_done_before_broadcasting(Arena *arena)
{
    static const SimplifyCase cases[] = {
        {"(%x: <3xf32>) -> <3x4xf32>",
         "%a = $reshape %x : (<3xf32>) -> <3x1xf32> %b = $abs %a : <3x1xf32>"
         "%c = $broadcast_in_dim %b, dims = [0, 1] : (<3x1xf32>) -> <3x4xf32>"
         "%d = $broadcast_in_dim %x, dims = [0] : (<3xf32>) -> <3x4xf32> %e = $abs %d : <3x4xf32>"
         "%r = $multiply %c, %e : <3x4xf32> return %r : <3x4xf32>",
         .outline = "abs multiply broadcast_in_dim"},
        {"(%x: <3xf32>) -> <4xf32>",
         ZERO "%a = $broadcast_in_dim %x, dims = [0] : (<3xf32>) -> <3x4xf32>"
              "%r = $reduce(%a init: %zero) applies $add across dimensions = [0] : (<3x4xf32>, "
              "<f32>) -> <4xf32>"
              "return %r : <4xf32>",
         .outline = "reduce{add} broadcast_in_dim"},
        {"(%x: <9x1xf32>) -> <9xf32>",
         ZERO "%r = $reduce(%x init: %zero) applies $add across dimensions = [1] : (<9x1xf32>, "
              "<f32>) -> <9xf32>"
              "return %r : <9xf32>",
         .outline = "reshape add"},
        {"(%x: <9x2xf32>) -> <9xf32>",
         ZERO "%s = $reduce(%x init: %zero) applies $add across dimensions = [1] : (<9x2xf32>, "
              "<f32>) -> <9xf32>"
              "%r = $reduce(%s init: %zero) applies $add across dimensions = [] : (<9xf32>, <f32>) "
              "-> <9xf32>"
              "return %r : <9xf32>",
         .outline = "reduce{add}"},
    };
    assert_simplify_cases(arena, cases, COUNT_OF(cases));
}

static void products_absorb_transposes(Arena *arena)
{
    static const SimplifyCase cases[] = {
        {"(%x: <3x2xf32>, %y: <3x4xf32>) -> <4x2xf32>",
         "%t = $transpose %x, dims = [1, 0] : (<3x2xf32>) -> <2x3xf32>"
         "%d = $dot_general %t, %y, contracting_dims = [1] x [0] : (<2x3xf32>, <3x4xf32>) -> "
         "<2x4xf32>"
         "%r = $transpose %d, dims = [1, 0] : (<2x4xf32>) -> <4x2xf32> return %r : <4x2xf32>",
         .outline = "dot_general"},
        {"(%x: <2x3xf32>, %y: <3x4xf32>) -> (<4x2xf32>, <2x4xf32>)",
         "%d = $dot_general %x, %y, contracting_dims = [1] x [0] : (<2x3xf32>, <3x4xf32>) -> "
         "<2x4xf32>"
         "%r = $transpose %d, dims = [1, 0] : (<2x4xf32>) -> <4x2xf32> return %r, %d : <4x2xf32>, "
         "<2x4xf32>",
         .outline = "dot_general transpose"},
        {"(%x: <2x3xf32>, %y: <3xf32>) -> <3x2xf32>",
         "%r = $dot_general %x, %y, batching_dims = [1] x [0], contracting_dims = [] x []"
         " : (<2x3xf32>, <3xf32>) -> <3x2xf32> return %r : <3x2xf32>",
         .outline = "transpose broadcast_in_dim multiply add"},
    };
    assert_simplify_cases(arena, cases, COUNT_OF(cases));
}

static void empty_arrays_vanish(Arena *arena)
{
    static const SimplifyCase cases[] = {
        {"(%x: <0x3xf32>, %y: <2x3xf32>) -> (<3xf32>, <3x3xf32>, <2x3xf32>, <1x3xf32>, <0x3xf32>)",
         ZERO "%e = $abs %x : <0x3xf32>"
              "%a = $reduce(%e init: %zero) applies $add across dimensions = [0] : (<0x3xf32>, "
              "<f32>) -> <3xf32>"
              "%b = $dot_general %e, %x, contracting_dims = [0] x [0] : (<0x3xf32>, <0x3xf32>) -> "
              "<3x3xf32>"
              "%c = $concatenate %e, %y, dim = 0 : (<0x3xf32>, <2x3xf32>) -> <2x3xf32>"
              "%d = $pad %e, %zero, low = [1, 0], high = [0, 0], interior = [0, 0] : (<0x3xf32>, "
              "<f32>) -> <1x3xf32>"
              "return %a, %b, %c, %d, %e : <3xf32>, <3x3xf32>, <2x3xf32>, <1x3xf32>, <0x3xf32>",
         .outline = ""},
    };
    assert_simplify_cases(arena, cases, COUNT_OF(cases));
}

#define SQUARES(n)                                                                                 \
    "() -> <" n "xi32>", "%i = $iota dim = 0 : <" n "xi32> %r = $multiply %i, %i : <" n            \
                         "xi32> return %r : <" n "xi32>"

static void small_constants_fold_on_request(Arena *arena)
{
    static const SimplifyCase cases[] = {
        {SQUARES("8"), "", .folds = true},
        {SQUARES("8"), .outline = "iota multiply"},
        {SQUARES("500"), "iota multiply", .folds = true},
        {"() -> <5000xf32>",
         "%k = $constant dense<4.0> : <5000xf32> %r = $sqrt %k : <5000xf32> return %r : <5000xf32>",
         "", .folds = true},
    };
    assert_simplify_cases(arena, cases, COUNT_OF(cases));
}

static void shapes_and_devices_are_settled_without_folding(Arena *arena)
{
    static const SimplifyCase cases[] = {
        {"(%x: <2x3xf32>) -> <6xf32>",
         "%a = $get_dimension_size %x, dim = 0 : (<2x3xf32>) -> <i32>"
         "%b = $get_dimension_size %x, dim = 1 : (<2x3xf32>) -> <i32>"
         "%c = $multiply %a, %b : <i32> %s = $reshape %c : (<i32>) -> <1xi32>"
         "%r = $dynamic_reshape %x, %s : (<2x3xf32>, <1xi32>) -> <6xf32> return %r : <6xf32>",
         .outline = "reshape"},
        {"(%x: <6xf32>) -> <8xf32>",
         ZERO "%one = $constant dense<1> : <1xi32> %two = $add %one, %one : <1xi32> %six = "
              "$constant dense<6> : <1xi32>"
              "%s = \"$real_dynamic_slice\"(%x, %one, %six, %two) : (<6xf32>, <1xi32>, <1xi32>, "
              "<1xi32>) -> <3xf32>"
              "%r = \"$dynamic_pad\"(%s, %zero, %two, %one, %one) : (<3xf32>, <f32>, <1xi32>, "
              "<1xi32>, <1xi32>) -> <8xf32>"
              "return %r : <8xf32>",
         .outline = "slice pad"},
        {"(%x: <3xf32>) -> (<3xf32>, <ui32>)",
         "%r = \"$all_reduce\"(%x) " ADD_F32
         " {replica_groups = dense<0> : <1x1xi64>} : (<3xf32>) -> <3xf32>"
         "%p = $partition_id : <ui32> return %r, %p : <3xf32>, <ui32>",
         .outline = ""},
    };
    assert_simplify_cases(arena, cases, COUNT_OF(cases));
}

#define SCATTER(operand, indices, updates, combiner, numbers)                                      \
    "(%x: " operand ", %i: " indices ", %y: " updates ") -> " operand,                             \
        "%r = \"$scatter\"(%x, %i, %y) " combiner                                                  \
        " {scatter_dimension_numbers = #$scatter<" numbers ">} : (" operand ", " indices           \
        ", " updates ") -> " operand " return %r : " operand

#define ONE_PER_ROW                                                                                \
    "inserted_window_dims = [1], input_batching_dims = [0], scatter_indices_batching_dims = [0], " \
    "scatter_dims_to_operand_dims = [1], index_vector_dim = 1"

static void single_windows_need_no_scatter_or_gather(Arena *arena)
{
    static const SimplifyCase cases[] = {
        {SCATTER("<5x3xf32>", "<5xi32>", "<5xf32>", ADD_F32, ONE_PER_ROW),
         .outline = "broadcast_in_dim iota broadcast_in_dim compare broadcast_in_dim add select"},
        {SCATTER("<5x30xf32>", "<5xi32>", "<5xf32>", ADD_F32, ONE_PER_ROW),
         .outline = "scatter{add}"},
        {SCATTER("<5x2xf32>", "<1xi8>", "<2xf32>", SET_F32,
                 "update_window_dims = [0], inserted_window_dims = [0], "
                 "scatter_dims_to_operand_dims = [0]"),
         .outline = "reshape convert compare compare and dynamic_slice broadcast_in_dim reshape "
                    "select reshape dynamic_update_slice"},
        {SCATTER("<7x6xf32>", "<2xui64>", "<3x2xf32>", ADD_F32,
                 "update_window_dims = [0, 1], scatter_dims_to_operand_dims = [1, 0]"),
         .outline = NULL},
        {SCATTER("<3xf32>", "<0xi32>", "<3xf32>", SET_F32, "update_window_dims = [0]"),
         .outline = ""},
        {SCATTER("<3xf32>", "<2x0xi32>", "<2x3xf32>", ADD_F32,
                 "update_window_dims = [1], index_vector_dim = 1"),
         .outline = "scatter{add}"},
        {"(%i: <5xi32>, %y: <5xf32>) -> <5x300xf32>",
         "%x = $constant dense<0.0> : <5x300xf32> %n = $convert %i : (<5xi32>) -> <5xi8>"
         "%r = \"$scatter\"(%x, %n, %y) " SET_F32
         " {scatter_dimension_numbers = #$scatter<" ONE_PER_ROW
         ">} : (<5x300xf32>, <5xi8>, <5xf32>) -> <5x300xf32> return %r : <5x300xf32>",
         .outline = "convert convert broadcast_in_dim iota broadcast_in_dim compare "
                    "broadcast_in_dim select"},
        {"(%x: <4x3xf32>, %i: <1xi32>) -> <3xf32>",
         "%r = \"$gather\"(%x, %i) {dimension_numbers = #$gather<offset_dims = [0], "
         "collapsed_slice_dims = [0],"
         " start_index_map = [0]>, slice_sizes = array<i64: 1, 3>} : (<4x3xf32>, <1xi32>) -> "
         "<3xf32> return %r : <3xf32>",
         .outline = "reshape dynamic_slice reshape"},
    };
    assert_simplify_cases(arena, cases, COUNT_OF(cases));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(only_exact_identities_are_used),
        arena_test(only_lossless_conversions_are_skipped),
        arena_test(views_merge_and_cancel),
        arena_test(work_is_done_before_broadcasting),
        arena_test(products_absorb_transposes),
        arena_test(empty_arrays_vanish),
        arena_test(small_constants_fold_on_request),
        arena_test(shapes_and_devices_are_settled_without_folding),
        arena_test(single_windows_need_no_scatter_or_gather),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

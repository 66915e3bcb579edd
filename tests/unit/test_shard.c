/* The shard pass: which collective it picks, layouts, the older notation, replicas and refusals. */
#include "read/read.h"
#include "support/sharded_run.h"

#include <string.h>

#define MESHES                                                                                     \
    "sdy.mesh @m = <[\"x\"=2, \"y\"=2]>\n"                                                         \
    "sdy.mesh @flat = <[\"z\"=4]>\n"                                                               \
    "sdy.mesh @low = <[\"p\"=2]>\n"                                                                \
    "sdy.mesh @high = <[\"p\"=2], device_ids=[2, 3]>\n"                                            \
    "sdy.mesh @one = <[], device_ids=[1]>\n"                                                       \
    "sdy.mesh @two = <[], device_ids=[2]>\n"

static Client *evaluates, *compiles;

static const char *module_text(Arena *arena, int replicas, int partitions, const char *body)
{
    return arena_printf(arena,
                        "module attributes {mhlo.num_replicas = %d : i32, "
                        "mhlo.num_partitions = %d : i32} {\n%s\n}",
                        replicas, partitions, body);
}

static const char *identity_text(Arena *arena, const char *from, const char *to)
{
    return module_text(arena, 1, 4,
                       arena_printf(arena,
                                    MESHES
                                    "func.func @main(%%x: tensor<4x4xi32> {%s}) -> "
                                    "(tensor<4x4xi32> {%s}) { return %%x : tensor<4x4xi32> }",
                                    from, to));
}

static const char *shardy(Arena *arena, const char *sharding)
{
    return arena_printf(arena, "sdy.sharding = #sdy.sharding<%s>", sharding);
}

static int32_t *counting(Arena *arena, int count)
{
    int32_t *numbers = NEW_ARRAY(arena, int32_t, count);
    for (int at = 0; at < count; at++)
        numbers[at] = at;
    return numbers;
}

static void each_change_is_one_collective(Arena *arena)
{
    static const struct {
        const char *from, *to;
        Op op; /* OP_COUNT for none */
    } cases[] = {
        {"@m, [{}, {}]", "@m, [{\"y\"}, {\"x\"}]", OP_COUNT},
        {"@m, [{\"x\", \"y\"}, {}]", "@flat, [{\"z\"}, {}]", OP_COUNT},
        {"@m, [{\"y\"}, {}]", "@flat, [{\"z\":(2)2}, {}]", OP_COUNT},
        {"@m, [{\"x\"}, {}]", "@m, [{}, {}], unreduced={\"x\", \"y\"}", OP_COUNT},
        {"@m, [{\"y\"}, {\"x\"}]", "@m, [{}, {}]", OP_ALL_GATHER},
        {"@m, [{\"x\"}, {}]", "@m, [{}, {\"y\"}]", OP_ALL_GATHER},
        {"@m, [{\"x\"}, {}], unreduced={\"y\"}", "@m, [{\"x\"}, {}]", OP_ALL_REDUCE},
        {"@m, [{}, {}], unreduced={\"x\", \"y\"}", "@m, [{\"y\"}, {\"x\"}]", OP_REDUCE_SCATTER},
        {"@flat, [{\"z\"}, {}]", "@flat, [{}, {\"z\"}]", OP_ALL_TO_ALL},
        {"@m, [{\"x\"}, {\"y\"}]", "@m, [{\"y\"}, {\"x\"}]", OP_COLLECTIVE_PERMUTE},
        {"@low, [{\"p\"}, {}]", "@high, [{\"p\"}, {}]", OP_COLLECTIVE_PERMUTE},
        {"@one, []", "@two, []", OP_COLLECTIVE_PERMUTE},
        {"@one, []", "@m, [{}, {}]", OP_COLLECTIVE_BROADCAST},
        {"@m, [{\"y\"}, {\"x\"}]", "@one, []", OP_COLLECTIVE_GATHER},
        {"@one, []", "@flat, [{}, {\"z\"}]", OP_COLLECTIVE_SCATTER},
        {"@flat, [{}, {}], unreduced={\"z\"}", "@two, []", OP_COLLECTIVE_REDUCE},
    };
    for (int at = 0; at < COUNT_OF(cases); at++) {
        const char *text =
            identity_text(arena, shardy(arena, cases[at].from), shardy(arena, cases[at].to));
        Executable *executable = compile_text(evaluates, text);
        int expected = cases[at].op != OP_COUNT;
        if (count_collectives(executable, cases[at].op) != expected ||
            count_collectives(executable, OP_COUNT) != expected)
            fail_msg("from %s to %s takes the wrong way", cases[at].from, cases[at].to);
        executable_release(executable);
    }
}

static void both_notations_name_the_same_shards(Arena *arena)
{
    static const char *const cases[][2] = {
        {"{replicated}", "@m, [{}, {}]"},
        {"{maximal device=1}", "@one, []"},
        {"{devices=[2,2]<=[4]}", "@m, [{\"x\"}, {\"y\"}]"},
        {"{devices=[2,2]0,2,1,3}", "@m, [{\"y\"}, {\"x\"}]"},
        {"{devices=[1,4]<=[2,2]T(1,0)}", "@m, [{}, {\"y\", \"x\"}]"},
        {"{devices=[2,1,2]<=[2,2]T(1,0) last_tile_dim_replicate}", "@m, [{\"y\"}, {}]"},
        {"{devices=[4,1]3,1,0,2}", "mesh<[\"w\"=4], device_ids=[3, 1, 0, 2]>, [{\"w\"}, {}]"},
    };
    for (int at = 0; at < COUNT_OF(cases); at++) {
        const char *older = arena_printf(arena, "mhlo.sharding = \"%s\"", cases[at][0]);
        Executable *executable =
            compile_text(evaluates, identity_text(arena, older, shardy(arena, cases[at][1])));
        void *numbers = counting(arena, 16);
        assert_int_equal(count_collectives(executable, OP_COUNT), 0);
        assert_memory_equal(run_whole(arena, executable, &numbers)[0], numbers,
                            16 * sizeof(int32_t));
        executable_release(executable);
    }
}

/* X[i][j] is i * columns + j; this is where it lies in a buffer of `columns` of its columns. */
static int place_of(int i, int j, int columns, bool is_column_major)
{
    return is_column_major ? i + 5 * j : i * columns + j;
}

static void check_gather(Arena *arena, int d, bool in_by_column, bool out_by_column,
                         int most_copies)
{
    const char *order = ", plait.axis_order = array<i64: 1, 0>";
    const char *body =
        arena_printf(arena,
                     "sdy.mesh @m = <[\"x\"=%d]>\n"
                     "func.func @main(%%x: tensor<5x%dxi32> {sdy.sharding = #sdy.sharding<@m, [{}, "
                     "{\"x\"}]>%s})\n"
                     "    -> (tensor<5x%dxi32> {sdy.sharding = #sdy.sharding<@m, [{}, {}]>%s}) {\n"
                     "  return %%x : tensor<5x%dxi32> }",
                     d, 3 * d, in_by_column ? order : "", 3 * d, out_by_column ? order : "", 3 * d);
    Executable *executable = compile_text(compiles, module_text(arena, 1, d, body));
    int32_t shards[4][15];
    void **arguments[4];
    for (int at = 0; at < 15 * d; at++) {
        int i = at / (3 * d), j = at % (3 * d);
        shards[j / 3][place_of(i, j % 3, 3, in_by_column)] = at;
        arguments[j / 3] = COPY_ARRAY(arena, &(void *){shards[j / 3]}, 1);
    }
    void ***results = run_shards(arena, executable, arguments);
    for (int device = 0; device < d; device++)
        for (int at = 0; at < 15 * d; at++) {
            int place = place_of(at / (3 * d), at % (3 * d), 3 * d, out_by_column);
            assert_int_equal(((const int32_t *)results[device][0])[place], at);
        }
    const Report *report = executable_report(executable);
    assert_int_equal(report->collectives, d > 1);
    assert_int_equal(report->layout_copies, d > 1 ? most_copies : 0);
    if (d > 1)
        assert_int_equal(report->kernels + report->copies + report->reference_ops, most_copies);
    executable_release(executable);
}

static void only_a_boundary_forces_a_copy(Arena *arena)
{
    for (int d = 1; d <= 4; d++)
        check_gather(arena, d, true, true, 0);
    check_gather(arena, 3, false, true, 1);
    check_gather(arena, 3, true, false, 1);
    check_gather(arena, 3, false, false, 1);
}

/* Two replicas of two partitions. Each sums over its partitions, and then gathers the replicas'. */
static void replicas_and_partitions_combine(Arena *arena)
{
    const char *body =
        "sdy.mesh @m = <[\"x\"=2]>\n"
        "func.func @main(%x: tensor<2xi32> {sdy.sharding = #sdy.sharding<@m, [{\"x\"}]>})\n"
        "    -> (tensor<1x2xi32>, tensor<ui32>) {\n"
        "  %zero = stablehlo.constant dense<0> : tensor<i32>\n"
        "  %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]\n"
        "      : (tensor<2xi32>, tensor<i32>) -> tensor<i32>\n"
        "  %one = stablehlo.reshape %sum : (tensor<i32>) -> tensor<1x1xi32>\n"
        "  %all = \"stablehlo.all_gather\"(%one) {all_gather_dim = 1 : i64,\n"
        "      replica_groups = dense<[[1, 0]]> : tensor<1x2xi64>} : (tensor<1x1xi32>) -> "
        "tensor<1x2xi32>\n"
        "  %id = stablehlo.replica_id : tensor<ui32>\n"
        "  return %all, %id : tensor<1x2xi32>, tensor<ui32> }";
    Executable *executable = compile_text(evaluates, module_text(arena, 2, 2, body));
    int32_t values[] = {1, 10, 100, 1000};
    void **arguments[4];
    for (int device = 0; device < 4; device++)
        arguments[device] = COPY_ARRAY(arena, &(void *){&values[device]}, 1);
    void ***results = run_shards(arena, executable, arguments);
    for (int device = 0; device < 4; device++) {
        assert_memory_equal(results[device][0], ((int32_t[]){1100, 11}), 2 * sizeof(int32_t));
        assert_int_equal(*(const uint32_t *)results[device][1], device / 2);
    }
    executable_release(executable);
}

static Status shard_text(Arena *arena, const char *text, Module **module, Error *error)
{
    TRY(read_module(arena, "test", text, strlen(text), module, error));
    return shard_module(*module, &(Distribution){0}, error);
}

static void bad_annotations_are_named(Arena *arena)
{
    static const char *const cases[][2] = {
        {"sdy.sharding = #sdy.sharding<@none, [{}, {}]>", "there is no mesh @none"},
        {"sdy.sharding = #sdy.sharding<@m, [{\"z\"}, {}]>", "the mesh has no axis \"z\""},
        {"sdy.sharding = #sdy.sharding<@m, [{\"x\"}, {\"x\"}]>", "uses the axis \"x\" twice"},
        {"sdy.sharding = #sdy.sharding<@m, [{\"x\"}]>", "it has 1 dimensions"},
        {"sdy.sharding = #sdy.sharding<@flat, [{\"z\":(1)3}, {}]>", "has no such part"},
        {"sdy.sharding = #sdy.sharding<mesh<[\"x\"=8]>, [{}, {}]>", "needs 8 devices"},
        {"sdy.sharding = #sdy.sharding<mesh<[\"x\"=3]>, [{\"x\"}, {}]>", "into 3 equal parts"},
        {"sdy.sharding = #sdy.sharding<mesh<[\"x\"=2], device_ids=[1, 1]>, [{}, {}]>",
         "device 1 twice"},
        {"mhlo.sharding = \"{maximal device=4}\"", "names device 4"},
        {"mhlo.sharding = \"{devices=[2,2]0,1}\"", "lists 2 devices for 4 places"},
        {"mhlo.sharding = \"{tiled}\"", "expected `replicated`"},
        {"plait.axis_order = array<i64: 0, 0>", "names each of 2 axes once"},
    };
    for (int at = 0; at < COUNT_OF(cases); at++) {
        Module *module;
        Error error;
        Status status = shard_text(arena, identity_text(arena, cases[at][0], ""), &module, &error);
        check_refusal(status, &error, ERR_INVALID, cases[at][1]);
        assert_non_null(strstr(error.message, "argument 0 of main"));
    }
}

static const char *manual_text(Arena *arena, const char *inner, const char *groups)
{
    const char *body = arena_printf(
        arena,
        MESHES
        "func.func @main(%%x: tensor<4xi32>) -> tensor<4xi32> {\n"
        "  %%y = sdy.manual_computation(%%x) in_shardings=[<@flat, [{\"z\"}]>]\n"
        "      out_shardings=[<@flat, [{}]>] manual_axes={\"z\"} (%%a: %s) {\n"
        "    %%b = \"stablehlo.all_gather\"(%%a) {all_gather_dim = 0 : i64, channel_id = 1,\n"
        "        use_global_device_ids, replica_groups = %s} : (%s) -> tensor<4xi32>\n"
        "    sdy.return %%b : tensor<4xi32>\n"
        "  } : (tensor<4xi32>) -> tensor<4xi32>\n"
        "  return %%y : tensor<4xi32> }",
        inner, groups, inner);
    return module_text(arena, 1, 4, body);
}

static void bad_manual_computations_are_named(Arena *arena)
{
    static const char *const cases[][3] = {
        {"tensor<2xi32>", "dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>", "do not cut tensor<4xi32>"},
        {"tensor<1xi32>", "dense<[[0, 1, 2, 4]]> : tensor<1x4xi64>", "holds 4"},
        {"tensor<1xi32>", "dense<[[0, 1]]> : tensor<1x2xi64>", "hold 2 of the program's 4"},
        {"tensor<1xi32>", "dense<[[0, 1], [2, 3]]> : tensor<2x2xi64>", "does not suit teams of 2"},
        {"tensor<1xi32>", "dense<[[0, 1, 2], [3, -1, -1]]> : tensor<2x3xi64>", "differ in size"},
    };
    for (int at = 0; at < COUNT_OF(cases); at++) {
        Module *module;
        Error error;
        assert_refused(
            shard_text(arena, manual_text(arena, cases[at][0], cases[at][1]), &module, &error),
            error, ERR_INVALID, cases[at][2]);
    }
}

static int nodes_after_sharding(Arena *arena, int side)
{
    const char *body = arena_printf(
        arena,
        "sdy.mesh @m = <[\"x\"=%d, \"y\"=%d]>\n"
        "func.func @main(%%a: tensor<256x256xf32> {sdy.sharding = #sdy.sharding<@m, [{\"x\"}, "
        "{\"y\"}]>})\n"
        "    -> (tensor<256x256xf32> {sdy.sharding = #sdy.sharding<@m, [{}, {\"y\", \"x\"}]>}) {\n"
        "  %%i = stablehlo.iota dim = 1 : tensor<256x256xf32>\n"
        "  %%b = stablehlo.add %%a, %%i : tensor<256x256xf32>\n"
        "  %%c = stablehlo.dot_general %%a, %%b, contracting_dims = [1] x [1]\n"
        "      : (tensor<256x256xf32>, tensor<256x256xf32>) -> tensor<256x256xf32>\n"
        "  return %%c : tensor<256x256xf32> }",
        side, side);
    Module *module;
    Error error;
    assert_ok(shard_text(arena, module_text(arena, 1, side * side, body), &module, &error), error);
    return module_function(module, "main")->body->nodes.count;
}

static void the_program_does_not_grow_with_the_mesh(Arena *arena)
{
    assert_in_range(nodes_after_sharding(arena, 16), 1, nodes_after_sharding(arena, 2) + 8);
}

static int open_clients(void **state)
{
    (void)state;
    evaluates = open_client((ClientOptions){.devices = "cpu:4", .engine = "reference"});
    compiles = open_client((ClientOptions){.devices = "cpu:4", .engine = "compiled"});
    return 0;
}

static int close_clients(void **state)
{
    (void)state;
    client_destroy(evaluates);
    client_destroy(compiles);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(each_change_is_one_collective),
        arena_test(both_notations_name_the_same_shards),
        arena_test(only_a_boundary_forces_a_copy),
        arena_test(replicas_and_partitions_combine),
        arena_test(bad_annotations_are_named),
        arena_test(bad_manual_computations_are_named),
        arena_test(the_program_does_not_grow_with_the_mesh),
    };
    return cmocka_run_group_tests(tests, open_clients, close_clients);
}

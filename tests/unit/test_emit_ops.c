/* Every elementwise operation on every element, in scalar and vector kernels, against the
 * evaluator. There are too many to compile quickly, so each configuration takes a different share
 * of them; `test_emit_ops all [TEST]` gives every one to every configuration, or to one. */
#include "base/arith.h"
#include "eval/eval.h"
#include "support/hand_device.h"
#include "support/unit.h"

#include <dlfcn.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { COUNT = 4096, EDGES = 56, LARGEST_SHARE = 16 };

static bool takes_every_case;
static const Grid gpu_grid = {{COUNT / 64, 1, 1}, {64, 1, 1}};

typedef struct Case {
    ScalarOp op;
    Element operand, result;
    int constant_edge; /* if not negative, the last operand is a constant with this edge value */
} Case;

typedef VEC(Case) Cases;

/* Each is taken with both signs. Some round wrongly if they are rounded twice. */
static const double float_edges[EDGES / 2] = {0,
                                              1,
                                              7,
                                              INFINITY,
                                              NAN,
                                              0.5,
                                              0.49999997,
                                              0.49999999999999994,
                                              1.5,
                                              2.5,
                                              3,
                                              15.75,
                                              127.5,
                                              255.5,
                                              464,
                                              65520,
                                              0x1p23 + 1,
                                              0x1p31,
                                              0x1p32,
                                              0x1p63,
                                              0x1p64,
                                              0x1.01000000001p0,
                                              0x1.00200000001p0,
                                              0x1.8p-24,
                                              FLT_TRUE_MIN,
                                              FLT_MAX,
                                              DBL_TRUE_MIN,
                                              DBL_MAX};
static const uint64_t integer_edges[EDGES / 2] = {0,          1,
                                                  7,          2,
                                                  3,          4,
                                                  8,          15,
                                                  16,         31,
                                                  32,         33,
                                                  63,         64,
                                                  127,        128,
                                                  255,        32767,
                                                  32768,      65519,
                                                  65520,      INT32_MAX,
                                                  0x80000000, UINT32_MAX,
                                                  0x1010001,  0x1010000000000001,
                                                  INT64_MAX,  0x8000000000000000};

static void store_edge(Element element, void *place, int edge)
{
    if (element_is(element, CLASS_FLOAT))
        store_float(element, place, edge % 2 ? -float_edges[edge / 2] : float_edges[edge / 2]);
    else
        store_integer(element, place,
                      (int64_t)(edge % 2 ? -integer_edges[edge / 2] : integer_edges[edge / 2]));
}

static void store_random(Element element, void *place, uint64_t seed)
{
    uint64_t bits = hash_word(hash_word(seed, 1), 2), kind = bits >> 58;
    if (!element_is(element, CLASS_FLOAT))
        store_integer(element, place, (int64_t)hash_word(bits, 3) >> kind);
    else if (kind % 2)
        store_bits(element, place, hash_word(bits, 3) >> (64 - element_bits(element)));
    else
        store_float(element, place, ldexp((int32_t)bits, (int)kind / 3 - 40));
}

static int operand_count(Case c)
{
    return op_info(c.op.op)->operand_count;
}

static Element operand_element(Case c, int at)
{
    return c.op.op == OP_SELECT && at == 0 ? ELEMENT_BOOL : c.operand;
}

/* Every pair of edge values, then random ones. */
static void *operand_data(Arena *arena, Case c, int operand)
{
    Element element = operand_element(c, operand);
    int bytes = element_bytes(element), count = operand_count(c);
    char *data = hand_memory(arena, (size_t)COUNT * bytes);
    for (int at = 0; at < COUNT; at++) {
        int edges[] = {at % EDGES, at / EDGES, (at + at / EDGES) % EDGES};
        if (operand == count - 1 && c.constant_edge >= 0)
            store_edge(element, data + at * bytes, c.constant_edge);
        else if (at < (count == 1 ? EDGES : EDGES * EDGES))
            store_edge(element, data + at * bytes, edges[operand]);
        else
            store_random(element, data + at * bytes, 3 * at + operand);
    }
    return data;
}

static void add_variants(Arena *arena, Cases *cases, Case c)
{
    static const int precisions[][2] = {{5, 10}, {8, 7}, {2, 0}, {3, 1}, {11, 60}};
    Op op = c.op.op;
    if (op == OP_CONVERT || op == OP_BITCAST_CONVERT) {
        for (c.result = 0; c.result < ELEMENT_COUNT; c.result++)
            if (scalar_element_supported(c.result) &&
                (op == OP_CONVERT || element_bits(c.result) == element_bits(c.operand)))
                vec_push(arena, cases, c);
    } else if (op == OP_COMPARE) {
        for (int form = 0; form < (element_is(c.operand, CLASS_FLOAT) ? 12 : 6); form++) {
            c.op = (ScalarOp){op, .direction = form % 6, .total_order = form >= 6};
            vec_push(arena, cases, c);
        }
    } else if (op == OP_REDUCE_PRECISION) {
        for (int at = 0; at < COUNT_OF(precisions); at++) {
            c.op = (ScalarOp){op, .exponent_bits = precisions[at][0],
                              .mantissa_bits = precisions[at][1]};
            vec_push(arena, cases, c);
        }
    } else if (op == OP_SELECT) {
        /* The constants that are hardest to print. */
        static const int edges[] = {-1, 1, 7, 9, 48, 52, 54};
        for (int at = 0; at < COUNT_OF(edges); at++) {
            c.constant_edge = edges[at];
            vec_push(arena, cases, c);
        }
    } else {
        bool cares = op == OP_MAXIMUM || op == OP_MINIMUM || op == OP_CLAMP || op == OP_DIVIDE;
        for (; c.constant_edge < (cares && element_bits(c.operand) >= 32 ? 9 : 0);
             c.constant_edge++)
            vec_push(arena, cases, c);
    }
}

static Cases all_cases(Arena *arena)
{
    Cases cases = {0};
    for (Op op = 0; op < OP_COUNT; op++) {
        for (Element element = 0; element < ELEMENT_COUNT; element++) {
            Element result = op == OP_COMPARE || op == OP_IS_FINITE ? ELEMENT_BOOL : element;
            if (scalar_op_supported(op, element))
                add_variants(arena, &cases, (Case){{.op = op}, element, result, -1});
        }
    }
    return cases;
}

static const KernelSource *source_for(Arena *arena, Case c, const Target *target, int lanes)
{
    bool is_gpu = target_is_gpu(target);
    HandKernel *hand = is_gpu ? hand_gpu_kernel(arena, gpu_grid) : hand_kernel(arena, lanes);
    const Index *at =
        is_gpu ? hand_position(hand) : index_affine(&hand->pool, hand->kernel.task, lanes, 0);
    /* Half vectors come with the wide masks of a kernel that has 64-bit lanes. */
    if (!is_gpu && lanes == target->vector_bytes / 8)
        hand_constant(hand, ELEMENT_I64, true, 0);
    Instr apply = {.kind = INSTR_APPLY, .element = c.result, .is_vector = lanes > 1, .op = c.op};
    for (int operand = 0; operand < operand_count(c); operand++) {
        const KernelBuffer *buffer = hand_buffer(hand, operand_element(c, operand), false);
        uint64_t constant = 0;
        store_edge(c.operand, &constant, (int)max_i64(c.constant_edge, 0));
        apply.args[operand] =
            operand == operand_count(c) - 1 && c.constant_edge >= 0
                ? hand_constant(hand, c.operand, lanes > 1, load_bits(c.operand, &constant))
                : hand_load(hand, buffer, lanes > 1, at);
    }
    hand_store(hand, hand_buffer(hand, c.result, true), at, hand_add(hand, apply));
    KernelSource source = emit_kernel(arena, &hand->kernel, target);
    return COPY_ARRAY(arena, &source, 1);
}

static void evaluate(Arena *arena, Case c, const Target *target, void **operands, void *result)
{
    Module *module = module_create(arena, "case");
    Function *function = module_add_function(module, "main", (Location){0});
    Node *node = region_add_node(module, function->body, c.op.op, (Location){0});
    for (int at = 0; at < operand_count(c); at++) {
        Type type = type_tensor(arena, operand_element(c, at), 1, &(int64_t){COUNT});
        vec_push(arena, &node->operands, region_add_parameter(module, function->body, type));
    }
    vec_push(arena, &node->attrs, attr_int(KEY_COMPARISON_DIRECTION, c.op.direction));
    vec_push(arena, &node->attrs,
             attr_int(KEY_COMPARE_TYPE, c.op.total_order ? COMPARE_TOTALORDER : COMPARE_NOTYPE));
    vec_push(arena, &node->attrs, attr_int(KEY_EXPONENT_BITS, c.op.exponent_bits));
    vec_push(arena, &node->attrs, attr_int(KEY_MANTISSA_BITS, c.op.mantissa_bits));
    assert_true(scalar_op_equal(scalar_op_of(node), c.op));
    Type type = type_tensor(arena, c.result, 1, &(int64_t){COUNT});
    vec_push(arena, &function->body->results, node_add_result(module, node, type));
    Error error;
    EvalOptions options = {&system_allocator, target, NULL};
    assert_ok(
        eval_function(&options, module, function, (const void *const *)operands, &result, &error),
        error);
}

static bool is_nan(Element element, const void *place)
{
    return element_is(element, CLASS_FLOAT) && isnan(load_float(element, place));
}

/* Prints the first wrong element. Where there is arithmetic, any NaN may stand for another. */
static bool agrees(Case c, int lanes, void **operands, const char *found, const char *expected)
{
    int bytes = element_bytes(c.result);
    bool is_copy = c.op.op == OP_SELECT || c.op.op == OP_BITCAST_CONVERT;
    for (int at = 0; at < COUNT; at++, found += bytes, expected += bytes) {
        if (memcmp(found, expected, bytes) == 0 ||
            (!is_copy && is_nan(c.result, found) && is_nan(c.result, expected)))
            continue;
        print_error("%s, %s to %s, %d lanes:", op_name(c.op.op), element_name(c.operand),
                    element_name(c.result), lanes);
        for (int operand = 0; operand < operand_count(c); operand++) {
            Element element = operand_element(c, operand);
            print_error(" %" PRIx64, load_bits(element, (char *)operands[operand] +
                                                            at * element_bytes(element)));
        }
        print_error(" gives %" PRIx64 ", not %" PRIx64 "\n", load_bits(c.result, found),
                    load_bits(c.result, expected));
        return false;
    }
    return true;
}

typedef struct Trial {
    Case tested;
    int lanes;
} Trial;

/* A CPU's function, or else a device and its kernel. */
typedef struct Runner {
    KernelEntry *entry;
    HandDevice *device;
    int kernel;
} Runner;

static bool passes(Arena *parent, Trial trial, const Target *target, Runner runner)
{
    Arena *arena = arena_child(parent);
    Case c = trial.tested;
    void *arguments[4] = {0}, *expected = hand_memory(arena, sizeof(uint64_t[COUNT]));
    for (int at = 0; at < operand_count(c); at++)
        arguments[at] = operand_data(arena, c, at);
    void *found = arguments[operand_count(c)] = hand_memory(arena, sizeof(uint64_t[COUNT]));
    evaluate(arena, c, target, arguments, expected);
    HandArray arrays[4];
    for (int at = 0; at <= operand_count(c); at++)
        arrays[at] = (HandArray){
            arguments[at],
            COUNT * element_bytes(at < operand_count(c) ? operand_element(c, at) : c.result)};
    if (runner.device)
        hand_launch(runner.device, runner.kernel, gpu_grid, arrays);
    for (int task = 0; runner.entry && task < COUNT / trial.lanes; task++)
        runner.entry(arguments, NULL, task);
    bool is_right = agrees(c, trial.lanes, arguments, found, expected);
    arena_destroy(arena);
    return is_right;
}

/* Takes one case in `share`, in a scalar kernel, a full vector, or the half vector that a kernel
 * with 64-bit lanes has. The largest share also has every case of full f32 vectors. */
static void check(Arena *arena, Toolchain toolchain, int share, bool can_run)
{
    Sources sources = {0};
    VEC(Trial) trials = {0};
    uint64_t seed = hash_bytes(toolchain.target.isa, toolchain.command, strlen(toolchain.command));
    Cases cases = all_cases(arena);
    FOR_EACH (c, cases) {
        bool is_wide = element_bits(c.operand) == 64 || element_bits(c.result) == 64;
        int forms[] = {1, toolchain.target.vector_bytes / 8, toolchain.target.vector_bytes / 4};
        for (int form = 0; form < (is_wide ? 2 : 3); form++) {
            seed = hash_word(seed, 0);
            bool is_common = share == LARGEST_SHARE && c.operand == ELEMENT_F32 && form == 2;
            if (!takes_every_case && !is_common && (seed >> 32) % share)
                continue;
            vec_push(arena, &trials, (Trial){c, forms[form]});
            vec_push(arena, &sources, source_for(arena, c, &toolchain.target, forms[form]));
        }
    }
    assert_true(trials.count > 20);
    KernelEntry **entries = can_run ? NEW_ARRAY(arena, KernelEntry *, trials.count) : NULL;
    void *library = hand_compile(arena, &toolchain, sources, entries);
    int wrong = 0;
    for (int at = 0; can_run && at < trials.count; at++)
        wrong +=
            !passes(arena, trials.items[at], &toolchain.target, (Runner){.entry = entries[at]});
    if (library)
        dlclose(library);
    if (wrong)
        fail_msg("%d of %d kernels are wrong for instruction set %d", wrong, trials.count,
                 toolchain.target.isa);
}

static Target best_target(void)
{
    Target targets[4];
    host_targets(targets);
    return targets[0];
}

static void best_instruction_set_agrees(Arena *arena)
{
    check(arena, (Toolchain){"cc", best_target()}, LARGEST_SHARE, true);
}

static void other_instruction_sets_agree(Arena *arena)
{
    Target targets[4];
    for (int count = host_targets(targets); count > 1; count--)
        check(arena, (Toolchain){"cc", targets[count - 1]}, 60, true);
}

static void clang_agrees(Arena *arena)
{
    if (has_command("clang"))
        check(arena, (Toolchain){"clang", best_target()}, 80, true);
    else
        print_message("skipped: clang is absent\n");
}

static void nothing_is_undefined(Arena *arena)
{
    const char *command =
        "cc -fsanitize=undefined,float-cast-overflow -fsanitize-undefined-trap-on-error";
    check(arena, (Toolchain){command, best_target()}, 80, true);
}

static void foreign_instruction_sets_compile(Arena *arena)
{
#ifdef __x86_64__
    check(arena, (Toolchain){"cc", target_for(ISA_AVX512)}, 80, false);
#endif
    if (!has_command("clang"))
        return;
    check(arena, (Toolchain){"clang --target=x86_64-linux-gnu", target_for(ISA_AVX512)}, 100,
          false);
    check(arena, (Toolchain){"clang --target=aarch64-linux-gnu", target_for(ISA_NEON)}, 100, false);
}

/* Whatever does not name f64 must do without it, so those cases come from a target that lacks it.
 */
static void check_opencl(Arena *arena, bool has_f64, int share)
{
    HandDevice *device = hand_device(arena, has_f64 ? NULL : "no-f64");
    Sources sources = {0};
    Cases cases = all_cases(arena), chosen = {0};
    FOR_EACH (c, cases) {
        bool is_common =
            c.operand == ELEMENT_F32 && op_has(c.op.op, TRAIT_COSTLY) && c.constant_edge < 0;
        if (has_f64 != (c.operand == ELEMENT_F64 || c.result == ELEMENT_F64) ||
            (!takes_every_case && !is_common && (hash_word(0, c_at) >> 32) % share))
            continue;
        vec_push(arena, &chosen, c);
        vec_push(arena, &sources, source_for(arena, c, &device->target, 1));
        FOR_EACH (helper, vec_last(sources)->helpers)
            assert_true(has_f64 || !strstr(helper, "f64"));
    }
    hand_load_kernels(device, sources);
    int wrong = 0;
    FOR_EACH (c, chosen)
        wrong += !passes(arena, (Trial){c, 1}, &device->target, (Runner){NULL, device, c_at});
    hand_close(device);
    if (wrong || !chosen.count)
        fail_msg("%d of %d kernels are wrong", wrong, chosen.count);
}

static void opencl_agrees(Arena *arena)
{
    check_opencl(arena, false, 100);
    check_opencl(arena, true, 30);
}

int main(int count, char **arguments)
{
    takes_every_case = count > 1 && strcmp(arguments[1], "all") == 0;
#ifdef __SANITIZE_ADDRESS__
    /* The rest repeat the same code of ours, and spend their time in other compilers. */
    cmocka_set_test_filter("best_*");
#endif
    if (count > 2)
        cmocka_set_test_filter(arguments[2]);
    const struct CMUnitTest tests[] = {
        arena_test(best_instruction_set_agrees),
        arena_test(other_instruction_sets_agree),
        arena_test(clang_agrees),
        arena_test(nothing_is_undefined),
        arena_test(foreign_instruction_sets_compile),
        arena_test(opencl_agrees),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

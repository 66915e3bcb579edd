/* The kinds of instruction other than arithmetic, and the shape of the printed code. */
#include "base/arith.h"
#include "support/hand_kernel.h"
#include "support/unit.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A kernel, and the test of what it does. */
typedef struct Probe {
    Element element;
    int variant;
    HandKernel *(*build)(Arena *arena, const struct Probe *probe, int lanes);
    void (*verify)(Arena *arena, const struct Probe *probe, int lanes, KernelEntry *entry);
} Probe;

static Instr *add_test(HandKernel *hand, bool is_vector, const Index *index)
{
    return hand_add(hand, (Instr){.kind = INSTR_TEST,
                                  .element = ELEMENT_BOOL,
                                  .is_vector = is_vector,
                                  .index = index});
}

static Instr *add_index(HandKernel *hand, Element element, bool is_vector, const Index *index)
{
    return hand_add(
        hand,
        (Instr){.kind = INSTR_INDEX, .element = element, .is_vector = is_vector, .index = index});
}

static Instr *add_on(HandKernel *hand, InstrKind kind, const Instr *a, const Instr *b)
{
    return hand_add(hand, (Instr){.kind = kind,
                                  .element = a->element,
                                  .is_vector = a->is_vector,
                                  .op.op = OP_ADD,
                                  .args = {a, b}});
}

/* Accesses: out[position] = in[position], in every form that an access has. */

enum {
    EXTENT = 37,
    SCATTERED = 1,
    MASKS_LOAD_ONLY = 2,
    UNIFORM_MASK = 4,
    REVERSED = 8,
    WIDE_MASKS = 16
};

static HandKernel *build_copy(Arena *arena, const Probe *probe, int lanes)
{
    HandKernel *hand = hand_kernel(arena, lanes);
    IndexPool *pool = &hand->pool;
    const KernelBuffer *in = hand_buffer(hand, probe->element, false);
    const KernelBuffer *out = hand_buffer(hand, probe->element, true);
    if (probe->variant & WIDE_MASKS)
        hand_constant(hand, ELEMENT_I64, true, 0);
    const Index *start = index_affine(pool, hand_loop(hand, EXTENT / lanes + 2), lanes, 0);
    const Index *each = index_add(pool, start, hand->kernel.lane);
    bool is_scattered = probe->variant & SCATTERED;
    const Instr *mask = probe->variant & UNIFORM_MASK
                            ? add_test(hand, false, index_affine(pool, start, -1, EXTENT - lanes))
                            : add_test(hand, true, index_affine(pool, each, -1, EXTENT - 1));
    const Index *to = is_scattered ? each : start;
    const Index *from = probe->variant & REVERSED ? index_affine(pool, each, -1, EXTENT - 1) : to;
    Instr *load = hand_load(hand, in, true, from), *store = hand_store(hand, out, to, load);
    load->is_contiguous = store->is_contiguous = !is_scattered;
    load->mask = mask;
    store->mask = probe->variant & MASKS_LOAD_ONLY ? NULL : mask;
    return hand;
}

static void verify_copy(Arena *arena, const Probe *probe, int lanes, KernelEntry *entry)
{
    /* The input ends where an unreadable page starts. */
    size_t page = (size_t)sysconf(_SC_PAGESIZE), bytes = (size_t)element_bytes(probe->element);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(pages + page, page, PROT_NONE), 0);
    char *in = pages + page - EXTENT * bytes, *out = hand_memory(arena, bytes * 3 * EXTENT);
    for (int at = 0; at < EXTENT; at++)
        store_bits(probe->element, in + at * bytes,
                   hash_word(at, 0) >> (64 - element_bits(probe->element)));
    for (int at = 0; at < 3 * EXTENT; at++)
        store_bits(probe->element, out + at * bytes, 1);
    entry((void *[]){in, out}, NULL, 0);
    int copied = probe->variant & UNIFORM_MASK ? EXTENT / lanes * lanes : EXTENT;
    int written = probe->variant & MASKS_LOAD_ONLY ? (EXTENT / lanes + 2) * lanes : copied;
    for (int at = 0; at < 3 * EXTENT; at++) {
        int from = probe->variant & REVERSED ? EXTENT - 1 - at : at;
        assert_int_equal(load_bits(probe->element, out + at * bytes),
                         at < copied ? load_bits(probe->element, in + from * bytes)
                                     : at >= written);
    }
    munmap(pages, 2 * page);
}

/* Indices of the lane, the task and loaded values, as values and as addresses. */

static int64_t scale_of(const Probe *probe)
{
    return probe->variant ? (INT64_C(1) << 33) + 1 : 1;
}

/* With the large scale, an i32 holds only the remainder, though the way to it needs 64 bits. */
static int64_t weight_of(const Probe *probe)
{
    return probe->variant && probe->element == ELEMENT_I32 ? 0 : -3;
}

static HandKernel *build_indices(Arena *arena, const Probe *probe, int lanes)
{
    HandKernel *hand = hand_kernel(arena, lanes);
    IndexPool *pool = &hand->pool;
    const Index *zero = index_constant(pool, 0), *lane = hand->kernel.lane;
    const KernelBuffer *in = hand_buffer(hand, ELEMENT_I8, false);
    const KernelBuffer *values = hand_buffer(hand, probe->element, true);
    const KernelBuffer *bytes = hand_buffer(hand, ELEMENT_I8, true);
    const Index *each = index_variable(pool, -128, 127, hand_load(hand, in, true, zero));
    const Index *first = index_variable(pool, -128, 127, hand_load(hand, in, false, zero));
    const Index *mixed =
        index_scale_add(pool, each, scale_of(probe), index_scale_add(pool, lane, 5, first));
    const Index *low = index_min(pool, index_div(pool, mixed, 7), index_affine(pool, lane, 3, -4));
    const Index *high = index_max(pool, index_mod(pool, mixed, 11), index_div(pool, lane, 2));
    const Index *sum = index_scale_add(pool, low, weight_of(probe), high);
    hand_store(hand, values, zero, add_index(hand, probe->element, true, sum));
    Instr *gathered = hand_load(hand, in, true, index_add(pool, high, hand->kernel.task));
    gathered->is_contiguous = false;
    hand_store(hand, bytes, zero, gathered);
    const Index *colliding = index_affine(pool, index_div(pool, lane, 2), 1, lanes);
    hand_store(hand, bytes, colliding, gathered)->is_contiguous = false;
    return hand;
}

static void verify_indices(Arena *arena, const Probe *probe, int lanes, KernelEntry *entry)
{
    int8_t *in = hand_memory(arena, 32), *bytes = hand_memory(arena, 32);
    char *values = hand_memory(arena, 128);
    for (int at = 0; at < 32; at++)
        in[at] = (int8_t)(at * 83 - 100);
    entry((void *[]){in, values, bytes}, NULL, 3);
    for (int k = 0; k < lanes; k++) {
        int64_t mixed = in[k] * scale_of(probe) + 5 * k + in[0];
        int64_t high = max_i64(floor_mod(mixed, 11), k / 2);
        assert_int_equal(load_integer(probe->element, values + k * element_bytes(probe->element)),
                         high + weight_of(probe) * min_i64(floor_div(mixed, 7), 3 * k - 4));
        assert_int_equal(bytes[k], in[high + 3]);
        assert_int_equal(bytes[lanes + k / 2], bytes[k | 1]);
    }
}

/* Control: sums the first three rows and twice the rest, through scratch memory, then rotates the
 * sum and streams it out beside its first lane. */

enum { ROWS = 5 };

static void add_row_sums(HandKernel *hand, const KernelBuffer *in, const Instr *total)
{
    const Index *row = hand_loop(hand, ROWS);
    const Instr *x =
        hand_load(hand, in, true, index_affine(&hand->pool, row, hand->kernel.lanes, 0));
    const Instr *sum = add_on(hand, INSTR_APPLY, add_on(hand, INSTR_GET, total, NULL), x);
    const Instr *is_early = add_test(hand, false, index_affine(&hand->pool, row, -1, 2));
    Instr *branch = hand_add(hand, (Instr){.kind = INSTR_IF, .args = {is_early}});
    hand->block = &branch->body;
    add_on(hand, INSTR_SET, total, sum);
    hand->block = &branch->otherwise;
    add_on(hand, INSTR_SET, total, add_on(hand, INSTR_APPLY, sum, x));
    hand->block = &hand->kernel.body;
}

static HandKernel *build_control(Arena *arena, const Probe *probe, int lanes)
{
    HandKernel *hand = hand_kernel(arena, lanes);
    const Index *zero = index_constant(&hand->pool, 0);
    const KernelBuffer *in = hand_buffer(hand, probe->element, false);
    const KernelBuffer *out = hand_buffer(hand, probe->element, true);
    KernelBuffer *scratch = hand_buffer(hand, probe->element, true);
    scratch->space = SPACE_SCRATCH;
    scratch->offset = BUFFER_ALIGNMENT;
    const Instr *total = hand_add(
        hand, (Instr){.kind = INSTR_VARIABLE, .element = probe->element, .is_vector = true});
    add_row_sums(hand, in, total);
    hand_store(hand, scratch, zero, add_on(hand, INSTR_GET, total, NULL));
    const Instr *sum = hand_load(hand, scratch, true, zero);
    Instr *first = add_on(hand, INSTR_EXTRACT, sum, NULL),
          *spread = add_on(hand, INSTR_SPLAT, first, NULL);
    first->is_vector = false;
    Instr *rotated = add_on(hand, INSTR_SHUFFLE, sum, spread);
    static const int next_lane[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
    rotated->pattern = next_lane;
    hand_store(hand, out, zero, rotated)->is_streaming = true;
    hand_store(hand, out, index_constant(&hand->pool, lanes), first);
    return hand;
}

static void verify_control(Arena *arena, const Probe *probe, int lanes, KernelEntry *entry)
{
    Element element = probe->element;
    int bytes = element_bytes(element), sums[16] = {0};
    bool is_float = element_is(element, CLASS_FLOAT);
    char *in = hand_memory(arena, (size_t)ROWS * 64), *out = hand_memory(arena, 128);
    for (int at = 0; at < ROWS * lanes; at++) {
        int value = element == ELEMENT_BOOL ? at % 2 == 0 : at % 13;
        sums[at % lanes] += at / lanes < 3 ? value : 2 * value;
        is_float ? store_float(element, in + at * bytes, value)
                 : store_integer(element, in + at * bytes, value);
    }
    char *scratch = hand_memory(arena, 128);
    entry((void *[]){in, out}, scratch, 0);
    for (int at = 0; at <= lanes; at++) {
        int sum = sums[at + 1 < lanes ? at + 1 : 0];
        const char *found = out + at * bytes;
        assert_int_equal(is_float ? (int64_t)load_float(element, found)
                                  : load_integer(element, found),
                         element == ELEMENT_BOOL ? sum > 0 : sum);
    }
    assert_memory_equal(scratch + BUFFER_ALIGNMENT, out + lanes * bytes, bytes);
}

static void check_probes(Arena *arena, Toolchain toolchain, bool can_run)
{
    static const Element elements[] = {ELEMENT_BOOL, ELEMENT_F16, ELEMENT_F32, ELEMENT_I64};
    static const int copies[] = {0,
                                 MASKS_LOAD_ONLY | WIDE_MASKS,
                                 UNIFORM_MASK,
                                 SCATTERED | REVERSED | WIDE_MASKS,
                                 SCATTERED | MASKS_LOAD_ONLY,
                                 SCATTERED | UNIFORM_MASK | REVERSED};
    VEC(Probe) probes = {0};
    for (int e = 0; e < COUNT_OF(elements); e++) {
        for (int c = 0; c < COUNT_OF(copies); c++)
            vec_push(arena, &probes, (Probe){elements[e], copies[c], build_copy, verify_copy});
        vec_push(arena, &probes, (Probe){elements[e], 0, build_control, verify_control});
    }
    vec_push(arena, &probes, (Probe){ELEMENT_I32, 0, build_indices, verify_indices});
    vec_push(arena, &probes, (Probe){ELEMENT_I32, 1, build_indices, verify_indices});
    vec_push(arena, &probes, (Probe){ELEMENT_I64, 1, build_indices, verify_indices});
    Sources sources = {0};
    IntVec lanes = {0};
    FOR_EACH (probe, probes) {
        int lane_bytes = probe.variant & WIDE_MASKS ? 8 : scalar_register_bytes(probe.element);
        vec_push(arena, &lanes, toolchain.target.vector_bytes / lane_bytes);
        const Kernel *kernel = &probe.build(arena, &probe, vec_last(lanes))->kernel;
        KernelSource source = emit_c_kernel(arena, kernel, &toolchain.target);
        vec_push(arena, &sources, COPY_ARRAY(arena, &source, 1));
    }
    KernelEntry **entries = can_run ? NEW_ARRAY(arena, KernelEntry *, probes.count) : NULL;
    void *library = hand_compile(arena, &toolchain, sources, entries);
    for (int at = 0; can_run && at < probes.count; at++)
        probes.items[at].verify(arena, &probes.items[at], lanes.items[at], entries[at]);
    if (library)
        dlclose(library);
}

static void every_kind_of_instruction_runs(Arena *arena)
{
    Target targets[4];
    int count = host_targets(targets);
    for (int t = 0; t < count; t++)
        check_probes(arena, (Toolchain){"cc", targets[t]}, true);
    check_probes(
        arena,
        (Toolchain){"cc -fsanitize=undefined -fsanitize-undefined-trap-on-error", targets[0]},
        true);
    if (has_command("clang"))
        check_probes(arena, (Toolchain){"clang", targets[0]}, true);
}

static void every_kind_of_instruction_compiles_elsewhere(Arena *arena)
{
#ifdef __x86_64__
    check_probes(arena, (Toolchain){"cc", target_for(ISA_AVX512)}, false);
#endif
    if (has_command("clang"))
        check_probes(arena, (Toolchain){"clang --target=aarch64-linux-gnu", target_for(ISA_NEON)},
                     false);
}

static KernelSource unary_source(Arena *arena, Op op, Isa isa, int first_id)
{
    HandKernel *hand = hand_kernel(arena, 4);
    hand->kernel.instr_count = first_id;
    const KernelBuffer *buffer = hand_buffer(hand, ELEMENT_F32, true);
    const Index *at = index_affine(&hand->pool, hand->kernel.task, 4, 0);
    Instr *result = add_on(hand, INSTR_APPLY, hand_load(hand, buffer, true, at), NULL);
    result->op.op = op;
    hand_store(hand, buffer, at, result);
    Target target = target_for(isa);
    return emit_c_kernel(arena, &hand->kernel, &target);
}

static void digests_tell_kernels_apart_but_ignore_ids(Arena *arena)
{
    KernelSource source = unary_source(arena, OP_NEGATE, ISA_AVX2, 0);
    assert_string_equal(source.code, unary_source(arena, OP_NEGATE, ISA_AVX2, 40).code);
    assert_string_not_equal(source.symbol, unary_source(arena, OP_ABS, ISA_AVX2, 0).symbol);
    assert_string_not_equal(source.symbol, unary_source(arena, OP_NEGATE, ISA_SSE2, 0).symbol);
}

static void a_file_holds_only_the_helpers_that_it_needs(Arena *arena)
{
    KernelSource source = unary_source(arena, OP_EXP, ISA_AVX2, 0);
    Target target = target_for(ISA_AVX2);
    Text text = {.arena = arena};
    emit_c_unit(&text, (const KernelSource *[]){&source}, 1, &target);
    assert_non_null(strstr(text.chars, "exp_series_f32x4"));
    assert_null(strstr(text.chars, "log_series"));
    assert_null(strstr(text.chars, "f64"));
    assert_null(strstr(text.chars, "#include"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(every_kind_of_instruction_runs),
        arena_test(every_kind_of_instruction_compiles_elsewhere),
        arena_test(digests_tell_kernels_apart_but_ignore_ids),
        arena_test(a_file_holds_only_the_helpers_that_it_needs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

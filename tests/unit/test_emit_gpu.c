/* The kinds of instruction that only GPU kernels have, and their indices, on OpenCL. Operations are
 * in test_emit_ops.c. */
#include "support/hand_device.h"
#include "support/unit.h"

#include <string.h>

static const KernelSource *emitted(HandDevice *device, const HandKernel *hand)
{
    KernelSource source = emit_kernel(hand->arena, &hand->kernel, &device->target);
    return COPY_ARRAY(hand->arena, &source, 1);
}

static const KernelSource *run_alone(HandKernel *hand, const HandArray *arguments)
{
    HandDevice *device = hand_device(hand->arena, NULL);
    const KernelSource *source = emitted(device, hand);
    hand_load_kernels(device, (Sources){&source, 1, 1});
    hand_launch(device, 0, hand->kernel.grid, arguments);
    hand_close(device);
    return source;
}

static KernelBuffer *own_buffer(HandKernel *hand, Element element, BufferSpace space, int count)
{
    KernelBuffer *buffer = hand_buffer(hand, element, true);
    buffer->space = space;
    buffer->bytes = (int64_t)count * element_bytes(element);
    if (space == SPACE_SHARED) {
        buffer->offset = BUFFER_ALIGNMENT;
        hand->kernel.shared_bytes = buffer->offset + buffer->bytes;
    }
    return buffer;
}

/* Stores the lanes of a wide load in reverse order. */
static Instr *move_wide(HandKernel *hand, Instr *load, const KernelBuffer *to, const Index *place)
{
    load->width = WIDEST_ACCESS / element_bytes(load->element);
    const Instr **parts = NEW_ARRAY(hand->arena, const Instr *, load->width);
    for (int k = 0; k < load->width; k++)
        parts[load->width - 1 - k] = hand_add(
            hand,
            (Instr){.kind = INSTR_EXTRACT, .element = load->element, .args = {load}, .bits = k});
    return hand_add(hand, (Instr){.kind = INSTR_STORE,
                                  .element = load->element,
                                  .buffer = to,
                                  .index = place,
                                  .width = load->width,
                                  .parts = parts});
}

/* Each block reverses its part, through scratch and shared memory. Thread 0 reads nothing. */
static void check_reversal(Arena *arena, Element element)
{
    enum { BLOCKS = 2, THREADS = 8, PART = THREADS * WIDEST_ACCESS };
    int bytes = element_bytes(element), width = WIDEST_ACCESS / bytes;
    HandKernel *hand = hand_gpu_kernel(arena, (Grid){{BLOCKS, 1, 1}, {THREADS, 1, 1}});
    IndexPool *pool = &hand->pool;
    const KernelBuffer *in = hand_buffer(hand, element, false),
                       *out = hand_buffer(hand, element, true);
    const KernelBuffer *own = own_buffer(hand, element, SPACE_SCRATCH, width);
    const KernelBuffer *shared = own_buffer(hand, element, SPACE_SHARED, THREADS * width);
    const Index *thread = hand->kernel.thread[0], *zero = index_constant(pool, 0);
    const Index *place = index_affine(pool, hand_position(hand), width, 0);
    const Instr *reads = hand_add(hand, (Instr){.kind = INSTR_TEST,
                                                .element = ELEMENT_BOOL,
                                                .index = index_affine(pool, thread, 1, -1)});
    Instr *first = hand_load(hand, in, false, place);
    first->mask = reads;
    move_wide(hand, first, own, zero);
    move_wide(hand, hand_load(hand, own, false, zero), shared,
              index_affine(pool, thread, width, 0));
    hand_add(hand, (Instr){.kind = INSTR_BARRIER, .bits = FENCE_SHARED});
    const Index *opposite = index_affine(pool, thread, -width, (int64_t)(THREADS - 1) * width);
    move_wide(hand, hand_load(hand, shared, false, opposite), out, place);

    uint8_t given[BLOCKS * PART], found[BLOCKS * PART] = {0}, expected[BLOCKS * PART];
    for (int at = 0; at < BLOCKS * PART; at++) {
        int within = at % PART, mirrored = PART - bytes - within + 2 * (within % bytes);
        given[at] = (uint8_t)(251 - 3 * at);
        expected[at - within + mirrored] = within < WIDEST_ACCESS ? 0 : given[at];
    }
    const KernelSource *source =
        run_alone(hand, (HandArray[]){{given, sizeof given}, {found, sizeof found}});
    assert_memory_equal(found, expected, sizeof found);
    assert_int_equal(source->barrier_count, 1);
}

static void wide_accesses_reach_every_space(Arena *arena)
{
    check_reversal(arena, ELEMENT_I8);
    check_reversal(arena, ELEMENT_F16);
    check_reversal(arena, ELEMENT_F64);
}

/* Stores floor((position - 20) * factor / 7) at each position of a grid of three dimensions. */
static const KernelSource *check_index(Arena *arena, int64_t factor)
{
    enum { COUNT = 144 };
    HandKernel *hand = hand_gpu_kernel(arena, (Grid){{2, 3, 2}, {3, 2, 2}});
    const Kernel *kernel = &hand->kernel;
    const Index *position =
        index_flatten(&hand->pool, 6, (int64_t[]){2, 3, 2, 3, 2, 2},
                      (const Index *[]){kernel->block[0], kernel->block[1], kernel->block[2],
                                        kernel->thread[0], kernel->thread[1], kernel->thread[2]});
    const Index *value =
        index_div(&hand->pool, index_affine(&hand->pool, position, factor, -20 * factor), 7);
    hand_store(
        hand, hand_buffer(hand, ELEMENT_I64, true), position,
        hand_add(hand, (Instr){.kind = INSTR_INDEX, .element = ELEMENT_I64, .index = value}));
    int64_t found[COUNT] = {0};
    const KernelSource *source = run_alone(hand, &(HandArray){found, sizeof found});
    for (int at = 0; at < COUNT; at++)
        assert_true(found[at] * 7 <= (at - 20) * factor && (at - 20) * factor < found[at] * 7 + 7);
    return source;
}

static void indices_are_narrow_only_where_they_fit(Arena *arena)
{
    assert_null(strstr(check_index(arena, 1003)->code, "(i64)block"));
    assert_non_null(strstr(check_index(arena, 100000007)->code, "(i64)block"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(wide_accesses_reach_every_space),
        arena_test(indices_are_narrow_only_where_they_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

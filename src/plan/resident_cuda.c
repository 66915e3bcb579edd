/* A resident loop for CUDA. One block plays every block of each launch in turn, with a barrier
 * where a launch would end, and keeps the small slots in its shared memory. */
#include "base/arith.h"
#include "plan/resident_loop.h"

#include <inttypes.h>

enum { MOST_BLOCKS = 8, MOST_LOCAL_BYTES = 4096, MOST_SHARED_BYTES = 48 << 10 };

/* A barrier needs just the threads that its kernel was made for. Other kernels may have fewer, or
 * more if each warp then keeps its lanes. Gives 0 if no count suits them all. */
static int64_t count_threads(const Loop *loop)
{
    int64_t most = 1, exact = 0;
    FOR_EACH (kernel, loop->kernels) {
        int64_t threads = grid_threads(&kernel->grid);
        if (grid_blocks(&kernel->grid) > MOST_BLOCKS || kernel->source.is_cooperative ||
            (kernel->source.barrier_count && exact && threads != exact))
            return 0;
        exact = kernel->source.barrier_count ? threads : exact;
        most = max_i64(most, threads);
    }
    if (!exact)
        return round_up(most, loop->program->target.gpu.warp);
    return exact == most || exact % loop->program->target.gpu.warp == 0 ? exact : 0;
}

static bool prepare(Loop *loop)
{
    FOR_EACH (kernel, loop->kernels)
        loop->shared_bytes =
            max_i64(loop->shared_bytes, round_up(kernel->shared_bytes, BUFFER_ALIGNMENT));
    loop->threads = count_threads(loop);
    return loop->threads && loop->mentions + 2 <= MOST_CUDA_ARGUMENTS;
}

static const char *argument(Arena *arena, int number)
{
    return arena_printf(arena, "memory%d", number);
}

static const char *read_scalar(Arena *arena, const char *type, const char *slot)
{
    return arena_printf(arena, "once_all_have(*(%s *)%s)", type, slot);
}

static void print_launch(Loop *loop, const Step *step)
{
    const ProgramKernel *kernel = &loop->program->kernels.items[step->kernel];
    const Grid *grid = &kernel->grid;
    Text arguments = {.arena = loop->scratch};
    for (int at = 0; at < kernel->source.argument_count; at++)
        text_printf(&arguments, ", %s", loop_name_of(loop, step->slots.items[at]));
    loop_line(loop, "for (u32 block = 0; block < %" PRId64 "; block++) {", grid_blocks(grid));
    loop_line(loop,
              "    for (u32 thread = threadIdx.x; thread < %" PRId64 "; thread += %" PRId64 ")",
              grid_threads(grid), loop->threads);
    loop_line(loop,
              "        inline_%s(position_in(block, %" PRId64 ", %" PRId64
              "), position_in(thread, %" PRId64 ", %" PRId64 ")%s);",
              kernel->source.symbol, grid->blocks[0], grid->blocks[1], grid->threads[0],
              grid->threads[1], text_string(&arguments));
    loop_line(loop, "    __syncthreads();");
    loop_line(loop, "}");
}

static void print_move(Loop *loop, const Slot *slot, const char *from, const char *to)
{
    loop_line(loop, "move_bytes(%s, %s, %" PRId64 ");", to, from, slot->bytes);
}

static bool declare_local(Loop *loop, const Slot *slot, const char *name)
{
    if (slot->bytes > min_i64(MOST_LOCAL_BYTES, MOST_SHARED_BYTES - loop->shared_bytes))
        return false;
    loop_line(loop, "u8 *%s = shared + %" PRId64 ";", name, loop->shared_bytes);
    loop->shared_bytes += round_up(slot->bytes, BUFFER_ALIGNMENT);
    return true;
}

/* The back end passes the counter's first value in place of its address. */
static void finish(const Loop *loop, const char *body, const KernelSource *const *parts,
                   ProgramKernel *kernel)
{
    int count = loop->launch.slots.count;
    CudaCaller caller = {
        .body = arena_printf(
            loop->scratch,
            "    u8 *counter = memory%d;\n    u32 at_start = (u32)(u64)memory%d, trips = 0;\n%s",
            count, count + 1, body),
        .argument_count = count + 2,
        .threads = loop->threads,
        .shared_bytes = loop->shared_bytes,
        .callees = parts,
        .callee_count = loop->kernels.count};
    kernel->source =
        emit_cuda_caller(loop->program->module->arena, &caller, &loop->program->target);
    kernel->grid = (Grid){{1, 1, 1}, {loop->threads, 1, 1}};
    kernel->shared_bytes = loop->shared_bytes;
}

const LoopLanguage cuda_loops = {
    .prepare = prepare,
    .most_launch_work = 1 << 17,
    .is_cancelled = "is_cancelled(++trips, counter, at_start)",
    .argument = argument,
    .read = read_scalar,
    .print_launch = print_launch,
    .print_move = print_move,
    .declare_local = declare_local,
    .finish = finish,
};

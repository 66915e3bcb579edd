#include "runtime/transform.h"

#include "backend/cpu/thread_pool.h"
#include "base/arith.h"
#include "fft/fft.h"

enum {
    /* Short lines go through the lanes together, and a task works out its own roots of unity. */
    LINES_PER_TASK = 16,
    LONGEST_SHORT_LINE = 4096,
    CYCLES_PER_POINT = 8,
};

typedef struct AxisWork {
    Fft fft;
    void (*transform)(Fft fft, char *scratch);
    int64_t lines_per_task;
    char *scratch;
    int64_t scratch_stride;
} AxisWork;

bool is_lone_transform(const Step *step)
{
    const Region *body = step->function->body;
    const Node *node = body->nodes.count == 1 ? body->nodes.items[0] : NULL;
    return node && node->op == OP_FFT && step->slots.count == 2 && body->results.count == 1 &&
           body->results.items[0] == node_result(node, 0) &&
           type_count(node_operand(node, 0)->type) && type_count(node_result(node, 0)->type);
}

static void transform_tasks(const void *context, int thread, int64_t begin, int64_t end)
{
    const AxisWork *work = context;
    Fft fft = work->fft;
    fft.first = begin * work->lines_per_task;
    fft.end = min_i64(end * work->lines_per_task, fft.end);
    work->transform(fft, work->scratch + thread * work->scratch_stride);
}

static bool transform_axis(const Interpreter *in, Fft fft, Element real)
{
    ThreadPool *pool = in->backend->host_threads ? in->backend->host_threads(in->device) : NULL;
    AxisWork work = {.fft = fft,
                     .transform = real == ELEMENT_F32 ? fft_f32 : fft_f64,
                     .lines_per_task = fft.length > LONGEST_SHORT_LINE ? 1 : LINES_PER_TASK,
                     .scratch_stride =
                         round_up(fft_scratch_bytes(fft, element_bytes(real)), BUFFER_ALIGNMENT)};
    int64_t tasks = ceil_div(fft.end, work.lines_per_task),
            cycles = fft.end * fft.length * CYCLES_PER_POINT;
    int threads = pool && tasks > 1 ? thread_pool_size(pool) : 1;
    work.scratch = allocate_aligned(in->caller.allocator, (size_t)(threads * work.scratch_stride),
                                    BUFFER_ALIGNMENT);
    if (!work.scratch)
        return false;
    if (threads > 1)
        thread_pool_run(pool, tasks, cycles, transform_tasks, &work);
    else
        transform_tasks(&work, 0, 0, tasks);
    deallocate(in->caller.allocator, work.scratch);
    return true;
}

Status run_transform(const Interpreter *in, const Step *step)
{
    const Node *node = step->function->body->nodes.items[0];
    Type operand = node_operand(node, 0)->type;
    void *arrays[3] = {[FFT_OPERAND] = in->addresses[step->slots.items[0]],
                       [FFT_RESULT] = in->addresses[step->slots.items[1]]};
    bool has_memory = true;
    for (int at = 0; has_memory && at < node_ints(node, KEY_FFT_LENGTH).count; at++) {
        FftStep axis = fft_step(node, at);
        if (!arrays[axis.target])
            arrays[axis.target] = allocate_aligned(in->caller.allocator,
                                                   (size_t)type_bytes(operand), BUFFER_ALIGNMENT);
        axis.fft.target.data = arrays[axis.target];
        axis.fft.source.data = arrays[axis.source];
        has_memory =
            arrays[axis.target] && transform_axis(in, axis.fft, element_part(operand.element));
    }
    deallocate(in->caller.allocator, arrays[FFT_SPARE]);
    return has_memory ? OK
                      : fail(in->error, ERR_NO_MEMORY, "out of memory for a Fourier transform");
}

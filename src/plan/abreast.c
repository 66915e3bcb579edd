#include "plan/abreast.h"

#include "base/arith.h"

#include <string.h>

enum {
    /* In cycles. Less is not worth moving to another core's cache. */
    LEAST_WORK = 3000,
    FARTHEST_MOVE = 24,
};

static bool overlap(const Program *program, int first, int second)
{
    const Slot *a = &program->slots.items[first], *b = &program->slots.items[second];
    bool share_block = a->kind == b->kind && (a->kind == SLOT_TEMPORARY ||
                                              (a->kind == SLOT_RESULT && a->index == b->index));
    return first == second ||
           (share_block && a->offset < b->offset + b->bytes && b->offset < a->offset + a->bytes);
}

static const ProgramKernel *kernel_of(const Program *program, const Step *step)
{
    return &program->kernels.items[step->kernel];
}

static bool conflict(const Program *program, const Step *a, const Step *b)
{
    FOR_EACH (own, a->slots)
        FOR_EACH (other, b->slots)
            if ((!kernel_only_reads(kernel_of(program, a), own_at) ||
                 !kernel_only_reads(kernel_of(program, b), other_at)) &&
                overlap(program, own, other))
                return true;
    return false;
}

/* Its work, or 0 if it should run alone. */
static int64_t small_work(const Program *program, const Step *step)
{
    const ProgramKernel *kernel = step->kind == STEP_LAUNCH ? kernel_of(program, step) : NULL;
    return kernel && !kernel->is_unbounded && kernel->work >= LEAST_WORK &&
                   kernel->work < 2 * CYCLES_PER_THREAD
               ? kernel->work
               : 0;
}

static bool can_rise(const Program *program, const Step *steps, int from)
{
    for (int s = 0; s < from; s++)
        if (conflict(program, &steps[s], &steps[from]))
            return false;
    return true;
}

/* Finds companions for the first of `count` steps; gives how many then run together. */
static int gather(const Program *program, Step *steps, int count)
{
    int members[MOST_ABREAST] = {0}, found = 1;
    int64_t total = small_work(program, steps), largest = total;
    for (int s = 1; total && s < count && s <= FARTHEST_MOVE && found < MOST_ABREAST &&
                    steps[s].kind == STEP_LAUNCH;
         s++) {
        int64_t work = small_work(program, &steps[s]);
        if (work && can_rise(program, steps, s)) {
            members[found++] = s;
            total += work;
            largest = max_i64(largest, work);
        }
    }
    if (total - largest < CYCLES_PER_THREAD)
        return 1;
    for (int m = 1; m < found; m++) {
        Step risen = steps[members[m]];
        memmove(steps + m + 1, steps + m, (size_t)(members[m] - m) * sizeof *steps);
        steps[m] = risen;
    }
    return steps->abreast = found;
}

static void visit(const Program *program, Steps steps)
{
    FOR_EACH (step, steps)
        FOR_EACH (body, step.bodies)
            visit(program, body);
    for (int at = 0; at < steps.count;)
        at += gather(program, steps.items + at, steps.count - at);
}

void put_launches_abreast(Program *program)
{
    visit(program, program->steps);
}

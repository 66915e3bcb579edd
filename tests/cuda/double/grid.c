/* Running a grid on the host, with a fiber for each thread.
 *
 * A warp runs as far as it can before the next starts, and every other block takes its threads in
 * reverse, so a missing barrier gives a wrong number. Blocks run one after another, unless the
 * launch is cooperative. */
#include "double.h"

#include <sys/mman.h>
#include <ucontext.h>

enum { WARP = 32, STACK_BYTES = 256 << 10, MOST_FIBERS = 1 << 15, WINDOW_GAP = 4096 };

typedef enum State { READY, AT_BARRIER, AT_SHUFFLE, ASLEEP, DONE } State;

typedef struct Fiber {
    void *place[5];
    bool has_stack;
    State state;
    Triple thread;
    int line, distance;
    unsigned mask;
    unsigned long long value, received;
} Fiber;

static Fiber fibers[MOST_FIBERS], *running;
static void *scheduler[5];
static const GridLaunch *launch;
static void *arguments[MOST_PARAMETERS];

/* These cost no system call, as swapcontext does, and the sanitizers do not intercept them. */
__attribute__((noinline)) static void jump(void **to)
{
    __builtin_longjmp(to, 1);
}

__attribute__((noinline)) static void stop_at(State state, int line)
{
    running->state = state;
    running->line = line;
    if (!__builtin_setjmp(running->place))
        jump(scheduler);
}

static void run_threads(void)
{
    for (;;) {
        launch->kernel->call(arguments);
        stop_at(DONE, 0);
    }
}

__attribute__((noinline)) static void start_running(void)
{
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
                                 .ss_size = STACK_BYTES};
    RULE(context.uc_stack.ss_sp != MAP_FAILED, "the host has no room for a thread");
    makecontext(&context, run_threads, 0);
    running->has_stack = true;
    setcontext(&context);
}

__attribute__((noinline)) static void resume(Fiber *fiber)
{
    running = fiber;
    launch->machine->thread = fiber->thread;
    if (__builtin_setjmp(scheduler))
        return;
    if (running->has_stack)
        jump(running->place);
    start_running();
}

static int barrier(int line, int vote)
{
    running->value = vote != 0;
    stop_at(AT_BARRIER, line);
    return (int)running->received;
}

static unsigned long long shuffle(int line, unsigned mask, unsigned long long value, int distance)
{
    running->mask = mask;
    running->value = value;
    running->distance = distance;
    stop_at(AT_SHUFFLE, line);
    return running->received;
}

static void fall_asleep(void)
{
    RULE(launch->is_cooperative, "%s waits for other blocks, but its launch is not cooperative",
         launch->kernel->name);
    stop_at(ASLEEP, 0);
}

static void fault(const char *what)
{
    Triple b = launch->machine->block, t = running->thread;
    broken_rule("%s in %s, block %u %u %u, thread %u %u %u", what, launch->kernel->name, b.x, b.y,
                b.z, t.x, t.y, t.z);
}

static void check_shuffle(const Fiber *lanes, int count, int own)
{
    if (!(running->mask >> own & 1) || !(running->mask >> (own ^ running->distance) & 1))
        fault("a shuffle's mask leaves out a lane that it uses");
    for (int lane = 0; lane < WARP; lane++)
        if (running->mask >> lane & 1 &&
            (lane >= count || lanes[lane].state != AT_SHUFFLE ||
             lanes[lane].line != running->line || lanes[lane].mask != running->mask))
            fault("a shuffle waits for a lane that does not come");
}

/* Says whether any of the warp was at a shuffle. */
static bool exchange(Fiber *lanes, int count)
{
    bool was_waiting = false;
    for (int lane = 0; lane < count; lane++) {
        running = &lanes[lane];
        if (running->state != AT_SHUFFLE)
            continue;
        check_shuffle(lanes, count, lane);
        running->received = lanes[lane ^ running->distance].value;
        was_waiting = true;
    }
    for (int lane = 0; lane < count; lane++)
        lanes[lane].state = lanes[lane].state == AT_SHUFFLE ? READY : lanes[lane].state;
    return was_waiting;
}

static void run_warp(Fiber *lanes, int count, bool is_reversed)
{
    do {
        for (int at = 0; at < count; at++) {
            Fiber *fiber = &lanes[is_reversed ? count - 1 - at : at];
            if (fiber->state == READY || fiber->state == ASLEEP)
                resume(fiber);
        }
    } while (exchange(lanes, count));
}

/* Until it is done, which it says, or waits for other blocks. */
static bool run_block(Fiber *threads, int count, bool is_reversed)
{
    for (int warps = (count + WARP - 1) / WARP;;) {
        for (int at = 0; at < warps; at++) {
            int first = (is_reversed ? warps - 1 - at : at) * WARP;
            run_warp(threads + first, count - first < WARP ? count - first : WARP, is_reversed);
        }
        for (int at = 0; at < count; at++)
            if (threads[at].state == ASLEEP)
                return false;
        for (running = threads; running < threads + count; running++)
            if (running->state != threads->state || running->line != threads->line)
                fault("a block diverges at a barrier");
        if (threads->state == DONE)
            return true;
        unsigned long long votes = 0;
        for (int at = 0; at < count; at++)
            votes |= threads[at].value;
        for (int at = 0; at < count; at++) {
            threads[at].received = votes;
            threads[at].state = READY;
        }
    }
}

static Triple position(long number, Triple extents)
{
    return (Triple){(unsigned)(number % extents.x), (unsigned)(number / extents.x % extents.y),
                    (unsigned)(number / extents.x / extents.y)};
}

static void run_together(long first, long blocks, int count)
{
    Machine *machine = launch->machine;
    size_t stride = (launch->shared_bytes + 2 * (size_t)WINDOW_GAP) / WINDOW_GAP * WINDOW_GAP;
    char *windows = shared_windows((size_t)blocks * stride);
    for (long block = 0; block < blocks; block++) {
        memset(windows + block * stride, 0xff, launch->shared_bytes);
        for (int at = 0; at < count; at++)
            fibers[block * count + at].state = READY;
    }
    for (long done = 0, rounds = 0; done < blocks; rounds++) {
        RULE(rounds < 10000, "the blocks of %s wait for each other for ever", launch->kernel->name);
        done = 0;
        for (long block = 0; block < blocks; block++) {
            machine->block = position(first + block, launch->blocks);
            machine->shared_memory = (unsigned char *)windows + block * stride;
            machine->ranges[0] = (Range){(uintptr_t)machine->shared_memory, launch->shared_bytes};
            done += run_block(fibers + block * count, count, (first + block) % 2);
        }
    }
}

void run_grid(const GridLaunch *given)
{
    launch = given;
    Machine *machine = launch->machine;
    *machine = (Machine){.threads = launch->threads,
                         .blocks = launch->blocks,
                         .region = device_region(),
                         .range_count = 1 + launch->kernel->parameter_count,
                         .barrier = barrier,
                         .shuffle = shuffle,
                         .sleep = fall_asleep,
                         .fault = fault};
    for (int at = 0; at < launch->kernel->parameter_count; at++)
        arguments[at] =
            admit_argument(launch->arguments[at], launch->device, &machine->ranges[1 + at]);
    long blocks = (long)launch->blocks.x * launch->blocks.y * launch->blocks.z;
    int count = (int)(launch->threads.x * launch->threads.y * launch->threads.z);
    long together = launch->is_cooperative ? blocks : 1;
    RULE(together * count <= MOST_FIBERS,
         "the double has too few fibers; give it fewer processors");
    for (long at = 0; at < together * count; at++)
        fibers[at].thread = position(at % count, launch->threads);
    for (long first = blocks - together; first >= 0; first -= together)
        run_together(first, together, count);
}

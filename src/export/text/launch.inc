/* Kernels round to nearest, keep subnormals and trap nothing, whatever mode their thread is in. */
#if defined __x86_64__
typedef unsigned FloatMode;

static FloatMode enter_float_mode(void)
{
    enum { USUAL = 0x1f80, FLAGS = 0x3f };
    FloatMode before = __builtin_ia32_stmxcsr();
    if ((before & ~(unsigned)FLAGS) != USUAL)
        __builtin_ia32_ldmxcsr(USUAL);
    return before;
}

static void leave_float_mode(FloatMode before)
{
    if (__builtin_ia32_stmxcsr() != before)
        __builtin_ia32_ldmxcsr(before);
}
#elif defined __aarch64__
typedef struct FloatMode {
    uint64_t control, flags;
} FloatMode;

static FloatMode enter_float_mode(void)
{
    FloatMode before;
    __asm__ volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(before.control), "=r"(before.flags));
    if (before.control)
        __asm__ volatile("msr fpcr, xzr" ::: "memory");
    return before;
}

static void leave_float_mode(FloatMode before)
{
    if (before.control)
        __asm__ volatile("msr fpcr, %0" ::"r"(before.control) : "memory");
    __asm__ volatile("msr fpsr, %0" ::"r"(before.flags) : "memory");
}
#else
#include <fenv.h>
typedef fenv_t FloatMode;

static FloatMode enter_float_mode(void)
{
    FloatMode before;
    fegetenv(&before);
    fesetenv(FE_DFL_ENV);
    return before;
}

static void leave_float_mode(FloatMode before)
{
    fesetenv(&before);
}
#endif

typedef struct Kernel {
    void (*task)(void *const *arguments, void *scratch, long long task);
    int64_t task_count, cycles;
} Kernel;

typedef enum Home { ARGUMENT, RESULT, WORKSPACE, WEIGHTS, SOURCE } Home;

typedef struct Slot {
    Home home;
    size_t bytes, offset;
    int number; /* of an argument or a result */
    const void *data;
} Slot;

typedef struct Launch {
    const Kernel *kernel;
    void **operands;
} Launch;

/* Once its status is other than OK, the steps that remain do nothing. */
typedef struct Run {
    const plait_model_context *context;
    const Slot *slots;
    void **addresses; /* by slot */
    char *scratch;
    Launch queued[MOST_QUEUED];
    int threads, queued_count, operand_count;
    plait_model_status status;
} Run;

typedef struct Job {
    const Run *run;
    void (*perform)(const struct Job *job, char *scratch, int64_t begin, int64_t end);
    int64_t count;
    int is_misused;
    /* Of a copy. */
    char *to;
    const char *from;
    int64_t bytes;
} Job;

static int goes_on(Run *run)
{
    const volatile unsigned *cancel = run->context->cancel;
    if (cancel && __atomic_load_n(cancel, __ATOMIC_RELAXED) && run->status == PLAIT_MODEL_OK)
        run->status = PLAIT_MODEL_CANCELLED;
    return run->status == PLAIT_MODEL_OK;
}

static void take_tasks(void *shared, int thread, int64_t begin, int64_t end)
{
    Job *job = shared;
    if (thread < 0 || thread >= job->run->threads || begin < 0 || end > job->count) {
        __atomic_store_n(&job->is_misused, 1, __ATOMIC_RELAXED);
    } else if (begin < end) {
        FloatMode mode = enter_float_mode();
        job->perform(job, job->run->scratch + (size_t)thread * THREAD_BYTES, begin, end);
        leave_float_mode(mode);
    }
}

static void spread(Run *run, Job job, int64_t cycles)
{
    const plait_model_context *context = run->context;
    int64_t width = cycles / CYCLES_PER_THREAD;
    width = width < job.count ? width : job.count;
    width = width < run->threads ? width : run->threads;
    if (!goes_on(run))
        return;
    if (width < 2)
        job.perform(&job, run->scratch, 0, job.count);
    else
        context->parallel_for(context->user, job.count, (int)width, take_tasks, &job);
    if (job.is_misused)
        run->status = PLAIT_MODEL_BAD_THREAD;
}

static void perform_tasks(const Job *job, char *scratch, int64_t begin, int64_t end)
{
    Launch launch = job->run->queued[0];
    for (int64_t task = begin; task < end; task++)
        launch.kernel->task(launch.operands, scratch, task);
}

static void perform_launches(const Job *job, char *scratch, int64_t begin, int64_t end)
{
    for (const Launch *launch = job->run->queued + begin; launch < job->run->queued + end; launch++)
        for (int64_t task = 0; task < launch->kernel->task_count; task++)
            launch->kernel->task(launch->operands, scratch, task);
}

enum { PIECE_BYTES = 1 << 14, BYTES_PER_CYCLE = 8 };

static void perform_copy(const Job *job, char *scratch, int64_t begin, int64_t end)
{
    (void)scratch;
    int64_t first = begin * PIECE_BYTES, last = end < job->count ? end * PIECE_BYTES : job->bytes;
    __builtin_memcpy(job->to + first, job->from + first, (size_t)(last - first));
}

/* A model may have no use for some of the steps below. */
#define STEP __attribute__((noinline, unused)) static

/* After its slots, a kernel that holds a loop takes a flag, and the value at which it goes on. */
STEP void queue(Run *run, const Kernel *kernel, const int *slots)
{
    static const unsigned zero = 0;
    const volatile unsigned *cancel = run->context->cancel;
    void **operands = run->addresses + SLOT_COUNT + run->operand_count;
    int count = 0;
    for (; slots[count] >= 0; count++)
        operands[count] = run->addresses[slots[count]];
    operands[count] = (void *)(uintptr_t)(cancel ? cancel : &zero);
    operands[count + 1] = (void *)(uintptr_t)&zero;
    run->operand_count += count + 2;
    run->queued[run->queued_count++] = (Launch){kernel, operands};
}

STEP void launch_queued(Run *run)
{
    Job job = {.run = run, .perform = perform_launches, .count = run->queued_count};
    if (run->queued_count == 1)
        job = (Job){.run = run, .perform = perform_tasks, .count = run->queued->kernel->task_count};
    int64_t cycles = 0;
    for (int at = 0; at < run->queued_count; at++)
        cycles += run->queued[at].kernel->cycles;
    spread(run, job, cycles);
    run->queued_count = run->operand_count = 0;
}

/* A launch has a kernel and its slots. Those marked BESIDE_NEXT run at the same time as the next.
 */
#define QUEUE(kernel, ...)                                                                         \
    do {                                                                                           \
        static const int slots_[] = {__VA_ARGS__};                                                 \
        queue(run, &(kernel), slots_);                                                             \
    } while (0)
#define BESIDE_NEXT(...) QUEUE(__VA_ARGS__, -1)
#define LAUNCH(...)                                                                                \
    do {                                                                                           \
        QUEUE(__VA_ARGS__, -1);                                                                    \
        launch_queued(run);                                                                        \
    } while (0)

STEP void copy(Run *run, int to, int from)
{
    int64_t bytes = (int64_t)run->slots[from].bytes;
    Job job = {.run = run,
               .perform = perform_copy,
               .count = (bytes + PIECE_BYTES - 1) / PIECE_BYTES,
               .to = run->addresses[to],
               .from = run->addresses[from],
               .bytes = bytes};
    if (bytes && job.to != job.from)
        spread(run, job, bytes / BYTES_PER_CYCLE);
}

STEP void exchange(Run *run, int first, int second)
{
    void *address = run->addresses[first];
    run->addresses[first] = run->addresses[second];
    run->addresses[second] = address;
}

STEP int holds(Run *run, int slot)
{
    return goes_on(run) && *(const unsigned char *)run->addresses[slot];
}

STEP int32_t number_in(Run *run, int slot)
{
    int32_t number = 0;
    if (goes_on(run))
        __builtin_memcpy(&number, run->addresses[slot], sizeof number);
    return number;
}

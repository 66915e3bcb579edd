/* What all exported models share, so that one pool and one workspace can serve several. */
#ifndef PLAIT_MODEL_INTERFACE_1
#define PLAIT_MODEL_INTERFACE_1

typedef enum plait_model_status {
    PLAIT_MODEL_OK = 0,
    PLAIT_MODEL_NULL_POINTER = 1,
    PLAIT_MODEL_MISALIGNED = 2,
    PLAIT_MODEL_OVERLAP = 3,
    PLAIT_MODEL_SMALL_WORKSPACE = 4,
    PLAIT_MODEL_NO_WEIGHTS = 5,
    PLAIT_MODEL_WEIGHTS_VERSION = 6,
    PLAIT_MODEL_OTHER_WEIGHTS = 7,
    PLAIT_MODEL_DAMAGED_WEIGHTS = 8,
    PLAIT_MODEL_BAD_THREAD = 9,
    PLAIT_MODEL_WRONG_PROCESSOR = 10,
    PLAIT_MODEL_MISCOMPILED = 11,
    PLAIT_MODEL_CANCELLED = 12
} plait_model_status;

static inline const char *plait_model_status_text(plait_model_status status)
{
    static const char *const texts[] = {
        "success",
        "a pointer is null",
        "an array is not aligned for its elements, or the weights not to 8 bytes",
        "a result overlaps another array, the workspace or the weights",
        "the workspace is too small for this many threads",
        "the weights are missing, or are not a weights file",
        "the weights file is in another version of the format",
        "the weights file comes from another export",
        "the weights file is cut short or damaged",
        "the count of threads, or a thread or a task from the parallel-for, is out of range",
        "this processor lacks the instructions that the model was exported for",
        "the model was compiled with flags that change floating-point results",
        "the run was cancelled"};
    return (size_t)status < sizeof texts / sizeof *texts ? texts[status] : "an unknown status";
}

/* Performs the tasks from `begin` up to but not including `end`. Calls that are in progress at the
 * same time must differ in `thread`, which is at least 0 and below the context's `threads`. */
typedef void plait_model_tasks(void *job, int thread, int64_t begin, int64_t end);

/* Calls `tasks` so that each of `count` tasks is done once, in any order and on any threads, and
 * returns when all are. `width`, from 2 to `threads`, is how many threads the work is worth. */
typedef void plait_model_parallel_for(void *user, int64_t count, int width,
                                      plait_model_tasks *tasks, void *job);

/* Leave zero in the fields that you do not want. */
typedef struct plait_model_context {
    void *workspace; /* at any address; it holds nothing between runs */
    size_t workspace_bytes;
    const void *weights; /* the whole of the weights file, if there is one; never written */
    size_t weights_bytes;
    int threads;
    plait_model_parallel_for *parallel_for;
    void *user;
    const volatile unsigned *cancel; /* the run stops soon after this is set to other than 0 */
} plait_model_context;

typedef struct plait_model_array {
    const char *name;
    const char *element; /* as StableHLO writes it, such as "f32" */
    int rank;
    const int64_t *dims;
    size_t bytes, alignment;
    int replaces; /* of a result: the argument whose address it may have; otherwise -1 */
} plait_model_array;

/* The header's facts, for code that serves any model. */
typedef struct plait_model_signature {
    int argument_count, result_count;
    const plait_model_array *arguments, *results;
    size_t workspace_bytes,
        thread_bytes; /* a run needs the first, and the second for each thread */
    size_t weights_bytes;
} plait_model_signature;

#endif

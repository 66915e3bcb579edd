/* A schedule: the loops and the storage that compute a fusion. It never changes the values, save
 * for the order within a reduction.
 *
 * Each definition is a stage with four domains over one graph of axes:
 *   root        the axes that its expressions and index maps are written in (definition.axes)
 *   logical     those of its results, as readers see them
 *   loop        its loop nest, derived from the root by splits, merges and resizes
 *   allocation  the order of its results in memory
 * Transforms are shared between stages, so two loops over one Axis are exactly mapped.
 *
 * Stages run in order, and each may share its outer loops with the next: that is inlining. Those
 * that share any, if only the unit loop, are one launch. Lowering proves that every read finds an
 * element that its own trip of the shared loops wrote, and works out which thread wrote it. From
 * that follow the memory that a result lives in, the barriers, and any further launches.
 *
 * The primitives treat misuse as a fault of the caller's (see ENSURE). */
#ifndef PLAIT_SCHEDULE_SCHEDULE_H
#define PLAIT_SCHEDULE_SCHEDULE_H

#include "fuse/fusion.h"
#include "ir/target.h"

typedef enum TransformKind {
    TRANSFORM_SPLIT,  /* whole = outer * inner.extent + inner, and may leave holes past the end */
    TRANSFORM_MERGE,  /* the same relation, but `whole` is the result */
    TRANSFORM_RESIZE, /* whole = inner - before */
} TransformKind;

typedef struct Transform {
    TransformKind kind;
    const Axis *whole, *outer, *inner;
    int64_t before;
} Transform;

static inline bool drops_points(const Transform *transform)
{
    return transform->kind == TRANSFORM_RESIZE &&
           (transform->before < 0 ||
            transform->before + transform->whole->extent > transform->inner->extent);
}

typedef enum LoopKind {
    LOOP_ITERATION,
    LOOP_REDUCTION,
    /* Promoted: the stage does not range over this axis, and is computed anew on each trip. */
    LOOP_BROADCAST,
} LoopKind;

enum { MOST_MESH_AXES = 16 };

typedef enum Parallel {
    PARALLEL_SERIAL,
    PARALLEL_UNROLL,
    /* At most one in a nest. On a CPU it is as long as the schedule has lanes. A GPU unrolls it,
     * and joins its accesses where they are provably aligned. */
    PARALLEL_VECTOR,
    PARALLEL_TASK, /* outermost; each point may run on a thread of its own */
    /* A GPU's. Each is bound at most once in a stage, to any of its loops. */
    PARALLEL_BLOCK_X,
    PARALLEL_BLOCK_Y,
    PARALLEL_BLOCK_Z,
    PARALLEL_THREAD_X,
    PARALLEL_THREAD_Y,
    PARALLEL_THREAD_Z,
    /* The last axis of a mesh, and then each one before. The shard pass takes such loops away, so
     * lowering never meets them. */
    PARALLEL_DEVICE_X,
    PARALLEL_COUNT = PARALLEL_DEVICE_X + MOST_MESH_AXES,
} Parallel;

static inline bool is_block(Parallel parallel)
{
    return parallel >= PARALLEL_BLOCK_X && parallel <= PARALLEL_BLOCK_Z;
}

static inline bool is_thread(Parallel parallel)
{
    return parallel >= PARALLEL_THREAD_X && parallel <= PARALLEL_THREAD_Z;
}

static inline bool is_device(Parallel parallel)
{
    return parallel >= PARALLEL_DEVICE_X;
}

/* Its trips are shared out among tasks, blocks or threads. */
static inline bool is_spread(Parallel parallel)
{
    return parallel == PARALLEL_TASK || is_block(parallel) || is_thread(parallel);
}

/* Who can see a tensor, from narrowest to widest. */
typedef enum MemoryType {
    MEMORY_NARROWEST, /* whichever of the others the readers need */
    MEMORY_LOCAL,     /* one thread */
    MEMORY_SHARED,    /* one block */
    MEMORY_GLOBAL,
} MemoryType;

typedef struct Loop {
    const Axis *axis;
    LoopKind kind;
    Parallel parallel;
} Loop;

typedef struct AllocationAxis {
    const Axis *axis;
    /* 0 if contiguous, that is, just past the axes inside it. Else a larger stride, in elements. */
    int64_t pitch;
} AllocationAxis;

typedef struct Stage {
    const char *name; /* for messages; NULL to go by its number */
    Definition definition;
    Axes logical;
    VEC(const Transform *) transforms;
    VEC(Loop) loops;
    /* When empty: the logical domain in global memory, else the loops that it does not share. */
    VEC(AllocationAxis) allocation;
    MemoryType memory;
    const Axis *skipped; /* the loop that does not run where the definition's condition fails */
    bool exchanges; /* it reduces thread.x within warps, and all their threads get the result */
    bool streams;   /* its outputs should bypass the caches where they can */
    int inlined;    /* how many loops it shares with the next stage */
    /* Reads of inputs whose lines a CPU should start to fetch, once for each value of the index.
     * They may use any of the stage's axes but lanes, and may lie out of bounds. */
    Exprs prefetches;
} Stage;

typedef VEC(Stage *) Stages;

typedef struct Schedule {
    Arena *arena;
    const Fusion *fusion;
    const Target *target;
    const char *scheduler;
    int lanes;
    int packed_bits; /* as in a Kernel */
    Stages stages;
    VEC(const Transform *) transforms;
    const Axis *unit; /* of extent 1: a loop that any stages can share */
    /* On a GPU, blocks that read each other's results wait at a barrier, not for a new launch. */
    bool keeps_grid_barriers;
} Schedule;

/* The loop's trips are the lanes of vector values. */
static inline bool is_lanes(const Schedule *schedule, Loop loop)
{
    return loop.parallel == PARALLEL_VECTOR && !target_is_gpu(schedule->target);
}

/* Each trip of the loop gets its own copy of the code. */
static inline bool is_copied(const Schedule *schedule, Loop loop)
{
    return loop.parallel == PARALLEL_UNROLL ||
           (loop.parallel == PARALLEL_VECTOR && !is_lanes(schedule, loop));
}

/* Every stage loops serially over its root domain, in a launch of its own. */
Schedule *schedule_create(const Fusion *fusion, const Target *target);

/* One whose stages can be changed without touching the original's. */
Schedule *schedule_copy(const Schedule *schedule);

int schedule_position(const Schedule *schedule, const Stage *stage);

/* A stage that is in no schedule's list yet. With no values it serves as a reference to copy. */
Stage *stage_create(Schedule *schedule, Definition definition);

/* The position of `axis` among the stage's loops, or -1. */
int stage_find(const Stage *stage, const Axis *axis);

/* Whether the stage's transforms make `axis` from `root`, or from a reduced axis. */
bool stage_axis_derives_from(const Stage *stage, const Axis *axis, const Axis *root);
bool stage_reduces_axis(const Stage *stage, const Axis *axis);

/* These replace loops with the transform's results, in place. */
const Transform *schedule_split(Schedule *schedule, Stage *stage, const Axis *axis, int64_t inner);
const Transform *schedule_split_outer(Schedule *schedule, Stage *stage, const Axis *axis,
                                      int64_t outer);
const Transform *schedule_merge(Schedule *schedule, Stage *stage, const Axis *outer,
                                const Axis *inner);

/* Adds idle trips at either end, which shifts where later splits fall. A negative amount leaves
 * points out, and lowering then proves that no one reads them. */
const Transform *schedule_resize(Schedule *schedule, Stage *stage, const Axis *axis, int64_t before,
                                 int64_t after);

/* Those of `order` that the stage has come first, in that order; the rest follow as they stood. */
void schedule_reorder(Stage *stage, Axes order);

void schedule_parallelize(Schedule *schedule, Stage *stage, const Axis *axis, Parallel parallel);

/* Adds an innermost broadcast loop over an axis of some other stage's. */
void schedule_promote(Schedule *schedule, Stage *stage, const Axis *axis);

/* Gives `stage` those of the reference's transforms, order and parallel types that apply to it. */
void schedule_like(Schedule *schedule, Stage *stage, const Stage *reference);

/* Back to serial loops over the root domain. */
void schedule_reset(Schedule *schedule, Stage *stage);

/* Turns one reduction into two. The new stage, put just before, reduces `axes` and keeps the other
 * reduction loops; `stage` then reduces what is left. The combiner must have identities. */
Stage *schedule_rfactor(Schedule *schedule, Stage *stage, Axes axes);

/* Adds a stage, just before `reader`, that holds `value`, which varies along `axes` alone. */
Stage *schedule_cache(Schedule *schedule, Stage *reader, const Expr *value, Axes axes);

/* Adds a stage, just before, that does `stage`'s work with the same loops into private tensors.
 * `stage` is left to copy them. It must be a map or a reduction, and not a running one. */
Stage *schedule_cache_result(Schedule *schedule, Stage *stage);

/* Rewrites a reduction that has loops over tasks, blocks or threads as stages that have none, and
 * gives those added, which stand just before it. Lowering does this for any that remain. */
Stages schedule_combine_across(Schedule *schedule, Stage *stage);

/* The read of a stage's result at the point that its logical axes name. */
const Expr *stage_read(const Schedule *schedule, const Stage *stage, int result);

/* Sets the allocation domain, all contiguous. Axes of shared loops take no room, and loops that it
 * leaves out go outermost if they need any. */
void schedule_allocate(Schedule *schedule, Stage *stage, Axes order);

/* Branches around the loop over `axis` where `condition` fails, which may vary with the serial and
 * task loops outside it alone. A map then leaves its elements unset, and a reduction leaves those
 * terms out: the caller must know that this changes nothing. For a CPU; an update has no use for
 * it. */
void schedule_skip(Schedule *schedule, Stage *stage, const Axis *axis, const Expr *condition);

/* Moves a stage to that position in the order. */
void schedule_move(Schedule *schedule, Stage *stage, int to);

/* Shares with the next stage every leading loop that they have in common, but at most `most`. */
void schedule_inline(Schedule *schedule, Stage *stage, int most);

/* One line, for people: `reduce f32 [task 4, 16 | r24, vector 8]`. Reduction loops are marked r and
 * broadcast ones b, and `if` one that may be skipped; the bar closes the loops that are shared with
 * the next stage. */
void stage_print(Text *text, const Schedule *schedule, const Stage *stage);
void loop_print(Text *text, Loop loop);

/* For messages. Loops are numbered from 0, leaving out the unit loop. */
const char *parallel_name(Parallel parallel);
const char *memory_name(MemoryType memory);
const char *stage_name(const Schedule *schedule, const Stage *stage);
const char *loop_name(const Schedule *schedule, const Stage *stage, Loop loop);

#endif

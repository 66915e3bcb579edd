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
 * Stages run in order, and each may share its outer loops with the next: that is inlining. Where a
 * result lives follows from the loops that it shares with its readers: in registers, in a thread's
 * scratch memory, or, if it shares none, in global memory between two launches. Lowering proves
 * that every read finds an element that its own trip of the shared loops wrote.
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

typedef enum LoopKind {
    LOOP_ITERATION,
    LOOP_REDUCTION,
    /* Promoted: the stage does not range over this axis, and is computed anew on each trip. */
    LOOP_BROADCAST,
} LoopKind;

typedef enum Parallel {
    PARALLEL_SERIAL,
    PARALLEL_UNROLL,
    PARALLEL_VECTOR, /* at most one in a nest, and as long as the schedule has lanes */
    PARALLEL_TASK,   /* outermost; each point may run on a thread of its own */
    /* A GPU's. Each is bound at most once in a stage, to any of its loops. */
    PARALLEL_BLOCK_X,
    PARALLEL_BLOCK_Y,
    PARALLEL_BLOCK_Z,
    PARALLEL_THREAD_X,
    PARALLEL_THREAD_Y,
    PARALLEL_THREAD_Z,
    PARALLEL_COUNT,
} Parallel;

static inline bool is_block(Parallel parallel)
{
    return parallel >= PARALLEL_BLOCK_X && parallel <= PARALLEL_BLOCK_Z;
}

static inline bool is_thread(Parallel parallel)
{
    return parallel >= PARALLEL_THREAD_X && parallel <= PARALLEL_THREAD_Z;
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
    bool streams; /* its outputs should bypass the caches where they can */
    int inlined;  /* how many loops it shares with the next stage */
} Stage;

typedef VEC(Stage *) Stages;

typedef struct Schedule {
    Arena *arena;
    const Fusion *fusion;
    const Target *target;
    const char *scheduler;
    int lanes;
    Stages stages;
    VEC(const Transform *) transforms;
    const Axis *unit; /* of extent 1: a loop that any stages can share */
} Schedule;

/* Every stage loops serially over its root domain, in a launch of its own. */
Schedule *schedule_create(const Fusion *fusion, const Target *target);

/* A stage that is in no schedule's list yet. With no values it serves as a reference to copy. */
Stage *stage_create(Schedule *schedule, Definition definition);

/* The position of `axis` among the stage's loops, or -1. */
int stage_find(const Stage *stage, const Axis *axis);

/* These replace loops with the transform's results, in place. */
const Transform *schedule_split(Schedule *schedule, Stage *stage, const Axis *axis, int64_t inner);
const Transform *schedule_split_outer(Schedule *schedule, Stage *stage, const Axis *axis,
                                      int64_t outer);
const Transform *schedule_merge(Schedule *schedule, Stage *stage, const Axis *outer,
                                const Axis *inner);

/* Adds idle trips at either end, which shifts where later splits fall. */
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

/* The read of a stage's result at the point that its logical axes name. */
const Expr *stage_read(const Schedule *schedule, const Stage *stage, int result);

/* Sets the allocation domain, all contiguous. Axes of shared loops take no room. */
void schedule_allocate(Schedule *schedule, Stage *stage, Axes order);

/* Shares with the next stage every leading loop that they have in common, but at most `most`. */
void schedule_inline(Schedule *schedule, Stage *stage, int most);

/* One line, for people: `reduce f32 [task 4, 16 | r24, vector 8]`. Reduction loops are marked r and
 * broadcast ones b; the bar closes the loops that are shared with the next stage. */
void stage_print(Text *text, const Schedule *schedule, const Stage *stage);

#endif

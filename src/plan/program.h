/* The host program: the launches, copies and control flow that run a compiled module, over numbered
 * slots of memory. It is plain, immutable data; a run needs only an address for each slot. */
#ifndef PLAIT_PLAN_PROGRAM_H
#define PLAIT_PLAN_PROGRAM_H

#include "emit/emit.h"
#include "fuse/cut.h"
#include "ir/collective.h"
#include "matmul/plan.h"
#include "shard/shard.h"

typedef enum SlotKind {
    SLOT_ARGUMENT,  /* argument `index` */
    SLOT_RESULT,    /* `offset` bytes into result `index`, whose memory may serve others first */
    SLOT_CONSTANT,  /* holds `literal`, expanded when the program is loaded */
    SLOT_TEMPORARY, /* `offset` bytes into the run's one block of temporary_bytes */
    SLOT_BOUND,     /* a routine's: `offset` bytes into slot `index` of the step that runs it */
} SlotKind;

/* Dense row-major memory on a BUFFER_ALIGNMENT boundary. */
typedef struct Slot {
    SlotKind kind;
    int index;
    int64_t offset, bytes;
    Element element; /* of the last value that it holds; a hint */
    Literal literal;
    bool is_device_id; /* a constant whose u32 is the device's place in the list, not `literal` */
    bool is_lodger;    /* a temporary in the memory of a result */
    const Mesh *home;  /* in a pipeline, the devices that have it */
} Slot;

/* No home stands for all of a program's devices. */
static inline bool is_at_home(const Mesh *home, int place)
{
    return !home || home->positions[place] >= 0;
}

typedef struct ProgramKernel {
    KernelSource source;
    int64_t task_count;
    Grid grid;             /* on a GPU */
    int64_t shared_bytes;  /* for each block */
    int64_t scratch_bytes; /* for each thread */
    int64_t work;          /* estimated cycles on one core, to judge whether threads would pay */
    /* It holds loops, and takes two more arguments: the address of an unsigned counter, and of the
     * value that this had when the run began. It gives up as soon as they differ. */
    bool is_unbounded;
    uint64_t read_only; /* a bit for each of its first arguments that it does not write */
    const char *scheduler;
    const char *schedule; /* its tensors and loop nests, for people */
    /* Why each of its barriers is there, and why it could not join the launch before it. */
    VEC(const char *) barriers;
} ProgramKernel;

static inline bool kernel_only_reads(const ProgramKernel *kernel, int argument)
{
    return argument < 64 && kernel->read_only >> argument & 1;
}

enum { MOST_ABREAST = 16 };

/* What the compiling executor's plan said for one descriptor. */
typedef struct ProgramPlan {
    int number;
    MatmulDescriptor descriptor;
    MatmulAlgorithm algorithm;
    bool is_new; /* the executor did not have it yet */
} ProgramPlan;

static inline bool calls_library(const ProgramPlan *plan)
{
    return plan && plan->algorithm.uses_library;
}

typedef enum StepKind {
    /* Runs `kernel` with `slots` as its arguments. */
    STEP_LAUNCH,
    /* Calls the library of `plan`. The slots are the left and right operands, from `offsets`, the
     * result, and those that the plan has of a bias, an addend and a workspace. */
    STEP_MATMUL,
    /* Copies slots[0] to slots[1], which is as large. */
    STEP_COPY,
    /* Gives `function` to the evaluator; `slots` are its arguments and then its results. If it is
     * just one foreign call, a result may share the slot of the operand that it aliases. */
    STEP_EVALUATE,
    /* Runs bodies[0], stops if the bool in slots[0] is false, else runs bodies[1] and repeats. The
     * other slots are pairs that exchange addresses after each trip. When the loop stops after an
     * odd number of trips, each pair exchanges once more, its first slot's contents being copied
     * across, so that the addresses are as they began and the first slot has the final value. */
    STEP_WHILE,
    /* Runs the body that the i32 in slots[0] numbers, or the last one if it is out of range. */
    STEP_CASE,
    /* Starts `collective`; `slots` are its inputs and then its outputs. Until the wait, no step
     * writes the former or uses the latter. */
    STEP_START,
    /* Waits for `collective`, which the same list of steps has started, with the same slots. */
    STEP_WAIT,
    /* Runs a pipeline's `routine`, whose steps are bodies[0]. The slots are its arguments, its
     * results, and a block for its temporaries. */
    STEP_RUN,
} StepKind;

/* What a step does with one of its slots. */
typedef struct SlotUse {
    int at;             /* among the step's slots */
    bool writes;        /* one that it both reads and writes has a use for each */
    const Value *value; /* NULL for what only the launches of one unit share */
    const Cut *cut;     /* why a value that it reads was not fused with it, or NULL */
} SlotUse;

typedef enum CopyReason {
    COPIED_TO_RETURN, /* what is not the function's or the region's to give, or is given twice */
    COPIED_TO_UPDATE, /* what is still needed as it was */
    COPIED_ARGUMENT,  /* to update or to carry it, since it is not donated */
    COPIED_TO_CARRY,  /* the first value of a loop's carry, which is still needed */
} CopyReason;

typedef struct Step Step;
typedef VEC(Step) Steps;

struct Step {
    StepKind kind;
    IntVec slots;
    int kernel, collective, routine;
    int abreast;      /* if above 1, that many launches from this one on may run at the same time */
    const Mesh *home; /* the devices that take this step */
    const Function *function;
    VEC(Steps) bodies;
    /* For `explain`: the graph's operations that this step performs, and its uses of its slots
     * where its kind does not tell them all. */
    VEC(const Node *) nodes;
    VEC(SlotUse) uses;
    int part, part_count; /* of a launch, among those of its unit */
    CopyReason copied;
    const Step *loop;        /* that a resident launch stands for, with its old kernel numbers */
    const ProgramPlan *plan; /* set on one step of each contraction */
    int64_t offsets[2];
    /* Of a loop, if they are known. The host then skips bodies[0], and never waits for a device. */
    int64_t trips;
};

/* The collectives, sends and receives that a step starts or evaluates, apart from its bodies. */
static inline int step_communications(const Step *step)
{
    int count = 0;
    for (int at = 0; !step->bodies.count && at < step->nodes.count; at++)
        count += count_communications(step->nodes.items[at]);
    return count;
}

typedef struct ProgramArgument {
    Type type;
    /* The program asks for this argument's memory and may overwrite it. A caller who will not give
     * it up must pass a copy. */
    bool is_donated;
} ProgramArgument;

typedef struct ProgramResult {
    Type type;
    int argument; /* the donated argument whose memory ends up holding this result, or -1 */
} ProgramResult;

/* Where one device keeps its constants and its temporaries, each in one block. */
typedef struct Share {
    int64_t constant_bytes, temporary_bytes;
    int64_t *offsets; /* by slot */
} Share;

/* A program that is part of a pipeline's. */
typedef struct Routine {
    const char *stage; /* NULL for work between stages */
    const Mesh *home;
    const struct Program *program; /* as it was compiled, with its own numbers for everything */
    int first_slot;
    Steps steps;
} Routine;

typedef VEC(Routine) Routines;

typedef struct Pipeline {
    Routines routines;
    const Share *shares;            /* by device */
    VEC(const char *) first_stages; /* by argument: the first to use it, or NULL */
} Pipeline;

typedef struct Program {
    const Module *module;
    Target target;
    bool is_reference; /* the evaluator runs as the oracle, not to match kernels */
    VEC(ProgramArgument) arguments;
    VEC(ProgramResult) results;
    VEC(Slot) slots;
    VEC(ProgramKernel) kernels; /* distinct */
    VEC(const ProgramPlan *) plans;
    Steps steps;
    int64_t temporary_bytes;

    Distribution distribution;
    VEC(Collective) collectives;
    Transport transport; /* that reaches all of its devices; the evaluator's collectives use it */
    uint64_t signature;  /* by which processes know that they run the same program */
    const Pipeline *pipeline; /* NULL if every device takes every step */
} Program;

/* Lays out the device's constants, and leaves the temporaries where their slots say. */
Share share_with_constants(Arena *arena, const Program *program, int place);

/* A device outside these has no buffer for the argument, and an empty one for the result. */
static inline const Mesh *argument_home(const Program *program, int index)
{
    return program->pipeline ? program->distribution.arguments.items[index].sharding.mesh : NULL;
}

static inline const Mesh *result_home(const Program *program, int index)
{
    return program->pipeline ? program->distribution.results.items[index].sharding.mesh : NULL;
}

/* How many devices run the program together. */
static inline int program_device_count(const Program *program)
{
    int count = program->distribution.replicas * program->distribution.partitions;
    return count ? count : 1;
}

#endif

/* Inside lowering: the schedule as a tree of loops, with every index in the loops' variables. */
#ifndef PLAIT_LOWER_NEST_H
#define PLAIT_LOWER_NEST_H

#include "lower/legalize.h"
#include "lower/lower.h"

enum { MOST_LANES = 64 };

typedef enum Place { PLACE_REGISTERS, PLACE_SCRATCH, PLACE_SHARED, PLACE_GLOBAL } Place;

typedef struct Scope Scope;
typedef struct Storage Storage;
typedef struct Nest Nest;

/* The index of each axis of a stage, as far as it is known. */
typedef struct AxisIndices {
    Arena *arena;
    PointerMap known;
} AxisIndices;

/* A way in which a launch's threads differ: a block or thread type, or one task loop. */
typedef struct Dimension {
    Parallel parallel;
    int task_loop;
    int64_t extent; /* the longest loop along it, and above 1 */
    const Index *variable;
} Dimension;

/* The threads of one launch. */
typedef struct Team {
    VEC(Dimension) dimensions;
} Team;

typedef struct StageState {
    int number;
    Team *team;
    /* A bit for each dimension. Where the stage has no loop it runs at every index if that is set,
     * and else at index 0 alone. */
    uint64_t everywhere;
    bool is_spilled;        /* shared memory has no room for its results */
    const char *cut_reason; /* why a launch was made to begin with it */
    Nest *leaf, *initial_leaf;
} StageState;

/* A read, with the points of the two stages' loops that it joins. */
typedef struct Use {
    Dependence dependence;
    Storage *storage;
    /* In the reader's root variables, narrowed to where its guards let the read happen. */
    const Index *position;
    AxisIndices reader, writer;
    AxisIndices unguarded_writer; /* in those variables as they are */
    Dimension differs_along;
} Use;

/* Where a tensor lives. */
struct Storage {
    const Tensor *tensor;
    const Stage *stage; /* NULL for an input */
    VEC(Use *) uses;
    int level;     /* the loops that its stage shares with all its readers */
    int lane_loop; /* its stage's, or -1 */
    MemoryType memory;
    Place place;
    VEC(AllocationAxis) axes; /* `pitch` is the stride; empty for the logical layout */
    int64_t count;
    /* Points past the end of an axis have elements of their own, so writing them is harmless. */
    bool holds_holes;
    bool is_vector; /* each of its registers holds a vector */

    /* While a launch is being built. */
    KernelBuffer *buffer;
    const Instr **registers;
    Scope *last_store;
    int version;
};

typedef enum PredicateKind {
    PREDICATE_KEPT = 1,    /* leaves out the holes of a kept axis */
    PREDICATE_REDUCED = 2, /* of a reduced one */
    PREDICATE_THREAD = 4,  /* leaves out idle and redundant threads */
} PredicateKind;

/* A point takes part where `test` >= 0. */
typedef struct Predicate {
    const Index *test;
    unsigned kinds; /* of PredicateKind */
} Predicate;

/* One stage's work at one point, or the setting of its initial values. Reads are at offsets. */
typedef struct Leaf {
    const Stage *stage;
    bool is_initial;
    Definition definition;
    VEC(Predicate) predicates;
    VEC(const Index *) offsets; /* of its results */
    /* For each result, a test that only one of the threads with equal values passes. */
    VEC(const Index *) store_tests;
    Exprs prefetches;
    bool is_vector, reduces_lanes;
} Leaf;

/* A predicate or guard whose outcome this loop is the last to decide. */
typedef struct LoopTest {
    const Index *test;
    int predicated_leaves;
} LoopTest;

/* A loop; or with `leaf` set, a statement; or with `fences` set, a barrier. */
struct Nest {
    Leaf *leaf;
    int fences;
    Nest *parent;
    Loop loop;
    int depth;
    const Index *variable;
    const Expr *condition; /* without which the loop does not run; may be NULL */
    VEC(Nest *) children;
    VEC(LoopTest) tests;
    int leaf_count;
    int first_leaf, end_leaf; /* in the order of the text, once barriers are placed */
    bool is_convergent;       /* it holds a barrier or an exchange, so no thread may skip a trip */
    Stages stages;            /* of a launch's outermost loop */

    /* While its body is being built: its variable's value, and from where that can be relied on. */
    const Index *binding;
    Scope *bound_in;
};

typedef struct NestTree {
    Schedule *schedule;
    Arena *arena;
    ExprPool *pool;
    Error *error;
    bool is_gpu;
    bool is_cut; /* a verdict has cut some launch in two */
    Nest top;    /* its children are the launches */
    PointerMap nest_of_variable, storage_of_tensor, state_of_stage;
    VEC(Storage *) storages;
    VEC(Use *) uses; /* of the stages' results, in the order of the readers */
    StageState *states;
} NestTree;

/* Refuses reads that may come before their writes, and grids that the device cannot run. */
Status check_plan(const NestTree *tree);

void nest_tree_build(NestTree *tree);

StageState *state_of(const NestTree *tree, const Stage *stage);

/* How many loops a stage shares with a later one. */
int shared_loops(const NestTree *tree, const Stage *first, const Stage *second);
int loops_before_reduction(const Stage *stage);

void add_storage(NestTree *tree, const Tensor *tensor, const Stage *stage);
Storage *storage_of(const NestTree *tree, const Tensor *tensor);

/* Decides the level, place and layout of a result whose memory type is set. */
void lay_out(NestTree *tree, Storage *storage);

/* Whether each trip of its stage's loop number `at` has elements of its own. */
bool has_room_for(const Storage *storage, int at);

/* NULL if unknown. */
const Index *axis_index(const NestTree *tree, const AxisIndices *indices, const Axis *axis);

/* The indices that follow, through the stage's transforms, from `axes` being `at`. */
AxisIndices locate_point(const NestTree *tree, const Stage *stage, Axes axes,
                         const Index *const *at);

/* Which point of its loops a stage was at when it wrote the element at `position`. */
AxisIndices locate_writer(const NestTree *tree, const Stage *stage, const Index *position);

/* The offset in `storage` of the element at `position`, which `writer` has located. */
const Index *storage_offset(const NestTree *tree, const Storage *storage, const Index *position,
                            const AxisIndices *writer);

/* Rewrites an index from a stage's root variables to those of its loops' axes, or of `path`. */
const Index *index_in_loop_axes(const NestTree *tree, const Stage *stage, const Index *index);
const Index *index_in_loops(const NestTree *tree, const Stage *stage, Nest *const *path,
                            const Index *index);

/* The tests that keep a stage's loops inside its root domain, and idle threads out of it. */
void find_predicates(const NestTree *tree, Leaf *leaf, Nest *const *path);

#endif

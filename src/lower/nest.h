/* Inside lowering: the schedule as a tree of loops, with every index in the loops' variables. */
#ifndef PLAIT_LOWER_NEST_H
#define PLAIT_LOWER_NEST_H

#include "lower/lower.h"

enum { MOST_NESTED_LOOPS = 62, MOST_LANES = 64 };

typedef enum Place { PLACE_REGISTERS, PLACE_SCRATCH, PLACE_SHARED, PLACE_GLOBAL } Place;

typedef struct Scope Scope;

/* Where a tensor lives. */
typedef struct Storage {
    const Tensor *tensor;
    const Stage *stage; /* NULL for an input */
    int stage_number;
    int level;    /* the loops that its stage shares with all its readers */
    bool is_read; /* by a stage of this schedule */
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
} Storage;

/* A point takes part where `test` >= 0. */
typedef struct Predicate {
    const Index *test;
    bool is_reduced;
} Predicate;

/* One stage's work at one point, or the setting of its initial values. Reads are at offsets. */
typedef struct Leaf {
    const Stage *stage;
    bool is_initial;
    Definition definition;
    VEC(Predicate) predicates;
    VEC(const Index *) offsets; /* of its results */
    bool is_vector, reduces_lanes;
} Leaf;

/* A predicate or guard whose outcome this loop is the last to decide. */
typedef struct LoopTest {
    const Index *test;
    int predicated_leaves;
} LoopTest;

/* A loop, or with `leaf` set, a statement. */
typedef struct Nest {
    Leaf *leaf;
    Loop loop;
    int depth;
    const Index *variable;
    VEC(struct Nest *) children;
    VEC(LoopTest) tests;
    int leaf_count;
    Stages stages; /* of a launch's outermost loop */

    /* While its body is being built: its variable's value, and from where that can be relied on. */
    const Index *binding;
    Scope *bound_in;
} Nest;

typedef struct NestTree {
    const Schedule *schedule;
    Arena *arena;
    ExprPool *pool;
    Error *error;
    Nest top; /* its children are the launches */
    PointerMap nest_of_variable, storage_of_tensor;
    VEC(Storage *) storages;
} NestTree;

Status nest_tree_build(NestTree *tree);

/* How many loops stage `first` shares with the later stage `second`. */
int shared_loops(const Schedule *schedule, int first, int second);

/* Decides every tensor's level, memory and layout. */
void plan_storage(NestTree *tree);
Storage *storage_of(const NestTree *tree, const Tensor *tensor);

/* The index of each axis of a stage, as far as it is known. */
typedef struct AxisIndices {
    Arena *arena;
    PointerMap known;
} AxisIndices;

/* NULL if unknown. */
const Index *axis_index(const NestTree *tree, const AxisIndices *indices, const Axis *axis);

/* Which point of its loops a stage was at when it wrote the element at `position`. */
AxisIndices locate_writer(const NestTree *tree, const Stage *stage, const Index *position);

/* The offset in `storage` of the element at `position`, which `writer` has located. */
const Index *storage_offset(const NestTree *tree, const Storage *storage, const Index *position,
                            const AxisIndices *writer);

/* Rewrites an index from a stage's root variables to the variables of `path`, its loops. */
const Index *index_in_loops(const NestTree *tree, const Stage *stage, Nest *const *path,
                            const Index *index);

/* The tests that keep a stage's loops inside its root domain. */
void find_predicates(const NestTree *tree, Leaf *leaf, Nest *const *path);

#endif

/* Inside the fuser: which values are computed once, and what each of them is. */
#ifndef PLAIT_FUSE_ANCHOR_H
#define PLAIT_FUSE_ANCHOR_H

#include "fuse/fuse.h"
#include "ir/target.h"

/* How kernels treat a node. */
typedef enum Role {
    ROLE_INLINE, /* an expression of its operands' elements */
    ROLE_REDUCE,
    ROLE_MATMUL,
    ROLE_SCAN,
    ROLE_UPDATE,
    ROLE_SORT,
    ROLE_LINALG,
    ROLE_CONSTANT,
    ROLE_ALIAS,
    ROLE_CONTROL,
    ROLE_REFERENCE,
} Role;

typedef struct Fuser Fuser;

Role node_role(const Fuser *fuser, const Node *node);

/* What must be in memory for a node that is no loop nest, apart from what a loop's or a case's
 * regions read. */
Values stored_inputs(const Fuser *fuser, const Node *node);

/* Whether a reduce_window is a cumulative operation along one axis. */
bool is_scan(const Node *node);

typedef struct Anchor Anchor;
typedef struct Attention Attention;

typedef struct ValueInfo {
    bool is_stored;   /* it must exist in memory for something other than a kernel's reads */
    bool is_boundary; /* kernels read it rather than recompute it */
    bool is_updated;  /* in place */
    bool is_sent;     /* by a collective */
    Keeping keeping;  /* why it is a boundary, or else why it is stored */
    Tensor tensor;
    const struct Link *link;        /* its part in an attention */
    struct LibraryProduct *product; /* that it is the result of, or in the epilogue of */
    Anchor *anchor;
    struct Group *last_reader;
    VEC(Anchor *) readers;
} ValueInfo;

struct Fuser {
    Arena *arena;
    ExprPool *pool;
    ValueInfo *values; /* by id */
    const Target *target;
    Values arguments;
};

static inline ValueInfo *info_of(const Fuser *fuser, const Value *value)
{
    return &fuser->values[value->id];
}

static inline void make_boundary(Fuser *fuser, const Value *value, KeepingKind why,
                                 const Node *node)
{
    ValueInfo *info = info_of(fuser, value);
    if (!info->is_boundary)
        info->keeping = (Keeping){.kind = why, .node = node};
    info->is_boundary = true;
}

/* Sets is_stored and is_boundary throughout a function. */
void choose_anchors(Fuser *fuser, const Region *body, int value_count);

/* An iteration space: row-major, with some of its axes reduced. */
typedef struct Space {
    int rank;
    int64_t extents[MAX_RANK];
    uint64_t reduced; /* a bit for each axis */
} Space;

/* Appends an axis, merged with the one before if they are of one kind. */
void space_extend(Space *space, int64_t extent, bool reduced);

int64_t space_count(const Space *space);
int64_t space_kept_count(const Space *space);

/* The position among the kept axes of the point at `position`. */
const Index *space_kept_position(IndexPool *pool, const Space *space, const Index *position);

struct Anchor {
    const Node *node;
    Role role;
    Space space;
    /* The definition is in terms of this variable alone, and has no axes yet. */
    const Index *position;
    Definition definition;
    Exprs reads;
    Values inputs;
    Refusal *refusals; /* by input: why it did not join the group that makes that */
    Nodes nodes;
    int size; /* of its expressions */
    VEC(Partition *) partitions;
    int capture_count; /* the first of its inputs are those that the partitions read */
    struct Group *group;
    int order; /* in its region */
};

/* Fills in the space, definition, reads, nodes and size of an anchor that a kernel computes. */
void define_anchor(Fuser *fuser, Anchor *anchor);

#endif

/* Inside manual scheduling: what a script's commands have made of a function's tensors.
 *
 * Every tensor has a stage over axes of its own. Edges say how those axes correspond to its
 * producers', which is how one tensor takes another's loops. Nothing here is ever undone: to take a
 * command back, the script is replayed without it. */
#ifndef PLAIT_MANUAL_MANUAL_H
#define PLAIT_MANUAL_MANUAL_H

#include "manual/script.h"

/* Users count a stage's loops from here, after the unit loop. */
enum { FIRST_LOOP = 1, MOST_LOOPS = 40 };

typedef enum MoveKind {
    MOVE_SPLIT,
    MOVE_SPLIT_OUTER,
    MOVE_MERGE,
    MOVE_RESIZE,
    MOVE_SHIFT, /* a resize that an operation makes; with no offset, a mere renaming */
    MOVE_LOOSE, /* `inner` stands for `whole`, but not point for point, as in a reversal */
} MoveKind;

/* Leads from some axes to others. Its fields mean what a Transform's do. */
typedef struct Move {
    MoveKind kind;
    const Axis *whole, *outer, *inner;
    int64_t before;
} Move;

typedef VEC(Move) Moves;

typedef struct HandMesh {
    Ints shape, devices; /* with no devices listed, they count from 0 */
} HandMesh;

typedef struct ManualTensor ManualTensor;
typedef VEC(ManualTensor *) ManualTensors;

typedef struct Edge {
    ManualTensor *producer;
    Moves moves;   /* from the producer's logical axes to the reader's root axes */
    int unmatched; /* how many axes, on both sides, have no counterpart */
} Edge;

struct ManualTensor {
    int id;
    const char *name, *operation;
    Stage *stage;
    VEC(Edge) edges;
    Values outputs;      /* the results of main that it gives */
    bool is_given;       /* an input, a constant in memory, or opaque: it has no definition */
    bool is_substituted; /* its readers compute it themselves */
    int position;        /* how many loops it shares with its readers */
    /* Promotion: a reader's axes that it lacked, and has gained so as to merge them likewise. */
    Axes gained;
    const HandMesh *mesh; /* if it was given one of its own */
};

typedef struct Manual {
    Arena *arena;
    ExprPool *pool;
    const Script *script;
    Schedule *schedule; /* owns the transforms; its stages are in no useful order */
    Error *error;
    ManualTensors tensors; /* by id */
    ManualTensors order;   /* producers first */
    ManualTensor **by_value;
    const ManualTensor *opaque; /* the first that cannot have loops by hand */
    PointerMap owners;          /* from each Tensor */
    PointerMap outer_splits;
    const HandMesh *mesh; /* of the tensors that have none of their own */
    int device_count;     /* 0 until there is some mesh */
    bool is_by_hand;      /* some command has been on the loops or memory within a device */
    bool needs_proof;     /* some command has been one that only lowering can vouch for */
} Manual;

/* The tensors of `module`'s main, after all of the script's commands. It lives in `arena`. */
Status manual_replay(Arena *arena, const Module *module, const Script *script, const Target *target,
                     Manual **result, Error *error);

/* Sets up the tensors as they are before any command. */
void manual_define(Manual *manual, const Module *module);

/* Joins `reader` to the tensor that gives one operand of its `node`. */
void connect_operand(Manual *manual, ManualTensor *reader, const Node *node, int operand,
                     ManualTensor *producer);

/* The root axis that dimension `d` of an operand runs along, or -1. Not for a reshape. */
int operand_axis(const Node *node, int operand, int d);

/* Gives the tensor fresh private results, of these elements. */
void give_results(Manual *manual, ManualTensor *tensor, Exprs values);

bool is_promoted(const ManualTensor *tensor);

/* Whether it is an input or an output. */
bool is_interface(const Manual *manual, const ManualTensor *tensor);

/* Marks, by id, the tensors that some output needs. */
bool *find_live(const Manual *manual);

/* Marks, by id, the substituted tensors that those already marked compute. */
void mark_substituted(const Manual *manual, bool *marks);

/* The first tensor with loops of its own that reads `tensor`; NULL if there is none. */
ManualTensor *first_reader(const Manual *manual, const ManualTensor *tensor);

/* The moves from the root axes of `from` to those of `to`, along the path that matches most axes,
 * or with `stays_inside`, through what `to` computes itself. False if there is no path. */
bool find_route(const Manual *manual, const ManualTensor *from, const ManualTensor *to,
                bool stays_inside, Moves *route);

/* The transforms of a stage that lead from its root axes to its logical ones. */
Moves defining_moves(const Manual *manual, const Stage *stage);

Move move_of(const Manual *manual, const Transform *transform);

/* Those of `moves` that lead to some axis in `wanted`. */
Moves moves_toward(Arena *arena, Moves moves, Axes wanted);

#define misuse(manual, ...) fail((manual)->error, ERR_INVALID, __VA_ARGS__)

/* For messages. `at` counts the unit loop. */
const char *loop_phrase(const Manual *manual, const Stage *stage, int at);

/* Fails if the graph has a mesh, or an opaque tensor. */
Status require_by_hand(Manual *manual);

Status require_loops(Manual *manual, const ManualTensor *tensor);

/* From a user's position, which may count from the end, to a place among the stage's loops. */
Status find_loop(Manual *manual, const ManualTensor *tensor, int64_t position, int *at);

/* Appends the axes of the loops at those positions, each of which may be listed once. */
Status find_loops(Manual *manual, const ManualTensor *tensor, Ints positions, Axes *axes);

/* The schedule's primitives, with misuse refused. A new transform is the stage's last. */
Status split_loop(Manual *manual, ManualTensor *tensor, int at, int64_t factor, bool is_outer);
Status merge_loops(Manual *manual, ManualTensor *tensor, int outer, int inner);
Status resize_loop(Manual *manual, ManualTensor *tensor, int at, int64_t before, int64_t after);
Status bind_loop(Manual *manual, Stage *stage, int at, Parallel parallel);

typedef Status CommandRunner(Manual *manual, ManualTensor *tensor, const Command *command);
#define VERB(id, word, function, ...) CommandRunner function;
#include "manual/verbs.def" /* NOLINT(readability-redundant-declaration) */
#undef VERB

#endif

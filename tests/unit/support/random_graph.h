/* Random StableHLO programs whose results are known to within a proven tolerance. */
#ifndef PLAIT_TESTS_RANDOM_GRAPH_H
#define PLAIT_TESTS_RANDOM_GRAPH_H

#include "base/vec.h"
#include "ir/type.h"

/* What holds for every element of a tensor, however it is computed. */
typedef struct Facts {
    /* On its magnitude, or that of each part. It is infinite for an integer that may have wrapped,
     * and for a float that is wild: it may be anything, NaN too. */
    double bound;
    double error; /* the most by which two correct engines can differ */
    double grain; /* when `error` is 0: a power of two that divides it */
} Facts;

typedef struct Statement Statement;

typedef struct Tensor {
    int id; /* its name is %v<id> */
    Type type;
    Facts facts;
    Statement *statement; /* NULL for an argument or a region's parameter */
    int ulps;             /* if not 0, the tolerance in place of `facts` */
    bool is_argument, is_donated;
    bool hides_specials; /* see `summable` */
    bool is_public;      /* its users rely on nothing but `facts` */
    int64_t low, high;   /* of an argument that holds indices; otherwise equal */
} Tensor;

typedef VEC(Tensor *) Tensors;

struct Statement {
    const char *text;
    Tensors results;
    bool is_cut; /* left out, with arguments in place of its results */
};

typedef VEC(Statement *) Statements;

typedef enum Family {
    /* The commonest operations and types. Values are finite, and the sign of a zero is open. */
    FAMILY_PLAIN,
    /* The same values, but through more operations and types. */
    FAMILY_BROAD,
    /* Every operation and type, on any bits. Each value but the last of a chain is exact, so that
     * only the sign and payload of a NaN are open. */
    FAMILY_WILD,
} Family;

typedef struct RandomGraph {
    Arena *arena;
    uint64_t seed;
    Family family;
    int replicas;
    Tensors tensors; /* by id */
    Statements statements;
    VEC(const char *) functions; /* @f<index>; each calls only earlier ones */
    Tensors outputs;
} RandomGraph;

/* The part of a graph that its outputs need. */
typedef struct RandomProgram {
    const char *text;
    Tensors arguments;
    Statements statements;
} RandomProgram;

/* A number from the environment. */
uint64_t random_setting(const char *name, uint64_t absent);

/* With several replicas, there are collectives among them. */
RandomGraph *random_graph_in(Arena *arena, uint64_t seed, Family family, int replicas);

/* A plain one, for one device. */
RandomGraph *random_graph(Arena *arena, uint64_t seed);
RandomProgram random_program(const RandomGraph *graph);

enum { MOST_RANDOM_DEVICES = 8 };

/* The same program, on a mesh. */
const char *with_random_shardings(Arena *arena, const char *text, uint64_t seed);

/* Contents for an argument; they depend only on the graph's seed and the tensor. */
void *random_contents(Arena *arena, const RandomGraph *graph, const Tensor *tensor);

#endif

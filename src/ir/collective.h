/* A collective as plain data: what moves between which devices, with no shapes left in it. */
#ifndef PLAIT_IR_COLLECTIVE_H
#define PLAIT_IR_COLLECTIVE_H

#include "ir/graph.h"

typedef enum CollectiveKind {
    COLLECTIVE_ALL_GATHER,
    COLLECTIVE_ALL_REDUCE,
    COLLECTIVE_REDUCE_SCATTER,
    COLLECTIVE_ALL_TO_ALL,
    COLLECTIVE_PERMUTE,
    COLLECTIVE_BROADCAST,
    COLLECTIVE_GATHER,
    COLLECTIVE_SCATTER,
    COLLECTIVE_REDUCE,
    COLLECTIVE_SEND,     /* in a team of two, the first sends and the second receives */
    COLLECTIVE_TRANSFER, /* between the stages of a pipeline, along its routes */
    COLLECTIVE_KINDS
} CollectiveKind;

/* The back end that carries a collective. */
typedef enum Transport { TRANSPORT_LOCAL, TRANSPORT_MPI, TRANSPORT_NCCL } Transport;

/* One operand and its result. Each is a single chunk, or a chunk for each member, end to end. */
typedef struct Part {
    Element element;
    int64_t chunk_bytes;
} Part;

/* A run of bytes from one member's input to one member's output. */
typedef struct Route {
    int source, target; /* positions */
    int part;
    int64_t source_offset, target_offset, bytes;
} Route;

/* Devices are known by their places in the executable's list. */
typedef struct Collective {
    const Node *node; /* for messages; may be NULL */
    CollectiveKind kind;
    Transport transport;
    Op combiner; /* a binary elementwise operation, for the kinds that reduce */
    int root;    /* a position in each team */
    int channel; /* of a send */
    int team_size, team_count;
    const int *members; /* team after team */
    const int *places;  /* by device: where it is in `members`, or -1 if its results are zero */
    const int *sources; /* of a permutation, by position: the position that sends there, or -1 */
    int part_count;
    const Part *parts;
    int route_count;
    const Route *routes;
} Collective;

/* Dense memory: the host's, or for NCCL the device's. An output overlaps nothing, but that of an
 * all-reduce may be its input. */
typedef struct CommBuffer {
    void *address;
    int64_t bytes;
} CommBuffer;

/* Whether `node` is a collective, or a send or receive between devices. */
bool is_communication(const Node *node);

/* How many there are among `node` and those inside it. */
int count_communications(const Node *node);

/* Describes such a node, in the normal form of shard/shard.h, in a program on `device_count`
 * devices. The combiner is OP_COUNT if it is more than one operation. */
Status collective_of(Arena *arena, const Node *node, int device_count, Collective *collective,
                     Error *error);

/* The operation that is all that a reducing collective's region does, or OP_COUNT. */
Op collective_combiner(const Node *node);

/* Sums of f16 and bf16 are taken in f32 and rounded once. */
static inline Element accumulator_element(Op combiner, Element element)
{
    bool is_half = element == ELEMENT_F16 || element == ELEMENT_BF16;
    return combiner == OP_ADD && is_half ? ELEMENT_F32 : element;
}

const char *collective_name(CollectiveKind kind);
const char *transport_name(Transport transport);

/* Of all its parts together. */
int64_t collective_chunk_bytes(const Collective *collective);

/* How many chunks the member at `position` gives in each input, and takes in each output. A
 * transfer has none. */
int collective_input_chunks(const Collective *collective, int position);
int collective_output_chunks(const Collective *collective, int position);

#endif

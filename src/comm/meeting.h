/* Inside comm: where this process's members of a team find each other, whatever the back end. */
#ifndef PLAIT_COMM_MEETING_H
#define PLAIT_COMM_MEETING_H

#include "comm/comm.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>

enum { CACHE_LINE_PAIR = 128 };

typedef enum Stage { STAGE_GATHERING, STAGE_MOVING, STAGE_DONE, STAGE_FAILED } Stage;

typedef struct Seat {
    alignas(CACHE_LINE_PAIR) const Post *post; /* NULL if it is absent, or in another process */
    atomic_int claimed_pieces;                 /* of this member's share of a local collective */
    uint32_t sent, received;                   /* an MPI exchange's numbers with this member */
} Seat;

/* The posts may be read from when all have joined until the stage is DONE or FAILED. The meeting
 * itself is recycled, and never freed before its Comm. */
typedef struct Meeting {
    atomic_int stage, sleepers;
    atomic_int present;           /* members that have joined and not left */
    atomic_int unfinished_pieces; /* of a local collective */
    int pieces_each;
    int aborts;       /* of an NCCL collective: its team's count, when it was launched */
    int absent;       /* of this process's members */
    bool is_local;    /* the whole team is in this process */
    bool is_stranded; /* it has failed with messages under way */
    const Post *any;  /* the first to join */
    struct Port *port;
    struct Meeting *next;
    Error failure;
    int capacity;
    Seat seats[]; /* by position */
} Meeting;

/* The meetings of the teams whose first member in this process is one device. */
typedef struct Port {
    alignas(CACHE_LINE_PAIR) pthread_mutex_t lock;
    Meeting *gathering, *spare; /* the former from the oldest */
} Port;

struct Comm {
    CommOptions options;
    Topology topology;
    Port *ports; /* for this process's devices */
    struct Mpi *mpi;
    struct Nccl *nccl;
    bool is_in_child; /* of a fork, which has neither of those */
};

/* What each back end does for comm_start and comm_wait. */
typedef struct CommBackend {
    Status (*start)(Comm *comm, Post *post, Error *error);
    Status (*wait)(Comm *comm, Post *post, Error *error);
    /* Zeroes the outputs. NULL if they are in host memory. */
    Status (*clear)(Comm *comm, Post *post, Error *error);
} CommBackend;

extern const CommBackend local_comm, mpi_comm;

static inline int post_position(const Post *post)
{
    return post->place % post->collective->team_size;
}

/* The device at a position of the post's team. */
static inline int post_device(const Post *post, int position)
{
    return post->party
        ->devices[post->collective->members[post->place - post_position(post) + position]];
}

static inline int post_process(const Comm *comm, const Post *post, int position)
{
    return comm->topology.processes[post_device(post, position)];
}

/* The first position of the team that is in this process. */
int post_leader(const Comm *comm, const Post *post);
bool post_is_local(const Comm *comm, const Post *post);

/* All that the members of a collective must agree on, but for the team. */
uint64_t collective_signature(const Collective *collective);

/* Puts the collective's name, types and source line in front of the message, and gives its status.
 */
Status blame_collective(Error *error, const Post *post);

/* Sets post->meeting. `on_join`, which may be NULL, sees it before any other member can find it
 * complete. The last member to join hears so, and must bring the meeting to DONE or FAILED. */
Status meeting_join(Comm *comm, Post *post, void (*on_join)(Comm *, Post *), bool *is_last,
                    Error *error);

/* Needs the failure to be written first, for STAGE_FAILED. */
void meeting_advance(Meeting *meeting, Stage stage);

/* Returns with the stage past GATHERING. If the party's check fails or the timeout passes first,
 * that stage is FAILED. */
void meeting_await_members(const Comm *comm, const Post *post);

/* Waits a short while for the stage to pass `stage`, and says whether it has. */
bool meeting_pause(const Comm *comm, const Post *post, Stage stage, bool may_spin);

/* Waits for DONE or FAILED, and gives the outcome. */
Status meeting_leave(const Comm *comm, Post *post, Error *error);

#endif

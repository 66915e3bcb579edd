/* Collectives between the devices of a client, and of the clients that it has joined in other
 * processes. Devices are numbered across all of those processes.
 *
 * Each member of a team starts the collective with a post, and later waits for it. The members of
 * one team must start their collectives in the same order. Starting never blocks, and a wait needs
 * only that the others have started, so one thread may act for several devices. */
#ifndef PLAIT_COMM_COMM_H
#define PLAIT_COMM_COMM_H

#include "ir/collective.h"

typedef struct Comm Comm;

enum { MOST_LOCAL_DEVICES = 1024 };

typedef struct CommOptions {
    const Allocator *allocator; /* outlives the Comm */
    int device_count;           /* in this process */
    const char *device_kind;    /* which all processes must share */
    bool has_spare_cores;       /* no thread that computes is kept from a core by one that spins */
    int timeout_seconds;
    /* With a count above 1, the processes that `mpirun` started are joined, and must agree. */
    int process, process_count;
} CommOptions;

/* The rank and size that a launcher has given this process; false if there is none. */
bool comm_find_launcher(int *process, int *process_count, int *processes_on_host);

/* Blocks until every process has done the same, or until the timeout. */
Status comm_open(const CommOptions *options, Comm **comm, Error *error);

/* Accepts NULL. Every post must have been waited for. */
void comm_close(Comm *comm);

typedef struct Topology {
    int process, process_count;
    int device_count;
    int first_device;     /* of this process, whose devices are consecutive */
    const int *processes; /* by device */
} Topology;

const Topology *comm_topology(const Comm *comm);

/* What a run is to its collectives. */
typedef struct Party {
    int64_t run;        /* equal for this process's members of one collective */
    uint64_t program;   /* equal for all members */
    const int *devices; /* by place in the executable's list */
    /* Asked during a wait, which a failure ends. */
    Status (*check)(const void *context, Error *error);
    const void *context;
    struct Device *device;
    struct ThreadPool *threads; /* that may help to move bytes; may be NULL */
    int64_t idle_nanoseconds;   /* grows by the time that waits spend on other members */
} Party;

/* One member's part in one collective. It, and all that it points to, stays until the wait ends. */
typedef struct Post {
    const Collective *collective;
    Party *party;
    int place;                          /* in the collective's `members`, or -1 */
    const CommBuffer *inputs, *outputs; /* for each part */
    struct Meeting *meeting;            /* the back end's, as are the next two */
    struct Team *team;
    void *event;
    bool is_stranded; /* the wait has failed, and MPI may yet use the buffers: never free them */
} Post;

/* In the child of a fork, forgets the collectives in progress. Only local ones work from then on.
 */
void comm_after_fork(Comm *comm);

/* Checks the buffers' sizes, and hands the post to its collective's back end. */
Status comm_start(Comm *comm, Post *post, Error *error);

/* Due after each successful start. Then the outputs are written and the inputs are free, or there
 * is an error that names the collective. Outputs that nobody sends to become zero. */
Status comm_wait(Comm *comm, Post *post, Error *error);

/* For a run over several processes that has failed here. The others hear why, and every collective
 * between processes fails from now on, since their orders no longer agree. */
void comm_abort(Comm *comm, const Error *cause);

#endif

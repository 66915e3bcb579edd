/* A client's state with MPI, and the one thread that makes its calls once it is open. */
#ifndef PLAIT_COMM_MPI_PROGRESS_H
#define PLAIT_COMM_MPI_PROGRESS_H

#include "comm/mpi/exchange.h"
#include "comm/mpi/mpi.h"

/* The exchanges so far between a device of this process and one of another, as leaders. */
typedef struct Tally {
    uint32_t sent, received;
    bool is_met; /* for a process's first device: scratch, in finding a team's leaders */
} Tally;

/* What the processes tell each other on joining. */
typedef struct Greeting {
    uint64_t version, device_kind;
    int64_t device_count;
} Greeting;

/* After a failure MPI may still use parts of this, so it is then never freed. */
struct Mpi {
    Comm *comm;
    Link link;
    Greeting *greetings; /* by process, and then this one's */
    Tally *tallies;      /* by local device and then device, under the lock of the former's port */
    atomic_int waiters;  /* threads with nothing to do until an exchange ends */
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; /* for what follows */
    pthread_cond_t has_news, has_let_go;
    Meeting *first_new, *last_new;
    bool is_stopping, is_broken, is_quiet; /* the last once a broken link is no longer used */
    Error failure;                         /* fixed once broken */

    /* The thread's own. */
    Exchange *active, *spare;
    Error notice; /* from a process that has failed */
    MpiHandle notice_request;
    MpiHandle *farewell_requests; /* by process */
};

/* The thread's body, given the Mpi. */
void *mpi_make_progress(void *context);

/* The error of a collective that comes too late, or is cut short. */
Status mpi_refuse(const Mpi *mpi, const Post *post, Error *error);

#endif

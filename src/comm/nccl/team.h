/* Inside NCCL's back end: one ordered list of devices, with its communicator.
 *
 * One that spans processes is non-blocking, so that every wait for them ends at the timeout. That
 * costs NCCL a thread for each group, which a team within one process is spared. Each team has its
 * own streams, so that a send may wait for its receiver while other work goes on. */
#ifndef PLAIT_COMM_NCCL_TEAM_H
#define PLAIT_COMM_NCCL_TEAM_H

#include "backend/cuda/device.h"
#include "comm/nccl/nccl.h"

#include <nccl.h>

/* clang-format off */
#define NCCL_CALLS(X) \
    X(ncclGetErrorString) X(ncclGetLastError) X(ncclGetUniqueId) X(ncclCommInitRankConfig) \
    X(ncclCommGetAsyncError) X(ncclCommFinalize) X(ncclCommDestroy) X(ncclCommAbort) \
    X(ncclGroupStart) X(ncclGroupEnd) X(ncclAllGather) X(ncclAllReduce) X(ncclReduceScatter) \
    X(ncclBroadcast) X(ncclReduce) X(ncclSend) X(ncclRecv)
/* clang-format on */

typedef struct Nccl {
    NCCL_CALLS(DECLARE_CALL)
    pthread_mutex_t lock; /* guards loading, and the list */
    bool is_loaded;
    struct Team *teams;
} Nccl;

/* The message, over MPI, that takes the team's id from its first process to another. */
typedef struct Introduction {
    bool is_under_way;
    int devices[2];
    Party party;
    Collective collective;
    CommBuffer id, nothing;
    Post post;
} Introduction;

typedef struct Rank {
    int number;
    Device *device; /* NULL until it has connected, and if it is in another process */
    ncclComm_t communicator;
    CUstream stream;
    Introduction introduction;
} Rank;

typedef struct Team {
    Comm *comm;
    struct Team *next;
    bool is_local, is_introduced; /* the latter is its leader's alone */

    pthread_mutex_t lock; /* held over all of NCCL's calls */
    ncclUniqueId id;
    bool is_connected;
    /* An abort ends every collective in flight. A team within one process then connects anew. */
    atomic_int aborts;
    Error failure;

    /* Between processes, any call may wait for the others, so a thread makes them. */
    pthread_t thread;
    pthread_mutex_t queue_lock;
    pthread_cond_t has_news;
    Meeting *first, *last;
    bool is_stopping;

    int size;
    Rank ranks[];
} Team;

/* team.c */

Status nccl_check(const Team *team, ncclResult_t result, const char *action, Error *error);

/* Starts to share the id, if the team spans processes. For this process's leader to call. */
Status team_introduce(Team *team, const Post *post, Error *error);

/* The rest need the team's lock. */

Status team_connect(Team *team, const Meeting *meeting, Error *error);

/* One round of waiting, which began at `start`. Fails if NCCL has, at the timeout, or if the party
 * has and other processes might never come. `party` may be NULL. */
Status team_poll(const Team *team, const Party *party, int64_t start, bool *is_busy, Error *error);

/* Ends a group of calls, of which `result` is the first to fail, and waits until NCCL has acted. */
Status team_end_group(const Team *team, ncclResult_t result, const Party *party, Error *error);

void team_abort(Team *team, const Error *cause);
void team_disconnect(Team *team);

/* calls.c */

/* One member's part in a collective, within a group. */
ncclResult_t nccl_enqueue(const Nccl *nccl, const Rank *rank, const Post *post);

static inline bool nccl_failed(ncclResult_t result)
{
    return result != ncclSuccess && result != ncclInProgress;
}

#endif

/* NCCL's double. Ranks meet through files in a folder that the unique id names, so they may be in
 * different processes. A non-blocking communicator's group reaches its stream only when it is next
 * polled. */
#include "nccl_double.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static _Thread_local int group_depth, touched_count;
static _Thread_local ncclComm_t touched[MOST_RANKS];
bool is_nccl_stalled;
static int stall_code;

void double_stall_nccl(int stalls, int code)
{
    ENTER_SURELY();
    is_nccl_stalled = stalls;
    stall_code = code;
}

static ncclResult_t touch(ncclComm_t comm)
{
    live(comm, "communicator");
    RULE(!comm->is_in_progress, "the communicator's last call is still in progress");
    RULE(group_depth, "one thread may act for several ranks only inside a group");
    for (int at = 0; at < touched_count; at++)
        if (touched[at] == comm)
            return ncclSuccess;
    touched[touched_count++] = comm;
    return ncclSuccess;
}

static ncclResult_t add_call(ncclComm_t comm, CUstream stream, Call call)
{
    touch(comm);
    RULE(!comm->is_joining && !comm->is_finalized, "the communicator cannot communicate now");
    RULE(((Object *)live(stream, "stream"))->device == comm->object.device,
         "the stream is not on the communicator's device");
    RULE(call.peer >= 0 && call.peer < comm->size && call.terms.root < comm->size, "no such rank");
    RULE(comm->group.count < MOST_CALLS, "the double has no room for more calls");
    call.number = call.terms.kind == SEND      ? comm->sent[call.peer]++
                  : call.terms.kind == RECEIVE ? comm->received[call.peer]++
                                               : comm->collectives++;
    comm->group.calls[comm->group.count++] = call;
    comm->stream = stream;
    return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result)
{
    return result == ncclRemoteError ? "remote process exited" : "an injected failure";
}

const char *ncclGetLastError(ncclComm_t comm)
{
    (void)comm;
    return "";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    ENTER();
    scratch_path(id->internal, sizeof id->internal, "team");
    return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *result, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t *config)
{
    ENTER();
    RULE(config->size == sizeof *config, "the configuration is not initialized");
    RULE(rank >= 0 && rank < size && size <= MOST_RANKS, "there is no such rank");
    for (int at = 0; at < touched_count; at++)
        RULE(touched[at]->object.device != current_device(), "two ranks are on one device");
    ncclComm_t comm = *result = make_object("communicator", sizeof *comm, current_device());
    comm->folder = id;
    comm->rank = rank;
    comm->size = size;
    comm->is_joining = true;
    comm->is_blocking = config->blocking;
    mkdir(id.internal, 0700);
    publish(path_of(comm, "hello", rank, 0, 0), (Terms){0}, NULL, 0);
    return touch(comm);
}

ncclResult_t ncclGroupStart(void)
{
    ENTER();
    current_device();
    group_depth++;
    return ncclSuccess;
}

static void take_device(ncclComm_t comm)
{
    for (Object *other = all_objects(); other; other = other->next)
        RULE(other == &comm->object || !is_live(other, "communicator") ||
                 other->device != comm->object.device || !((ncclComm_t)other)->unfinished,
             "two communicators at work on one device may deadlock");
    comm->unfinished++;
}

/* Says whether it has launched a group. */
static bool make_progress(ncclComm_t comm)
{
    comm->is_joining = comm->is_joining && !all_have(comm, "hello", 0);
    bool launches = comm->is_in_progress && comm->group.count;
    if (launches) {
        if (comm->group.calls[0].terms.kind < SEND)
            take_device(comm);
        comm->group.comm = comm;
        mark_communicating(comm->stream);
        enqueue(comm->stream, run_group, &comm->group,
                offsetof(Group, calls) + comm->group.count * sizeof(Call));
        comm->group.count = 0;
    }
    comm->is_in_progress = comm->is_joining;
    return launches;
}

ncclResult_t ncclGroupEnd(void)
{
    ENTER_SURELY();
    RULE(group_depth--, "no group has been started");
    ncclResult_t result = ncclSuccess;
    while (!group_depth && touched_count) {
        ncclComm_t comm = touched[--touched_count];
        comm->is_in_progress = true;
        if (comm->is_blocking)
            make_progress(comm);
        else
            result = ncclInProgress;
    }
    return result;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state)
{
    ENTER();
    RULE(!group_depth, "a group is still open");
    bool has_launched = make_progress(live(comm, "communicator"));
    *state = comm->is_joining ? ncclInProgress : is_nccl_stalled && !has_launched ? stall_code : 0;
    return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm)
{
    ENTER();
    touch(comm);
    comm->is_finalized = true;
    return ncclSuccess;
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *place)
{
    (void)file, (void)kind, (void)place;
    remove(path);
    return 0;
}

/* The last to leave, of those that came, removes the folder. */
static ncclResult_t leave(ncclComm_t comm)
{
    end_object(live(comm, "communicator"));
    unlink(path_of(comm, "hello", comm->rank, 0, 0));
    for (int rank = 0; rank < comm->size; rank++)
        if (access(path_of(comm, "hello", rank, 0, 0), F_OK) == 0)
            return ncclSuccess;
    nftw(comm->folder.internal, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    ENTER_SURELY();
    RULE(!group_depth, "a group is still open");
    return leave(comm);
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    ENTER_SURELY();
    RULE(comm->is_finalized && !comm->is_in_progress, "this could block: it is not finalized");
    return leave(comm);
}

#define ADD_CALL(kind, operation, root, in, out, other)                                            \
    ENTER();                                                                                       \
    Terms terms = {kind, (long)count, type, operation, root};                                      \
    return add_call(comm, stream, (Call){terms, in, out, .peer = (other)})

ncclResult_t ncclAllGather(const void *in, void *out, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream)
{
    ADD_CALL(ALL_GATHER, 0, 0, in, out, 0);
}

ncclResult_t ncclAllReduce(const void *in, void *out, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
{
    ADD_CALL(ALL_REDUCE, op, 0, in, out, 0);
}

ncclResult_t ncclReduceScatter(const void *in, void *out, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
{
    ADD_CALL(REDUCE_SCATTER, op, 0, in, out, 0);
}

ncclResult_t ncclBroadcast(const void *in, void *out, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream)
{
    ADD_CALL(BROADCAST, 0, root, in, out, 0);
}

ncclResult_t ncclReduce(const void *in, void *out, size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream)
{
    ADD_CALL(REDUCE, op, root, in, out, 0);
}

ncclResult_t ncclSend(const void *in, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream)
{
    ADD_CALL(SEND, 0, 0, in, NULL, peer);
}

ncclResult_t ncclRecv(void *out, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream)
{
    ADD_CALL(RECEIVE, 0, 0, NULL, out, peer);
}

/* NCCL's double. Ranks meet through files in a folder that the unique id names, so they may be in
 * different processes. A non-blocking communicator's group reaches its stream only when it is next
 * polled. */
#include "double.h"

#include <ftw.h>
#include <limits.h>
#include <math.h>
#include <nccl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_RANKS = 16, MOST_CALLS = 512 };

typedef enum Kind { ALL_GATHER, ALL_REDUCE, REDUCE_SCATTER, BROADCAST, REDUCE, SEND, RECEIVE } Kind;

/* What all sides of a call must agree on. It starts each file. */
typedef struct Terms {
    long kind, count, type, operation, root;
} Terms;

typedef struct Call {
    Terms terms;
    const void *input;
    void *output;
    int peer;
    long number;
} Call;

typedef struct Group {
    ncclComm_t comm;
    bool is_published;
    int count;
    Call calls[MOST_CALLS];
} Group;

struct ncclComm {
    Object object;
    ncclUniqueId folder;
    int rank, size;
    bool is_blocking, is_joining, is_in_progress, is_finalized;
    int unfinished; /* groups that start with a collective */
    long collectives, sent[MOST_RANKS], received[MOST_RANKS];
    Group group;
    CUstream stream;
};

static _Thread_local int group_depth, touched_count;
static _Thread_local ncclComm_t touched[MOST_RANKS];
static bool is_stalled;
static int stall_code;

void double_stall_nccl(int stalls, int code)
{
    ENTER_SURELY();
    is_stalled = stalls;
    stall_code = code;
}

/* The file in which `rank` has its side of the `number`-th thing of a kind. */
static const char *path_of(ncclComm_t comm, const char *kind, int rank, int peer, long number)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.%d.%d.%ld", comm->folder.internal, kind, rank, peer, number);
    return path;
}

static void publish(const char *path, Terms terms, const void *data, size_t bytes)
{
    char draft[PATH_MAX + 8];
    snprintf(draft, sizeof draft, "%s.draft", path);
    FILE *file = fopen(draft, "wb");
    RULE(file && fwrite(&terms, sizeof terms, 1, file) == 1 &&
             (!bytes || fwrite(data, bytes, 1, file) == 1) && fclose(file) == 0 &&
             rename(draft, path) == 0,
         "cannot write %s", path);
}

static void fetch(const char *path, Terms terms, void *data, size_t offset, size_t bytes)
{
    Terms theirs;
    FILE *file = fopen(path, "rb");
    RULE(file && fread(&theirs, sizeof theirs, 1, file) == 1, "cannot read %s", path);
    RULE(memcmp(&theirs, &terms, sizeof terms) == 0, "the ranks' calls do not match");
    RULE(!bytes || (fseek(file, (long)offset, SEEK_CUR) == 0 && fread(data, bytes, 1, file) == 1),
         "%s is too short", path);
    fclose(file);
}

static bool all_have(ncclComm_t comm, const char *kind, long number)
{
    for (int rank = 0; rank < comm->size; rank++)
        if (access(path_of(comm, kind, rank, 0, number), F_OK) != 0)
            return false;
    return true;
}

static size_t chunk_bytes(Terms terms)
{
    static const size_t sizes[] = {
        [ncclInt8] = 1,    [ncclUint8] = 1,   [ncclInt32] = 4,   [ncclUint32] = 4,
        [ncclInt64] = 8,   [ncclUint64] = 8,  [ncclFloat16] = 2, [ncclFloat32] = 4,
        [ncclFloat64] = 8, [ncclBfloat16] = 2};
    return (size_t)terms.count * sizes[terms.type];
}

#define COMBINE_INTEGERS(T)                                                                        \
    for (T *a = into, *b = from; a < (T *)into + terms.count; a++, b++) /* NOLINT */               \
    *a = op == ncclSum                  ? (T)((uint64_t)*a + (uint64_t)*b)                         \
         : op == ncclProd               ? (T)((uint64_t)*a * (uint64_t)*b)                         \
         : (*a > *b) == (op == ncclMax) ? *a                                                       \
                                        : *b

/* Like the real one, it rounds at each step, and its maximum and minimum drop NaN. */
static void combine(Terms terms, void *into, void *from)
{
    long op = terms.operation;
    switch (terms.type) {
    case ncclInt8: COMBINE_INTEGERS(int8_t); return;
    case ncclUint8: COMBINE_INTEGERS(uint8_t); return;
    case ncclInt32: COMBINE_INTEGERS(int32_t); return;
    case ncclUint32: COMBINE_INTEGERS(uint32_t); return;
    case ncclInt64: COMBINE_INTEGERS(int64_t); return;
    case ncclUint64: COMBINE_INTEGERS(uint64_t); return;
    default: break;
    }
    Number type = terms.type == ncclBfloat16  ? BF16
                  : terms.type == ncclFloat16 ? F16
                  : terms.type == ncclFloat32 ? F32
                                              : F64;
    for (long at = 0; at < terms.count; at++) {
        double a = load_number(type, into, at), b = load_number(type, from, at);
        store_number(type, into, at,
                     op == ncclSum    ? a + b
                     : op == ncclProd ? a * b
                                      : (op == ncclMax ? fmax : fmin)(a, b));
    }
}

static void publish_call(ncclComm_t comm, const Call *call)
{
    Terms terms = call->terms;
    bool gives = terms.kind != RECEIVE && (terms.kind != BROADCAST || terms.root == comm->rank);
    size_t bytes = gives * chunk_bytes(terms) * (terms.kind == REDUCE_SCATTER ? comm->size : 1);
    const char *kind = terms.kind == SEND ? "send" : terms.kind == RECEIVE ? "receive" : "all";
    terms.kind = terms.kind == RECEIVE ? SEND : terms.kind;
    publish(path_of(comm, kind, comm->rank, call->peer, call->number), terms,
            gives ? reach(call->input, bytes, comm->object.device) : NULL, bytes);
}

static const char *other_side(ncclComm_t comm, const Call *call)
{
    return path_of(comm, call->terms.kind == SEND ? "receive" : "send", call->peer, comm->rank,
                   call->number);
}

static void finish_call(ncclComm_t comm, const Call *call)
{
    Terms terms = call->terms;
    size_t bytes = chunk_bytes(terms);
    if (terms.kind == SEND || (terms.kind == REDUCE && terms.root != comm->rank))
        return;
    char *out = reach(call->output, bytes * (terms.kind == ALL_GATHER ? comm->size : 1),
                      comm->object.device);
    if (terms.kind == RECEIVE) {
        terms.kind = SEND;
        fetch(other_side(comm, call), terms, out, 0, bytes);
        return;
    }
    char *next = fresh(bytes);
    for (int rank = 0; rank < comm->size; rank++) {
        const char *path = path_of(comm, "all", rank, 0, call->number);
        if (terms.kind == BROADCAST)
            fetch(path, terms, out, 0, rank == terms.root ? bytes : 0);
        else if (terms.kind == ALL_GATHER)
            fetch(path, terms, out + rank * bytes, 0, bytes);
        else
            fetch(path, terms, rank ? next : out,
                  terms.kind == REDUCE_SCATTER ? comm->rank * bytes : 0, bytes);
        if (rank && terms.kind != BROADCAST && terms.kind != ALL_GATHER)
            combine(terms, out, next);
    }
    free(next);
}

/* A send, too, blocks its stream until the other side has come. */
static bool run_group(void *details)
{
    Group *group = details;
    ncclComm_t comm = group->comm;
    if (!comm->object.is_live || is_stalled)
        return !comm->object.is_live;
    for (int at = 0; !group->is_published && at < group->count; at++)
        publish_call(comm, &group->calls[at]);
    group->is_published = true;
    for (const Call *call = group->calls; call < group->calls + group->count; call++)
        if (call->terms.kind >= SEND ? access(other_side(comm, call), F_OK) != 0
                                     : !all_have(comm, "all", call->number))
            return false;
    for (int at = 0; at < group->count; at++)
        finish_call(comm, &group->calls[at]);
    comm->unfinished -= group->calls[0].terms.kind < SEND;
    return true;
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
    *state = comm->is_joining ? ncclInProgress : is_stalled && !has_launched ? stall_code : 0;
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

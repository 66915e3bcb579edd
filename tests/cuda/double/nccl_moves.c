/* Moving and combining the bytes of a group of NCCL's calls. */
#include "nccl_double.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

/* The file in which `rank` has its side of the `number`-th thing of a kind. */
const char *path_of(ncclComm_t comm, const char *kind, int rank, int peer, long number)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.%d.%d.%ld", comm->folder.internal, kind, rank, peer, number);
    return path;
}

void publish(const char *path, Terms terms, const void *data, size_t bytes)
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

bool all_have(ncclComm_t comm, const char *kind, long number)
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

/* NOLINTBEGIN(bugprone-macro-parentheses): a statement, of a type */
#define COMBINE_INTEGERS(T)                                                                        \
    for (T *a = into, *b = from; a < (T *)into + terms.count; a++, b++)                            \
    *a = op == ncclSum                  ? (T)((uint64_t)*a + (uint64_t)*b)                         \
         : op == ncclProd               ? (T)((uint64_t)*a * (uint64_t)*b)                         \
         : (*a > *b) == (op == ncclMax) ? *a                                                       \
                                        : *b
/* NOLINTEND(bugprone-macro-parentheses) */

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
bool run_group(void *details)
{
    Group *group = details;
    ncclComm_t comm = group->comm;
    if (!comm->object.is_live || is_nccl_stalled)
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

#include "comm/flow.h"
#include "comm/mpi/mpi.h"
#include "comm/nccl/nccl.h"

#include <inttypes.h>
#include <string.h>

static const CommBackend *const backends[] = {
    [TRANSPORT_LOCAL] = &local_comm, [TRANSPORT_MPI] = &mpi_comm, [TRANSPORT_NCCL] = &nccl_comm};

static Status stand_alone(Comm *comm, Error *error)
{
    int count = comm->options.device_count;
    comm->topology = (Topology){
        .process_count = 1,
        .device_count = count,
        .processes = allocate_zeroed(comm->options.allocator, (size_t)count, sizeof(int))};
    return comm->topology.processes ? OK : fail(error, ERR_NO_MEMORY, "out of memory for devices");
}

/* Members often arrive together, and hold the lock for far less than a sleep would cost. */
static void clear_ports(Comm *comm)
{
    for (int at = 0; at < comm->options.device_count; at++)
        comm->ports[at] = (Port){.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};
}

static Status open_ports(Comm *comm, Error *error)
{
    int count = comm->options.device_count;
    comm->ports =
        allocate_aligned(comm->options.allocator, (size_t)count * sizeof(Port), alignof(Port));
    if (!comm->ports)
        return fail(error, ERR_NO_MEMORY, "out of memory for devices");
    clear_ports(comm);
    return OK;
}

Status comm_open(const CommOptions *options, Comm **comm, Error *error)
{
    Comm *made = allocate_zeroed(options->allocator, 1, sizeof *made);
    if (!made)
        return fail(error, ERR_NO_MEMORY, "out of memory for devices");
    made->options = *options;
    Status status = open_ports(made, error);
    if (status == OK)
        status = nccl_open(made, error);
    if (status == OK)
        status = options->process_count > 1 ? mpi_open(made, error) : stand_alone(made, error);
    if (status == OK)
        *comm = made;
    else
        comm_close(made);
    return status;
}

void comm_close(Comm *comm)
{
    if (!comm)
        return;
    const Allocator *allocator = comm->options.allocator;
    nccl_close(comm);
    mpi_close(comm->mpi);
    for (int at = 0; comm->ports && at < comm->options.device_count; at++) {
        for (Meeting *meeting = comm->ports[at].spare, *next; meeting; meeting = next) {
            next = meeting->next;
            deallocate(allocator, meeting);
        }
        pthread_mutex_destroy(&comm->ports[at].lock);
    }
    deallocate(allocator, comm->ports);
    deallocate(allocator, (int *)comm->topology.processes);
    deallocate(allocator, comm);
}

void comm_after_fork(Comm *comm)
{
    clear_ports(comm);
    comm->mpi = NULL;
    comm->nccl = NULL;
    comm->is_in_child = true;
}

const Topology *comm_topology(const Comm *comm)
{
    return &comm->topology;
}

static Status check_buffers(const Post *post, const CommBuffer *buffers, int chunks,
                            const char *side, Error *error)
{
    for (int part = 0; chunks && part < post->collective->part_count; part++) {
        int64_t chunk_bytes = post->collective->parts[part].chunk_bytes;
        if (buffers[part].bytes != chunks * chunk_bytes) {
            error_set(error, ERR_INVALID,
                      "%s %d has %" PRId64 " bytes, which is not %d dense chunks of %" PRId64, side,
                      part, buffers[part].bytes, chunks, chunk_bytes);
            return blame_collective(error, post);
        }
    }
    return OK;
}

static Status clear_outputs(Comm *comm, Post *post, Error *error)
{
    const CommBackend *backend = backends[post->collective->transport];
    if (backend->clear)
        return backend->clear(comm, post, error);
    for (int part = 0; part < post->collective->part_count; part++)
        if (post->outputs[part].bytes)
            memset(post->outputs[part].address, 0, (size_t)post->outputs[part].bytes);
    return OK;
}

Status comm_start(Comm *comm, Post *post, Error *error)
{
    const Collective *c = post->collective;
    post->meeting = NULL;
    post->is_stranded = false;
    if (comm->is_in_child && c->transport != TRANSPORT_LOCAL)
        return fail(error, ERR_UNSUPPORTED,
                    "the child of a fork cannot take part in its parent's collectives with other "
                    "processes");
    if (post->place < 0)
        return clear_outputs(comm, post, error);
    int position = post_position(post);
    TRY(check_buffers(post, post->inputs, collective_input_chunks(c, position), "input", error));
    TRY(check_buffers(post, post->outputs, collective_output_chunks(c, position), "output", error));
    if (!is_reached(c, position))
        TRY(clear_outputs(comm, post, error));
    return backends[c->transport]->start(comm, post, error);
}

Status comm_wait(Comm *comm, Post *post, Error *error)
{
    return post->meeting ? backends[post->collective->transport]->wait(comm, post, error) : OK;
}

void comm_abort(Comm *comm, const Error *cause)
{
    if (comm->mpi)
        mpi_abort(comm->mpi, cause);
}

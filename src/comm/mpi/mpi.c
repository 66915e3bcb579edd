/* Joining the other processes, and handing collectives to the progress thread. */
#include "backend/host.h"
#include "base/arith.h"
#include "base/hash.h"
#include "comm/mpi/progress.h"

#include <string.h>
#include <unistd.h>

/* The fewest exchanges between two devices that must be told apart; few are ever in progress. */
enum { LEAST_NUMBERS = 64, MOST_NUMBERS = 1 << 12, JOIN_NAP_MICROSECONDS = 200 };

#define MPI_TRY(mpi, call, error) TRY(mpi_outcome((mpi)->link.mpi, (mpi)->link.mpi->call, (error)))

static Status check_launcher(const CommOptions *options, Error *error)
{
    int rank, size, on_host;
    if (!comm_find_launcher(&rank, &size, &on_host))
        return fail(error, ERR_INVALID,
                    "this is one of %d processes, but no launcher started it: Plait's processes "
                    "talk through MPI, so start them with `mpirun -n %d`",
                    options->process_count, options->process_count);
    if (rank != options->process || size != options->process_count)
        return fail(error, ERR_INVALID,
                    "this is process %d of %d, but mpirun made it rank %d of %d; they must agree",
                    options->process, options->process_count, rank, size);
    return OK;
}

static Status await_request(Mpi *mpi, MpiHandle *request, Error *error)
{
    int seconds = mpi->comm->options.timeout_seconds;
    int64_t deadline = host_nanoseconds() + seconds * INT64_C(1000000000);
    for (int has_ended = 0;; usleep(JOIN_NAP_MICROSECONDS)) {
        MPI_TRY(mpi, Test(request, &has_ended, &(MpiStatus){0}), error);
        if (has_ended)
            return OK;
        if (host_nanoseconds() > deadline)
            return fail(error, ERR_SYSTEM,
                        "not every process has made its client after %d s; PLAIT_TIMEOUT sets how "
                        "long to wait",
                        seconds);
    }
}

static Status greet(Mpi *mpi, Error *error)
{
    const CommOptions *options = &mpi->comm->options;
    Link *link = &mpi->link;
    const MpiLibrary *library = link->mpi;
    MpiHandle request;
    MPI_TRY(mpi, Comm_idup(library->world, &link->communicator, &request), error);
    TRY(await_request(mpi, &request, error));
    MPI_TRY(mpi, Comm_set_errhandler(link->communicator, library->errors_return), error);
    Greeting *own = &mpi->greetings[options->process_count];
    *own = (Greeting){hash_bytes(0, PLAIT_VERSION_TEXT, strlen(PLAIT_VERSION_TEXT)),
                      hash_bytes(0, options->device_kind, strlen(options->device_kind)),
                      options->device_count};
    MPI_TRY(mpi,
            Iallgather(own, sizeof *own, library->byte, mpi->greetings, sizeof *own, library->byte,
                       link->communicator, &request),
            error);
    TRY(await_request(mpi, &request, error));
    for (int process = 0; process < options->process_count; process++) {
        const Greeting *other = &mpi->greetings[process];
        if (other->version != own->version || other->device_kind != own->device_kind)
            return fail(error, ERR_INVALID, "rank %d has another %s than rank %d", process,
                        other->version != own->version ? "version of Plait" : "kind of device",
                        options->process);
    }
    return OK;
}

static Status number_devices(Mpi *mpi, Error *error)
{
    const CommOptions *options = &mpi->comm->options;
    Topology *topology = &mpi->comm->topology;
    *topology = (Topology){.process = options->process, .process_count = options->process_count};
    for (int process = 0; process < options->process_count; process++) {
        if (process == options->process)
            topology->first_device = topology->device_count;
        int count = (int)mpi->greetings[process].device_count;
        topology->device_count += count;
        mpi->link.most_devices = (int)max_i64(mpi->link.most_devices, count);
    }
    size_t total = (size_t)topology->device_count;
    int *processes = allocate_zeroed(options->allocator, total, sizeof(int));
    topology->processes = processes;
    mpi->link.device_offsets = allocate_zeroed(options->allocator, total, sizeof(int));
    mpi->tallies =
        allocate_zeroed(options->allocator, total * (size_t)options->device_count, sizeof(Tally));
    if (!processes || !mpi->link.device_offsets || !mpi->tallies)
        return fail(error, ERR_NO_MEMORY, "out of memory for %zu devices", total);
    for (int process = 0, device = 0; process < options->process_count; process++) {
        for (int offset = 0; offset < mpi->greetings[process].device_count; offset++, device++) {
            processes[device] = process;
            mpi->link.device_offsets[device] = offset;
        }
    }
    return OK;
}

static Status divide_tags(Mpi *mpi, Error *error)
{
    Link *link = &mpi->link;
    int *most_tag, has_bound = 0;
    MPI_TRY(mpi, Comm_get_attr(link->mpi->world, OPEN_MPI_TAG_UB, &most_tag, &has_bound), error);
    int64_t room = has_bound ? *most_tag / ROUNDS / link->most_devices / link->most_devices : 0;
    if (room < LEAST_NUMBERS)
        return fail(error, ERR_UNSUPPORTED, "this MPI has too few tags for %d devices in a process",
                    link->most_devices);
    for (link->numbers = MOST_NUMBERS; link->numbers > room;)
        link->numbers /= 2;
    return OK;
}

static Status join(Mpi *mpi, Error *error)
{
    const CommOptions *options = &mpi->comm->options;
    size_t count = (size_t)options->process_count;
    mpi->greetings = allocate_zeroed(options->allocator, count + 1, sizeof(Greeting));
    mpi->farewell_requests = allocate_zeroed(options->allocator, count, sizeof(MpiHandle));
    if (!mpi->greetings || !mpi->farewell_requests)
        return fail(error, ERR_NO_MEMORY, "out of memory for %zu processes", count);
    TRY(greet(mpi, error));
    TRY(number_devices(mpi, error));
    TRY(divide_tags(mpi, error));
    MPI_TRY(mpi,
            Irecv(&mpi->notice, sizeof mpi->notice, mpi->link.mpi->byte, OPEN_MPI_ANY_SOURCE,
                  NOTICE_TAG, mpi->link.communicator, &mpi->notice_request),
            error);
    return host_start_thread(&mpi->thread, "plait-mpi", mpi_make_progress, mpi, error);
}

Status mpi_open(Comm *comm, Error *error)
{
    const MpiLibrary *library;
    TRY(check_launcher(&comm->options, error));
    TRY(mpi_library(comm->options.timeout_seconds, &library, error));
    Mpi *mpi = comm->mpi = allocate_zeroed(comm->options.allocator, 1, sizeof *mpi);
    if (mpi)
        *mpi = (Mpi){.comm = comm,
                     .link.mpi = library,
                     .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                     .has_news = PTHREAD_COND_INITIALIZER,
                     .has_let_go = PTHREAD_COND_INITIALIZER};
    Status status =
        mpi ? join(mpi, error) : fail(error, ERR_NO_MEMORY, "out of memory joining the processes");
    if (status == OK)
        mpi->has_thread = true;
    else
        mpi_library_hold(1);
    return status;
}

static void leave(Mpi *mpi)
{
    const MpiLibrary *library = mpi->link.mpi;
    int has_ended = 0;
    if (library->Finalized(&has_ended) || has_ended)
        return;
    library->Cancel(&mpi->notice_request);
    while (library->Test(&mpi->notice_request, &has_ended, &(MpiStatus){0}) == 0 && !has_ended)
        continue;
    library->Comm_free(&mpi->link.communicator);
}

void mpi_close(Mpi *mpi)
{
    if (!mpi || !mpi->has_thread)
        return;
    pthread_mutex_lock(&mpi->lock);
    mpi->is_stopping = true;
    pthread_cond_signal(&mpi->has_news);
    pthread_mutex_unlock(&mpi->lock);
    pthread_join(mpi->thread, NULL);
    if (mpi->is_broken)
        return;
    leave(mpi);
    const Allocator *allocator = mpi->comm->options.allocator;
    for (Exchange *x = mpi->spare, *next; x; x = next) {
        next = x->next;
        arena_destroy(x->arena);
        deallocate(allocator, x->staging);
        deallocate(allocator, x);
    }
    void *owned[] = {mpi->greetings, mpi->farewell_requests, mpi->tallies, mpi->link.device_offsets,
                     mpi};
    for (int at = 0; at < COUNT_OF(owned); at++)
        deallocate(allocator, owned[at]);
}

void mpi_abort(Mpi *mpi, const Error *cause)
{
    pthread_mutex_lock(&mpi->lock);
    if (!mpi->is_broken)
        mpi->failure = *cause;
    mpi->is_broken = true;
    pthread_cond_signal(&mpi->has_news);
    while (!mpi->is_quiet)
        pthread_cond_wait(&mpi->has_let_go, &mpi->lock);
    pthread_mutex_unlock(&mpi->lock);
}

/* The leader numbers the exchange with each other process, in the order of its own posts. */
static void take_numbers(Comm *comm, Post *post)
{
    int position = post_position(post);
    if (position != post_leader(comm, post))
        return;
    const Collective *c = post->collective;
    size_t row = (size_t)(post_device(post, position) - comm->topology.first_device);
    Tally *tallies = comm->mpi->tallies + row * (size_t)comm->topology.device_count;
    const int *offsets = comm->mpi->link.device_offsets;
    for (int other = 0; other < c->team_size; other++)
        tallies[post_device(post, other) - offsets[post_device(post, other)]].is_met = false;
    for (int other = 0; other < c->team_size; other++) {
        int device = post_device(post, other);
        bool *is_met = &tallies[device - offsets[device]].is_met;
        if (*is_met)
            continue;
        *is_met = true;
        post->meeting->seats[other].sent = tallies[device].sent;
        post->meeting->seats[other].received = tallies[device].received;
        tallies[device].sent += c->kind != COLLECTIVE_SEND || position == 0;
        tallies[device].received += c->kind != COLLECTIVE_SEND || position == 1;
    }
}

static Status mpi_start(Comm *comm, Post *post, Error *error)
{
    if (post_is_local(comm, post))
        return local_comm.start(comm, post, error);
    Mpi *mpi = comm->mpi;
    bool is_last;
    TRY(meeting_join(comm, post, take_numbers, &is_last, error));
    if (!is_last)
        return OK;
    Meeting *meeting = post->meeting;
    pthread_mutex_lock(&mpi->lock);
    if (mpi->is_broken) {
        mpi_refuse(mpi, post, &meeting->failure);
        meeting_advance(meeting, STAGE_FAILED);
    } else {
        meeting->next = NULL;
        *(mpi->first_new ? &mpi->last_new->next : &mpi->first_new) = meeting;
        mpi->last_new = meeting;
        meeting_advance(meeting, STAGE_MOVING);
    }
    pthread_mutex_unlock(&mpi->lock);
    pthread_cond_signal(&mpi->has_news);
    return OK;
}

static Status mpi_wait(Comm *comm, Post *post, Error *error)
{
    if (post->meeting->is_local)
        return local_comm.wait(comm, post, error);
    Mpi *mpi = comm->mpi;
    meeting_await_members(comm, post);
    if (atomic_load(&post->meeting->stage) == STAGE_MOVING) {
        pthread_mutex_lock(&mpi->lock);
        atomic_fetch_add(&mpi->waiters, 1);
        pthread_mutex_unlock(&mpi->lock);
        pthread_cond_signal(&mpi->has_news);
        /* This device sleeps, so that the progress thread has its core. */
        while (!meeting_pause(comm, post, STAGE_MOVING, false))
            if (post->party->check(post->party->context, error) != OK)
                mpi_abort(mpi, error);
        atomic_fetch_sub(&mpi->waiters, 1);
    }
    post->is_stranded = post->meeting->is_stranded;
    return meeting_leave(comm, post, error);
}

const CommBackend mpi_comm = {.start = mpi_start, .wait = mpi_wait};

/* Each member marks on its device's stream where its inputs are ready. When this process's members
 * have all started, their parts go to NCCL as one group, on the team's streams, so the devices go
 * on computing meanwhile. A wait polls, so that it can hear of errors and end at the timeout. */
#include "backend/host.h"
#include "comm/nccl/team.h"

#define LOCATE(name) LOCATE_CALL(Nccl, name)
static const LibraryCall calls[] = {NCCL_CALLS(LOCATE)};

Status nccl_open(Comm *comm, Error *error)
{
    comm->nccl = allocate_zeroed(comm->options.allocator, 1, sizeof *comm->nccl);
    if (!comm->nccl)
        return fail(error, ERR_NO_MEMORY, "out of memory for devices");
    pthread_mutex_init(&comm->nccl->lock, NULL);
    return OK;
}

static void stop_thread(Team *team)
{
    pthread_mutex_lock(&team->queue_lock);
    team->is_stopping = true;
    pthread_cond_signal(&team->has_news);
    pthread_mutex_unlock(&team->queue_lock);
    pthread_join(team->thread, NULL);
}

void nccl_close(Comm *comm)
{
    for (Team *team = comm->nccl ? comm->nccl->teams : NULL, *next; team; team = next) {
        next = team->next;
        if (!team->is_local)
            stop_thread(team);
        team_disconnect(team);
        deallocate(comm->options.allocator, team);
    }
    deallocate(comm->options.allocator, comm->nccl);
}

/* Before the group, each team stream waits for its member's event, which afterwards marks the end.
 */
static Status mark_streams(const Team *team, const Meeting *meeting, bool is_after, Error *error)
{
    for (int position = 0; position < team->size; position++) {
        const Rank *rank = &team->ranks[position];
        if (!rank->device)
            continue;
        const Driver *cu = &rank->device->cu;
        CUevent event = meeting->seats[position].post->event;
        TRY(cuda_enter(rank->device, error));
        CUresult result = is_after ? cu->cuEventRecord(event, rank->stream)
                                   : cu->cuStreamWaitEvent(rank->stream, event, 0);
        TRY(cuda_leave(rank->device, cuda_check(rank->device, result, "order its streams", error)));
    }
    return OK;
}

static Status enqueue_group(Team *team, const Meeting *meeting, Error *error)
{
    const Nccl *nccl = team->comm->nccl;
    TRY(team_connect(team, meeting, error));
    TRY(mark_streams(team, meeting, false, error));
    ncclResult_t result = nccl->ncclGroupStart();
    TRY(nccl_check(team, result, "start", error));
    for (int position = 0; position < team->size && !nccl_failed(result); position++)
        if (team->ranks[position].device)
            result = nccl_enqueue(nccl, &team->ranks[position], meeting->seats[position].post);
    TRY(team_end_group(team, result, meeting->any->party, error));
    return mark_streams(team, meeting, true, error);
}

static void launch(Team *team, Meeting *meeting)
{
    const Device *device = meeting->any->party->device;
    Error *failure = &meeting->failure;
    pthread_mutex_lock(&team->lock);
    meeting->aborts = team->aborts;
    Status status = cuda_enter(device, failure);
    if (status == OK)
        status = cuda_leave(device, enqueue_group(team, meeting, failure));
    if (status != OK) {
        team_abort(team, failure);
        blame_collective(failure, meeting->any);
    }
    pthread_mutex_unlock(&team->lock);
    meeting_advance(meeting, status == OK ? STAGE_DONE : STAGE_FAILED);
}

static void *launch_in_order(void *context)
{
    Team *team = context;
    pthread_mutex_lock(&team->queue_lock);
    while (!team->is_stopping) {
        Meeting *meeting = team->first;
        if (!meeting) {
            pthread_cond_wait(&team->has_news, &team->queue_lock);
            continue;
        }
        team->first = meeting->next;
        pthread_mutex_unlock(&team->queue_lock);
        launch(team, meeting);
        pthread_mutex_lock(&team->queue_lock);
    }
    pthread_mutex_unlock(&team->queue_lock);
    return NULL;
}

static void hand_over(Team *team, Meeting *meeting)
{
    meeting->next = NULL;
    meeting_advance(meeting, STAGE_MOVING);
    pthread_mutex_lock(&team->queue_lock);
    *(team->first ? &team->last->next : &team->first) = meeting;
    team->last = meeting;
    pthread_cond_signal(&team->has_news);
    pthread_mutex_unlock(&team->queue_lock);
}

static bool is_team_of(const Team *team, const Post *post)
{
    bool is_same = team->size == post->collective->team_size;
    for (int position = 0; is_same && position < team->size; position++)
        is_same = team->ranks[position].number == post_device(post, position);
    return is_same;
}

/* Needs the list's lock. */
static Status add_team(Comm *comm, Post *post, Error *error)
{
    Nccl *nccl = comm->nccl;
    if (!nccl->is_loaded)
        TRY(library_load(&(Library){"NCCL", "libnccl", NCCL_MAJOR, calls, COUNT_OF(calls)}, nccl,
                         error));
    nccl->is_loaded = true;
    int size = post->collective->team_size;
    Team *team =
        allocate_zeroed(comm->options.allocator, 1, sizeof *team + (size_t)size * sizeof(Rank));
    if (!team)
        return fail(error, ERR_NO_MEMORY, "out of memory starting a collective");
    *team = (Team){.comm = comm,
                   .next = nccl->teams,
                   .is_local = post_is_local(comm, post),
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .queue_lock = PTHREAD_MUTEX_INITIALIZER,
                   .has_news = PTHREAD_COND_INITIALIZER,
                   .size = size};
    for (int position = 0; position < size; position++)
        team->ranks[position].number = post_device(post, position);
    if (!team->is_local &&
        host_start_thread(&team->thread, "plait-nccl", launch_in_order, team, error) != OK) {
        deallocate(comm->options.allocator, team);
        return error->status;
    }
    post->team = nccl->teams = team;
    return OK;
}

static Status find_team(Comm *comm, Post *post, Error *error)
{
    pthread_mutex_lock(&comm->nccl->lock);
    for (post->team = comm->nccl->teams; post->team && !is_team_of(post->team, post);)
        post->team = post->team->next;
    Status status = post->team ? OK : add_team(comm, post, error);
    pthread_mutex_unlock(&comm->nccl->lock);
    return status;
}

static Status get_ready(Comm *comm, Post *post, Error *error)
{
    const Device *device = post->party->device;
    TRY(find_team(comm, post, error));
    if (post_position(post) == post_leader(comm, post))
        TRY(team_introduce(post->team, post, error));
    CUevent event;
    TRY(cuda_open_event(device, &event, error));
    post->event = event;
    return cuda_check(device, device->cu.cuEventRecord(event, device->work), "order its streams",
                      error);
}

static Status nccl_start(Comm *comm, Post *post, Error *error)
{
    const Device *device = post->party->device;
    bool is_last = false;
    post->event = NULL;
    TRY(cuda_enter(device, error));
    Status status = get_ready(comm, post, error) == OK
                        ? meeting_join(comm, post, NULL, &is_last, error)
                        : blame_collective(error, post);
    if (status != OK)
        cuda_close_event(device, post->event);
    if (is_last)
        (post->team->is_local ? launch : hand_over)(post->team, post->meeting);
    return cuda_leave(device, status);
}

/* Whoever holds the lock for long is polling too. */
static void watch(const Post *post, int aborts, CUresult state, int64_t start)
{
    Team *team = post->team;
    bool is_pending = state == CUDA_ERROR_NOT_READY;
    if ((is_pending ? pthread_mutex_trylock : pthread_mutex_lock)(&team->lock) != 0)
        return;
    Error cause;
    Status status = is_pending ? team_poll(team, post->party, start, &(bool){0}, &cause)
                               : cuda_check(post->party->device, state, "communicate", &cause);
    if (status != OK && team->aborts == aborts)
        team_abort(team, &cause);
    pthread_mutex_unlock(&team->lock);
}

static Status await_event(const Post *post, int aborts, Error *error)
{
    Team *team = post->team;
    int64_t start = host_nanoseconds();
    for (CUresult state;
         team->aborts == aborts && (state = post->party->device->cu.cuEventQuery(post->event));
         cuda_pause(start))
        watch(post, aborts, state, start);
    if (team->aborts == aborts)
        return OK;
    pthread_mutex_lock(&team->lock); /* the abort is over once this is had */
    *error = team->failure;
    pthread_mutex_unlock(&team->lock);
    return blame_collective(error, post);
}

static Status nccl_wait(Comm *comm, Post *post, Error *error)
{
    const Device *device = post->party->device;
    meeting_await_members(comm, post);
    while (!meeting_pause(comm, post, STAGE_MOVING, true))
        continue;
    int aborts = post->meeting->aborts;
    Status status = meeting_leave(comm, post, error);
    TRY(cuda_enter(device, error));
    if (status == OK)
        status = await_event(post, aborts, error);
    cuda_close_event(device, post->event);
    return cuda_leave(device, status);
}

static Status nccl_clear(Comm *comm, Post *post, Error *error)
{
    (void)comm;
    const Device *device = post->party->device;
    TRY(cuda_enter(device, error));
    CUresult result = CUDA_SUCCESS;
    for (int part = 0; part < post->collective->part_count && !result; part++)
        if (post->outputs[part].bytes)
            result = device->cu.cuMemsetD8Async(device_pointer(post->outputs[part].address), 0,
                                                (size_t)post->outputs[part].bytes, device->work);
    return cuda_leave(device, cuda_check(device, result, "clear a buffer", error));
}

const CommBackend nccl_comm = {nccl_start, nccl_wait, nccl_clear};

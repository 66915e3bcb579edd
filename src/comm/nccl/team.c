/* Making, watching and ending a team's communicator. NCCL changes the thread's current context as
 * it works, so its calls are made inside cuda_enter, whose caller gets its own context back. */
#include "comm/nccl/team.h"

#include "backend/host.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): a declarator */
#define EACH_RANK(rank, team)                                                                      \
    for (__typeof__(&(team)->ranks[0]) rank = (team)->ranks; rank < (team)->ranks + (team)->size;  \
         rank++)
/* NOLINTEND(bugprone-macro-parentheses) */

Status nccl_check(const Team *team, ncclResult_t result, const char *action, Error *error)
{
    if (!nccl_failed(result))
        return OK;
    const Nccl *nccl = team->comm->nccl;
    return fail(error, ERR_SYSTEM, "NCCL could not %s: %s. %.400s", action,
                nccl->ncclGetErrorString(result), nccl->ncclGetLastError(NULL));
}

Status team_poll(const Team *team, const Party *party, int64_t start, bool *is_busy, Error *error)
{
    *is_busy = false;
    EACH_RANK(rank, team)
    {
        ncclResult_t state = ncclSuccess;
        if (rank->communicator)
            TRY(nccl_check(team,
                           team->comm->nccl->ncclCommGetAsyncError(rank->communicator, &state),
                           "report on its work", error));
        TRY(nccl_check(team, state, "finish", error));
        *is_busy |= state == ncclInProgress;
    }
    int seconds = team->comm->options.timeout_seconds;
    if (host_nanoseconds() - start > seconds * INT64_C(1000000000))
        return fail(error, ERR_SYSTEM,
                    "NCCL has not finished after %d s; PLAIT_TIMEOUT sets how long to wait",
                    seconds);
    return party && !team->is_local ? party->check(party->context, error) : OK;
}

Status team_end_group(const Team *team, ncclResult_t result, const Party *party, Error *error)
{
    ncclResult_t ending = team->comm->nccl->ncclGroupEnd();
    TRY(nccl_check(team, nccl_failed(result) ? result : ending, "start", error));
    bool is_busy = ending == ncclInProgress;
    for (int64_t start = host_nanoseconds(); is_busy;) {
        TRY(team_poll(team, party, start, &is_busy, error));
        if (is_busy)
            cuda_pause(start);
    }
    return OK;
}

static Status never_fails(const void *context, Error *error)
{
    (void)context, (void)error;
    return OK;
}

static Status start_introduction(Team *team, Rank *newcomer, bool is_sender, Error *error)
{
    static const int pair[] = {0, 1};
    static const Part part = {ELEMENT_U8, sizeof(ncclUniqueId)};
    Introduction *in = &newcomer->introduction;
    *in = (Introduction){.devices = {team->ranks[0].number, newcomer->number},
                         .party = {.devices = in->devices, .check = never_fails},
                         .collective = {.kind = COLLECTIVE_SEND,
                                        .transport = TRANSPORT_MPI,
                                        .team_size = 2,
                                        .team_count = 1,
                                        .members = pair,
                                        .places = pair,
                                        .part_count = 1,
                                        .parts = &part},
                         .id = {&team->id, sizeof team->id},
                         .post = {.collective = &in->collective,
                                  .party = &in->party,
                                  .place = !is_sender,
                                  .inputs = is_sender ? &in->id : &in->nothing,
                                  .outputs = is_sender ? &in->nothing : &in->id}};
    TRY(comm_start(team->comm, &in->post, error));
    in->is_under_way = true;
    return OK;
}

static Status make_id(Team *team, Error *error)
{
    return nccl_check(team, team->comm->nccl->ncclGetUniqueId(&team->id), "name a team", error);
}

Status team_introduce(Team *team, const Post *post, Error *error)
{
    if (team->is_local || team->is_introduced)
        return OK;
    team->is_introduced = true;
    if (post_position(post))
        return start_introduction(team, &team->ranks[post_position(post)], false, error);
    TRY(make_id(team, error));
    for (int position = 1; position < team->size; position++) {
        int process = post_process(team->comm, post, position), leader = 0;
        while (post_process(team->comm, post, leader) != process)
            leader++;
        if (leader == position)
            TRY(start_introduction(team, &team->ranks[position], true, error));
    }
    return OK;
}

static Status finish_introductions(Team *team, Error *error)
{
    Status status = OK;
    EACH_RANK(rank, team)
    {
        Error later;
        Introduction *in = &rank->introduction;
        Status outcome =
            in->is_under_way ? comm_wait(team->comm, &in->post, status ? &later : error) : OK;
        in->is_under_way = false;
        status = status ? status : outcome;
    }
    return status;
}

static Status open_stream(Rank *rank, Device *device, Error *error)
{
    rank->device = device;
    TRY(cuda_enter(device, error));
    return cuda_leave(device, rank->stream ? OK : cuda_open_stream(device, &rank->stream, error));
}

/* A rank belongs to the device that is current when it joins. */
static ncclResult_t join(const Team *team, Rank *rank, ncclConfig_t *config)
{
    if (cuda_enter(rank->device, &(Error){0}) != OK)
        return ncclUnhandledCudaError;
    ncclResult_t result = team->comm->nccl->ncclCommInitRankConfig(
        &rank->communicator, team->size, team->id, (int)(rank - team->ranks), config);
    cuda_leave(rank->device, OK);
    return result;
}

Status team_connect(Team *team, const Meeting *meeting, Error *error)
{
    if (team->is_connected)
        return OK;
    if (!team->is_local && team->aborts) {
        *error = team->failure;
        return error->status;
    }
    TRY(team->is_local ? make_id(team, error) : finish_introductions(team, error));
    for (int position = 0; position < team->size; position++)
        if (meeting->seats[position].post)
            TRY(open_stream(&team->ranks[position], meeting->seats[position].post->party->device,
                            error));
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = team->is_local;
    ncclResult_t result = team->comm->nccl->ncclGroupStart();
    TRY(nccl_check(team, result, "start", error));
    EACH_RANK(rank, team)
    if (rank->device && !nccl_failed(result))
        result = join(team, rank, &config);
    TRY(team_end_group(team, result, meeting->any->party, error));
    team->is_connected = true;
    return OK;
}

static void end_communicators(Team *team, ncclResult_t (*end)(ncclComm_t))
{
    EACH_RANK(rank, team)
    {
        if (rank->device && rank->communicator && cuda_enter(rank->device, &(Error){0}) == OK) {
            end(rank->communicator);
            cuda_leave(rank->device, OK);
        }
        rank->communicator = NULL;
    }
    team->is_connected = false;
}

/* Counted first, since work that is aborted completes its events as if it had succeeded. */
void team_abort(Team *team, const Error *cause)
{
    team->failure = *cause;
    team->aborts++;
    end_communicators(team, team->comm->nccl->ncclCommAbort);
    EACH_RANK(rank, team)
    {
        if (rank->device && rank->stream && cuda_enter(rank->device, &(Error){0}) == OK) {
            rank->device->cu.cuStreamSynchronize(rank->stream);
            cuda_leave(rank->device, OK);
        }
    }
}

/* What this process has sent may still be on its way, which an abort would cut short. */
static Status flush(Team *team, const Device *device, Error *error)
{
    const Nccl *nccl = team->comm->nccl;
    TRY(cuda_enter(device, error));
    ncclResult_t result = nccl->ncclGroupStart();
    if (nccl_failed(result))
        return cuda_leave(device, ERR_SYSTEM);
    EACH_RANK(rank, team)
    if (rank->communicator && !nccl_failed(result))
        result = nccl->ncclCommFinalize(rank->communicator);
    return cuda_leave(device, team_end_group(team, result, NULL, error));
}

void team_disconnect(Team *team)
{
    const Nccl *nccl = team->comm->nccl;
    Error ignored;
    finish_introductions(team, &ignored);
    const Rank *first = team->ranks;
    while (team->is_connected && !first->device)
        first++;
    bool is_quiet = team->is_connected && flush(team, first->device, &ignored) == OK;
    end_communicators(team, is_quiet ? nccl->ncclCommDestroy : nccl->ncclCommAbort);
    EACH_RANK(rank, team)
    {
        if (rank->device && rank->stream && cuda_enter(rank->device, &ignored) == OK) {
            cuda_close_stream(rank->device, rank->stream);
            cuda_leave(rank->device, OK);
        }
    }
}

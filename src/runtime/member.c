#include "runtime/member.h"

#include "base/arith.h"

/* A collective between its start and its wait. */
struct Flight {
    Post post;
    Flight *next;
    /* For a device whose memory is not the host's: the copies that the back end works on. */
    char *staging;
    size_t staging_bytes;
    /* The inputs and the outputs, and then the outputs' places on such a device. */
    CommBuffer buffers[];
};

enum { STAGING_ALIGNMENT = 16 };

void lay_out_flights(Arena *arena, Executable *executable)
{
    const Program *program = executable->program;
    executable->flight_offsets = NEW_ARRAY(arena, size_t, program->collectives.count);
    FOR_EACH (collective, program->collectives) {
        executable->flight_offsets[collective_at] = executable->flight_bytes;
        executable->flight_bytes +=
            sizeof(Flight) + 3 * (size_t)collective.part_count * sizeof(CommBuffer);
    }
}

Status member_check(const void *context, Error *error)
{
    const Member *member = context;
    if (atomic_load_explicit(&member->ensemble->has_failed, memory_order_acquire)) {
        *error = member->ensemble->failure;
        return error->status;
    }
    if (atomic_load(&member->executable->client->cancellations) != member->cancellations)
        return fail(error, ERR_CANCELLED, "the run was cancelled");
    return OK;
}

void member_begin(Member *member, int64_t run)
{
    const Executable *executable = member->executable;
    const Backend *backend = executable->client->backend;
    Device *device = member->placement->executor->device;
    member->party =
        (Party){.run = run,
                .program = executable->program->signature,
                .devices = executable->devices.items,
                .check = member_check,
                .context = member,
                .threads = backend->host_threads ? backend->host_threads(device) : NULL};
}

static Flight *flight_of(const Member *member, const Step *step)
{
    return (Flight *)(member->flights + member->executable->flight_offsets[step->collective]);
}

static void release_staging(const Member *member, Flight *flight)
{
    Client *client = member->executable->client;
    if (!flight->staging || member->has_stranded_memory)
        return;
    client_lock(client);
    record_give(&client->records, flight->staging, flight->staging_bytes);
    client_unlock(client);
}

static Status stage_inputs(const Member *member, Flight *flight, Error *error)
{
    Client *client = member->executable->client;
    int count = flight->post.collective->part_count;
    flight->staging_bytes = 0;
    for (int at = 0; at < 2 * count; at++)
        flight->staging_bytes += (size_t)round_up(flight->buffers[at].bytes, STAGING_ALIGNMENT);
    client_lock(client);
    char *next = flight->staging = record_take(&client->records, flight->staging_bytes);
    client_unlock(client);
    if (!next)
        return fail(error, ERR_NO_MEMORY, "out of host memory for a collective");
    for (int at = 0; at < 2 * count; at++) {
        CommBuffer *buffer = &flight->buffers[at];
        if (at >= count)
            buffer[count] = *buffer;
        else if (buffer->bytes)
            TRY(client->backend->read(member->placement->executor->device, next, buffer->address,
                                      buffer->bytes, error));
        buffer->address = next;
        next += round_up(buffer->bytes, STAGING_ALIGNMENT);
    }
    return OK;
}

static Status unstage_outputs(const Member *member, const Flight *flight, Error *error)
{
    const Backend *backend = member->executable->client->backend;
    int count = flight->post.collective->part_count;
    for (const CommBuffer *output = flight->post.outputs; output < flight->post.outputs + count;
         output++) {
        Type bytes = {ELEMENT_U8, .rank = 1, .dims = &output->bytes};
        if (output->bytes)
            TRY(backend->write(member->placement->executor->device, output[count].address,
                               &(HostArray){bytes, output->address, NULL}, error));
    }
    return OK;
}

Status member_start(Member *member, const Step *step, void *const *addresses, Error *error)
{
    const Program *program = member->executable->program;
    Client *client = member->executable->client;
    const Collective *collective = &program->collectives.items[step->collective];
    int count = collective->part_count, first = collective->node->op == OP_RECV ? count : 0;
    Flight *flight = flight_of(member, step);
    for (int at = 0; at < 2 * count; at++)
        flight->buffers[at] = (CommBuffer){0};
    FOR_EACH (slot, step->slots)
        flight->buffers[first + slot_at] =
            (CommBuffer){addresses[slot], program->slots.items[slot].bytes};
    flight->post = (Post){.collective = collective,
                          .party = &member->party,
                          .place = collective->places[member->placement->place],
                          .inputs = flight->buffers,
                          .outputs = flight->buffers + count};
    flight->staging = NULL;
    Status status = client->backend->has_host_memory ? OK : stage_inputs(member, flight, error);
    if (status == OK)
        status = comm_start(client->comm, &flight->post, error);
    if (status != OK) {
        release_staging(member, flight);
        return status;
    }
    flight->next = member->in_flight;
    member->in_flight = flight;
    return OK;
}

static Status await(Member *member, Post *post, Error *error)
{
    Status status = comm_wait(member->executable->client->comm, post, error);
    member->has_stranded_memory |= post->is_stranded;
    return status;
}

static Status land(Member *member, Flight *flight, Error *error)
{
    Flight **link = &member->in_flight;
    while (*link != flight)
        link = &(*link)->next;
    *link = flight->next;
    Status status = await(member, &flight->post, error);
    if (status == OK && flight->staging)
        status = unstage_outputs(member, flight, error);
    release_staging(member, flight);
    return status;
}

Status member_wait(Member *member, const Step *step, Error *error)
{
    return land(member, flight_of(member, step), error);
}

Status member_communicate(Member *member, const Collective *collective, const CommBuffer *inputs,
                          const CommBuffer *outputs, Error *error)
{
    Collective carried = *collective;
    carried.transport = member->executable->program->transport;
    Post post = {.collective = &carried,
                 .party = &member->party,
                 .place = carried.places[member->placement->place],
                 .inputs = inputs,
                 .outputs = outputs};
    TRY(comm_start(member->executable->client->comm, &post, error));
    return await(member, &post, error);
}

void member_fail(Member *member, const Error *failure)
{
    Client *client = member->executable->client;
    Ensemble *ensemble = member->ensemble;
    client_lock(client);
    if (!ensemble->has_failed) {
        ensemble->failure = *failure;
        error_prefix(&ensemble->failure, "on device %d: ", member->placement->executor->index);
        atomic_store_explicit(&ensemble->has_failed, true, memory_order_release);
    }
    client_unlock(client);
    if (member->executable->program->transport == TRANSPORT_MPI)
        comm_abort(client->comm, failure);
    while (member->in_flight)
        land(member, member->in_flight, &(Error){0});
}

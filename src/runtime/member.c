#include "runtime/member.h"

#include "base/arith.h"

#include <string.h>

/* A collective between its start and its wait. */
struct Flight {
    Post post;
    Flight *next;
    /* Copies for the back end to work on, if it cannot have the buffers themselves. */
    char *staging;
    size_t staging_bytes;
    int64_t traced_start;
    bool is_on_device; /* the buffers are not in host memory */
    /* The inputs and the outputs, and then where staged outputs belong. */
    CommBuffer buffers[];
};

enum { STAGING_ALIGNMENT = 16 };

static size_t flight_size(const Collective *collective)
{
    return sizeof(Flight) + 3 * (size_t)collective->part_count * sizeof(CommBuffer);
}

void lay_out_flights(Arena *arena, Executable *executable)
{
    const Program *program = executable->program;
    executable->flight_offsets = NEW_ARRAY(arena, size_t, program->collectives.count);
    FOR_EACH (collective, program->collectives) {
        executable->flight_offsets[collective_at] = executable->flight_bytes;
        executable->flight_bytes += flight_size(&collective);
    }
}

Status member_check(const void *context, Error *error)
{
    const Member *member = context;
    if (atomic_load_explicit(&member->ensemble->has_failed, memory_order_acquire)) {
        *error = member->ensemble->failure;
        return error->status;
    }
    if (atomic_load(&member->placement->executor->cancellations) != member->cancellations)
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
                .device = device,
                .threads = backend->host_threads ? backend->host_threads(device) : NULL};
}

static Flight *flight_of(const Member *member, const Step *step)
{
    return (Flight *)(member->flights + member->executable->flight_offsets[step->collective]);
}

static void *take_record(Client *client, size_t size)
{
    client_lock(client);
    void *record = record_take(&client->records, size);
    client_unlock(client);
    return record;
}

static void give_record(Client *client, void *record, size_t size)
{
    client_lock(client);
    record_give(&client->records, record, size);
    client_unlock(client);
}

static void release_staging(const Member *member, const Flight *flight)
{
    if (flight->staging && !flight->post.is_stranded)
        give_record(member->executable->client, flight->staging, flight->staging_bytes);
}

static Status stage_inputs(const Member *member, Flight *flight, Error *error)
{
    Client *client = member->executable->client;
    int count = flight->post.collective->part_count;
    flight->staging_bytes = 0;
    for (int at = 0; at < 2 * count; at++)
        flight->staging_bytes += (size_t)round_up(flight->buffers[at].bytes, STAGING_ALIGNMENT);
    char *next = flight->staging = take_record(client, flight->staging_bytes);
    if (!next)
        return fail(error, ERR_NO_MEMORY, "out of host memory for a collective");
    for (int at = 0; at < 2 * count; at++) {
        CommBuffer *buffer = &flight->buffers[at];
        if (at >= count)
            buffer[count] = *buffer;
        else if (buffer->bytes && flight->is_on_device)
            TRY(client->backend->read(member->placement->executor->device, next, buffer->address,
                                      buffer->bytes, error));
        else if (buffer->bytes)
            memcpy(next, buffer->address, (size_t)buffer->bytes);
        buffer->address = next;
        next += round_up(buffer->bytes, STAGING_ALIGNMENT);
    }
    return OK;
}

static Status unstage_outputs(const Member *member, const Flight *flight, Error *error)
{
    const Backend *backend = member->executable->client->backend;
    int count = flight->post.collective->part_count;
    for (int at = count; at < 2 * count; at++) {
        CommBuffer staged = flight->buffers[at];
        void *home = flight->buffers[at + count].address;
        Type bytes = {ELEMENT_U8, .rank = 1, .dims = &staged.bytes};
        if (staged.bytes && flight->is_on_device)
            TRY(backend->write(member->placement->executor->device, home,
                               &(HostArray){bytes, staged.address, NULL}, error));
        else if (staged.bytes)
            memcpy(home, staged.address, (size_t)staged.bytes);
    }
    return OK;
}

/* The flight has its buffers, and `is_on_device`. */
static Status take_off(Member *member, Flight *flight, const Collective *collective, bool is_staged,
                       Error *error)
{
    flight->post = (Post){.collective = collective,
                          .party = &member->party,
                          .place = collective->places[member->placement->place],
                          .inputs = flight->buffers,
                          .outputs = flight->buffers + collective->part_count};
    flight->staging = NULL;
    Status status = is_staged ? stage_inputs(member, flight, error) : OK;
    if (status == OK)
        status = comm_start(member->executable->client->comm, &flight->post, error);
    if (status != OK) {
        release_staging(member, flight);
        return status;
    }
    flight->next = member->in_flight;
    member->in_flight = flight;
    return OK;
}

Status member_start(Member *member, const Step *step, void *const *addresses, Error *error)
{
    const Program *program = member->executable->program;
    const Collective *collective = &program->collectives.items[step->collective];
    int count = collective->part_count, first = collective->node->op == OP_RECV ? count : 0;
    Flight *flight = flight_of(member, step);
    for (int at = 0; at < 2 * count; at++)
        flight->buffers[at] = (CommBuffer){0};
    FOR_EACH (slot, step->slots)
        if (is_at_home(program->slots.items[slot].home, member->placement->place))
            flight->buffers[first + slot_at] =
                (CommBuffer){addresses[slot], program->slots.items[slot].bytes};
    flight->traced_start = trace_begin(member->placement->executor->tracer);
    flight->is_on_device = !member->executable->client->backend->has_host_memory;
    bool is_staged = flight->is_on_device && collective->transport != TRANSPORT_NCCL;
    return take_off(member, flight, collective, is_staged, error);
}

static Status land(Member *member, Flight *flight, Error *error)
{
    Flight **link = &member->in_flight;
    while (*link != flight)
        link = &(*link)->next;
    *link = flight->next;
    Status status = comm_wait(member->executable->client->comm, &flight->post, error);
    member->has_stranded_memory |= flight->post.is_stranded && !flight->staging;
    if (status == OK && flight->staging)
        status = unstage_outputs(member, flight, error);
    release_staging(member, flight);
    return status;
}

Status member_wait(Member *member, const Step *step, Error *error)
{
    Flight *flight = flight_of(member, step);
    Status status = land(member, flight, error);
    observe_collective(member->executable, member->placement, step->collective,
                       flight->traced_start);
    return status;
}

/* A failed evaluation frees its memory at once, so MPI is given copies. */
Status member_communicate(Member *member, const Collective *collective, const CommBuffer *inputs,
                          const CommBuffer *outputs, Error *error)
{
    Client *client = member->executable->client;
    Collective carried = *collective;
    carried.transport = member->executable->program->transport;
    Flight *flight = take_record(client, flight_size(&carried));
    if (!flight)
        return fail(error, ERR_NO_MEMORY, "out of memory starting a collective");
    for (int part = 0; part < carried.part_count; part++) {
        flight->buffers[part] = inputs[part];
        flight->buffers[carried.part_count + part] = outputs[part];
    }
    flight->is_on_device = false;
    Status status = take_off(member, flight, &carried, carried.transport == TRANSPORT_MPI, error);
    if (status == OK)
        status = land(member, flight, error);
    give_record(client, flight, flight_size(&carried));
    return status;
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
    if (member->executable->meets_other_processes)
        comm_abort(client->comm, failure);
    while (member->in_flight)
        land(member, member->in_flight, &(Error){0});
}

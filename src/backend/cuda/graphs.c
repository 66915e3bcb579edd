/* Replaying a stretch of steps as a CUDA graph.
 *
 * A graph holds addresses, and those of a stretch go round a short cycle as the runtime's pool and
 * a loop's carries do. So the last few bindings of each stretch are remembered, and one that keeps
 * coming back is captured, from the same code that would launch its steps one by one. */
#include "backend/cuda/device.h"

#include <stdlib.h>
#include <string.h>

enum { BINDINGS = 8, SIGHTINGS_TO_CAPTURE = 3 };

typedef struct Binding {
    uint64_t hash;
    int sightings;
    CUgraphExec graph;
    /* Of a graph: each operand's address, and the device's count of releases. Memory that has been
     * released since may come back at the same address, and not be the same to the driver. */
    void **addresses;
    unsigned releases;
} Binding;

typedef struct Replay {
    const Program *program;
    const Step *steps;
    int count, oldest;
    Binding bindings[BINDINGS];
    struct Replay *next;
} Replay;

Status cuda_open_graphs(Device *device, Error *error)
{
    const char *setting = secure_getenv("PLAIT_CUDA_GRAPHS");
    device->graphs.is_off = setting && strcmp(setting, "off") == 0;
    if (setting && *setting && !device->graphs.is_off && strcmp(setting, "on") != 0)
        return fail(error, ERR_INVALID, "PLAIT_CUDA_GRAPHS must be on or off, not '%s'", setting);
    return cuda_open_stream(device, &device->graphs.stream, error);
}

static Replay *replay_of(Device *device, const Stretch *stretch)
{
    Replay **bucket =
        &device->graphs.buckets[(hash_pointer(0, stretch->steps) >> 32) % REPLAY_BUCKETS];
    Replay *replay = *bucket;
    while (replay && (replay->steps != stretch->steps || replay->count != stretch->count ||
                      replay->program != stretch->program))
        replay = replay->next;
    if (!replay && (replay = allocate_zeroed(device->options.allocator, 1, sizeof *replay))) {
        *replay = (Replay){stretch->program, stretch->steps, stretch->count, .next = *bucket};
        *bucket = replay;
    }
    return replay;
}

static void drop(const Device *device, Binding *binding)
{
    if (binding->graph)
        device->cu.cuGraphExecDestroy(binding->graph);
    deallocate(device->options.allocator, binding->addresses);
    *binding = (Binding){0};
}

static bool has_addresses(const Binding *binding, const Stretch *stretch)
{
    void *const *known = binding->addresses;
    for (const Step *step = stretch->steps; step < stretch->steps + stretch->count; step++)
        FOR_EACH (slot, step->slots)
            if (*known++ != stretch->addresses[slot])
                return false;
    return true;
}

static Binding *binding_of(const Device *device, Replay *replay, const Stretch *stretch)
{
    unsigned releases = device->releases;
    uint64_t hash = releases;
    for (const Step *step = stretch->steps; step < stretch->steps + stretch->count; step++)
        FOR_EACH (slot, step->slots)
            hash = hash_pointer(hash, stretch->addresses[slot]);
    for (Binding *binding = replay->bindings; binding < replay->bindings + BINDINGS; binding++)
        if (binding->hash == hash && binding->releases == releases &&
            (!binding->graph || has_addresses(binding, stretch)))
            return binding;
    Binding *binding = &replay->bindings[replay->oldest];
    replay->oldest = (replay->oldest + 1) % BINDINGS;
    drop(device, binding);
    *binding = (Binding){.hash = hash, .releases = releases};
    return binding;
}

static Status keep_addresses(const Device *device, Binding *binding, const Stretch *stretch,
                             Error *error)
{
    size_t count = 1;
    for (int at = 0; at < stretch->count; at++)
        count += (size_t)stretch->steps[at].slots.count;
    void **next = binding->addresses =
        allocate_zeroed(device->options.allocator, count, sizeof(void *));
    if (!next)
        return fail(error, ERR_NO_MEMORY, "out of memory capturing a graph");
    for (const Step *step = stretch->steps; step < stretch->steps + stretch->count; step++)
        FOR_EACH (slot, step->slots)
            *next++ = stretch->addresses[slot];
    return OK;
}

#define CAPTURING "capture a graph, which PLAIT_CUDA_GRAPHS=off would avoid"

/* The mode leaves other threads free to allocate and to wait meanwhile. */
static Status capture(Device *device, Binding *binding, const Stretch *stretch, Error *error)
{
    const Driver *cu = &device->cu;
    Graphs *graphs = &device->graphs;
    TRY(keep_addresses(device, binding, stretch, error));
    TRY(cuda_check(device,
                   cu->cuStreamBeginCapture(graphs->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL),
                   CAPTURING, error));
    graphs->recorder = pthread_self();
    Status status = stretch->perform(stretch);
    graphs->recorder = 0;
    CUgraph graph = NULL;
    CUgraphExec ready = NULL;
    CUresult result = cu->cuStreamEndCapture(graphs->stream, &graph);
    if (status == OK && !result)
        result = cu->cuGraphInstantiateWithFlags(&ready, graph, 0);
    if (graph)
        cu->cuGraphDestroy(graph);
    TRY(status);
    TRY(cuda_check(device, result, CAPTURING, error));
    binding->graph = ready;
    return OK;
}

/* Sets `is_launched` if a graph has done the stretch's work. Needs the lock. */
static Status try_graph(Device *device, const Stretch *stretch, bool *is_launched, Error *error)
{
    Replay *replay = replay_of(device, stretch);
    if (!replay)
        return fail(error, ERR_NO_MEMORY, "out of memory capturing a graph");
    Binding *binding = binding_of(device, replay, stretch);
    if (!binding->graph && ++binding->sightings < SIGHTINGS_TO_CAPTURE)
        return OK;
    Status status = binding->graph ? OK : capture(device, binding, stretch, error);
    if (status != OK) {
        drop(device, binding);
        return status;
    }
    *is_launched = true;
    return cuda_check(device, device->cu.cuGraphLaunch(binding->graph, device->work),
                      "launch a graph", error);
}

Status cuda_replay(Device *device, const Stretch *stretch, Error *error)
{
    bool is_launched = false;
    if (!device->graphs.is_off) {
        TRY(cuda_enter(device, error));
        pthread_mutex_lock(&device->graphs.lock);
        Status status = try_graph(device, stretch, &is_launched, error);
        pthread_mutex_unlock(&device->graphs.lock);
        TRY(cuda_leave(device, status));
    }
    return is_launched ? OK : stretch->perform(stretch);
}

void cuda_forget(Device *device, const Program *program)
{
    bool is_entered = cuda_enter(device, &(Error){0}) == OK;
    pthread_mutex_lock(&device->graphs.lock);
    for (int bucket = 0; bucket < REPLAY_BUCKETS; bucket++) {
        for (Replay **link = &device->graphs.buckets[bucket], *replay; (replay = *link);) {
            if (replay->program != program) {
                link = &replay->next;
                continue;
            }
            *link = replay->next;
            for (int at = 0; at < BINDINGS; at++)
                drop(device, &replay->bindings[at]);
            deallocate(device->options.allocator, replay);
        }
    }
    pthread_mutex_unlock(&device->graphs.lock);
    if (is_entered)
        cuda_leave(device, OK);
}

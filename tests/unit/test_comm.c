/* The back ends' table, against the definition of each collective. Under mpirun the same cases run
 * over the devices of all processes. */
#include "comm/comm.h"
#include "comm/move.h"
#include "eval/scalar.h"
#include "support/runtime_rig.h"

#include <pthread.h>
#include <stdlib.h>

enum { OWN_DEVICES = 3, MOST = 16, PARTS = 2, UNTOUCHED = 0x5a };

static const int identity[MOST] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

typedef struct World {
    WatchedAllocator watched;
    Comm *comm;
    int64_t runs;
} World;

static int open_world(void **state)
{
    World *world = *state = calloc(1, sizeof *world);
    watch_allocator(&world->watched);
    CommOptions options = {.allocator = &world->watched.allocator,
                           .device_count = 5,
                           .device_kind = "cpu",
                           .timeout_seconds = 1};
    /* The first process has more devices than the others. */
    if (comm_find_launcher(&options.process, &options.process_count, &(int){0})) {
        options.device_count = options.process ? 1 + options.process % 2 : OWN_DEVICES;
        options.timeout_seconds = 300;
    }
    Error error;
    return comm_open(&options, &world->comm, &error);
}

static int close_world(void **state)
{
    World *world = *state;
    comm_close(world->comm);
    long live = world->watched.live;
    free(world);
    return live != 0;
}

static Status carry_on(const void *context, Error *error)
{
    return context ? fail(error, ERR_CANCELLED, "%s", (const char *)context) : OK;
}

/* One collective, with buffers for this process's devices. */
typedef struct Trial {
    World *world;
    Collective collective;
    Part parts[PARTS];
    int members[MOST], places[MOST], sources[MOST];
    Party parties[MOST];
    Post posts[MOST];
    CommBuffer inputs[MOST][PARTS], outputs[MOST][PARTS];
} Trial;

static uint32_t given(int device, int part, int64_t at)
{
    return (uint32_t)(device * 1000003 + part * 77777 + at * 31 + 1);
}

static bool is_own(const Trial *t, int device)
{
    const Topology *topology = comm_topology(t->world->comm);
    return topology->processes[device] == topology->process;
}

static CommBuffer make_buffer(int64_t bytes)
{
    return (CommBuffer){memset(malloc((size_t)bytes + 1), UNTOUCHED, (size_t)bytes + 1), bytes};
}

static void make_post(Trial *t, int device, bool is_in_place)
{
    const Collective *c = &t->collective;
    int place = t->places[device], position = place < 0 ? 1 : place % c->team_size;
    for (int part = 0; part < PARTS; part++) {
        int64_t chunk = t->parts[part].chunk_bytes;
        CommBuffer input = make_buffer(chunk * collective_input_chunks(c, position));
        for (int64_t at = 0; at < input.bytes / 4; at++)
            ((uint32_t *)input.address)[at] = given(device, part, at);
        t->inputs[device][part] = input;
        t->outputs[device][part] =
            is_in_place ? input : make_buffer(chunk * collective_output_chunks(c, position));
    }
    t->parties[device] = (Party){.run = t->world->runs, .devices = identity, .check = carry_on};
    t->posts[device] = (Post){.collective = c,
                              .party = &t->parties[device],
                              .place = place,
                              .inputs = t->inputs[device],
                              .outputs = t->outputs[device]};
}

/* The devices are shuffled into teams, and any that are left over take no part. */
static Trial *make_trial(World *world, CollectiveKind kind, int size, int64_t count, unsigned seed)
{
    const Topology *topology = comm_topology(world->comm);
    int total = topology->device_count;
    Trial *t = calloc(1, sizeof *t);
    t->world = world;
    t->parts[0] = (Part){ELEMENT_U32, 4 * count};
    t->parts[1] = (Part){ELEMENT_U32, 4 * (int64_t)(seed % 4)};
    t->collective =
        (Collective){.kind = kind,
                     .transport = topology->process_count > 1 ? TRANSPORT_MPI : TRANSPORT_LOCAL,
                     .combiner = OP_ADD,
                     .root = (int)(seed % (unsigned)size),
                     .team_size = size,
                     .team_count = total / size,
                     .members = t->members,
                     .places = t->places,
                     .sources = kind == COLLECTIVE_PERMUTE ? t->sources : NULL,
                     .part_count = PARTS,
                     .parts = t->parts};
    for (int at = 0; at < total; at++) {
        int other = rand_r(&seed) % (at + 1);
        t->members[at] = t->members[other];
        t->members[other] = at;
        t->sources[at] = at == 1 ? -1 : (at + t->collective.root) % size;
    }
    for (int at = 0; at < total; at++)
        t->places[t->members[at]] = at < total / size * size ? at : -1;
    for (int device = 0; device < total; device++)
        if (is_own(t, device))
            make_post(t, device, kind == COLLECTIVE_ALL_REDUCE && count % 2);
    return t;
}

static void free_trial(Trial *t)
{
    for (int device = 0; device < MOST; device++) {
        for (int part = 0; part < PARTS; part++) {
            if (t->outputs[device][part].address != t->inputs[device][part].address)
                free(t->outputs[device][part].address);
            free(t->inputs[device][part].address);
        }
    }
    free(t);
}

static bool combines(CollectiveKind kind)
{
    return kind == COLLECTIVE_ALL_REDUCE || kind == COLLECTIVE_REDUCE_SCATTER ||
           kind == COLLECTIVE_REDUCE;
}

static uint32_t expected(const Trial *t, int place, int part, int64_t at)
{
    const Collective *c = &t->collective;
    int self = place % c->team_size;
    const int *team = &t->members[place - self];
    int64_t count = t->parts[part].chunk_bytes / 4, chunk = at / count, within = at % count;
    uint32_t sum = 0;
    for (int member = 0; combines(c->kind) && member < c->team_size; member++)
        sum +=
            given(team[member], part, at + (c->kind == COLLECTIVE_REDUCE_SCATTER) * self * count);
    switch (c->kind) {
    case COLLECTIVE_ALL_GATHER: return given(team[chunk], part, within);
    case COLLECTIVE_ALL_TO_ALL: return given(team[chunk], part, self * count + within);
    case COLLECTIVE_PERMUTE:
        return t->sources[self] < 0 ? 0 : given(team[t->sources[self]], part, at);
    case COLLECTIVE_BROADCAST: return given(team[c->root], part, at);
    case COLLECTIVE_GATHER: return self == c->root ? given(team[chunk], part, within) : 0;
    case COLLECTIVE_SCATTER: return given(team[c->root], part, self * count + at);
    case COLLECTIVE_REDUCE: return self == c->root ? sum : 0;
    case COLLECTIVE_SEND: return given(team[0], part, at);
    default: return sum;
    }
}

static void check_outputs(const Trial *t)
{
    for (int device = 0; device < MOST; device++) {
        for (int part = 0; t->posts[device].collective && part < PARTS; part++) {
            CommBuffer output = t->outputs[device][part];
            int place = t->places[device];
            for (int64_t at = 0; at < output.bytes / 4; at++)
                if (((uint32_t *)output.address)[at] !=
                    (place < 0 ? 0 : expected(t, place, part, at)))
                    fail_msg("%s in teams of %d: device %d, part %d, element %ld of %ld",
                             collective_name(t->collective.kind), t->collective.team_size, device,
                             part, (long)at, (long)output.bytes / 4);
            assert_int_equal(((uint8_t *)output.address)[output.bytes], UNTOUCHED);
        }
    }
}

static void for_each_post(Trial *t, Status (*action)(Comm *, Post *, Error *))
{
    Error error;
    for (int device = 0; device < MOST; device++)
        if (t->posts[device].collective && action(t->world->comm, &t->posts[device], &error) != OK)
            fail_msg("%s", error.message);
}

/* All kinds are in flight at once, on one thread, and are waited for in reverse. */
static void try_every_kind(World *world, int size, int64_t count, unsigned seed)
{
    Trial *trials[COLLECTIVE_KINDS];
    world->runs++;
    for (int kind = 0; kind < COLLECTIVE_KINDS; kind++) {
        trials[kind] = make_trial(world, (CollectiveKind)kind, kind == COLLECTIVE_SEND ? 2 : size,
                                  count, seed + (unsigned)kind / 3);
        for_each_post(trials[kind], comm_start);
    }
    for (int kind = COLLECTIVE_KINDS - 1; kind >= 0; kind--) {
        for_each_post(trials[kind], comm_wait);
        check_outputs(trials[kind]);
        free_trial(trials[kind]);
    }
}

static void every_kind_does_what_it_says(void **state)
{
    World *world = *state;
    const int64_t counts[] = {0, 1, 33, 1000, 9001, 40000};
    int total = comm_topology(world->comm)->device_count;
    for (int size = 1; size <= total; size += size < 3 || size + 1 >= total ? 1 : total - size)
        for (int at = 0; at < COUNT_OF(counts); at++)
            try_every_kind(world, size, counts[at], (unsigned)(size * 10 + at));
}

static void skip_under_mpirun(const World *world)
{
    if (comm_topology(world->comm)->process_count > 1)
        skip();
}

static void the_steady_state_allocates_nothing(void **state)
{
    World *world = *state;
    long before = 0;
    for (int round = 0; round < 8; round++) {
        before = round == 3 ? world->watched.requests : before;
        Trial *t = make_trial(world, COLLECTIVE_ALL_REDUCE, 3, 30000, 7);
        for_each_post(t, comm_start);
        for_each_post(t, comm_wait);
        free_trial(t);
    }
    assert_int_equal(world->watched.requests, before);
}

enum { RACED_TRIALS = 120 };

typedef struct Racer {
    Trial **trials;
    int device;
    Status status;
} Racer;

static void *race(void *context)
{
    Racer *racer = context;
    Error error;
    for (int at = 0; at < RACED_TRIALS && racer->status == OK; at++) {
        Trial *t = racer->trials[at];
        racer->status = comm_start(t->world->comm, &t->posts[racer->device], &error);
        if (racer->status == OK)
            racer->status = comm_wait(t->world->comm, &t->posts[racer->device], &error);
    }
    return NULL;
}

static void devices_on_their_own_threads_meet(void **state)
{
    World *world = *state;
    const Topology *topology = comm_topology(world->comm);
    Trial *trials[RACED_TRIALS];
    world->runs++;
    for (int at = 0; at < RACED_TRIALS; at++) {
        CollectiveKind kind = (CollectiveKind)(at % COLLECTIVE_KINDS);
        trials[at] = make_trial(world, kind, kind == COLLECTIVE_SEND ? 2 : 2 + at % 3,
                                at % 7 ? at : 20000 + at, (unsigned)at);
    }
    Racer racers[MOST];
    pthread_t threads[MOST];
    int count = 0;
    for (int device = 0; device < topology->device_count; device++) {
        racers[count] = (Racer){trials, device, OK};
        if (is_own(trials[0], device))
            count += !pthread_create(&threads[count], NULL, race, &racers[count]);
    }
    while (count--) {
        pthread_join(threads[count], NULL);
        assert_int_equal(racers[count].status, OK);
    }
    for (int at = 0; at < RACED_TRIALS; at++) {
        check_outputs(trials[at]);
        free_trial(trials[at]);
    }
}

static void bad_posts_fail_by_name(void **state)
{
    World *world = *state;
    skip_under_mpirun(world);
    Error error;
    Trial *t = make_trial(world, COLLECTIVE_ALL_GATHER, 5, 10, 0);
    Trial *other = make_trial(world, COLLECTIVE_ALL_REDUCE, 5, 10, 0);
    t->outputs[0][0].bytes -= 4;
    assert_refused(comm_start(world->comm, &t->posts[0], &error), error, ERR_INVALID,
                   "all_gather: output 0 has 196 bytes, which is not 5 dense chunks of 40");

    assert_int_equal(comm_start(world->comm, &t->posts[1], &error), OK);
    assert_refused(comm_start(world->comm, &other->posts[2], &error), error, ERR_INVALID,
                   "all_reduce: device 2 is here, but device 1 is at a different all_gather");
    assert_refused(comm_wait(world->comm, &t->posts[1], &error), error, ERR_INVALID, "different");

    assert_int_equal(comm_start(world->comm, &t->posts[1], &error), OK);
    t->parties[1].context = "stopped";
    assert_refused(comm_wait(world->comm, &t->posts[1], &error), error, ERR_CANCELLED, "stopped");

    for (int device = 0; device < 4; device++)
        assert_int_equal(comm_start(world->comm, &other->posts[device], &error), OK);
    for (int device = 0; device < 4; device++)
        assert_refused(comm_wait(world->comm, &other->posts[device], &error), error, ERR_SYSTEM,
                       "all_reduce: device 4 has not arrived after 1 s");
    free_trial(t);
    free_trial(other);
}

static bool is_same_number(Element element, const char *a, const char *b)
{
    int size = element_bytes(element_part(element));
    for (int at = 0; at < element_bytes(element); at += size)
        if (memcmp(a + at, b + at, (size_t)size) != 0 &&
            !(element_is(element, CLASS_INEXACT) &&
              isnan(load_float(element_part(element), a + at)) &&
              isnan(load_float(element_part(element), b + at))))
            return false;
    return true;
}

/* A lone element takes the evaluator's arithmetic, and a long run takes the loops. */
static void fast_combiners_match_the_evaluator(void **state)
{
    skip_under_mpirun(*state);
    enum { BYTES = 1 << 15 };
    static _Alignas(16) char memory[5][BYTES];
    unsigned seed = 1;
    for (int at = 0; at < 3 * BYTES; at++) {
        static const char special[] = {0, 0, (char)0x80, 0x7f, (char)0xff, 0x7c, 0x7b, 1};
        memory[at / BYTES][at % BYTES] =
            (char)(at % BYTES < BYTES / 2 ? rand_r(&seed) : special[rand_r(&seed) % 8]);
    }
    const Op ops[] = {OP_ADD, OP_MAXIMUM, OP_MINIMUM};
    for (Element element = ELEMENT_I8; element <= ELEMENT_C128; element++) {
        for (int op = 0; op < COUNT_OF(ops) && element_bits(element) >= 8; op++) {
            Move move = {ops[op],
                         element,
                         3,
                         1,
                         (char *[]){memory[0], memory[1], memory[2]},
                         (char *[]){memory[3]},
                         BYTES};
            move_bytes(&move);
            move.bytes = element_bytes(element);
            for (int64_t at = 0; at < BYTES; at += move.bytes) {
                move.sources = (char *[]){memory[0] + at, memory[1] + at, memory[2] + at};
                move.targets = (char *[]){memory[4]};
                move_bytes(&move);
                if (!is_same_number(element, memory[3] + at, memory[4]))
                    fail_msg("%s of %s, at byte %ld", op_name(ops[op]), element_name(element),
                             (long)at);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_does_what_it_says),
        cmocka_unit_test(the_steady_state_allocates_nothing),
        cmocka_unit_test(devices_on_their_own_threads_meet),
        cmocka_unit_test(bad_posts_fail_by_name),
        cmocka_unit_test(fast_combiners_match_the_evaluator),
    };
    return cmocka_run_group_tests(tests, open_world, close_world);
}

#include "support/sharded_run.h"

#include <stdlib.h>
#include <string.h>

uint64_t number_from_environment(const char *name, uint64_t absent)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : absent;
}

Executable *compile_text(Client *client, const char *text)
{
    Executable *executable;
    Error error;
    if (executable_compile(client, "test", text, strlen(text), (DeviceList){0}, &executable,
                           &error))
        fail_msg("%s\n%s", error.message, text);
    return executable;
}

static void *download(Arena *arena, Buffer *buffer)
{
    Error error;
    Event *done;
    void *contents = NEW_ARRAY(arena, char, type_bytes(buffer_type(buffer)));
    assert_ok(buffer_download(buffer, contents, &done, &error), error);
    assert_ok(event_wait(done, &error), error);
    event_release(done);
    buffer_destroy(buffer);
    return contents;
}

void ***run_shards(Arena *arena, Executable *executable, void **const *shards)
{
    const Program *program = executable_program(executable);
    int count = executable_devices(executable).count;
    Error error;
    DeviceRun *runs = NEW_ARRAY(arena, DeviceRun, count);
    for (int device = 0; device < count; device++) {
        Buffer **arguments = NEW_ARRAY(arena, Buffer *, program->arguments.count);
        FOR_EACH (argument, program->arguments)
            assert_ok(buffer_upload(executable_client(executable), device, argument.type,
                                    shards[device][argument_at], NULL, &arguments[argument_at],
                                    &error),
                      error);
        runs[device] =
            (DeviceRun){arguments, NEW_ARRAY(arena, Buffer *, program->results.count), NULL};
    }
    RunOptions options = {.argument_count = program->arguments.count};
    assert_ok(executable_run(executable, runs, options, &error), error);
    void ***results = NEW_ARRAY(arena, void **, count);
    for (int device = 0; device < count; device++) {
        results[device] = NEW_ARRAY(arena, void *, program->results.count);
        for (int at = 0; at < program->results.count; at++)
            results[device][at] = download(arena, runs[device].results[at]);
        for (int at = 0; at < program->arguments.count; at++)
            buffer_destroy(runs[device].arguments[at]);
    }
    return results;
}

/* Where element `at` of a device's row-major shard lies in the whole; -1 if it has no shard. */
static int64_t place_in_whole(const ShardedType *type, int device, int64_t at)
{
    const Mesh *mesh = type->sharding.mesh;
    int64_t place = 0;
    if (mesh && mesh->positions[device] < 0)
        return -1;
    for (int d = 0; d < type->global.rank; d++)
        place = place * type->global.dims[d] +
                sharding_part_on(&type->sharding, d, device) * type->local.dims[d] +
                at / type_span(type->local, d + 1, type->local.rank) % type->local.dims[d];
    return place;
}

void *shard_of(Arena *arena, const ShardedType *type, int device, const char *whole)
{
    int64_t size = element_bytes(type->local.element), count = type_count(type->local);
    if (type_equal(type->local, type->global) && count && place_in_whole(type, device, 0) == 0)
        return arena_copy(arena, whole, (size_t)count, (size_t)size);
    char *shard = NEW_ARRAY(arena, char, count *size);
    for (int64_t at = 0; at < count && place_in_whole(type, device, 0) >= 0; at++)
        memcpy(shard + at * size, whole + place_in_whole(type, device, at) * size, (size_t)size);
    return shard;
}

static void *join(Arena *arena, const ShardedType *type, void ***shards, int devices, int result)
{
    int64_t size = element_bytes(type->local.element), count = type_count(type->local);
    char *whole = NEW_ARRAY(arena, char, type_bytes(type->global));
    bool *is_known = NEW_ARRAY(arena, bool, type_count(type->global));
    for (int device = 0; device < devices; device++)
        for (int64_t at = 0; at < count && place_in_whole(type, device, 0) >= 0; at++) {
            int64_t place = place_in_whole(type, device, at);
            const char *element = (const char *)shards[device][result] + at * size;
            if (is_known[place] && memcmp(whole + place * size, element, (size_t)size) != 0)
                fail_msg("device %d has its own idea of result %d", device, result);
            memcpy(whole + place * size, element, (size_t)size);
            is_known[place] = true;
        }
    return whole;
}

void **run_whole(Arena *arena, Executable *executable, void *const *arguments)
{
    const Distribution *distribution = &executable_program(executable)->distribution;
    int devices = distribution->partitions;
    void ***shards = NEW_ARRAY(arena, void **, devices);
    for (int device = 0; device < devices; device++) {
        shards[device] = NEW_ARRAY(arena, void *, distribution->arguments.count);
        FOR_EACH (type, distribution->arguments)
            shards[device][type_at] = shard_of(arena, &type, device, arguments[type_at]);
    }
    shards = run_shards(arena, executable, shards);
    void **results = NEW_ARRAY(arena, void *, distribution->results.count);
    FOR_EACH (type, distribution->results)
        results[type_at] = join(arena, &type, shards, devices, type_at);
    return results;
}

int count_collectives(const Executable *executable, Op op)
{
    const Region *body = module_function(executable_program(executable)->module, "main")->body;
    int count = 0;
    FOR_EACH (node, body->nodes)
        count += op_has(node->op, TRAIT_COLLECTIVE) && (op == OP_COUNT || op == node->op);
    return count;
}

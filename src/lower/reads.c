/* Lowering reads, of memory and of registers. */
#include "lower/body.h"

#include "base/arith.h"
#include "lower/shuffles.h"

enum { DATA_BIT = 63 };

const KernelBuffer *buffer_of(Body *body, Storage *storage)
{
    if (storage->buffer)
        return storage->buffer;
    Arena *arena = body->builder.arena;
    Kernel *kernel = body->builder.kernel;
    KernelBuffer *buffer = storage->buffer = NEW(arena, KernelBuffer);
    buffer->element = storage->tensor->element;
    int64_t bytes = buffer->bytes = storage->count * element_bytes(buffer->element);
    if (storage->place != PLACE_GLOBAL) {
        bool is_shared = storage->place == PLACE_SHARED;
        int64_t *used = is_shared ? &kernel->shared_bytes : &kernel->scratch_bytes;
        buffer->space = is_shared ? SPACE_SHARED : SPACE_SCRATCH;
        buffer->offset = *used;
        *used += round_up(bytes, BUFFER_ALIGNMENT);
    } else {
        buffer->argument = body->launch->arguments.count;
        vec_push(arena, &body->launch->arguments, (LaunchArgument){storage->tensor, bytes});
    }
    vec_push(arena, &kernel->buffers, buffer);
    return buffer;
}

/* The loops that some indices use, a bit for each depth, and where all are bound. */
typedef struct LoopSet {
    const NestTree *tree;
    uint64_t bits;
    Scope *bound_in;
} LoopSet;

static bool add_loop(void *context, const Index *variable)
{
    LoopSet *set = context;
    const Nest *nest = map_get(&set->tree->nest_of_variable, variable);
    set->bits |= UINT64_C(1) << (nest ? nest->depth : DATA_BIT);
    set->bound_in = scope_deeper(set->bound_in, nest ? nest->bound_in : NULL);
    return false;
}

/* A read that may be out of bounds is masked by, and kept inside, the guards that bear on its
 * index: those that share a variable with it, or with another such guard. */
static const Instr *protect(Body *body, const Index *offset, Scope **floor)
{
    LoopSet related = {.tree = body->tree};
    index_any_variable(offset, add_loop, &related);
    for (uint64_t before = 0; before != related.bits;) {
        before = related.bits;
        FOR_EACH (guard, body->guards) {
            LoopSet own = {.tree = body->tree};
            index_any_variable(guard.test, add_loop, &own);
            if (own.bits & related.bits)
                index_any_variable(guard.test, add_loop, &related);
        }
    }
    const Instr *mask = NULL;
    *floor = scope_deeper(*floor, related.bound_in);
    FOR_EACH (guard, body->guards) {
        LoopSet own = {.tree = body->tree};
        index_any_variable(guard.test, add_loop, &own);
        if (!(own.bits & related.bits))
            continue;
        mask = instr_and(&body->builder, mask, guard_mask(body, guard));
        *floor = scope_deeper(*floor, guard.known_in);
    }
    return mask;
}

/* A read that is not wanted could race with another thread's write, unless barriers stand
 * between all the reads of that memory and its writes. */
static bool may_race(const Body *body, const Storage *storage)
{
    if (storage->place != PLACE_SHARED)
        return storage->place == PLACE_GLOBAL &&
               (body->tree->is_gpu ||
                (storage->last_store && body->builder.kernel->task_count > 1));
    FOR_EACH (use, storage->uses)
        if (use->dependence.verdict == VERDICT_NONE)
            return true;
    return false;
}

/* Masks a read by every guard, and keeps it inside the loops that they depend on. */
static const Instr *confine(Body *body, const Index *offset, Scope **floor)
{
    LoopSet loops = {.tree = body->tree};
    index_any_variable(offset, add_loop, &loops);
    const Instr *mask = NULL;
    FOR_EACH (guard, body->guards) {
        index_any_variable(guard.test, add_loop, &loops);
        mask = instr_and(&body->builder, mask, guard_mask(body, guard));
        *floor = scope_deeper(*floor, guard.known_in);
    }
    *floor = scope_deeper(*floor, loops.bound_in);
    return mask;
}

static const Instr *read_memory(Body *body, Storage *storage, const Index *offset)
{
    KernelBuilder *builder = &body->builder;
    const Index *bound = bind_index(body, offset);
    if (bound->max < 0 || bound->min >= storage->count)
        return instr_constant(builder, storage->tensor->element, 0);
    Scope *floor = storage->last_store;
    while (floor && floor->is_closed)
        floor = floor->parent;
    const Instr *mask = NULL;
    if (may_race(body, storage))
        mask = confine(body, offset, &floor);
    else if (bound->min < 0 || bound->max >= storage->count)
        mask = protect(body, offset, &floor);
    Instr load = access_at(builder, INSTR_LOAD, buffer_of(body, storage), bound, mask);
    load.bits =
        (uint64_t)storage->version; /* keeps it from matching a load before the last store */
    const Instr *shuffled = instr_load_nearby(builder, load, storage->count, floor);
    return shuffled ? shuffled : instr_pure(builder, load, floor);
}

static int64_t register_width(const Body *body, const Storage *storage)
{
    return storage->is_vector ? body->builder.kernel->lanes : 1;
}

static int64_t offset_in_lane(Body *body, const Index *bound, int lane)
{
    IndexPool *pool = body->builder.indices;
    const Index *offset =
        index_replace(pool, bound, body->builder.kernel->lane, index_constant(pool, lane));
    ENSURE(body->builder.arena, index_is_constant(offset));
    return offset->constant;
}

const Instr **register_at(Body *body, Storage *storage, const Index *offset)
{
    int64_t width = register_width(body, storage);
    if (!storage->registers)
        storage->registers = NEW_ARRAY(body->builder.arena, const Instr *, storage->count / width);
    return &storage->registers[offset_in_lane(body, bind_index(body, offset), 0) / width];
}

/* What holds the element at `offset`; zero for a hole that was never computed. */
static const Instr *held_at(Body *body, const Storage *storage, int64_t offset)
{
    bool exists = storage->registers && offset >= 0 && offset < storage->count;
    const Instr *held = exists ? storage->registers[offset / register_width(body, storage)] : NULL;
    if (!held)
        return instr_constant(&body->builder, storage->tensor->element, 0);
    if (held->kind != INSTR_VARIABLE)
        return held;
    Instr get = {
        .kind = INSTR_GET, .element = held->element, .is_vector = held->is_vector, .args = {held}};
    return storage->stage->definition.is_running ? instr_in_place(&body->builder, get)
                                                 : instr_pure(&body->builder, get, NULL);
}

static const Instr *read_registers(Body *body, const Storage *storage, const Index *offset)
{
    KernelBuilder *builder = &body->builder;
    const Index *bound = bind_index(body, offset);
    int lanes = builder->kernel->lanes, width = (int)register_width(body, storage);
    if (index_is_constant(bound))
        return instr_extract(builder, held_at(body, storage, bound->constant),
                             (int)floor_mod(bound->constant, width));
    LaneSources wanted = {{0}, {0}};
    for (int k = 0; k < lanes; k++) {
        int64_t element = offset_in_lane(body, bound, k);
        wanted.sources[k] = held_at(body, storage, element);
        wanted.places[k] = (int)floor_mod(element, width);
    }
    return instr_from_lanes(builder, &wanted);
}

const Instr *lower_read(Body *body, Storage *storage, const Index *offset)
{
    if (storage->place == PLACE_REGISTERS)
        return read_registers(body, storage, offset);
    return read_memory(body, storage, offset);
}

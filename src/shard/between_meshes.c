/* Moving a tensor to a mesh with other devices, or with the same ones in another order. */
#include "base/arith.h"
#include "shard/reshard.h"

#include <string.h>

/* Beyond this many rounds of messages, sending the whole tensor is the shorter program. */
enum { MOST_ROUNDS = 16 };

static bool covers_mesh(const Mesh *mesh, DigitSet digits)
{
    return digits == (1U << mesh->digit_count) - 1;
}

static bool is_even(const Sharding *sharding, Type global)
{
    return sharding_local_count(sharding, global) *
               digits_product(sharding->mesh, tile_digits(sharding)) ==
           type_count(global);
}

/* A device of `mesh` that `other` has too, or -1. */
static int shared_device(const Mesh *mesh, const Mesh *other)
{
    for (int position = 0; position < mesh->size; position++)
        if (other->positions[mesh->devices[position]] >= 0)
            return mesh->devices[position];
    return -1;
}

/* A collective of the whole of `mesh`, which `digits` put in order. */
static Exchange rooted(Fleet *fleet, Op op, const Mesh *mesh, Digits digits, int root)
{
    return (Exchange){op, fleet_teams(fleet, mesh, digits),
                      .root = digits_read(mesh, digits, mesh->positions[root])};
}

static Value *broadcast(Builder *b, const Fleet *fleet, Value *x, const Mesh *from, const Mesh *to)
{
    int shared = shared_device(from, to), count = 0;
    int *team = NEW_ARRAY(fleet->arena, int, to->size + 1);
    team[count++] = shared < 0 ? from->devices[0] : shared;
    for (int position = 0; position < to->size; position++)
        if (to->devices[position] != team[0])
            team[count++] = to->devices[position];
    if (count == 1)
        return x;
    Op op = to->size == 1 ? OP_COLLECTIVE_PERMUTE : OP_COLLECTIVE_BROADCAST;
    return build_exchange(b, x, (Exchange){op, .devices = fleet_rows(fleet, team, 1, count)});
}

/* Both shardings are cut down to one grid of equal pieces, each of which lies within one shard on
 * either side. In a round, a device sends at most one piece and receives at most one. */
typedef struct Delivery {
    const Fleet *fleet;
    const Sharding *from, *to;
    Dims held, needed; /* the pieces in a shard, along each axis */
    int needed_count, round_count;
    IntVec pairs[MOST_ROUNDS];
    int *sent[MOST_ROUNDS];    /* by round and device: which of its pieces it sends, or -1 */
    int *arrival[MOST_ROUNDS]; /* by piece needed and device: the round that brings it, or -1 */
} Delivery;

static int *none_for_each_device(const Fleet *fleet)
{
    int *table = NEW_ARRAY(fleet->arena, int, fleet->partitions);
    return memset(table, -1, (size_t)fleet->partitions * sizeof *table);
}

static bool find_grid(Delivery *d, Type global)
{
    int64_t needed_count = 1;
    for (int axis = 0; axis < global.rank; axis++) {
        int64_t old = sharding_parts(d->from, axis), fresh = sharding_parts(d->to, axis);
        int64_t common = gcd_i64(old, fresh);
        dims_push(&d->held, fresh / common);
        dims_push(&d->needed, old / common);
        needed_count *= old / common;
        if (old != fresh && global.dims[axis] % (old / common * fresh))
            return false;
    }
    d->needed_count = (int)needed_count;
    return needed_count <= MOST_ROUNDS;
}

/* Which shard has a piece that `target` needs, and which of that shard's pieces it is. */
static int find_shard(const Delivery *d, int target, int need, int *piece)
{
    int shard = 0, inner = d->needed_count;
    *piece = 0;
    FOR_EACH (count, d->needed) {
        int held = (int)d->held.items[count_at];
        inner /= (int)count;
        int place =
            sharding_part_on(d->to, count_at, target) * (int)count + need / inner % (int)count;
        shard = shard * sharding_parts(d->from, count_at) + place / held;
        *piece = *piece * held + place % held;
    }
    return shard;
}

/* Asks each device that has the piece in turn, starting with the target itself if it does. */
static bool send_piece(Delivery *d, int round, int target, int need)
{
    const Mesh *mesh = d->from->mesh;
    Digits copies = digits_in(((1U << mesh->digit_count) - 1) & ~sharding_digits(d->from));
    int piece, count = digits_product(mesh, copies), own = mesh->positions[target];
    int holder = digits_write(mesh, tile_digits(d->from), 0, find_shard(d, target, need, &piece));
    int first = own < 0 ? d->to->mesh->positions[target] : digits_read(mesh, copies, own);
    for (int copy = first; copy < first + count; copy++) {
        int source = mesh->devices[digits_write(mesh, copies, holder, copy % count)];
        if (d->sent[round][source] >= 0)
            continue;
        d->sent[round][source] = piece;
        d->arrival[need][target] = round;
        vec_push(d->fleet->arena, &d->pairs[round], source);
        vec_push(d->fleet->arena, &d->pairs[round], target);
        return true;
    }
    return false;
}

static bool plan_rounds(Delivery *d)
{
    const Mesh *targets = d->to->mesh;
    int missing = d->needed_count * targets->size;
    for (int need = 0; need < d->needed_count; need++)
        d->arrival[need] = none_for_each_device(d->fleet);
    for (; missing && d->round_count < MOST_ROUNDS; d->round_count++) {
        d->sent[d->round_count] = none_for_each_device(d->fleet);
        for (int position = 0; position < targets->size; position++) {
            int target = targets->devices[position];
            bool is_served = false;
            for (int need = 0; need < d->needed_count && !is_served; need++)
                is_served =
                    d->arrival[need][target] < 0 && send_piece(d, d->round_count, target, need);
            missing -= is_served;
        }
    }
    return !missing;
}

/* The chunk of `size` rows that each device finds under its number in `table`. */
static Value *pick_chunk(Builder *b, const Fleet *fleet, Value *chunks, int64_t size,
                         const int *table)
{
    if (chunks->type.dims[0] == size)
        return chunks;
    Value *chunk = build_entry_of(b, table, fleet->partitions, build_partition(b, fleet));
    return build_run(b, chunks, 0, build_binary(b, OP_MULTIPLY, chunk, build_index(b, size)), size);
}

static Value *join_chunks(Builder *b, Value *const *chunks, int count)
{
    return count == 1 ? chunks[0] : build_concatenate(b, chunks, count, 0);
}

static Value *deliver(Builder *b, const Delivery *d, Value *x)
{
    Value *held = build_chunks(b, x, d->held), *pieces[MOST_ROUNDS];
    ENSURE(d->fleet->arena, d->held.items[0] > 0);
    int64_t size = x->type.dims[0] / d->held.items[0];
    for (int round = 0; round < d->round_count; round++) {
        IntVec pairs = d->pairs[round];
        Exchange exchange = {OP_COLLECTIVE_PERMUTE,
                             .devices = fleet_rows(d->fleet, pairs.items, pairs.count / 2, 2)};
        pieces[round] =
            build_exchange(b, pick_chunk(b, d->fleet, held, size, d->sent[round]), exchange);
    }
    Value *received = join_chunks(b, pieces, d->round_count);
    for (int need = 0; need < d->needed_count; need++)
        pieces[need] = pick_chunk(b, d->fleet, received, size, d->arrival[need]);
    return build_from_chunks(b, join_chunks(b, pieces, d->needed_count), d->needed);
}

/* Gives NULL unless one collective with a root does it all. */
static Value *move_with_root(Builder *b, Fleet *fleet, const Shard *from, const Sharding *to,
                             Op combiner)
{
    const Sharding *old = &from->sharding;
    int root = shared_device(old->mesh, to->mesh), rank = from->global.rank;
    Exchange exchange;
    if (root < 0 || !is_even(old, from->global) || !is_even(to, from->global))
        return NULL;
    if (to->mesh->size == 1 && old->pending && covers_mesh(old->mesh, old->pending)) {
        exchange = rooted(fleet, OP_COLLECTIVE_REDUCE, old->mesh, digits_in(old->pending), root);
        exchange.combiner = combiner;
    } else if (to->mesh->size == 1 && old->count && covers_mesh(old->mesh, sharding_digits(old))) {
        exchange = rooted(fleet, OP_COLLECTIVE_GATHER, old->mesh, tile_digits(old), root);
        exchange.joined = tile_counts(old, rank);
    } else if (!old->count && !old->pending && to->count &&
               covers_mesh(to->mesh, sharding_digits(to))) {
        exchange = rooted(fleet, OP_COLLECTIVE_SCATTER, to->mesh, tile_digits(to), root);
        exchange.cut = tile_counts(to, rank);
    } else {
        return NULL;
    }
    return build_exchange(b, from->local, exchange);
}

Value *move_between_meshes(Builder *b, Fleet *fleet, Shard from, Sharding to, Op combiner)
{
    if (!to.mesh)
        to.mesh = fleet_mesh(fleet, NULL, fleet->partitions, (IntVec){0});
    Value *moved = move_with_root(b, fleet, &from, &to, combiner);
    if (moved)
        return moved;
    Sharding summed = from.sharding, whole = {.mesh = from.sharding.mesh};
    summed.pending = 0;
    from = (Shard){reshard(b, fleet, from, summed, combiner), from.global, summed};
    Delivery delivery = {fleet, &summed, &to, .round_count = 0};
    bool has_whole = !summed.count && whole.mesh->has_all;
    if (!has_whole && (to.count || (summed.count && to.mesh->size == 1)) &&
        find_grid(&delivery, from.global) && plan_rounds(&delivery))
        return deliver(b, &delivery, from.local);
    from.local = reshard(b, fleet, from, whole, combiner);
    if (!whole.mesh->has_all)
        from.local = broadcast(b, fleet, from.local, whole.mesh, to.mesh);
    from.sharding = (Sharding){.mesh = to.mesh};
    return reshard(b, fleet, from, to, combiner);
}

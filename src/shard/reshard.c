#include "shard/reshard.h"

#include "shard/moves.h"

Digits tile_digits(const Sharding *sharding)
{
    Digits digits = {0};
    for (int at = 0; at < sharding->count; at++)
        digits_push(&digits, sharding->splits[at].digit);
    return digits;
}

Dims tile_counts(const Sharding *sharding, int rank)
{
    Dims counts = {0};
    for (int d = 0; d < rank; d++)
        dims_push(&counts, sharding_parts(sharding, d));
    return counts;
}

/* The splits that `more` has inside those of `fewer`. */
static Sharding further_splits(const Sharding *more, const Sharding *fewer, int rank)
{
    Sharding further = {.mesh = more->mesh};
    for (int d = 0; d < rank; d++)
        sharding_set(&further, d, digits_from(sharding_on(more, d), sharding_on(fewer, d).count));
    return further;
}

static void find_starts(Builder *b, const Fleet *fleet, const Sharding *splits, Dims part,
                        Value **starts)
{
    FOR_EACH (extent, part)
        starts[extent_at] =
            build_coordinate(b, fleet, splits->mesh, sharding_on(splits, extent_at), extent);
}

static Value *take_own_part(Builder *b, const Fleet *fleet, Value *x, const Sharding *splits)
{
    Value *starts[MAX_RANK];
    Dims part = sharding_local_shape(splits, x->type);
    find_starts(b, fleet, splits, part, starts);
    return build_dynamic_slice(b, x, starts, part);
}

static Value *spread_own_part(Builder *b, const Fleet *fleet, Value *x, const Sharding *splits)
{
    Value *starts[MAX_RANK];
    Dims whole = type_dims(x->type);
    find_starts(b, fleet, splits, whole, starts);
    for (int d = 0; d < whole.count; d++)
        whole.items[d] *= sharding_parts(splits, d);
    Value *nothing = build_fill(b, build_nothing(b, x->type.element), whole);
    return build_dynamic_update_slice(b, nothing, x, starts);
}

static bool is_zero(const Value *x)
{
    while (x->node && x->node->op == OP_BROADCAST_IN_DIM)
        x = node_operand(x->node, 0);
    const Literal *literal = value_literal(x);
    bool is_zero = literal && (literal->splat || !x->type.rank);
    for (int at = 0; is_zero && at < element_bytes(x->type.element); at++)
        is_zero = !((const uint8_t *)literal->data)[at];
    return is_zero;
}

static Value *keep_on_first(Builder *b, const Fleet *fleet, Value *x, const Mesh *mesh,
                            DigitSet set)
{
    if (is_zero(x))
        return x;
    Value *coordinate = build_coordinate(b, fleet, mesh, digits_in(set), 1);
    return build_select(b, build_compare(b, DIRECTION_EQ, coordinate, build_index(b, 0)), x,
                        build_fill(b, build_nothing(b, x->type.element), type_dims(x->type)));
}

/* The digits that neither sharding has are left alone, as a manual computation needs. */
static Literal pairs_for(const Fleet *fleet, const Sharding *from, const Sharding *to)
{
    const Mesh *mesh = from->mesh;
    Digits old = tile_digits(from), fresh = tile_digits(to);
    Digits freed = digits_in(digits_set(old) & ~digits_set(fresh));
    Digits taken = digits_in(digits_set(fresh) & ~digits_set(old));
    int *pairs = NEW_ARRAY(fleet->arena, int, 2 * mesh->size), count = 0;
    for (int target = 0; target < mesh->size; target++) {
        int source = digits_write(mesh, old, target, digits_read(mesh, fresh, target));
        source = digits_write(mesh, taken, source, digits_read(mesh, freed, target));
        pairs[count++] = mesh->devices[source];
        pairs[count++] = mesh->devices[target];
    }
    return fleet_rows(fleet, pairs, mesh->size, 2);
}

static Value *make_move(Builder *b, Fleet *fleet, Value *x, const Sharding *at, Move move,
                        Op combiner)
{
    int rank = x->type.rank;
    Sharding added = further_splits(&move.to, at, rank),
             dropped = further_splits(at, &move.to, rank);
    Exchange exchange = {.combiner = combiner,
                         .cut = tile_counts(&added, rank),
                         .joined = tile_counts(&dropped, rank)};
    Digits team = tile_digits(added.count ? &added : &dropped);
    switch (move.kind) {
    case MOVE_SLICE: return take_own_part(b, fleet, x, &added);
    case MOVE_SPREAD: return spread_own_part(b, fleet, x, &dropped);
    case MOVE_MASK: return keep_on_first(b, fleet, x, at->mesh, at->pending ^ move.to.pending);
    case MOVE_PERMUTE:
        exchange.op = OP_COLLECTIVE_PERMUTE;
        exchange.devices = pairs_for(fleet, at, &move.to);
        return build_exchange(b, x, exchange);
    case MOVE_ALL_REDUCE:
        exchange.op = OP_ALL_REDUCE;
        team = digits_in(at->pending ^ move.to.pending);
        break;
    case MOVE_REDUCE_SCATTER: exchange.op = OP_REDUCE_SCATTER; break;
    case MOVE_ALL_TO_ALL: exchange.op = OP_ALL_TO_ALL; break;
    case MOVE_ALL_GATHER: exchange.op = OP_ALL_GATHER; break;
    }
    exchange.devices = fleet_teams(fleet, at->mesh, team);
    return build_exchange(b, x, exchange);
}

static Value *make_moves(Builder *b, Fleet *fleet, Value *x, Sharding at, const Sharding *goal,
                         Op combiner)
{
    while (!sharding_equal(&at, goal)) {
        Move move = next_move(&at, goal, x->type.rank);
        x = make_move(b, fleet, x, &at, move, combiner);
        at = move.to;
    }
    return x;
}

/* Padded parts do not nest. So an axis that changes, and has padding on either side, is whole at a
 * stop on the way, where its padding can change. */
static Sharding stop_between(Type global, const Sharding *from, const Sharding *to, Dims *padded)
{
    Sharding stop = *from;
    *padded = sharding_local_shape(from, global);
    for (int d = 0; d < global.rank; d++) {
        Digits own = sharding_on(from, d), wanted = sharding_on(to, d);
        int64_t parts = sharding_parts(to, d), extent = global.dims[d];
        if ((own.count == wanted.count && digits_in_common(own, wanted) == own.count) ||
            (extent % sharding_parts(from, d) == 0 && extent % parts == 0))
            continue;
        sharding_set(&stop, d, (Digits){0});
        padded->items[d] = extent + (parts - extent % parts) % parts;
    }
    if (stop.count < from->count)
        stop.pending &= to->pending | sharding_digits(to);
    return stop;
}

static Value *with_shape(Builder *b, Value *x, Dims shape)
{
    Dims none = dims_filled(shape.count, 0), more = {0};
    bool changes = false;
    FOR_EACH (extent, shape) {
        dims_push(&more, extent - x->type.dims[extent_at]);
        changes |= vec_last(more) != 0;
    }
    if (!changes)
        return x;
    return build_pad(b, x, build_number(b, type_scalar(x->type.element), 0), none, more, none);
}

static bool contains(const Mesh *outer, const Mesh *inner)
{
    if (!outer || outer->has_all || !inner)
        return !outer || outer->has_all;
    for (int position = 0; position < inner->size; position++)
        if (outer->positions[inner->devices[position]] < 0)
            return false;
    return true;
}

/* A whole tensor is as good as on any mesh of devices that have it, or are to. */
static bool find_common_mesh(Sharding *from, Sharding *to)
{
    if (from->mesh != to->mesh && !from->count && !from->pending && contains(from->mesh, to->mesh))
        from->mesh = to->mesh;
    else if (is_replicated(to) && contains(from->mesh, NULL))
        to->mesh = from->mesh;
    return from->mesh == to->mesh;
}

Value *reshard(Builder *b, Fleet *fleet, Shard from, Sharding to, Op combiner)
{
    Type global = from.global;
    if (!element_is(global.element, CLASS_TENSOR) || sharding_equal(&from.sharding, &to))
        return from.local;
    if (!type_count(global))
        return build_fill(b, build_number(b, type_scalar(global.element), 0),
                          sharding_local_shape(&to, global));
    if (!find_common_mesh(&from.sharding, &to)) {
        Sharding summed = to;
        summed.pending = 0;
        from = (Shard){move_between_meshes(b, fleet, from, summed, combiner), global, summed};
    }
    Dims padded;
    Sharding stop = stop_between(global, &from.sharding, &to, &padded);
    Value *x = make_moves(b, fleet, from.local, from.sharding, &stop, combiner);
    return make_moves(b, fleet, with_shape(b, x, padded), stop, &to, combiner);
}

double reshard_cost(Type global, Sharding from, Sharding to)
{
    if (!element_is(global.element, CLASS_TENSOR) || sharding_equal(&from, &to))
        return 0;
    if (!find_common_mesh(&from, &to))
        return LATENCY_BYTES + (double)type_bytes(global);
    Dims padded;
    Sharding stop = stop_between(global, &from, &to, &padded);
    double bytes = (double)sharding_local_count(&from, global) * element_bytes(global.element);
    double cost = cost_of_moves(from, &stop, global.rank, &bytes);
    return cost + cost_of_moves(stop, &to, global.rank, &bytes);
}

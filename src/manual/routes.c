/* How the axes of one tensor correspond to those of another: across an operation, and along a path.
 */
#include "manual/manual.h"

#include "ir/build.h"

/* A path that leaves an axis unmatched is worse than any longer one that does not. */
enum { UNMATCHED_COST = 1 << 20 };

static Axes without_units(Arena *arena, Axes axes)
{
    Axes rest = {0};
    FOR_EACH (axis, axes)
        if (axis->extent > 1)
            vec_push(arena, &rest, axis);
    return rest;
}

/* Merges each run of axes that the shapes cut differently, and splits it anew. */
static Moves reshape_moves(Manual *manual, Axes from, Axes to)
{
    Moves moves = {0};
    for (int f = 0, t = 0; f < from.count && t < to.count;) {
        const Axis *whole = from.items[f++];
        int first = t;
        for (int64_t covered = to.items[t++]->extent; covered != whole->extent;) {
            if (covered < whole->extent) {
                covered *= to.items[t++]->extent;
                continue;
            }
            const Axis *inner = from.items[f++];
            const Axis *merged = axis_create(manual->pool, whole->extent * inner->extent);
            vec_push(manual->arena, &moves, (Move){MOVE_MERGE, merged, whole, inner, 0});
            whole = merged;
        }
        for (int last = t - 1; last > first; last--) {
            const Axis *outer = axis_create(manual->pool, whole->extent / to.items[last]->extent);
            vec_push(manual->arena, &moves, (Move){MOVE_SPLIT, whole, outer, to.items[last], 0});
            whole = outer;
        }
        vec_push(manual->arena, &moves, (Move){MOVE_SHIFT, whole, NULL, to.items[first], 0});
    }
    return moves;
}

static int dot_axis(const Node *node, int operand, int d)
{
    DotSide side = dot_side(node, operand), lhs = dot_side(node, 0);
    Dims own = dot_free_axes(&side);
    int batch = ints_find(dims_ints(&side.batch), d);
    int contracted = ints_find(dims_ints(&side.contracting), d);
    if (batch >= 0)
        return batch;
    if (contracted >= 0)
        return node_result(node, 0)->type.rank + contracted;
    return side.batch.count + (operand ? dot_free_axes(&lhs).count : 0) +
           ints_find(dims_ints(&own), d);
}

int operand_axis(const Node *node, int operand, int d)
{
    switch (node->op) {
    case OP_BROADCAST_IN_DIM: {
        int to = (int)node_int_at(node, KEY_BROADCAST_DIMENSIONS, d, 0);
        return node_operand(node, 0)->type.dims[d] == node_result(node, 0)->type.dims[to] ? to : -1;
    }
    case OP_TRANSPOSE: return ints_find(node_ints(node, KEY_PERMUTATION), d);
    case OP_DOT_GENERAL: return dot_axis(node, operand, d);
    case OP_GATHER: return -1;
    default: return d;
    }
}

/* Whether it does so point for point, with the operand's first element at `*before`. */
static bool find_shift(const Node *node, int operand, int d, int64_t *before)
{
    switch (node->op) {
    case OP_SLICE:
        *before = -node_int_at(node, KEY_START_INDICES, d, 0);
        return node_int_at(node, KEY_STRIDES, d, 1) == 1;
    case OP_PAD:
        *before = node_int_at(node, KEY_EDGE_PADDING_LOW, d, 0);
        return !node_int_at(node, KEY_INTERIOR_PADDING, d, 0);
    case OP_CONCATENATE:
        for (int piece = 0; piece < operand && d == node_int(node, KEY_DIMENSION); piece++)
            *before += node_operand(node, piece)->type.dims[d];
        return true;
    case OP_REVERSE: return ints_find(node_ints(node, KEY_DIMENSIONS), d) < 0;
    case OP_DYNAMIC_SLICE:
    case OP_WINDOWS:
        return node_operand(node, 0)->type.dims[d] == node_result(node, 0)->type.dims[d];
    default: return true;
    }
}

void connect_operand(Manual *manual, ManualTensor *reader, const Node *node, int operand,
                     ManualTensor *producer)
{
    Axes from = producer->stage->logical, to = reader->stage->definition.axes;
    Axes wide_from = without_units(manual->arena, from), wide_to = without_units(manual->arena, to);
    Edge edge = {.producer = producer};
    if (node->op == OP_RESHAPE || manual->opaque) {
        edge.moves = manual->opaque ? (Moves){0} : reshape_moves(manual, wide_from, wide_to);
        vec_push(manual->arena, &reader->edges, edge);
        return;
    }
    edge.unmatched = wide_from.count + wide_to.count;
    FOR_EACH (axis, from) {
        int at = operand_axis(node, operand, axis_at);
        if (at < 0)
            continue;
        Move move = {.whole = axis, .inner = to.items[at]};
        move.kind = find_shift(node, operand, axis_at, &move.before) ? MOVE_SHIFT : MOVE_LOOSE;
        edge.unmatched -= (axis->extent > 1) + (move.inner->extent > 1);
        vec_push(manual->arena, &edge.moves, move);
    }
    vec_push(manual->arena, &reader->edges, edge);
}

Move move_of(const Manual *manual, const Transform *transform)
{
    MoveKind kind = transform->kind == TRANSFORM_MERGE          ? MOVE_MERGE
                    : transform->kind == TRANSFORM_RESIZE       ? MOVE_RESIZE
                    : map_get(&manual->outer_splits, transform) ? MOVE_SPLIT_OUTER
                                                                : MOVE_SPLIT;
    return (Move){kind, transform->whole, transform->outer, transform->inner, transform->before};
}

Moves moves_toward(Arena *arena, Moves moves, Axes wanted)
{
    wanted = axes_without(arena, wanted, (Axes){0});
    int first = moves.count;
    Move *kept = NEW_ARRAY(arena, Move, moves.count);
    for (int m = moves.count - 1; m >= 0; m--) {
        Move move = moves.items[m];
        bool merges = move.kind == MOVE_MERGE;
        if (axes_find(wanted, merges ? move.whole : move.inner) < 0 &&
            (merges || axes_find(wanted, move.outer) < 0))
            continue;
        kept[--first] = move;
        vec_push(arena, &wanted, merges ? move.inner : move.whole);
        if (merges)
            vec_push(arena, &wanted, move.outer);
    }
    return (Moves){kept + first, moves.count - first, moves.count - first};
}

Moves defining_moves(const Manual *manual, const Stage *stage)
{
    Moves all = {0};
    FOR_EACH (transform, stage->transforms)
        vec_push(manual->arena, &all, move_of(manual, transform));
    return moves_toward(manual->arena, all, stage->logical);
}

/* The first step on a tensor's best path to the goal. */
typedef struct Hop {
    int64_t cost;
    const Edge *edge;
    const ManualTensor *next;
} Hop;

static bool improve(Hop *hops, const ManualTensor *from, const ManualTensor *to, const Edge *edge)
{
    int64_t cost = hops[to->id].cost + 1 + (int64_t)edge->unmatched * UNMATCHED_COST;
    if (!hops[to->id].cost || (hops[from->id].cost && hops[from->id].cost <= cost))
        return false;
    hops[from->id] = (Hop){cost, edge, to};
    return true;
}

static const Hop *find_hops(const Manual *manual, const ManualTensor *goal, bool stays_inside)
{
    Hop *hops = NEW_ARRAY(manual->arena, Hop, manual->tensors.count);
    hops[goal->id].cost = 1;
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (int t = manual->order.count - 1; t >= 0; t--) {
            const ManualTensor *reader = manual->order.items[t];
            if (stays_inside && reader != goal && !reader->is_substituted)
                continue;
            FOR_EACH (edge, reader->edges) {
                has_changed |= improve(hops, edge.producer, reader, &reader->edges.items[edge_at]);
                if (!stays_inside)
                    has_changed |=
                        improve(hops, reader, edge.producer, &reader->edges.items[edge_at]);
            }
        }
    }
    return hops;
}

static Move reversed(Move move)
{
    if (move.kind == MOVE_SHIFT || move.kind == MOVE_LOOSE)
        return (Move){move.kind, move.inner, NULL, move.whole, -move.before};
    move.kind = move.kind == MOVE_MERGE ? MOVE_SPLIT : MOVE_MERGE;
    return move;
}

bool find_route(const Manual *manual, const ManualTensor *from, const ManualTensor *to,
                bool stays_inside, Moves *route)
{
    const Hop *hops = find_hops(manual, to, stays_inside);
    if (!hops[from->id].cost)
        return false;
    for (; from != to; from = hops[from->id].next) {
        const Edge *edge = hops[from->id].edge;
        if (edge->producer != from) {
            for (int m = edge->moves.count - 1; m >= 0; m--)
                vec_push(manual->arena, route, reversed(edge->moves.items[m]));
            continue;
        }
        Moves defining = defining_moves(manual, from->stage);
        FOR_EACH (move, defining)
            vec_push(manual->arena, route, move);
        FOR_EACH (move, edge->moves)
            vec_push(manual->arena, route, move);
    }
    return true;
}

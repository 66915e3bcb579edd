/* Slices, pads and sliding windows along a split axis. Each device fetches the few entries that its
 * part of the result needs from its two neighbours, and then runs the operation with no offset. */
#include "base/arith.h"
#include "shard/partitioner.h"

/* Device k has the entries from k * held, and needs `needed` of them from start + k * step. */
typedef struct Reach {
    int64_t extent, held, start, step, needed;
} Reach;

static Reach reach_of(const Rule *rule, int factor, int parts)
{
    const Factor *f = &rule->factors.items[factor];
    int64_t extent = rule->tensors.items[f->operand]->type.dims[f->axis],
            made = ceil_div(f->size, parts);
    return (Reach){extent, ceil_div(extent, parts), f->window.start, made * f->window.step,
                   (made - 1) * f->window.step + f->window.span};
}

Halo halo_for(const Rule *rule, int factor, int parts)
{
    Reach r = reach_of(rule, factor, parts);
    if (!r.extent || !r.step || r.step > 2 * r.held)
        return (Halo){0};
    int64_t last_start = r.start + (parts - 1) * (r.step - r.held);
    Halo halo = {.before = max_i64(-min_i64(r.start, last_start), 0),
                 .after = max_i64(max_i64(r.start, last_start) + r.needed - r.held, 0)};
    halo.is_possible = halo.before <= r.held && halo.after <= r.held;
    return halo;
}

/* Entries from `start` of the part that lies `shift` places before this device's own. */
static Value *fetch(const Share *share, int factor, int64_t start, int64_t size, int shift)
{
    Builder *b = &share->p->builder;
    const Fleet *fleet = &share->p->g->fleet;
    const Mesh *mesh = share->division->assignment.mesh;
    Digits digits = share->division->assignment.digits[factor];
    int *pairs = NEW_ARRAY(share->p->g->scratch, int, 2 * mesh->size), count = 0;
    for (int source = 0; source < mesh->size; source++) {
        int part = digits_read(mesh, digits, source) + shift;
        if (part < 0 || part >= digits_product(mesh, digits))
            continue;
        pairs[count++] = mesh->devices[source];
        pairs[count++] = mesh->devices[digits_write(mesh, digits, source, part)];
    }
    const Factor *f = &share->division->rule.factors.items[factor];
    Value *edge =
        build_run(b, node_operand(share->node, f->operand), f->axis, build_index(b, start), size);
    return build_exchange(
        b, edge,
        (Exchange){OP_COLLECTIVE_PERMUTE, .devices = fleet_rows(fleet, pairs, count / 2, 2)});
}

static void set_item(Builder *b, Node *node, Key key, int at, int64_t item)
{
    Ints old = node_ints(node, key);
    if (at >= old.count)
        return;
    int64_t *items = COPY_ARRAY(b->module->arena, old.items, old.count);
    items[at] = item;
    draft_attr(b, node, attr_ints(b->module->arena, key, items, old.count));
}

static void clear_offsets(Builder *b, Node *node, const Factor *factor)
{
    int window_axis = node->op == OP_CONVOLUTION ? factor->component : factor->axis;
    set_item(b, node, KEY_START_INDICES, factor->axis, 0);
    set_item(b, node, KEY_EDGE_PADDING_LOW, factor->axis, 0);
    set_item(b, node, KEY_EDGE_PADDING_HIGH, factor->axis, 0);
    set_item(b, node, KEY_PADDING, 2 * window_axis, 0);
    set_item(b, node, KEY_PADDING, 2 * window_axis + 1, 0);
}

static Value *fetch_run(const Share *share, int factor, Reach r, Halo halo)
{
    Builder *b = &share->p->builder;
    const Factor *f = &share->division->rule.factors.items[factor];
    Value *pieces[3];
    int count = 0;
    if (halo.before)
        pieces[count++] = fetch(share, factor, r.held - halo.before, halo.before, 1);
    pieces[count++] = node_operand(share->node, f->operand);
    if (halo.after)
        pieces[count++] = fetch(share, factor, 0, halo.after, -1);
    Value *start = build_index(b, halo.before + r.start);
    if (r.step != r.held)
        start = build_binary(b, OP_ADD, start, share_start(share, factor, r.step - r.held));
    return build_run(b, build_concatenate(b, pieces, count, f->axis), f->axis, start, r.needed);
}

/* This device's part of a concatenation's short pieces, with a gap for the long one. */
static Value *short_pieces(const Share *share, int factor, Reach r, int parts)
{
    Builder *b = &share->p->builder;
    const Factor *f = &share->division->rule.factors.items[factor];
    Values pieces = share->node->operands;
    Dims gap = type_dims(pieces.items[f->operand]->type);
    Value *zero = build_number(b, type_scalar(pieces.items[0]->type.element), 0);
    gap.items[f->axis] = r.extent;
    pieces.items[f->operand] = build_fill(b, zero, gap);
    gap.items[f->axis] = parts * r.step - f->size;
    vec_push(b->module->arena, &pieces, build_fill(b, zero, gap));
    return build_run(b, build_concatenate(b, pieces.items, pieces.count, f->axis), f->axis,
                     share_start(share, factor, r.step), r.step);
}

void exchange_halo(Share *share, int factor)
{
    Builder *b = &share->p->builder;
    const Division *d = share->division;
    const Factor *f = &d->rule.factors.items[factor];
    Node *node = share->node;
    int parts = digits_product(d->assignment.mesh, d->assignment.digits[factor]);
    Reach r = reach_of(&d->rule, factor, parts);
    Value *run = fetch_run(share, factor, r, halo_for(&d->rule, factor, parts));
    bool overhangs = r.start < 0 || r.start + (parts - 1) * r.step + r.needed > r.extent;
    if (overhangs && node->op != OP_SLICE) {
        Value *first =
            build_binary(b, OP_ADD, share_start(share, factor, r.step), build_index(b, r.start));
        Value *fill = node->op == OP_CONCATENATE   ? short_pieces(share, factor, r, parts)
                      : node->op == OP_CONVOLUTION ? build_number(b, run->type, 0)
                                                   : node_operand(node, 1);
        run = build_masked(b, run, f->axis, first, r.extent, fill);
    }
    node->operands.items[0] = run;
    if (node->op == OP_CONCATENATE)
        node->operands.count = 1;
    clear_offsets(b, node, f);
}

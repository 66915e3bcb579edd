#include "ir/collective.h"

#include <inttypes.h>

static const struct {
    const char *name;
    Op op;
    bool gives_all, takes_all; /* a chunk for each member, in the input and in the output */
} kinds[COLLECTIVE_KINDS] = {
    [COLLECTIVE_ALL_GATHER] = {"all_gather", OP_ALL_GATHER, false, true},
    [COLLECTIVE_ALL_REDUCE] = {"all_reduce", OP_ALL_REDUCE, false, false},
    [COLLECTIVE_REDUCE_SCATTER] = {"reduce_scatter", OP_REDUCE_SCATTER, true, false},
    [COLLECTIVE_ALL_TO_ALL] = {"all_to_all", OP_ALL_TO_ALL, true, true},
    [COLLECTIVE_PERMUTE] = {"collective_permute", OP_COLLECTIVE_PERMUTE, false, false},
    [COLLECTIVE_BROADCAST] = {"collective_broadcast", OP_COLLECTIVE_BROADCAST, false, false},
    [COLLECTIVE_GATHER] = {"collective_gather", OP_COLLECTIVE_GATHER, false, true},
    [COLLECTIVE_SCATTER] = {"collective_scatter", OP_COLLECTIVE_SCATTER, true, false},
    [COLLECTIVE_REDUCE] = {"collective_reduce", OP_COLLECTIVE_REDUCE, false, false},
    [COLLECTIVE_SEND] = {"send", OP_SEND, false, false},
    [COLLECTIVE_TRANSFER] = {"transfer", OP_SEND, false, false},
};

const char *collective_name(CollectiveKind kind)
{
    return kinds[kind].name;
}

const char *transport_name(Transport transport)
{
    return transport == TRANSPORT_NCCL ? "nccl" : transport == TRANSPORT_MPI ? "mpi" : "local";
}

int64_t collective_chunk_bytes(const Collective *collective)
{
    int64_t bytes = 0;
    for (int part = 0; part < collective->part_count; part++)
        bytes += collective->parts[part].chunk_bytes;
    return bytes;
}

int collective_input_chunks(const Collective *collective, int position)
{
    if (collective->kind == COLLECTIVE_TRANSFER)
        return 0;
    if (collective->kind == COLLECTIVE_SEND)
        return position == 0;
    return kinds[collective->kind].gives_all ? collective->team_size : 1;
}

int collective_output_chunks(const Collective *collective, int position)
{
    if (collective->kind == COLLECTIVE_TRANSFER)
        return 0;
    if (collective->kind == COLLECTIVE_SEND)
        return position == 1;
    return kinds[collective->kind].takes_all ? collective->team_size : 1;
}

bool is_communication(const Node *node)
{
    if (node->op == OP_SEND || node->op == OP_RECV)
        return !node_int(node, KEY_IS_HOST_TRANSFER) &&
               attrs_find(node->attrs, KEY_SOURCE_TARGET_PAIRS);
    return op_has(node->op, TRAIT_COLLECTIVE);
}

int count_communications(const Node *node)
{
    int count = is_communication(node);
    FOR_EACH (region, node->regions)
        FOR_EACH (inner, region->nodes)
            count += count_communications(inner);
    return count;
}

Op collective_combiner(const Node *node)
{
    const Region *region = node->regions.count ? node->regions.items[0] : NULL;
    const Node *only = region && region->nodes.count == 1 ? region->nodes.items[0] : NULL;
    if (!only || !op_has(only->op, TRAIT_COMMUTES) || region->parameters.count != 2 ||
        region->results.items[0]->node != only)
        return OP_COUNT;
    const Value *left = node_operand(only, 0), *right = node_operand(only, 1);
    Value *const *parameters = region->parameters.items;
    bool takes_both = (left == parameters[0] && right == parameters[1]) ||
                      (left == parameters[1] && right == parameters[0]);
    return takes_both ? only->op : OP_COUNT;
}

static Status read_rows(Arena *arena, Key key, int device_count, Collective *c, Error *error)
{
    const Literal *rows = &attrs_find(c->node->attrs, key)->literal;
    bool has_pairs = key == KEY_SOURCE_TARGET_PAIRS;
    if (rows->type.element != ELEMENT_I64 || rows->type.rank != 2 ||
        (has_pairs && rows->type.dims[1] != 2) ||
        type_count(rows->type) > (has_pairs ? 2 : 1) * (int64_t)device_count)
        return fail_at(error, ERR_INVALID, c->node, "`%s` does not fit a program on %d devices",
                       key_name(key), device_count);
    int *members = NEW_ARRAY(arena, int, type_count(rows->type));
    for (int64_t at = 0; at < type_count(rows->type); at++) {
        int64_t device = load_integer(ELEMENT_I64, literal_at(rows, at));
        if (device < 0 || device >= device_count)
            return fail_at(error, ERR_INVALID, c->node,
                           "`%s` holds device %" PRId64 ", and the program runs on %d",
                           key_name(key), device, device_count);
        members[at] = (int)device;
    }
    c->members = members;
    c->team_count = type_count(rows->type) ? (int)rows->type.dims[0] : 0;
    c->team_size = c->team_count ? (int)rows->type.dims[1] : 1;
    return OK;
}

/* The devices that the pairs name become one team. */
static void join_pairs(Arena *arena, Collective *c, int *places)
{
    int count = 0;
    int *team = NEW_ARRAY(arena, int, 2 * c->team_count);
    int *sources = NEW_ARRAY(arena, int, 2 * c->team_count);
    for (int at = 0; at < 2 * c->team_count; at++) {
        int device = c->members[at];
        if (places[device] < 0) {
            sources[count] = -1;
            team[count] = device;
            places[device] = count++;
        }
        if (at % 2)
            sources[places[device]] = places[c->members[at - 1]];
    }
    c->members = team;
    c->sources = sources;
    c->team_count = count > 0;
    c->team_size = count ? count : 1;
}

static Status read_teams(Arena *arena, int device_count, Collective *c, Error *error)
{
    bool has_pairs = c->kind == COLLECTIVE_PERMUTE || c->kind == COLLECTIVE_SEND;
    TRY(read_rows(arena, has_pairs ? KEY_SOURCE_TARGET_PAIRS : KEY_REPLICA_GROUPS, device_count, c,
                  error));
    int *places = NEW_ARRAY(arena, int, device_count);
    c->places = places;
    for (int device = 0; device < device_count; device++)
        places[device] = -1;
    if (c->kind == COLLECTIVE_PERMUTE) {
        join_pairs(arena, c, places);
        return OK;
    }
    for (int at = c->node->op == OP_RECV; at < c->team_count * c->team_size; at += 1 + has_pairs) {
        if (places[c->members[at]] >= 0)
            return fail_at(error, ERR_INVALID, c->node, "device %d is named twice", c->members[at]);
        places[c->members[at]] = at;
    }
    return OK;
}

/* A flat buffer has the k-th chunk at the k-th offset only if the chunks' axis is outermost. */
static Status check_density(const Node *node, Error *error)
{
    static const Key axes[] = {KEY_ALL_GATHER_DIM, KEY_SCATTER_DIMENSION, KEY_SPLIT_DIMENSION,
                               KEY_CONCAT_DIMENSION};
    for (int at = 0; at < COUNT_OF(axes); at++)
        if (node_int(node, axes[at]))
            return fail_at(error, ERR_INTERNAL, node, "`%s` is not the outermost axis",
                           key_name(axes[at]));
    return OK;
}

static Status read_parts(Arena *arena, Collective *c, Error *error)
{
    const Node *node = c->node;
    Values given = node->op == OP_RECV ? node->results : node->operands;
    Values taken = node->op == OP_SEND ? node->operands : node->results;
    c->part_count = given.count - (c->kind == COLLECTIVE_SEND); /* the token */
    Part *parts = NEW_ARRAY(arena, Part, c->part_count);
    c->parts = parts;
    int gives = collective_input_chunks(c, 0), takes = collective_output_chunks(c, 1);
    ENSURE(arena, gives > 0);
    for (int at = 0; at < c->part_count; at++) {
        Type input = given.items[at]->type, output = taken.items[at]->type;
        int64_t count = type_count(input) / gives;
        if (!element_is(input.element, CLASS_TENSOR) || input.element != output.element ||
            count * gives != type_count(input) || count * takes != type_count(output))
            return fail_at(error, ERR_INVALID, node, "operand %d does not suit teams of %d", at,
                           c->team_size);
        parts[at] = (Part){input.element, count * element_bytes(input.element)};
    }
    return OK;
}

Status collective_of(Arena *arena, const Node *node, int device_count, Collective *collective,
                     Error *error)
{
    CollectiveKind kind = 0;
    while (kind != COLLECTIVE_SEND && kinds[kind].op != node->op)
        kind++;
    *collective =
        (Collective){.node = node,
                     .kind = kind,
                     .combiner = collective_combiner(node),
                     .root = kind == COLLECTIVE_BROADCAST ? 0 : (int)node_int(node, KEY_ROOT),
                     .channel = kind == COLLECTIVE_SEND ? (int)node_int(node, KEY_CHANNEL_ID) : 0};
    TRY(check_density(node, error));
    TRY(read_teams(arena, device_count, collective, error));
    return read_parts(arena, collective, error);
}

/* The collectives that a program spells out itself, as shard_map and pmap do. */
#include "ir/collective.h"
#include "shard/partitioner.h"

#include <inttypes.h>

/* What the numbers in a collective's lists stand for. */
typedef enum Numbering {
    NUMBERS_REPLICAS,   /* in each partition by itself */
    NUMBERS_PARTITIONS, /* in each replica by itself */
    NUMBERS_WHOLE_REPLICAS,
    NUMBERS_DEVICES,
} Numbering;

typedef VEC(IntVec) Rows;

static Numbering numbering_of(const Node *node)
{
    if (node_int(node, KEY_CHANNEL_ID) <= 0)
        return NUMBERS_REPLICAS;
    if (node->op == OP_ALL_GATHER || node->regions.count)
        return node_int(node, KEY_USE_GLOBAL_DEVICE_IDS) ? NUMBERS_DEVICES : NUMBERS_WHOLE_REPLICAS;
    return NUMBERS_PARTITIONS;
}

/* As written, less the padding. A collective that lists no teams has everyone in one. */
static Status read_rows(Global *g, const Node *node, int bound, Rows *rows)
{
    Key key = node->op == OP_COLLECTIVE_PERMUTE ? KEY_SOURCE_TARGET_PAIRS : KEY_REPLICA_GROUPS;
    const Literal *matrix = &attrs_find(node->attrs, key)->literal;
    bool is_everyone = key == KEY_REPLICA_GROUPS && !type_count(matrix->type);
    int64_t columns = is_everyone ? bound : matrix->type.dims[1];
    for (int64_t at = 0; at < (is_everyone ? bound : type_count(matrix->type)); at++) {
        int64_t number = is_everyone ? at : load_integer(ELEMENT_I64, literal_at(matrix, at));
        if (number >= bound)
            return fail_at(g->error, ERR_INVALID, node,
                           "`%s` holds %" PRId64 ", and the program's numbers end at %d",
                           key_name(key), number, bound - 1);
        if (at % columns == 0)
            vec_push(g->scratch, rows, (IntVec){0});
        if (number >= 0)
            vec_push(g->scratch, &vec_last(*rows), (int)number);
    }
    return OK;
}

static Status find_teams(Global *g, const Node *node, Rows *teams)
{
    Numbering numbering = numbering_of(node);
    int partitions = g->fleet.partitions, replicas = g->fleet.replicas;
    bool counts_replicas = numbering == NUMBERS_REPLICAS || numbering == NUMBERS_WHOLE_REPLICAS;
    int bound =
        counts_replicas ? replicas : partitions * (numbering == NUMBERS_DEVICES ? replicas : 1);
    Rows rows = {0};
    TRY(read_rows(g, node, bound, &rows));
    FOR_EACH (row, rows)
        for (int copy = 0; row.count && copy < replicas * partitions / bound; copy++) {
            if (!copy || numbering != NUMBERS_WHOLE_REPLICAS)
                vec_push(g->scratch, teams, (IntVec){0});
            FOR_EACH (number, row)
                vec_push(g->scratch, &vec_last(*teams),
                         counts_replicas ? number * partitions + copy : copy * bound + number);
        }
    return OK;
}

static Literal teams_of_size(const Global *g, Rows teams, int size)
{
    IntVec members = {0};
    FOR_EACH (team, teams)
        for (int at = 0; team.count == size && at < size; at++)
            vec_push(g->scratch, &members, team.items[at]);
    return fleet_rows(&(Fleet){.arena = g->fleet.arena, .replicas = 1}, members.items,
                      members.count / size, size);
}

/* Teams of each size have a turn of their own, which leaves the other devices out. */
static Value *exchange_by_size(Partitioner *p, Value *x, Exchange exchange, Rows teams)
{
    Builder *b = &p->builder;
    int device_count = fleet_size(&p->g->fleet);
    int *sizes = NEW_ARRAY(p->g->scratch, int, device_count);
    bool *is_done = NEW_ARRAY(p->g->scratch, bool, device_count + 1);
    FOR_EACH (team, teams)
        FOR_EACH (device, team)
            sizes[device] = team.count;
    Value *own_size = build_entry_of(b, sizes, device_count, build_device(b));
    Value *result = build_number(b, x->type, 0);
    FOR_EACH (team, teams) {
        if (is_done[team.count])
            continue;
        is_done[team.count] = true;
        Exchange step = {OP_COLLECTIVE_REDUCE, teams_of_size(p->g, teams, team.count),
                         .combiner = exchange.combiner};
        Value *own =
            team.count > 1 && exchange.op == OP_ALL_REDUCE ? build_exchange(b, x, step) : x;
        step.op = OP_COLLECTIVE_BROADCAST;
        own = team.count > 1 ? build_exchange(b, own, step) : own;
        result = build_select(
            b, build_compare(b, DIRECTION_EQ, own_size, build_index(b, team.count)), own, result);
    }
    return result;
}

static Dims parts_along(const Node *node, Key key, int rank, int size)
{
    Dims parts = dims_filled(rank, 1);
    parts.items[node_int(node, key)] = size;
    return parts;
}

/* Sets the parts, and tells whether teams of that size give the declared result. */
static bool find_parts(const Node *node, int at, int size, Exchange *exchange)
{
    Type operand = node_operand(node, at)->type, result = node_result(node, at)->type;
    Op op = node->op;
    exchange->cut = exchange->joined = dims_filled(operand.rank, 1);
    if (op == OP_REDUCE_SCATTER || op == OP_ALL_TO_ALL)
        exchange->cut =
            parts_along(node, op == OP_ALL_TO_ALL ? KEY_SPLIT_DIMENSION : KEY_SCATTER_DIMENSION,
                        operand.rank, size);
    if (op == OP_ALL_GATHER || op == OP_ALL_TO_ALL)
        exchange->joined =
            parts_along(node, op == OP_ALL_TO_ALL ? KEY_CONCAT_DIMENSION : KEY_ALL_GATHER_DIM,
                        operand.rank, size);
    for (int d = 0; d < operand.rank; d++)
        if (operand.dims[d] % exchange->cut.items[d] ||
            result.dims[d] % exchange->joined.items[d] ||
            operand.dims[d] / exchange->cut.items[d] != result.dims[d] / exchange->joined.items[d])
            return false;
    return true;
}

static Value *empty_result(Builder *b, const Value *x, const Exchange *exchange)
{
    Dims shape = type_dims(x->type);
    FOR_EACH (cut, exchange->cut)
        shape.items[cut_at] = shape.items[cut_at] / cut * exchange->joined.items[cut_at];
    return build_fill(b, build_number(b, type_scalar(x->type.element), 0), shape);
}

static Status check_teams(Global *g, const Node *node, Rows teams, bool *is_regular)
{
    int members = 0;
    bool is_ragged = false;
    FOR_EACH (team, teams) {
        members += team.count;
        is_ragged |= team.count != teams.items[0].count;
    }
    bool may_leave_out = node->op == OP_COLLECTIVE_PERMUTE || node->op == OP_COLLECTIVE_BROADCAST;
    if (!may_leave_out && members != fleet_size(&g->fleet))
        return fail_at(g->error, ERR_INVALID, node, "its teams hold %d of the program's %d devices",
                       members, fleet_size(&g->fleet));
    if (is_ragged && node->op != OP_ALL_REDUCE && !may_leave_out)
        return fail_at(g->error, ERR_INVALID, node, "its teams differ in size");
    *is_regular =
        !is_ragged && (members == fleet_size(&g->fleet) || !members || teams.items[0].count > 1);
    return OK;
}

Status normalise_collective(Partitioner *p, const Node *node, Values operands, Values *results)
{
    Global *g = p->g;
    Builder *b = &p->builder;
    Op op = node->op;
    Exchange exchange = {op, .combiner = node->regions.count ? collective_combiner(node) : OP_ADD};
    if (op == OP_COLLECTIVE_GATHER || op == OP_COLLECTIVE_SCATTER)
        return fail_at(g->error, ERR_INVALID, node, "only Plait's own partitioner may use it");
    exchange.root = (int)node_int(node, KEY_ROOT);
    Rows teams = {0};
    bool is_regular;
    TRY(find_teams(g, node, &teams));
    TRY(check_teams(g, node, teams, &is_regular));
    if (exchange.combiner == OP_COUNT && !is_regular)
        return fail_at(g->error, ERR_UNSUPPORTED, node,
                       "a combiner of several operations needs teams of one size");
    int size = teams.count ? teams.items[0].count : 1;
    exchange.devices = teams_of_size(g, teams, size);
    FOR_EACH (x, operands) {
        if (!find_parts(node, x_at, size, &exchange))
            return fail_at(g->error, ERR_INVALID, node, "result %d does not suit teams of %d", x_at,
                           size);
        Element element = node_result(node, x_at)->type.element;
        x = element == x->type.element ? x : build_convert(b, x, element);
        if (exchange.combiner == OP_COUNT)
            exchange.region = copy_scalar_region(p, node->regions.items[0]);
        if (!teams.count || !type_count(x->type))
            x = empty_result(b, x, &exchange);
        else if (!is_regular)
            x = exchange_by_size(p, x, exchange, teams);
        else if (size > 1)
            x = build_exchange(b, x, exchange);
        vec_push(g->scratch, results, x);
    }
    return OK;
}

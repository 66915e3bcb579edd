/* Operations between devices. How many devices there are is not known here, so the runtime must
 * still hold the groups, and the extents that follow from their size, against its own. */
#include "base/hash.h"
#include "base/table.h"
#include "ir/verify/rules.h"

enum { MOST_DEVICES = 1 << 20, NO_DEVICE = -1 };

static bool same_device(const void *entry, const void *key)
{
    return load_integer(ELEMENT_I64, entry) == load_integer(ELEMENT_I64, key);
}

static Status take_device_matrix(const Check *check, Key key, const Literal **matrix)
{
    const Attr *attr = attrs_find(check->node->attrs, key);
    REQUIRE(check, attr, "`%s` is missing", key_name(key));
    Type type = attr->literal.type;
    REQUIRE(check, type.element == ELEMENT_I64 && type.rank == 2, "`%s` should be a matrix of i64",
            key_name(key));
    REQUIRE(check, type_count(type) <= MOST_DEVICES, "`%s` names more than %d devices",
            key_name(key), MOST_DEVICES);
    *matrix = &attr->literal;
    return OK;
}

/* Every `step`-th item, from `first`, is a different device. Groups may be padded. */
static Status require_distinct(const Check *check, Key key, const Literal *matrix, int first,
                               int step)
{
    Table seen = {0};
    for (int64_t at = first; at < type_count(matrix->type); at += step) {
        const void *item = literal_at(matrix, at);
        int64_t device = load_integer(ELEMENT_I64, item);
        if (device == NO_DEVICE && key == KEY_REPLICA_GROUPS)
            continue;
        REQUIRE(check, device >= 0 && device < MOST_DEVICES, "`%s` holds device %" PRId64,
                key_name(key), device);
        uint64_t hash = hash_word(0, (uint64_t)device);
        REQUIRE(check, !table_find(&seen, hash, same_device, item),
                "`%s` holds device %" PRId64 " twice", key_name(key), device);
        table_add(check->scratch, &seen, hash, (void *)item);
    }
    return OK;
}

static Status require_collective(const Check *check)
{
    const Node *node = check->node;
    const Literal *groups;
    REQUIRE(check, node->operands.count, "expected at least 1 operand");
    TRY(require_count(check, "result", node->results.count, node->operands.count));
    REQUIRE(check, !node_int(node, KEY_USE_GLOBAL_DEVICE_IDS) || node_int(node, KEY_CHANNEL_ID) > 0,
            "`use_global_device_ids` needs a positive `channel_id`");
    TRY(take_device_matrix(check, KEY_REPLICA_GROUPS, &groups));
    if (attrs_find(node->attrs, KEY_ROOT))
        TRY(require_range(check, KEY_ROOT, 0, groups->type.dims[1] - 1));
    return require_distinct(check, KEY_REPLICA_GROUPS, groups, 0, 1);
}

/* `whole` is some number of `part`s, end to end along the axis under `key`. */
static Status require_tiling(const Check *check, Key key, Type part, Type whole)
{
    TRY(require_axis(check, key, part.rank));
    REQUIRE(check, part.rank == whole.rank, "an operand and its result differ in rank");
    for (int d = 0; d < part.rank; d++) {
        bool is_tiled = d == node_int(check->node, key) && part.dims[d] && whole.dims[d];
        REQUIRE(check, is_tiled ? whole.dims[d] % part.dims[d] == 0 : whole.dims[d] == part.dims[d],
                "extents %" PRId64 " and %" PRId64 " do not go together on axis %d", part.dims[d],
                whole.dims[d], d);
    }
    return OK;
}

Status verify_device_id(const Check *check)
{
    return require_result(check, 0, type_scalar(ELEMENT_U32));
}

Status verify_all_gather(const Check *check)
{
    TRY(require_collective(check));
    for (int at = 0; at < check->node->operands.count; at++) {
        Type operand = operand_type(check, at), result = result_type(check, at);
        TRY(require_tiling(check, KEY_ALL_GATHER_DIM, operand, result));
        TRY(require_result(check, at, type_with_element(result, operand.element)));
    }
    return OK;
}

Status verify_all_reduce(const Check *check)
{
    TRY(require_collective(check));
    for (int at = 0; at < check->node->operands.count; at++) {
        TRY(require_combiner(check, 0, values_span(check->node->operands, at, 1)));
        TRY(require_result(
            check, at, type_with_element(operand_type(check, at), combined_element(check, 0, 0))));
    }
    return OK;
}

Status verify_all_to_all(const Check *check)
{
    const Node *node = check->node;
    TRY(require_collective(check));
    TRY(require_range(check, KEY_SPLIT_COUNT, 1, MOST_DEVICES));
    int64_t pieces = node_int(node, KEY_SPLIT_COUNT);
    Type groups = attrs_find(node->attrs, KEY_REPLICA_GROUPS)->literal.type;
    REQUIRE(check, !type_count(groups) || groups.dims[1] == pieces,
            "`split_count` should be the size of a group");
    for (int at = 0; at < node->operands.count; at++) {
        Shape shape = shape_of(operand_type(check, at));
        TRY(require_axis(check, KEY_SPLIT_DIMENSION, shape.rank));
        TRY(require_axis(check, KEY_CONCAT_DIMENSION, shape.rank));
        int64_t *split = &shape.dims[node_int(node, KEY_SPLIT_DIMENSION)];
        int64_t *joined = &shape.dims[node_int(node, KEY_CONCAT_DIMENSION)];
        REQUIRE(check, *split % pieces == 0,
                "`split_count` does not divide the axis that is split");
        *split /= pieces;
        REQUIRE(check, *joined <= MAX_ELEMENTS / pieces, "the joined axis is too long");
        *joined *= pieces;
        TRY(require_result(check, at, shaped(operand_type(check, at).element, &shape)));
    }
    return OK;
}

Status verify_reduce_scatter(const Check *check)
{
    TRY(require_collective(check));
    for (int at = 0; at < check->node->operands.count; at++) {
        Type result = result_type(check, at);
        TRY(require_tiling(check, KEY_SCATTER_DIMENSION, result, operand_type(check, at)));
        TRY(require_combiner(check, 0, values_span(check->node->operands, at, 1)));
        TRY(require_result(check, at, type_with_element(result, combined_element(check, 0, 0))));
    }
    return OK;
}

Status verify_collective_scatter(const Check *check)
{
    TRY(require_collective(check));
    for (int at = 0; at < check->node->operands.count; at++) {
        Type operand = operand_type(check, at), result = result_type(check, at);
        TRY(require_tiling(check, KEY_SCATTER_DIMENSION, result, operand));
        TRY(require_result(check, at, type_with_element(result, operand.element)));
    }
    return OK;
}

Status verify_collective_broadcast(const Check *check)
{
    TRY(require_collective(check));
    return require_like(check, "result", check->node->results, check->node->operands);
}

Status verify_collective_permute(const Check *check)
{
    const Literal *pairs;
    REQUIRE(check, check->node->operands.count, "expected at least 1 operand");
    TRY(take_device_matrix(check, KEY_SOURCE_TARGET_PAIRS, &pairs));
    REQUIRE(check, pairs->type.dims[1] == 2, "`source_target_pairs` should have 2 columns");
    TRY(require_distinct(check, KEY_SOURCE_TARGET_PAIRS, pairs, 0, 2));
    TRY(require_distinct(check, KEY_SOURCE_TARGET_PAIRS, pairs, 1, 2));
    return require_like(check, "result", check->node->results, check->node->operands);
}

Status verify_sharding_group(const Check *check)
{
    REQUIRE(check, attrs_find(check->node->attrs, KEY_GROUP_ID), "`group_id` is missing");
    return OK;
}

/* The shapes follow from the shardings, which the shard pass reads and checks. */
Status verify_manual_computation(const Check *check)
{
    const Node *node = check->node;
    const Region *body = node->regions.items[0];
    TRY(require_count(check, "parameter", body->parameters.count, node->operands.count));
    return require_count(check, "result", node->results.count, body->results.count);
}

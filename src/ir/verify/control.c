/* Calls, loops, branches, tuples, and operations ordered by tokens. */
#include "ir/verify/rules.h"

Status verify_call(const Check *check)
{
    const Region *body = check->callee->body;
    TRY(require_like(check, "operand", check->node->operands, body->parameters));
    return require_like(check, "result", check->node->results, body->results);
}

Status verify_while(const Check *check)
{
    const Node *node = check->node;
    const Region *condition = node->regions.items[0], *body = node->regions.items[1];
    TRY(require_like(check, "condition parameter", condition->parameters, node->operands));
    TRY(require_count(check, "condition result", condition->results.count, 1));
    TRY(require_type(check, "condition result", 0, condition->results.items[0]->type,
                     type_scalar(ELEMENT_BOOL)));
    TRY(require_like(check, "body parameter", body->parameters, node->operands));
    TRY(require_like(check, "body result", body->results, node->operands));
    return require_like(check, "result", node->results, node->operands);
}

Status verify_branches(const Check *check)
{
    const Node *node = check->node;
    TRY(require_operand(check, 0, type_scalar(node->op == OP_IF ? ELEMENT_BOOL : ELEMENT_I32)));
    REQUIRE(check, node->regions.count, "expected at least 1 branch");
    FOR_EACH (branch, node->regions) {
        TRY(require_count(check, "branch parameter", branch->parameters.count, 0));
        TRY(require_like(check, "branch result", branch->results, node->results));
    }
    return OK;
}

Status verify_tuple(const Check *check)
{
    Type tuple = result_type(check, 0);
    REQUIRE(check, tuple.element == ELEMENT_TUPLE, "the result should be a tuple");
    TRY(require_count(check, "operand", check->node->operands.count, tuple.member_count));
    for (int at = 0; at < tuple.member_count; at++)
        TRY(require_operand(check, at, tuple.members[at]));
    return OK;
}

Status verify_get_tuple_element(const Check *check)
{
    Type tuple = operand_type(check, 0);
    TRY(require_range(check, KEY_INDEX, 0, tuple.member_count - 1));
    return require_result(check, 0, tuple.members[node_int(check->node, KEY_INDEX)]);
}

Status verify_barrier(const Check *check)
{
    return require_like(check, "result", check->node->results, check->node->operands);
}

Status verify_token_result(const Check *check)
{
    return require_result(check, 0, type_scalar(ELEMENT_TOKEN));
}

static Status require_token_last(const Check *check, const char *what, Values values)
{
    REQUIRE(check, values.count && vec_last(values)->type.element == ELEMENT_TOKEN,
            "the last %s should be a token", what);
    return OK;
}

Status verify_send(const Check *check)
{
    TRY(require_token_last(check, "operand", check->node->operands));
    return verify_token_result(check);
}

Status verify_receive(const Check *check)
{
    TRY(require_count(check, "operand", check->node->operands.count, 1));
    TRY(require_token_last(check, "operand", check->node->operands));
    return require_token_last(check, "result", check->node->results);
}

/* A custom call's results count as one tuple, as do its operands. */
static Type tuple_of(const Check *check, Values values)
{
    Type *members = NEW_ARRAY(check->scratch, Type, values.count);
    for (int at = 0; at < values.count; at++)
        members[at] = values.items[at]->type;
    return (Type){ELEMENT_TUPLE, .member_count = values.count, .members = members};
}

static bool is_layout_of(const Attr *layout, Type type)
{
    const Literal *axes = &layout->literal;
    if (layout->kind != ATTR_LITERAL || axes->type.element != ELEMENT_I64 || axes->type.rank != 1 ||
        axes->type.dims[0] != type.rank)
        return false;
    AxisSet seen = 0;
    for (int d = 0; d < type.rank; d++) {
        int64_t axis = load_integer(ELEMENT_I64, literal_at(axes, d));
        if (axis < 0 || axis >= type.rank || has_axis(seen, (int)axis))
            return false;
        seen |= (AxisSet)1 << axis;
    }
    return true;
}

static Status require_layouts(const Check *check, Key key, Type all)
{
    const Attr *layouts = attrs_find(check->node->attrs, key);
    if (!layouts || !layouts->members.count)
        return OK;
    REQUIRE(check, layouts->members.count == all.member_count, "`%s` should have length %d, not %d",
            key_name(key), all.member_count, layouts->members.count);
    for (int at = 0; at < all.member_count; at++)
        REQUIRE(check, is_layout_of(&layouts->members.items[at], all.members[at]),
                "item %d of `%s` is not a permutation of %d axes", at, key_name(key),
                all.members[at].rank);
    return OK;
}

/* Steps into `*type` by the indices that the alias holds under `name`, if any. */
static Status follow_indices(const Check *check, const Attr *alias, const char *name, Type *type)
{
    const Attr *field = attrs_named(alias->members, name);
    if (!field)
        return OK;
    REQUIRE(check, field->kind == ATTR_INT || field->kind == ATTR_INTS, "`%s` should be integers",
            name);
    Ints indices = field->kind == ATTR_INT ? (Ints){&field->integer, 1} : field->ints;
    FOR_EACH (index, indices) {
        REQUIRE(check, index >= 0 && index < type->member_count,
                "`%s` holds %" PRId64 ", which is out of range", name, index);
        *type = type->members[index];
    }
    return OK;
}

static Status require_alias(const Check *check, const Attr *alias, Type operand, Type output)
{
    const Attr *index = alias->kind == ATTR_DICT ? attrs_named(alias->members, "operand_index") : 0;
    REQUIRE(check, index && index->kind == ATTR_INT, "an alias should have an `operand_index`");
    TRY(follow_indices(check, alias, "operand_index", &operand));
    TRY(follow_indices(check, alias, "operand_tuple_indices", &operand));
    TRY(follow_indices(check, alias, "output_tuple_indices", &output));
    REQUIRE(check, type_equal(operand, output), "an output of %s cannot alias an operand of %s",
            type_string(check->scratch, output), type_string(check->scratch, operand));
    return OK;
}

Status verify_custom_call(const Check *check)
{
    const Node *node = check->node;
    Type operands = tuple_of(check, node->operands), results = tuple_of(check, node->results);
    Type output = node->results.count == 1 ? result_type(check, 0) : results;
    TRY(require_layouts(check, KEY_OPERAND_LAYOUTS, operands));
    TRY(require_layouts(check, KEY_RESULT_LAYOUTS,
                        output.element == ELEMENT_TUPLE ? output : results));
    const Attr *aliases = attrs_find(node->attrs, KEY_OUTPUT_OPERAND_ALIASES);
    for (int at = 0; aliases && at < aliases->members.count; at++)
        TRY(require_alias(check, &aliases->members.items[at], operands, output));
    return OK;
}

/* One operation: its results' names, its name, the generic form, and the node that it becomes. */
#include "read/text/parser.h"

#include <inttypes.h>
#include <string.h>

typedef enum Role {
    ROLE_NODE,
    ROLE_RETURN,
    ROLE_CHECK,
    ROLE_DOT,
    ROLE_BROADCAST,
    ROLE_CUSTOM, /* a custom call of its own name */
} Role;

typedef struct Spelling {
    const char *name;
    Op op;
    Role role;
} Spelling;

/* The names that have no row in ops.def. */
static const Spelling spellings[] = {
    {"return", OP_COUNT, ROLE_RETURN},
    {"func.return", OP_COUNT, ROLE_RETURN},
    {"stablehlo.return", OP_COUNT, ROLE_RETURN},
    {"call", OP_CALL, ROLE_NODE},
    {"chlo.constant", OP_CONSTANT, ROLE_NODE},
    {"chlo.tan", OP_TAN, ROLE_NODE},
    {"stablehlo.dot", OP_DOT_GENERAL, ROLE_DOT},
    {"stablehlo.broadcast", OP_BROADCAST_IN_DIM, ROLE_BROADCAST},
    {"sdy.reshard", OP_SHARDING_CONSTRAINT, ROLE_NODE},
    {"sdy.return", OP_COUNT, ROLE_RETURN},
    {"stablehlo.collective_reduce", OP_COLLECTIVE_REDUCE, ROLE_NODE},
    {"interpreter.run_parallel", OP_CUSTOM_CALL, ROLE_CUSTOM},
    {"check.expect_eq", OP_COUNT, ROLE_CHECK},
    {"check.expect_eq_const", OP_COUNT, ROLE_CHECK},
    {"check.expect_almost_eq", OP_COUNT, ROLE_CHECK},
    {"check.expect_almost_eq_const", OP_COUNT, ROLE_CHECK},
    {"check.expect_close", OP_COUNT, ROLE_CHECK},
};

static Spelling find_spelling(Parser *parser, Span name)
{
    Op op = op_named(name.chars, name.length);
    if (op != OP_COUNT)
        return (Spelling){op_name(op), op, ROLE_NODE};
    for (int at = 0; at < COUNT_OF(spellings); at++)
        if (span_is(name, spellings[at].name))
            return spellings[at];
    parser_refuse(parser, "the operation is not supported");
}

static void parse_generic_form(Parser *parser, Draft *draft)
{
    parse_operand_group(parser, draft);
    if (lex_accept(parser, "<")) {
        parse_dictionary(parser, &draft->attrs);
        lex_expect(parser, ">");
    }
    if (lex_accept(parser, "("))
        while (lex_item(parser, draft->regions.count, ")"))
            vec_push(parser->arena, &draft->regions, parse_region(parser, (Parameters){0}));
    parse_signature(parser, draft);
}

static void parse_return(Parser *parser, Draft *draft)
{
    if (lex_peek(parser) != '%')
        return;
    do
        vec_push(parser->arena, &draft->operands, parse_use(parser));
    while (lex_accept(parser, ","));
    lex_expect(parser, ":");
    draft->operand_types = parse_types(parser);
}

static void check_operand_types(Parser *parser, const Draft *draft)
{
    if (draft->operand_types.count && draft->operand_types.count != draft->operands.count)
        parser_fail(parser, "%.*s has %d operands but %d operand types", SHOWN(draft->name),
                    draft->operands.count, draft->operand_types.count);
    for (int at = 0; at < draft->operand_types.count; at++) {
        Type actual = draft->operands.items[at]->type, stated = draft->operand_types.items[at];
        if (!type_equal(actual, stated))
            parser_fail(parser, "operand %d of %.*s is %s, but is written as %s", at,
                        SHOWN(draft->name), type_string(parser->scratch, actual),
                        type_string(parser->scratch, stated));
    }
}

static void require_counts(Parser *parser, const Draft *draft, int operands, int results)
{
    if (draft->operands.count != operands || draft->result_types.count != results)
        parser_fail(parser, "%.*s takes %d operands and gives %d results", SHOWN(draft->name),
                    operands, results);
}

static void set_default(Parser *parser, Draft *draft, const char *name, Attr attr)
{
    if (!attrs_named(draft->attrs, name))
        vec_push(parser->arena, &draft->attrs, attr_with_name(name, attr));
}

static Attr take_attribute(Parser *parser, Draft *draft, const char *name)
{
    for (int at = 0; at < draft->attrs.count; at++) {
        Attr attr = draft->attrs.items[at];
        if (strcmp(attr.name, name) == 0) {
            draft->attrs.items[at] = draft->attrs.items[--draft->attrs.count];
            return attr;
        }
    }
    parser_fail(parser, "%.*s needs the attribute %s", SHOWN(draft->name), name);
}

static Values add_node(Parser *parser, const Draft *draft)
{
    Node *node = region_add_node(parser->module, draft->parent, draft->op, draft->location);
    node->operands = draft->operands;
    node->attrs = normalize_attributes(parser, draft->attrs);
    FOR_EACH (region, draft->regions)
        vec_push(parser->arena, &node->regions, region);
    FOR_EACH (type, draft->result_types)
        node_add_result(parser->module, node, type);
    return node->results;
}

/* The check dialect's defaults differ from those of the custom calls, so they are spelt out. */
static void rewrite_check(Parser *parser, Draft *draft, const char *name)
{
    const char *suffix = strstr(name, "_const");
    if (suffix) {
        Draft constant = {.op = OP_CONSTANT, .parent = draft->parent, .location = draft->location};
        Attr value = take_attribute(parser, draft, "value");
        if (value.kind != ATTR_LITERAL)
            parser_fail(parser, "%s needs a dense tensor", name);
        draft_set(parser, &constant, KEY_VALUE, value);
        vec_push(parser->scratch, &constant.result_types, value.literal.type);
        vec_push(parser->arena, &draft->operands, add_node(parser, &constant).items[0]);
        name = arena_string(parser->scratch, name, (size_t)(suffix - name));
    }
    require_counts(parser, draft, 2, 0);
    draft->op = OP_CUSTOM_CALL;
    draft_set(parser, draft, KEY_CALL_TARGET_NAME, attr_string(parser->arena, KEY_OTHER, name));
    draft_set(parser, draft, KEY_HAS_SIDE_EFFECT, attr_int(KEY_OTHER, 1));
    if (strcmp(name, "check.expect_almost_eq") == 0)
        set_default(parser, draft, "tolerance",
                    (Attr){.kind = ATTR_FLOAT, .element = ELEMENT_F64, .real = 1e-4});
    if (strcmp(name, "check.expect_close") == 0)
        set_default(parser, draft, "max_ulp_difference", attr_int(KEY_OTHER, 1));
}

static void set_range(Parser *parser, Draft *draft, Key key, int first, int count)
{
    int64_t axes[MAX_RANK];
    for (int at = 0; at < count; at++)
        axes[at] = first + at;
    draft_set(parser, draft, key, attr_ints(parser->arena, key, axes, count));
}

static void rewrite_dot(Parser *parser, Draft *draft)
{
    require_counts(parser, draft, 2, 1);
    int last = draft->operands.items[0]->type.rank - 1;
    set_range(parser, draft, KEY_LHS_CONTRACTING_DIMENSIONS, last, 1);
    set_range(parser, draft, KEY_RHS_CONTRACTING_DIMENSIONS, 0, 1);
}

static void rewrite_broadcast(Parser *parser, Draft *draft)
{
    require_counts(parser, draft, 1, 1);
    take_attribute(parser, draft, "broadcast_sizes");
    int rank = draft->operands.items[0]->type.rank;
    int added = draft->result_types.items[0].rank - rank;
    set_range(parser, draft, KEY_BROADCAST_DIMENSIONS, added, rank);
}

static Values commit(Parser *parser, Draft *draft, Spelling spelling)
{
    check_operand_types(parser, draft);
    switch (spelling.role) {
    case ROLE_RETURN: draft->parent->results = draft->operands; return (Values){0};
    case ROLE_CHECK: rewrite_check(parser, draft, spelling.name); break;
    case ROLE_DOT: rewrite_dot(parser, draft); break;
    case ROLE_BROADCAST: rewrite_broadcast(parser, draft); break;
    case ROLE_CUSTOM:
        draft_set(parser, draft, KEY_CALL_TARGET_NAME,
                  attr_string(parser->arena, KEY_OTHER, spelling.name));
        break;
    case ROLE_NODE: break;
    }
    const Attr *dynamic = attrs_named(draft->attrs, "has_dynamic_root");
    if (draft->op == OP_COLLECTIVE_BROADCAST && dynamic && dynamic->kind == ATTR_INT &&
        dynamic->integer)
        return expand_dynamic_root(parser, draft);
    if (draft->op == OP_COLLECTIVE_REDUCE && dynamic)
        parser_refuse(parser, "a reduction to a dynamic root is not supported");
    /* The one default of a dimension that is not zero. */
    if (draft->op == OP_SORT)
        set_default(parser, draft, "dimension", attr_int(KEY_OTHER, -1));
    return add_node(parser, draft);
}

typedef struct ResultGroup {
    Span name;
    int count;
} ResultGroup;

typedef VEC(ResultGroup) ResultGroups;

static ResultGroups parse_result_names(Parser *parser)
{
    ResultGroups groups = {0};
    while (lex_item(parser, groups.count, "=")) {
        Span name = lex_name(parser, "%");
        int64_t count = lex_accept(parser, ":") ? parse_integer(parser) : 1;
        if (count < 1 || count > INT32_MAX)
            parser_fail(parser, "%" PRId64 " is not a count of results", count);
        vec_push(parser->scratch, &groups, (ResultGroup){name, (int)count});
    }
    return groups;
}

static void name_results(Parser *parser, Span operation, ResultGroups groups, Values results)
{
    int64_t named = 0;
    FOR_EACH (group, groups)
        named += group.count;
    if (named && named != results.count)
        parser_fail(parser, "%.*s has %d results, but %" PRId64 " are named", SHOWN(operation),
                    results.count, named);
    Value *const *next = results.items;
    FOR_EACH (group, groups) {
        define_values(parser, group.name, next, group.count);
        next += group.count;
    }
}

bool parse_operation(Parser *parser, Region *region)
{
    ResultGroups groups = lex_peek(parser) == '%' ? parse_result_names(parser) : (ResultGroups){0};
    bool is_generic = lex_peek(parser) == '"';
    const char *outer = parser->operation;
    parser->operation = parser->at;
    Draft draft = {.parent = region, .location = parser_position(parser, parser->at)};
    draft.name = is_generic ? lex_string(parser) : lex_word(parser);
    Spelling spelling = find_spelling(parser, draft.name);
    draft.op = spelling.op;
    if (is_generic)
        parse_generic_form(parser, &draft);
    else if (spelling.role == ROLE_RETURN)
        parse_return(parser, &draft);
    else
        parse_pretty_form(parser, &draft);
    draft.location = parse_trailing_location(parser, draft.location);

    /* Faults in the whole are reported at its name. */
    const char *end = parser->at;
    parser->at = parser->operation;
    name_results(parser, draft.name, groups, commit(parser, &draft, spelling));
    parser->at = end;
    parser->operation = outer;
    return spelling.role != ROLE_RETURN;
}

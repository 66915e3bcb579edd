/* The pretty forms of Shardy's operations. Attributes get the text that the generic form has. */
#include "ir/annotate.h"
#include "read/text/parser.h"

/* What stands in the next brackets, between `before` and `after`. */
static Attr take_bracketed(Parser *parser, const char *opening, const char *before,
                           const char *after)
{
    if (lex_peek(parser) != opening[0])
        parser_expected(parser, arena_printf(parser->scratch, "`%s`", opening));
    const char *start = parser->at;
    lex_skip(parser);
    Text text = {.arena = parser->scratch};
    text_add(&text, before);
    text_append(&text, start, (size_t)(parser->at - start));
    text_add(&text, after);
    return attr_string(parser->arena, KEY_OTHER, text_string(&text));
}

static void expect_keyword(Parser *parser, Key key)
{
    lex_expect(parser, key_name(key));
    lex_expect(parser, "=");
}

static void parse_manual_computation(Parser *parser, Draft *draft)
{
    parse_operand_group(parser, draft);
    static const Key lists[] = {KEY_IN_SHARDINGS, KEY_OUT_SHARDINGS};
    for (int at = 0; at < COUNT_OF(lists); at++) {
        expect_keyword(parser, lists[at]);
        draft_set(parser, draft, lists[at],
                  take_bracketed(parser, "[", "#sdy.sharding_per_value<", ">"));
    }
    expect_keyword(parser, KEY_MANUAL_AXES);
    draft_set(parser, draft, KEY_MANUAL_AXES, take_bracketed(parser, "{", "#sdy<manual_axes", ">"));
    Parameters parameters = {0};
    lex_expect(parser, "(");
    while (lex_item(parser, parameters.count, ")"))
        vec_push(parser->scratch, &parameters, parse_parameter(parser, NULL));
    vec_push(parser->arena, &draft->regions, parse_region(parser, parameters));
}

static int64_t parse_direction(Parser *parser)
{
    static const char *const names[] = {"NONE", "FORWARD", "BACKWARD", "BOTH"};
    for (int at = 0; at < COUNT_OF(names); at++)
        if (lex_accept(parser, names[at]))
            return at;
    parser_expected(parser, "NONE, FORWARD, BACKWARD or BOTH");
}

void parse_shardy_operation(Parser *parser, Draft *draft)
{
    if (draft->op == OP_MANUAL_COMPUTATION)
        parse_manual_computation(parser, draft);
    else
        vec_push(parser->arena, &draft->operands, parse_use(parser));
    if (draft->op == OP_SHARDING_CONSTRAINT) {
        draft_set(parser, draft, KEY_SHARDING, take_bracketed(parser, "<", "#sdy.sharding", ""));
    } else if (draft->op != OP_MANUAL_COMPUTATION) {
        Key key = draft->op == OP_SHARDING_GROUP ? KEY_GROUP_ID : KEY_ALLOWED_DIRECTION;
        expect_keyword(parser, key);
        int64_t value = key == KEY_GROUP_ID ? parse_integer(parser) : parse_direction(parser);
        draft_set(parser, draft, key, attr_int(KEY_OTHER, value));
    }
    parse_signature(parser, draft);
    if (draft->op == OP_SHARDING_GROUP)
        draft->result_types.count = 0;
}

bool accept_mesh(Parser *parser)
{
    const char *name;
    Attr mesh;
    if (lex_accept(parser, "sdy.mesh")) {
        name = lex_symbol(parser).chars;
        lex_expect(parser, "=");
        mesh = take_bracketed(parser, "<", "#sdy.mesh", "");
    } else if (lex_accept(parser, "\"sdy.mesh\"")) {
        Attrs properties = {0};
        lex_expect(parser, "(");
        lex_expect(parser, ")");
        lex_expect(parser, "<");
        parse_dictionary(parser, &properties);
        lex_expect(parser, ">");
        const Attr *symbol = attrs_named(properties, "sym_name");
        const Attr *axes = attrs_named(properties, "mesh");
        if (!symbol || !axes || symbol->kind != ATTR_STRING || axes->kind != ATTR_STRING)
            parser_fail(parser, "sdy.mesh needs a sym_name and a mesh");
        name = symbol->string.chars;
        mesh = *axes;
    } else {
        return false;
    }
    module_add_mesh(parser->module, name, mesh.string.chars);
    if (lex_peek(parser) == '{')
        lex_skip(parser);
    if (lex_accept(parser, ":"))
        parse_attribute(parser);
    parse_trailing_location(parser, (Location){0});
    return true;
}

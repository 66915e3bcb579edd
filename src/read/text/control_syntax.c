/* The pretty forms that hold regions: reduce and while. */
#include "read/text/parser.h"

/* (%a init: %x), (%b init: %y) gives the operands a, b, x, y. */
static void parse_reduce_operands(Parser *parser, Draft *draft)
{
    Values initial = {0};
    do {
        lex_expect(parser, "(");
        vec_push(parser->arena, &draft->operands, parse_use(parser));
        lex_expect(parser, "init");
        lex_expect(parser, ":");
        vec_push(parser->scratch, &initial, parse_use(parser));
        lex_expect(parser, ")");
    } while (lex_accept(parser, ","));
    FOR_EACH (value, initial)
        vec_push(parser->arena, &draft->operands, value);
}

/* reducer(%a: T, %x: T) (%b: U, %y: U) {...} has the parameters a, b, x, y. */
static Region *parse_reducer(Parser *parser)
{
    Parameters parameters = {0}, seconds = {0};
    lex_expect(parser, "reducer");
    while (lex_accept(parser, "(")) {
        vec_push(parser->scratch, &parameters, parse_parameter(parser, NULL));
        lex_expect(parser, ",");
        vec_push(parser->scratch, &seconds, parse_parameter(parser, NULL));
        lex_expect(parser, ")");
    }
    FOR_EACH (parameter, seconds)
        vec_push(parser->scratch, &parameters, parameter);
    return parse_region(parser, parameters);
}

static Op parse_applied_operation(Parser *parser)
{
    Span name = lex_word(parser);
    Op op = op_named(name.chars, name.length);
    if (op == OP_COUNT || op_info(op)->operand_count != 2)
        parser_fail(parser, "a reduction cannot apply %.*s", SHOWN(name));
    return op;
}

static Region *region_applying(Parser *parser, Op op, Type type, Location location)
{
    Region *region = NEW(parser->arena, Region);
    Node *node = region_add_node(parser->module, region, op, location);
    for (int side = 0; side < 2; side++)
        vec_push(parser->arena, &node->operands,
                 region_add_parameter(parser->module, region, type));
    vec_push(parser->arena, &region->results, node_add_result(parser->module, node, type));
    return region;
}

void parse_reduce(Parser *parser, Draft *draft)
{
    parse_reduce_operands(parser, draft);
    Op applied = lex_accept(parser, "applies") ? parse_applied_operation(parser) : OP_COUNT;
    lex_expect(parser, "across");
    lex_expect(parser, "dimensions");
    lex_expect(parser, "=");
    draft_set(parser, draft, KEY_DIMENSIONS, parse_attribute(parser));
    parse_signature(parser, draft);
    if (applied == OP_COUNT) {
        vec_push(parser->arena, &draft->regions, parse_reducer(parser));
        return;
    }
    draft->location = parse_trailing_location(parser, draft->location);
    Type scalar = type_scalar(draft->operands.items[0]->type.element);
    if (!element_is(scalar.element, CLASS_TENSOR))
        parser_fail(parser, "a reduction takes tensors");
    vec_push(parser->arena, &draft->regions,
             region_applying(parser, applied, scalar, draft->location));
}

/* (%i = %zero, %x = %start) : T, U cond {...} do {...} */
void parse_while(Parser *parser, Draft *draft)
{
    Parameters carried = {0};
    lex_expect(parser, "(");
    while (lex_item(parser, carried.count, ")")) {
        Span name = lex_name(parser, "%");
        lex_expect(parser, "=");
        Value *initial = parse_use(parser);
        vec_push(parser->arena, &draft->operands, initial);
        vec_push(parser->scratch, &carried, (Parameter){.name = name, .type = initial->type});
    }
    if (carried.count) {
        lex_expect(parser, ":");
        draft->operand_types = draft->result_types = parse_types(parser);
    }
    if (lex_accept(parser, "attributes"))
        parse_dictionary(parser, &draft->attrs);
    lex_expect(parser, "cond");
    vec_push(parser->arena, &draft->regions, parse_region(parser, carried));
    lex_expect(parser, "do");
    vec_push(parser->arena, &draft->regions, parse_region(parser, carried));
}

/* The pretty forms. Most are operands, then `keyword = value` clauses from one table, then a
 * signature; the rest have a function each. */
#include "read/text/parser.h"

#include <string.h>

void draft_set(Parser *parser, Draft *draft, Key key, Attr attr)
{
    vec_push(parser->arena, &draft->attrs, attr_with_name(key_name(key), attr));
}

static void parse_operand(Parser *parser, Draft *draft)
{
    vec_push(parser->arena, &draft->operands, parse_use(parser));
}

void parse_operand_group(Parser *parser, Draft *draft)
{
    lex_expect(parser, "(");
    for (int n = 0; lex_item(parser, n, ")"); n++)
        parse_operand(parser, draft);
}

/* With no arrow, the last type is the result's, and the others are implied. */
static void expand_short_signature(Parser *parser, Draft *draft, Types types)
{
    if (draft->op == OP_OPTIMIZATION_BARRIER) {
        draft->operand_types = draft->result_types = types;
        return;
    }
    bool is_check = draft->op == OP_COUNT && memcmp(draft->name.chars, "check.", 6) == 0;
    if (types.count > (draft->op == OP_SELECT || is_check ? 2 : 1))
        parser_expected(parser, "`->`");
    if (!is_check)
        vec_push(parser->scratch, &draft->result_types, vec_last(types));
    if (draft->op != OP_TUPLE && draft->op != OP_COMPLEX)
        for (int at = 0; at < draft->operands.count; at++)
            vec_push(parser->scratch, &draft->operand_types, at ? vec_last(types) : types.items[0]);
}

void parse_signature(Parser *parser, Draft *draft)
{
    if (lex_peek(parser) == '{')
        parse_dictionary(parser, &draft->attrs);
    lex_expect(parser, ":");
    bool is_function = lex_peek(parser) == '(';
    Types types = is_function ? parse_type_group(parser) : parse_types(parser);
    if (!is_function && !lex_sees(parser, "->")) {
        expand_short_signature(parser, draft, types);
        return;
    }
    lex_expect(parser, "->");
    draft->operand_types = types;
    draft->result_types = parse_type_group(parser);
}

typedef enum ClauseForm {
    FORM_INTEGER,     /* dim = 1 */
    FORM_ATTRIBUTE,   /* dims = [1, 0] */
    FORM_ENUMERATOR,  /* type = RFFT */
    FORM_ENUMERATORS, /* precision = [HIGH, HIGH] */
    FORM_PAIR,        /* batching_dims = [0] x [0] */
    FORM_FORMAT,      /* format = e5m10 */
    FORM_UNSIGNED,    /* max_ulp_difference = 3 */
    FORM_LAYOUT,      /* dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f] */
    FORM_GROUP,       /* window = {stride = [2], pad = [[1, 1]]} */
} ClauseForm;

typedef struct Clause {
    Op op;
    ClauseForm form;
    const char *keyword;
    const char *name, *second_name; /* in the generic form */
} Clause;

static const Clause clauses[] = {
    /* clang-format off */
    {OP_BROADCAST_IN_DIM,         FORM_ATTRIBUTE,   "dims",               "broadcast_dimensions", NULL},
    {OP_BROADCAST_IN_DIM,         FORM_ATTRIBUTE,   "sizes",              "broadcast_sizes", NULL},
    {OP_DYNAMIC_BROADCAST_IN_DIM, FORM_ATTRIBUTE,   "dims",               "broadcast_dimensions", NULL},
    {OP_CHOLESKY,                 FORM_ATTRIBUTE,   "lower",              "lower", NULL},
    {OP_CONCATENATE,              FORM_INTEGER,     "dim",                "dimension", NULL},
    {OP_CONVOLUTION,              FORM_LAYOUT,      "dim_numbers",        NULL, NULL},
    {OP_CONVOLUTION,              FORM_GROUP,       "window",             NULL, NULL},
    {OP_CONVOLUTION,              FORM_ATTRIBUTE,   "stride",             "window_strides", NULL},
    {OP_CONVOLUTION,              FORM_ATTRIBUTE,   "pad",                "padding", NULL},
    {OP_CONVOLUTION,              FORM_ATTRIBUTE,   "lhs_dilate",         "lhs_dilation", NULL},
    {OP_CONVOLUTION,              FORM_ATTRIBUTE,   "rhs_dilate",         "rhs_dilation", NULL},
    {OP_CONVOLUTION,              FORM_ATTRIBUTE,   "reverse",            "window_reversal", NULL},
    {OP_DOT_GENERAL,              FORM_PAIR,        "batching_dims",      "lhs_batching_dimensions", "rhs_batching_dimensions"},
    {OP_DOT_GENERAL,              FORM_PAIR,        "contracting_dims",   "lhs_contracting_dimensions", "rhs_contracting_dimensions"},
    {OP_DOT_GENERAL,              FORM_ENUMERATORS, "precision",          "precision_config", NULL},
    {OP_DOT_GENERAL,              FORM_ATTRIBUTE,   "algorithm",          "algorithm", NULL},
    {OP_DYNAMIC_IOTA,             FORM_INTEGER,     "dim",                "iota_dimension", NULL},
    {OP_DYNAMIC_SLICE,            FORM_ATTRIBUTE,   "sizes",              "slice_sizes", NULL},
    {OP_FFT,                      FORM_ENUMERATOR,  "type",               "fft_type", NULL},
    {OP_FFT,                      FORM_ATTRIBUTE,   "length",             "fft_length", NULL},
    {OP_GET_DIMENSION_SIZE,       FORM_INTEGER,     "dim",                "dimension", NULL},
    {OP_IOTA,                     FORM_INTEGER,     "dim",                "iota_dimension", NULL},
    {OP_PAD,                      FORM_ATTRIBUTE,   "low",                "edge_padding_low", NULL},
    {OP_PAD,                      FORM_ATTRIBUTE,   "high",               "edge_padding_high", NULL},
    {OP_PAD,                      FORM_ATTRIBUTE,   "interior",           "interior_padding", NULL},
    {OP_REDUCE_PRECISION,         FORM_FORMAT,      "format",             "exponent_bits", "mantissa_bits"},
    {OP_REVERSE,                  FORM_ATTRIBUTE,   "dims",               "dimensions", NULL},
    {OP_RNG,                      FORM_ENUMERATOR,  "distribution",       "rng_distribution", NULL},
    {OP_RNG_BIT_GENERATOR,        FORM_ENUMERATOR,  "algorithm",          "rng_algorithm", NULL},
    {OP_TOP_K,                    FORM_INTEGER,     "k",                  "k", NULL},
    {OP_TRANSPOSE,                FORM_ATTRIBUTE,   "dims",               "permutation", NULL},
    {OP_COUNT,                    FORM_ATTRIBUTE,   "tolerance",          "tolerance", NULL},
    {OP_COUNT,                    FORM_UNSIGNED,    "max_ulp_difference", "max_ulp_difference", NULL},
    {OP_COUNT,                    FORM_UNSIGNED,    "min_ulp_difference", "min_ulp_difference", NULL},
    /* clang-format on */
};

static void set_named(Parser *parser, Draft *draft, const char *name, Attr attr)
{
    vec_push(parser->arena, &draft->attrs, attr_with_name(name, attr));
}

static Attr parse_named_enumerator(Parser *parser, const char *name)
{
    return attr_int(KEY_OTHER, parse_enumerator(parser, key_named(name, strlen(name))));
}

static Attr parse_enumerators(Parser *parser, const char *name)
{
    Attr list = {.kind = ATTR_LIST};
    lex_expect(parser, "[");
    while (lex_item(parser, list.members.count, "]"))
        vec_push(parser->scratch, &list.members, parse_named_enumerator(parser, name));
    return list;
}

static Attr parse_lettered_integer(Parser *parser, char letter)
{
    if (lex_peek(parser) != letter)
        parser_expected(parser, "a format such as e5m10");
    parser->at++;
    return attr_int(KEY_OTHER, parse_integer(parser));
}

static Attr parse_unsigned(Parser *parser)
{
    Attr attr = {.kind = ATTR_INT, .element = ELEMENT_U64};
    parse_element(parser, ELEMENT_U64, &attr.integer);
    return attr;
}

static Attr parse_clause_value(Parser *parser, const Clause *clause)
{
    switch (clause->form) {
    case FORM_INTEGER: return attr_int(KEY_OTHER, parse_integer(parser));
    case FORM_ENUMERATOR: return parse_named_enumerator(parser, clause->name);
    case FORM_ENUMERATORS: return parse_enumerators(parser, clause->name);
    case FORM_FORMAT: return parse_lettered_integer(parser, 'e');
    case FORM_UNSIGNED: return parse_unsigned(parser);
    default: return parse_attribute(parser);
    }
}

static const Clause *parse_keyword(Parser *parser, const Draft *draft)
{
    for (int at = 0; at < COUNT_OF(clauses); at++) {
        if (clauses[at].op == draft->op && lex_accept(parser, clauses[at].keyword)) {
            lex_expect(parser, "=");
            return &clauses[at];
        }
    }
    parser_expected(parser, arena_printf(parser->scratch, "an operand or a keyword of %.*s",
                                         SHOWN(draft->name)));
}

static void parse_clause(Parser *parser, Draft *draft)
{
    const Clause *clause = parse_keyword(parser, draft);
    if (clause->form == FORM_LAYOUT) {
        parse_convolution_layout(parser, &draft->attrs);
    } else if (clause->form == FORM_GROUP) {
        parser_descend(parser);
        lex_expect(parser, "{");
        for (int n = 0; lex_item(parser, n, "}"); n++)
            parse_clause(parser, draft);
        parser_ascend(parser);
    } else {
        set_named(parser, draft, clause->name, parse_clause_value(parser, clause));
    }
    if (clause->form == FORM_PAIR) {
        lex_expect(parser, "x");
        set_named(parser, draft, clause->second_name, parse_attribute(parser));
    } else if (clause->form == FORM_FORMAT) {
        set_named(parser, draft, clause->second_name, parse_lettered_integer(parser, 'm'));
    }
}

static void parse_operands_and_clauses(Parser *parser, Draft *draft)
{
    if (lex_peek(parser) == ':' || lex_peek(parser) == '{')
        return;
    do {
        if (lex_peek(parser) == '%')
            parse_operand(parser, draft);
        else if (draft->op == OP_COUNT && lex_sees(parser, "dense"))
            draft_set(parser, draft, KEY_VALUE, parse_attribute(parser));
        else
            parse_clause(parser, draft);
    } while (lex_accept(parser, ","));
}

static void parse_constant(Parser *parser, Draft *draft)
{
    if (lex_peek(parser) == '{')
        parse_dictionary(parser, &draft->attrs);
    Attr value = parse_attribute(parser);
    if (value.kind != ATTR_LITERAL)
        parser_fail(parser, "a constant must be written as dense<...> : type");
    draft_set(parser, draft, KEY_VALUE, value);
    vec_push(parser->scratch, &draft->result_types, value.literal.type);
}

/* LT, %a, %b, FLOAT */
static void parse_comparison(Parser *parser, Draft *draft)
{
    int64_t direction = parse_enumerator(parser, KEY_COMPARISON_DIRECTION);
    draft_set(parser, draft, KEY_COMPARISON_DIRECTION, attr_int(KEY_OTHER, direction));
    while (lex_accept(parser, ",")) {
        if (lex_peek(parser) == '%')
            parse_operand(parser, draft);
        else
            draft_set(parser, draft, KEY_COMPARE_TYPE,
                      attr_int(KEY_OTHER, parse_enumerator(parser, KEY_COMPARE_TYPE)));
    }
}

/* %a [1:3, 0:8:2] */
static void parse_slice(Parser *parser, Draft *draft)
{
    int64_t starts[MAX_RANK], limits[MAX_RANK], strides[MAX_RANK];
    int rank = 0;
    parse_operand(parser, draft);
    lex_expect(parser, "[");
    for (; lex_item(parser, rank, "]"); rank++) {
        if (rank == MAX_RANK)
            parser_refuse(parser, "the rank is above the limit of %d", MAX_RANK);
        starts[rank] = parse_integer(parser);
        lex_expect(parser, ":");
        limits[rank] = parse_integer(parser);
        strides[rank] = lex_accept(parser, ":") ? parse_integer(parser) : 1;
    }
    draft_set(parser, draft, KEY_START_INDICES, attr_ints(parser->arena, KEY_OTHER, starts, rank));
    draft_set(parser, draft, KEY_LIMIT_INDICES, attr_ints(parser->arena, KEY_OTHER, limits, rank));
    draft_set(parser, draft, KEY_STRIDES, attr_ints(parser->arena, KEY_OTHER, strides, rank));
}

/* %a[1] */
static void parse_tuple_index(Parser *parser, Draft *draft)
{
    parse_operand(parser, draft);
    lex_expect(parser, "[");
    draft_set(parser, draft, KEY_INDEX, attr_int(KEY_OTHER, parse_integer(parser)));
    lex_expect(parser, "]");
}

/* What stands between the name and the signature. */
static void parse_head(Parser *parser, Draft *draft)
{
    switch (draft->op) {
    case OP_COMPARE: parse_comparison(parser, draft); break;
    case OP_SLICE: parse_slice(parser, draft); break;
    case OP_GET_TUPLE_ELEMENT: parse_tuple_index(parser, draft); break;
    case OP_CALL:
    case OP_CUSTOM_CALL:
        draft_set(parser, draft, draft->op == OP_CALL ? KEY_CALLEE : KEY_CALL_TARGET_NAME,
                  parse_attribute(parser));
        parse_operand_group(parser, draft);
        break;
    case OP_COMPOSITE:
        draft_set(parser, draft, KEY_NAME, parse_attribute(parser));
        parse_operands_and_clauses(parser, draft);
        break;
    case OP_CONVOLUTION:
        parse_operand_group(parser, draft);
        parse_operands_and_clauses(parser, draft);
        break;
    case OP_TOP_K:
        lex_expect(parser, "(");
        parse_operands_and_clauses(parser, draft);
        lex_expect(parser, ")");
        break;
    default: parse_operands_and_clauses(parser, draft); break;
    }
}

static void parse_check(Parser *parser, Draft *draft)
{
    parse_operands_and_clauses(parser, draft);
    if (!attrs_named(draft->attrs, "value"))
        parse_signature(parser, draft);
    else if (lex_peek(parser) == '{')
        parse_dictionary(parser, &draft->attrs);
}

void parse_pretty_form(Parser *parser, Draft *draft)
{
    if (draft->op == OP_OPTIMIZATION_BARRIER) {
        if (lex_peek(parser) == '{')
            parse_dictionary(parser, &draft->attrs);
        if (lex_accept(parser, "()"))
            return;
    }
    switch (draft->op) {
    case OP_CONSTANT: parse_constant(parser, draft); break;
    case OP_REDUCE: parse_reduce(parser, draft); break;
    case OP_WHILE: parse_while(parser, draft); break;
    case OP_SHARDING_CONSTRAINT:
    case OP_SHARDING_GROUP:
    case OP_PROPAGATION_BARRIER:
    case OP_MANUAL_COMPUTATION: parse_shardy_operation(parser, draft); break;
    case OP_COUNT: parse_check(parser, draft); break;
    default:
        parse_head(parser, draft);
        parse_signature(parser, draft);
        break;
    }
}

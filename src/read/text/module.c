/* The outside of a program: aliases, the module and its functions. */
#include "read/read.h"
#include "read/text/parser.h"

#include <string.h>

typedef VEC(Attrs) AttrSets;

/* NULL when every set is empty. */
static Attrs *keep_sets(Parser *parser, AttrSets sets)
{
    FOR_EACH (set, sets)
        if (set.count)
            return COPY_ARRAY(parser->arena, sets.items, sets.count);
    return NULL;
}

static void check_declared(Parser *parser, const Function *function, const char *what,
                           Values values, const Type *declared, int count)
{
    const char *resume = parser->at;
    parser->at = parser->operation;
    if (values.count != count)
        parser_fail(parser, "@%s declares %d %ss but has %d", function->name, count, what,
                    values.count);
    for (int at = 0; at < count; at++)
        if (!type_equal(values.items[at]->type, declared[at]))
            parser_fail(parser, "%s %d of @%s is declared as %s but is %s", what, at,
                        function->name, type_string(parser->scratch, declared[at]),
                        type_string(parser->scratch, values.items[at]->type));
    parser->at = resume;
}

static Types parse_declared_results(Parser *parser, AttrSets *sets)
{
    Types types = {0};
    if (!lex_accept(parser, "->"))
        return types;
    if (!lex_accept(parser, "("))
        return parse_type_group(parser);
    while (lex_item(parser, types.count, ")")) {
        vec_push(parser->scratch, &types, parse_type(parser));
        vec_push(parser->scratch, sets, (Attrs){0});
        if (lex_peek(parser) == '{')
            parse_dictionary(parser, &vec_last(*sets));
    }
    return types;
}

static Function *parse_pretty_function(Parser *parser, Location location)
{
    bool is_hidden = lex_accept(parser, "private") || lex_accept(parser, "nested");
    if (!is_hidden)
        lex_accept(parser, "public");
    Function *function = module_add_function(parser->module, lex_symbol(parser).chars, location);
    function->is_public = !is_hidden;

    Parameters parameters = {0};
    AttrSets parameter_sets = {0}, result_sets = {0};
    lex_expect(parser, "(");
    if (sees_type(parser))
        parser_refuse(parser, "@%s has no body", function->name);
    while (lex_item(parser, parameters.count, ")")) {
        vec_push(parser->scratch, &parameter_sets, (Attrs){0});
        vec_push(parser->scratch, &parameters, parse_parameter(parser, &vec_last(parameter_sets)));
        vec_push(parser->arena, &function->parameter_names, vec_last(parameters).given_name);
    }
    Types results = parse_declared_results(parser, &result_sets);
    if (lex_accept(parser, "attributes"))
        parse_dictionary(parser, &(Attrs){0});
    function->parameter_attrs = keep_sets(parser, parameter_sets);
    function->result_attrs = keep_sets(parser, result_sets);
    function->body = parse_region(parser, parameters);
    check_declared(parser, function, "result", function->body->results, results.items,
                   results.count);
    return function;
}

/* "name"() <{properties}> ( */
static void open_generic(Parser *parser, Attrs *attrs)
{
    lex_expect(parser, "(");
    lex_expect(parser, ")");
    if (lex_accept(parser, "<")) {
        parse_dictionary(parser, attrs);
        lex_expect(parser, ">");
    }
    lex_expect(parser, "(");
}

/* ) {attributes} : () -> () */
static void close_generic(Parser *parser, Attrs *attrs)
{
    lex_expect(parser, ")");
    if (lex_peek(parser) == '{')
        parse_dictionary(parser, attrs);
    lex_expect(parser, ":");
    parse_attribute(parser);
}

static const char *string_named(Attrs attrs, const char *name, const char *absent)
{
    const Attr *attr = attrs_named(attrs, name);
    return attr && attr->kind == ATTR_STRING ? attr->string.chars : absent;
}

static Attrs *sets_named(Parser *parser, Attrs attrs, const char *name, int count)
{
    const Attr *list = attrs_named(attrs, name);
    if (!list)
        return NULL;
    AttrSets sets = {0};
    if (list->kind == ATTR_LIST && list->members.count == count)
        FOR_EACH (member, list->members)
            if (member.kind == ATTR_DICT)
                vec_push(parser->scratch, &sets, member.members);
    if (sets.count != count)
        parser_fail(parser, "%s must be a list of %d dictionaries", name, count);
    return keep_sets(parser, sets);
}

static Function *parse_generic_function(Parser *parser, Location location)
{
    Attrs attrs = {0};
    open_generic(parser, &attrs);
    Region *body = parse_region(parser, (Parameters){0});
    close_generic(parser, &attrs);

    const char *name = string_named(attrs, "sym_name", NULL);
    const Attr *type = attrs_named(attrs, "function_type");
    const Attr *sides =
        type && type->kind == ATTR_LIST && type->members.count == 2 ? type->members.items : NULL;
    if (!name || !sides || sides[0].kind != ATTR_TYPE || sides[1].kind != ATTR_TYPE)
        parser_fail(parser, "func.func needs a sym_name and a function_type");
    Function *function = module_add_function(parser->module, name, location);
    function->is_public = strcmp(string_named(attrs, "sym_visibility", "public"), "public") == 0;
    function->body = body;
    function->parameter_attrs = sets_named(parser, attrs, "arg_attrs", body->parameters.count);
    function->result_attrs = sets_named(parser, attrs, "res_attrs", body->results.count);
    check_declared(parser, function, "parameter", body->parameters, sides[0].type.members,
                   sides[0].type.member_count);
    check_declared(parser, function, "result", body->results, sides[1].type.members,
                   sides[1].type.member_count);
    return function;
}

static void parse_definition(Parser *parser)
{
    if (accept_mesh(parser))
        return;
    Location location = parser_position(parser, parser->at);
    parser->operation = parser->at;
    Function *function;
    if (lex_accept(parser, "func.func"))
        function = parse_pretty_function(parser, location);
    else if (lex_accept(parser, "\"func.func\""))
        function = parse_generic_function(parser, location);
    else
        parser_expected(parser, "a function");
    function->location = parse_trailing_location(parser, location);
    parser->operation = NULL;
}

static void parse_module_body(Parser *parser)
{
    lex_expect(parser, "{");
    while (!lex_accept(parser, "}"))
        parse_definition(parser);
}

static bool accept_module(Parser *parser)
{
    Module *module = parser->module;
    if (lex_accept(parser, "module") || lex_accept(parser, "builtin.module")) {
        if (lex_peek(parser) == '@')
            module->name = lex_symbol(parser).chars;
        if (lex_accept(parser, "attributes"))
            parse_dictionary(parser, &module->attrs);
        parse_module_body(parser);
    } else if (lex_accept(parser, "\"builtin.module\"")) {
        Attrs attrs = {0};
        open_generic(parser, &attrs);
        parse_module_body(parser);
        close_generic(parser, &attrs);
        module->name = string_named(attrs, "sym_name", module->name);
        Attrs meshes = module->attrs;
        module->attrs = (Attrs){0};
        FOR_EACH (attr, attrs)
            if (strcmp(attr.name, "sym_name") != 0)
                vec_push(parser->arena, &module->attrs, attr);
        FOR_EACH (mesh, meshes)
            vec_push(parser->arena, &module->attrs, mesh);
    } else {
        return false;
    }
    parse_trailing_location(parser, (Location){0});
    return true;
}

/* Aliases, around either one module or bare functions. */
static Status parse_file(Parser *parser)
{
    if (setjmp(parser->exit))
        return parser->error->status;
    index_aliases(parser);
    for (bool has_module = false; lex_peek(parser) || parser->at < parser->end;) {
        if (*parser->at == '#' || *parser->at == '!')
            parse_alias_definition(parser);
        else if (has_module)
            parser_expected(parser, "nothing after the module");
        else if (!parser->module->functions.count && accept_module(parser))
            has_module = true;
        else
            parse_definition(parser);
    }
    return OK;
}

Status read_text(Arena *arena, const char *name, const char *text, size_t size, Module **module,
                 Error *error)
{
    if (!size)
        text = "";
    /* As Windows PowerShell's `>` writes it. */
    if (size >= 2 && (memcmp(text, "\xFF\xFE", 2) == 0 || memcmp(text, "\xFE\xFF", 2) == 0))
        return fail(error, ERR_INVALID, "%s: the text is in UTF-16; save it as UTF-8", name);
    size_t mark = size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    Parser parser = {.arena = arena,
                     .scratch = arena_child(arena),
                     .module = module_create(arena, "module"),
                     .file = arena_string(arena, name, strlen(name)),
                     .start = text + mark,
                     .at = text + mark,
                     .end = text + size,
                     .error = error};
    Status status = parse_file(&parser);
    arena_destroy(parser.scratch);
    if (status == OK)
        *module = parser.module;
    return status;
}

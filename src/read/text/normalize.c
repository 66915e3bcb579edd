/* From attributes as StableHLO spells them to the flat, typed form of keys.def. */
#include "read/text/parser.h"

#include <string.h>

/* Far above any list of dimensions; it keeps a splat from expanding without bound. */
enum { LONGEST_LIST = 1 << 12 };

typedef VEC(int64_t) Integers;

static bool gather_integers(Parser *parser, const Attr *attr, Integers *list)
{
    switch (attr->kind) {
    case ATTR_INT: vec_push(parser->arena, list, attr->integer); return true;
    case ATTR_LIST:
        for (int at = 0; at < attr->members.count; at++)
            if (!gather_integers(parser, &attr->members.items[at], list))
                return false;
        return true;
    case ATTR_LITERAL: {
        Type type = attr->literal.type;
        if (!element_is(type.element, CLASS_LOGICAL) || type_count(type) > LONGEST_LIST)
            return false;
        for (int64_t at = 0; at < type_count(type); at++)
            vec_push(parser->arena, list,
                     load_integer(type.element, literal_at(&attr->literal, at)));
        return true;
    }
    default: return false;
    }
}

void flatten_to_ints(Parser *parser, Attr *attr)
{
    Integers list = {0};
    if (attr->kind == ATTR_INT || !gather_integers(parser, attr, &list))
        parser_fail(parser, "the attribute %s must be a list of integers", attr->name);
    attr->kind = ATTR_INTS;
    attr->ints = (Ints){list.items, list.count};
}

static Attr with_key(Parser *parser, Key key, Attr attr)
{
    static const char *const kinds[] = {
        [ATTR_INT] = "an integer",         [ATTR_FLOAT] = "a float", [ATTR_STRING] = "a string",
        [ATTR_LITERAL] = "a dense tensor", [ATTR_LIST] = "a list",   [ATTR_DICT] = "a dictionary",
    };
    attr.key = key;
    if (key == KEY_OTHER)
        return attr;
    attr.name = key_name(key);
    AttrKind kind = key_kind(key);
    if (kind == ATTR_INTS && attr.kind != ATTR_INTS)
        flatten_to_ints(parser, &attr);
    if (kind != ATTR_ANY && kind != attr.kind)
        parser_fail(parser, "the attribute %s must be %s", attr.name, kinds[kind]);
    if (kind == ATTR_INT || kind == ATTR_INTS)
        attr.element = ELEMENT_I64;
    return attr;
}

static bool is_structure(const Attr *attr)
{
    static const char *const names[] = {"channel_handle", "dimension_numbers",
                                        "dot_dimension_numbers", "scatter_dimension_numbers"};
    for (int at = 0; attr->kind == ATTR_DICT && at < COUNT_OF(names); at++)
        if (strcmp(attr->name, names[at]) == 0)
            return true;
    return false;
}

static Key field_key(const char *name)
{
    if (strcmp(name, "handle") == 0)
        return KEY_CHANNEL_ID;
    return strcmp(name, "type") == 0 ? KEY_CHANNEL_TYPE : key_named(name, strlen(name));
}

static void add_once(Parser *parser, Attrs *attrs, Key key, Attr attr)
{
    if (key != KEY_OTHER && attrs_find(*attrs, key))
        parser_fail(parser, "the attribute %s is given twice", key_name(key));
    vec_push(parser->arena, attrs, with_key(parser, key, attr));
}

Attrs normalize_attributes(Parser *parser, Attrs written)
{
    Attrs attrs = {0};
    FOR_EACH (attr, written) {
        if (!is_structure(&attr)) {
            add_once(parser, &attrs, key_named(attr.name, strlen(attr.name)), attr);
            continue;
        }
        FOR_EACH (field, attr.members) {
            /* Ignoring a misspelt field would silently change what is computed. */
            if (field_key(field.name) == KEY_OTHER)
                parser_fail(parser, "%s has no field %s", attr.name, field.name);
            add_once(parser, &attrs, field_key(field.name), field);
        }
    }
    return attrs;
}

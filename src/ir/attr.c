#include "ir/attr.h"

#include "base/hash.h"

#include <string.h>

static const struct {
    const char *name;
    AttrKind kind;
} keys[] = {
#define KEY(id, name, kind) {name, kind},
#include "ir/keys.def"
#undef KEY
    {NULL, ATTR_ANY},
};

const char *key_name(Key key)
{
    return keys[key].name;
}

AttrKind key_kind(Key key)
{
    return keys[key].kind;
}

Key key_named(const char *name, size_t length)
{
    Key key = 0;
    while (key < KEY_OTHER &&
           (strlen(keys[key].name) != length || memcmp(keys[key].name, name, length) != 0))
        key++;
    return key;
}

int ints_find(Ints ints, int64_t value)
{
    for (int at = 0; at < ints.count; at++)
        if (ints.items[at] == value)
            return at;
    return -1;
}

static Attr keyed(Key key, AttrKind kind)
{
    return (Attr){.key = key, .name = key_name(key), .kind = kind, .element = ELEMENT_I64};
}

Attr attr_int(Key key, int64_t value)
{
    Attr attr = keyed(key, ATTR_INT);
    attr.integer = value;
    return attr;
}

Attr attr_ints(Arena *arena, Key key, const int64_t *items, int count)
{
    Attr attr = keyed(key, ATTR_INTS);
    attr.ints = (Ints){COPY_ARRAY(arena, items, count), count};
    return attr;
}

Attr attr_string(Arena *arena, Key key, const char *string)
{
    Attr attr = keyed(key, ATTR_STRING);
    attr.string.length = strlen(string);
    attr.string.chars = arena_string(arena, string, attr.string.length);
    return attr;
}

Attr attr_literal(Key key, Literal literal)
{
    Attr attr = keyed(key, ATTR_LITERAL);
    attr.literal = literal;
    return attr;
}

const Attr *attrs_find(Attrs attrs, Key key)
{
    for (int at = 0; at < attrs.count; at++)
        if (attrs.items[at].key == key)
            return &attrs.items[at];
    return NULL;
}

const Attr *attrs_named(Attrs attrs, const char *name)
{
    for (int at = 0; at < attrs.count; at++)
        if (attrs.items[at].name && strcmp(attrs.items[at].name, name) == 0)
            return &attrs.items[at];
    return NULL;
}

/* The bytes that decide an attribute of a flat kind; none for the other kinds. */
static const void *flat_bytes(const Attr *attr, size_t *size)
{
    switch (attr->kind) {
    case ATTR_INT: *size = sizeof attr->integer; return &attr->integer;
    case ATTR_FLOAT: *size = sizeof attr->real; return &attr->real;
    case ATTR_INTS: *size = (size_t)attr->ints.count * sizeof(int64_t); return attr->ints.items;
    case ATTR_STRING: *size = attr->string.length; return attr->string.chars;
    default: *size = 0; return attr;
    }
}

static bool attr_equal(const Attr *a, const Attr *b)
{
    if (a->key != b->key || a->kind != b->kind)
        return false;
    if (a->key == KEY_OTHER && strcmp(a->name ? a->name : "", b->name ? b->name : "") != 0)
        return false;
    if (a->kind == ATTR_LITERAL)
        return literal_equal(&a->literal, &b->literal);
    if (a->kind == ATTR_TYPE)
        return type_equal(a->type, b->type);
    if (a->kind == ATTR_LIST || a->kind == ATTR_DICT)
        return attrs_equal(a->members, b->members);
    if (a->key == KEY_OTHER && a->kind != ATTR_STRING && a->element != b->element)
        return false;
    size_t a_size, b_size;
    const void *a_bytes = flat_bytes(a, &a_size), *b_bytes = flat_bytes(b, &b_size);
    return a_size == b_size && (!a_size || memcmp(a_bytes, b_bytes, a_size) == 0);
}

bool attrs_equal(Attrs a, Attrs b)
{
    if (a.count != b.count)
        return false;
    for (int at = 0; at < a.count; at++)
        if (!attr_equal(&a.items[at], &b.items[at]))
            return false;
    return true;
}

uint64_t attrs_hash(uint64_t seed, Attrs attrs)
{
    for (int at = 0; at < attrs.count; at++) {
        const Attr *attr = &attrs.items[at];
        size_t size;
        const void *bytes = flat_bytes(attr, &size);
        seed = hash_bytes(hash_word(seed, attr->key), bytes, size);
        if (attr->kind == ATTR_LITERAL)
            seed = literal_hash(seed, &attr->literal);
    }
    return seed;
}

/* Attributes: the constant parameters of operations, functions and modules. */
#ifndef PLAIT_IR_ATTR_H
#define PLAIT_IR_ATTR_H

#include "base/vec.h"
#include "ir/literal.h"

typedef enum AttrKind {
    ATTR_INT,
    ATTR_INTS,
    ATTR_FLOAT,
    ATTR_STRING,
    ATTR_LITERAL,
    ATTR_TYPE,
    ATTR_LIST,
    ATTR_DICT,
    ATTR_ANY, /* in keys.def only: the key takes more than one kind */
} AttrKind;

typedef enum Key {
#define KEY(id, ...) KEY_##id,
#include "ir/keys.def"
#undef KEY
    KEY_OTHER /* known by name alone: dictionary entries and other dialects' annotations */
} Key;

const char *key_name(Key key);
AttrKind key_kind(Key key);
Key key_named(const char *name, size_t length);

typedef struct Ints {
    const int64_t *items;
    int count;
} Ints;

/* The position of `value`, or -1. */
int ints_find(Ints ints, int64_t value);

typedef struct Attr Attr;
typedef VEC(Attr) Attrs;

struct Attr {
    Key key;
    const char *name; /* NULL in a list */
    AttrKind kind;
    Element element; /* of ATTR_INT, ATTR_INTS and ATTR_FLOAT; foreign functions care */
    union {
        int64_t integer;
        Ints ints;
        double real;
        struct {
            const char *chars; /* NUL-terminated, and may hold NULs too */
            size_t length;
        } string;
        Literal literal;
        Type type;
        Attrs members; /* ATTR_LIST and ATTR_DICT */
    };
};

Attr attr_int(Key key, int64_t value);
Attr attr_ints(Arena *arena, Key key, const int64_t *items, int count);
Attr attr_string(Arena *arena, Key key, const char *string);
Attr attr_literal(Key key, Literal literal);

/* Both give NULL for an absent attribute. */
const Attr *attrs_find(Attrs attrs, Key key);
const Attr *attrs_named(Attrs attrs, const char *name);

/* Order matters to both. */
bool attrs_equal(Attrs a, Attrs b);
uint64_t attrs_hash(uint64_t seed, Attrs attrs);

#endif

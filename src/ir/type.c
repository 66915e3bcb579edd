#include "ir/type.h"

#include "base/hash.h"
#include "base/vec.h"

#include <inttypes.h>

static const struct {
    const char *name;
    ElementClass class;
    int bits, bytes;
} elements[] = {
#define ELEMENT(id, name, class, bits, bytes) {name, class, bits, bytes},
#include "ir/elements.def"
#undef ELEMENT
};

const char *element_name(Element element)
{
    return elements[element].name;
}

bool element_is(Element element, unsigned classes)
{
    return elements[element].class & classes;
}

int element_bits(Element element)
{
    return elements[element].bits;
}

int element_bytes(Element element)
{
    return elements[element].bytes;
}

Type type_tensor(Arena *arena, Element element, int rank, const int64_t *dims)
{
    return (Type){.element = element, .rank = rank, .dims = COPY_ARRAY(arena, dims, rank)};
}

Type type_scalar(Element element)
{
    return (Type){.element = element};
}

Type type_with_element(Type type, Element element)
{
    type.element = element;
    return type;
}

int64_t type_count(Type type)
{
    int64_t count = 1;
    for (int d = 0; d < type.rank; d++)
        count *= type.dims[d];
    return count;
}

int64_t type_span(Type type, int first, int last)
{
    int64_t span = 1;
    for (int d = first; d < last; d++)
        span *= type.dims[d];
    return span;
}

int64_t type_bytes(Type type)
{
    return type_count(type) * element_bytes(type.element);
}

bool type_same_shape(Type a, Type b)
{
    if (a.rank != b.rank)
        return false;
    for (int d = 0; d < a.rank; d++)
        if (a.dims[d] != b.dims[d])
            return false;
    return true;
}

bool type_equal(Type a, Type b)
{
    if (a.element != b.element || a.member_count != b.member_count || !type_same_shape(a, b))
        return false;
    for (int m = 0; m < a.member_count; m++)
        if (!type_equal(a.members[m], b.members[m]))
            return false;
    return true;
}

uint64_t type_hash(uint64_t seed, Type type)
{
    uint64_t hash = hash_word(seed, type.element);
    for (int d = 0; d < type.rank; d++)
        hash = hash_word(hash, (uint64_t)type.dims[d]);
    for (int m = 0; m < type.member_count; m++)
        hash = type_hash(hash, type.members[m]);
    return hash;
}

void type_print(Text *text, Type type)
{
    if (type.element == ELEMENT_TOKEN) {
        text_add(text, "!stablehlo.token");
    } else if (type.element == ELEMENT_TUPLE) {
        text_add(text, "tuple<");
        for (int m = 0; m < type.member_count; m++) {
            text_add(text, m ? ", " : "");
            type_print(text, type.members[m]);
        }
        text_add(text, ">");
    } else {
        text_add(text, "tensor<");
        for (int d = 0; d < type.rank; d++)
            text_printf(text, "%" PRId64 "x", type.dims[d]);
        text_printf(text, "%s>", element_name(type.element));
    }
}

const char *type_string(Arena *arena, Type type)
{
    Text text = {.arena = arena};
    type_print(&text, type);
    return text_string(&text);
}

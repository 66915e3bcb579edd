#include "cli/generate.h"

#include "base/hash.h"
#include "eval/scalar.h"

enum { INTEGER_LIMIT = 100, FRACTION_BITS = 24 };

static Scalar draw(Element element, uint64_t bits)
{
    if (element_is(element, CLASS_FLOAT))
        return (Scalar){.real =
                            (double)((bits >> (64 - FRACTION_BITS)) + 1) / (1 << FRACTION_BITS)};
    int limit = element == ELEMENT_BOOL ? 2 : element_bits(element) == 4 ? 8 : INTEGER_LIMIT;
    return (Scalar){.integer = (int64_t)(bits >> 32) % limit};
}

HostArray generate_array(Arena *arena, Type type, int seed)
{
    int64_t bytes = type_bytes(type);
    char *data = NEW_ARRAY(arena, char, bytes);
    Element part = element_part(type.element);
    uint64_t stream = hash_word(0, (uint64_t)seed);
    for (int64_t at = 0, size = element_bytes(part); at < bytes; at += size)
        scalar_store(part, data + at, draw(part, hash_word(stream, (uint64_t)at)));
    return (HostArray){type, data};
}

#include "ir/literal.h"

#include "base/hash.h"
#include "ir/float_format.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are stored little-endian");

Literal literal_of(Type type, const void *data)
{
    size_t size = (size_t)element_bytes(type.element), bytes = (size_t)type_bytes(type);
    /* Equal to itself shifted by one element means that all elements are equal. */
    bool splat = bytes && memcmp(data, (const char *)data + size, bytes - size) == 0;
    return (Literal){type, splat, data};
}

const void *literal_at(const Literal *literal, int64_t position)
{
    int64_t offset = literal->splat ? 0 : position * element_bytes(literal->type.element);
    return (const char *)literal->data + offset;
}

static size_t stored_bytes(const Literal *literal)
{
    int64_t bytes = type_bytes(literal->type);
    return (size_t)(literal->splat && bytes ? element_bytes(literal->type.element) : bytes);
}

bool literal_equal(const Literal *a, const Literal *b)
{
    if (!type_equal(a->type, b->type) || stored_bytes(a) != stored_bytes(b))
        return false;
    return !stored_bytes(a) || memcmp(a->data, b->data, stored_bytes(a)) == 0;
}

uint64_t literal_hash(uint64_t seed, const Literal *literal)
{
    return hash_bytes(type_hash(seed, literal->type), literal->data, stored_bytes(literal));
}

void literal_expand(const Literal *literal, void *destination)
{
    size_t step = stored_bytes(literal), bytes = (size_t)type_bytes(literal->type);
    for (size_t at = 0; at < bytes; at += step)
        memcpy((char *)destination + at, literal->data, step);
}

uint64_t load_bits(Element element, const void *source)
{
    uint64_t bits = 0;
    memcpy(&bits, source, (size_t)element_bytes(element));
    return bits;
}

void store_bits(Element element, void *destination, uint64_t bits)
{
    memcpy(destination, &bits, (size_t)element_bytes(element));
}

static uint64_t significant_mask(Element element)
{
    return UINT64_MAX >> (64 - element_bits(element));
}

int64_t load_integer(Element element, const void *source)
{
    uint64_t mask = significant_mask(element), bits = load_bits(element, source) & mask;
    bool negative = element_is(element, CLASS_SIGNED) && bits > mask >> 1;
    return (int64_t)(negative ? bits | ~mask : bits);
}

void store_integer(Element element, void *destination, int64_t value)
{
    store_bits(element, destination, (uint64_t)value & significant_mask(element));
}

double load_float(Element element, const void *source)
{
    if (element == ELEMENT_F64) {
        double value;
        memcpy(&value, source, sizeof value);
        return value;
    }
    if (element == ELEMENT_F32) {
        float value;
        memcpy(&value, source, sizeof value);
        return value;
    }
    return float_decode(float_format(element), load_bits(element, source));
}

void store_float(Element element, void *destination, double value)
{
    if (element == ELEMENT_F64) {
        memcpy(destination, &value, sizeof value);
    } else if (element == ELEMENT_F32) {
        float narrow = (float)value;
        memcpy(destination, &narrow, sizeof narrow);
    } else {
        store_bits(element, destination, float_encode(float_format(element), value));
    }
}

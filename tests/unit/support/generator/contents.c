/* The elements of arguments. */
#include "base/hash.h"
#include "ir/literal.h"
#include "support/generator/builder.h"

static void store_special_float(Element element, char *place, uint64_t *state)
{
    static const double specials[] = {0,      0,      1,      1,        2,        0.5,
                                      1.5,    2.5,    3,      128,      256,      0x1p31,
                                      0x1p32, 0x1p63, 0x1p64, INFINITY, INFINITY, NAN};
    uint64_t choice = next_bits(state), sign = UINT64_C(1) << (element_bits(element) - 1);
    store_float(element, place,
                (choice & 1 ? -1 : 1) * specials[(choice >> 8) % COUNT_OF(specials)]);
    /* The neighbours of these include the least subnormal and the largest finite value. */
    uint64_t bits = load_bits(element, place);
    if ((choice >> 1) % 4 == 0)
        store_bits(element, place, bits & (sign - 1) ? bits - 1 : bits + 1);
}

static void store_ordinary_float(Element element, char *place, uint64_t *state)
{
    uint64_t choice = next_bits(state), bits = next_bits(state);
    if (choice % 4 == 0)
        store_bits(element, place, bits);
    else if (choice % 4 == 1)
        store_float(element, place, (double)((int64_t)bits >> 60));
    else
        store_float(element, place, ldexp((double)(int64_t)bits, (int)(choice >> 61) - 65));
    if (!isfinite(load_float(element, place)))
        store_float(element, place, 1);
}

static void store_wild_integer(Element element, char *place, uint64_t *state, bool is_special)
{
    uint64_t choice = next_bits(state), bits = next_bits(state),
             width = (uint64_t)element_bits(element);
    const uint64_t centres[] = {0, 0, width, UINT64_C(1) << (width - 1),
                                UINT64_C(1) << bits % width};
    if (is_special)
        bits = centres[choice % COUNT_OF(centres)] + (choice >> 32) % 3 - 1;
    else if (choice % 2)
        bits = (uint64_t)((int64_t)bits >> 60);
    store_integer(element, place, element == ELEMENT_BOOL ? (int64_t)(bits & 1) : (int64_t)bits);
}

void store_wild(Element element, char *place, uint64_t *state, uint64_t rarity)
{
    Element part = element_part(element);
    for (int at = 0; at < element_bytes(element); at += element_bytes(part)) {
        bool is_special = next_bits(state) % rarity == 0;
        if (element_is(part, CLASS_LOGICAL))
            store_wild_integer(part, place + at, state, is_special);
        else
            (is_special ? store_special_float : store_ordinary_float)(part, place + at, state);
    }
}

void *random_contents(Arena *arena, const RandomGraph *graph, const Tensor *tensor)
{
    static const uint64_t rarities[] = {2, 5, 40, 2000};
    Element element = element_part(tensor->type.element);
    double grain = is_float(tensor) ? fmax(tensor->facts.grain, 0.25) : 1;
    int64_t high = (int64_t)fmin(tensor->facts.bound / grain, 8);
    int64_t low = element_is(element, CLASS_SIGNED | CLASS_FLOAT) ? -high : 0;
    bool holds_indices = tensor->low < tensor->high, is_unbounded = isinf(tensor->facts.bound);
    if (holds_indices) {
        low = tensor->low;
        high = tensor->high;
    }
    uint64_t state = hash_word(graph->seed, (uint64_t)tensor->id);
    uint64_t rarity = rarities[next_bits(&state) % COUNT_OF(rarities)];
    int64_t bytes = type_bytes(tensor->type), step = element_bytes(element);
    char *contents = NEW_ARRAY(arena, char, bytes);
    for (int64_t at = 0; at < bytes; at += step) {
        uint64_t bits = next_bits(&state);
        int64_t small = low + (int64_t)(bits % (uint64_t)(high - low + 1));
        if (is_unbounded && (!holds_indices || bits >> 63))
            store_wild(element, contents + at, &state, rarity);
        else if (is_float(tensor))
            store_float(element, contents + at, (double)small * grain);
        else
            store_integer(element, contents + at, small);
    }
    return contents;
}

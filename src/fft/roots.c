#include "fft/roots.h"

#include <math.h>

/* For a step of up to half a turn. The angle is taken from the nearest axis, where it is exact. */
static Root exact_root(int64_t step, int64_t order)
{
    int64_t quarters = (8 * step + order) / (2 * order);
    double angle = (double)(4 * step - quarters * order) * (double)(M_PI_2l / order);
    double cosine = cos(angle), sine = sin(angle);
    switch (quarters) {
    case 0: return (Root){cosine, sine};
    case 1: return (Root){-sine, cosine};
    default: return (Root){-cosine, -sine};
    }
}

Roots roots_of_unity(Arena *arena, int64_t order)
{
    int64_t last = order / 2;
    int bits = 1;
    while (last >> 2 * bits)
        bits++;
    Roots roots = {order, bits, NEW_ARRAY(arena, Root, INT64_C(1) << bits),
                   NEW_ARRAY(arena, Root, (last >> bits) + 1)};
    for (int64_t at = 0; at < INT64_C(1) << bits && at <= last; at++)
        roots.fine[at] = exact_root(at, order);
    for (int64_t at = 0; at <= last >> bits; at++)
        roots.coarse[at] = exact_root(at << bits, order);
    return roots;
}

/* Roots of unity. Each is the product of two from short tables, so that n of them cost about
 * sqrt(n) sines and no plan need be kept between calls. */
#ifndef PLAIT_FFT_ROOTS_H
#define PLAIT_FFT_ROOTS_H

#include "base/arena.h"

#include <stdint.h>

typedef struct Root {
    double cosine, sine;
} Root;

typedef struct Roots {
    int64_t order;
    int fine_bits;
    Root *fine, *coarse;
} Roots;

Roots roots_of_unity(Arena *arena, int64_t order);

/* exp(2 pi i * step / order), for 0 <= step < order. */
static inline Root root_at(const Roots *roots, int64_t step)
{
    int64_t near = 2 * step <= roots->order ? step : roots->order - step;
    Root a = roots->fine[near & ((INT64_C(1) << roots->fine_bits) - 1)];
    Root b = roots->coarse[near >> roots->fine_bits];
    double sine = a.cosine * b.sine + a.sine * b.cosine;
    return (Root){a.cosine * b.cosine - a.sine * b.sine, near == step ? sine : -sine};
}

#endif

/* Discrete Fourier transforms of any length, in O(n log n) time. The bits of a line's result depend
 * on that line alone: not on its neighbours, its layout or the processor. */
#ifndef PLAIT_FFT_FFT_H
#define PLAIT_FFT_FFT_H

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

/* The lines along the middle axis of a dense array of shape [any, extent, stride]. */
typedef struct FftLines {
    void *data;
    int64_t extent, stride;
    bool is_real; /* else complex */
} FftLines;

/* If the signal is real, its spectrum has only the first length / 2 + 1 terms. Complex lines may be
 * transformed in place. The inverse divides by the length. */
typedef struct Fft {
    FftLines target, source;
    int64_t count, length;
    bool is_inverse;
} Fft;

/* Working memory comes from `arena`, and is given back. */
void fft_f32(Arena *arena, Fft fft);
void fft_f64(Arena *arena, Fft fft);

#endif

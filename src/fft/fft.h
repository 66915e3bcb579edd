/* Discrete Fourier transforms of any length, in O(n log n) time. The bits of a line's result depend
 * on that line alone: not on its neighbours, its layout or the processor.
 *
 * Exported source holds the text of each .inc file here but host.inc. So those use nothing of
 * Plait's, allocate nothing, and keep their products ROUNDED (see math/primitives.inc). */
#ifndef PLAIT_FFT_FFT_H
#define PLAIT_FFT_FFT_H

#include "ir/graph.h"

#include "fft/request.inc"

/* Enough for any range of at most as many lines, at any address. */
int64_t fft_scratch_bytes(Fft fft, int real_bytes);

void fft_f32(Fft fft, char *scratch);
void fft_f64(Fft fft, char *scratch);

typedef enum FftArray { FFT_OPERAND, FFT_RESULT, FFT_SPARE } FftArray;

/* The transform along one axis, of all its lines, with no addresses yet. */
typedef struct FftStep {
    Fft fft;
    FftArray target, source;
} FftStep;

/* Step `step` of an fft operation whose operand and result have elements; there is one for each of
 * its lengths. The spare array is as large as the operand. */
FftStep fft_step(const Node *node, int step);

#endif

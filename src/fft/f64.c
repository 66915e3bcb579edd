typedef double Real;

#include "fft/lines.inc"

void fft_f64(Arena *arena, Fft fft)
{
    transform(arena, fft);
}

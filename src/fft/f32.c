typedef float Real;

#include "fft/lines.inc"

void fft_f32(Arena *arena, Fft fft)
{
    transform(arena, fft);
}

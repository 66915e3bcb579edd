typedef float Real;

#include "fft/host.inc"

void fft_f32(Fft fft, char *scratch)
{
    transform(scratch, fft);
}

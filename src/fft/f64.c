typedef double Real;

#include "fft/host.inc"

void fft_f64(Fft fft, char *scratch)
{
    transform(scratch, fft);
}

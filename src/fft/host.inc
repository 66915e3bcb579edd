/* The transforms as the library has them, for the Real that the includer defines. */
#include "fft/fft.h"

#include <math.h>

#define ROUNDED(product) (product)
enum { VECTOR_BYTES = 32 };

#include "fft/lengths.inc"

#include "fft/roots.inc"

#include "fft/passes.inc"

#ifdef __x86_64__
__attribute__((target("avx2"))) static void run_passes_with_avx2(Passes *passes)
{
    run_each_pass(passes);
}
#endif

/* Transforms passes->points. */
static void run_passes(Passes *passes)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        run_passes_with_avx2(passes);
        return;
    }
#endif
    run_each_pass(passes);
}

#include "fft/lines.inc"

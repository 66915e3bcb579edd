/* The floating-point types of cuBLASLt and NCCL. */
#include "double.h"

#include <math.h>

size_t number_bytes(Number type)
{
    return type == F64 ? 8 : type == F32 ? 4 : 2;
}

static int fraction_bits(Number type)
{
    return type == F16 ? 10 : 7;
}

double load_number(Number type, const void *items, int64_t at)
{
    if (type >= F32)
        return type == F64 ? ((const double *)items)[at] : ((const float *)items)[at];
    int bits = ((const uint16_t *)items)[at], width = fraction_bits(type);
    int top = 0x7fff >> width, exponent = (bits & 0x7fff) >> width;
    int fraction = bits & ((1 << width) - 1);
    double size = exponent == top ? (fraction ? NAN : INFINITY)
                  : exponent      ? ldexp(fraction + (1 << width), exponent - top / 2 - width)
                                  : ldexp(fraction, 1 - top / 2 - width);
    return bits >> 15 ? -size : size;
}

static uint16_t narrow(Number type, double value)
{
    int width = fraction_bits(type), top = 0x7fff >> width, infinity = top << width;
    if (isnan(value))
        return 0x7fff;
    int exponent = isfinite(value) && value != 0 ? ilogb(value) + top / 2 : 1;
    exponent = exponent < 1 ? 1 : exponent;
    double pattern =
        ldexp(exponent - 1, width) + rint(ldexp(fabs(value), width + top / 2 - exponent));
    return (uint16_t)((signbit(value) ? 0x8000 : 0) | (int)fmin(pattern, infinity));
}

void store_number(Number type, void *items, int64_t at, double value)
{
    if (type == F64)
        ((double *)items)[at] = value;
    else if (type == F32)
        ((float *)items)[at] = (float)value;
    else
        ((uint16_t *)items)[at] = narrow(type, value);
}

#include "ir/float_format.h"

#include <math.h>

FloatFormat float_format(Element element)
{
    switch (element) {
    case ELEMENT_F8E3M4: return (FloatFormat){3, 4, 3, SPECIALS_IEEE};
    case ELEMENT_F8E4M3: return (FloatFormat){4, 3, 7, SPECIALS_IEEE};
    case ELEMENT_F8E4M3FN: return (FloatFormat){4, 3, 7, SPECIALS_FINITE};
    case ELEMENT_F8E4M3FNUZ: return (FloatFormat){4, 3, 8, SPECIALS_UNSIGNED_ZERO};
    case ELEMENT_F8E4M3B11FNUZ: return (FloatFormat){4, 3, 11, SPECIALS_UNSIGNED_ZERO};
    case ELEMENT_F8E5M2: return (FloatFormat){5, 2, 15, SPECIALS_IEEE};
    case ELEMENT_F8E5M2FNUZ: return (FloatFormat){5, 2, 16, SPECIALS_UNSIGNED_ZERO};
    case ELEMENT_F8E8M0FNU: return (FloatFormat){8, 0, 127, SPECIALS_EXPONENT_ONLY};
    case ELEMENT_BF16: return (FloatFormat){8, 7, 127, SPECIALS_IEEE};
    case ELEMENT_F16: return (FloatFormat){5, 10, 15, SPECIALS_IEEE};
    case ELEMENT_F32: return (FloatFormat){8, 23, 127, SPECIALS_IEEE};
    default: return (FloatFormat){11, 52, 1023, SPECIALS_IEEE};
    }
}

static uint64_t sign_bit(FloatFormat format)
{
    return UINT64_C(1) << (format.exponent_bits + format.mantissa_bits);
}

static uint64_t largest_finite(FloatFormat format)
{
    switch (format.specials) {
    case SPECIALS_IEEE: return sign_bit(format) - (UINT64_C(1) << format.mantissa_bits) - 1;
    case SPECIALS_UNSIGNED_ZERO: return sign_bit(format) - 1;
    default: return sign_bit(format) - 2;
    }
}

double float_decode(FloatFormat format, uint64_t bits)
{
    uint64_t magnitude = bits & (sign_bit(format) - 1);
    double sign = bits & sign_bit(format) ? -1 : 1;
    if (format.specials == SPECIALS_UNSIGNED_ZERO && bits == sign_bit(format))
        return NAN;
    if (format.specials == SPECIALS_IEEE && magnitude == largest_finite(format) + 1)
        return sign * INFINITY;
    if (magnitude > largest_finite(format))
        return copysign(NAN, sign);
    if (format.specials == SPECIALS_EXPONENT_ONLY)
        return ldexp(1, (int)magnitude - format.bias);
    uint64_t unit = UINT64_C(1) << format.mantissa_bits;
    int exponent = (int)(magnitude / unit);
    uint64_t significand = magnitude % unit + (exponent ? unit : 0);
    int scale = (exponent ? exponent : 1) - format.bias - format.mantissa_bits;
    return sign * ldexp((double)significand, scale);
}

static uint64_t quiet_nan(FloatFormat format, uint64_t sign)
{
    switch (format.specials) {
    case SPECIALS_IEEE:
        return sign | (largest_finite(format) + 1) | UINT64_C(1) << format.mantissa_bits >> 1;
    case SPECIALS_FINITE: return sign | (sign_bit(format) - 1);
    case SPECIALS_UNSIGNED_ZERO: return sign_bit(format);
    default: return sign_bit(format) - 1;
    }
}

/* The pattern nearest to a finite positive value, as if the exponent had no upper limit. */
static uint64_t round_magnitude(FloatFormat format, double value)
{
    int least = (format.specials == SPECIALS_EXPONENT_ONLY ? 0 : 1) - format.bias;
    int exponent = ilogb(value) < least ? least : ilogb(value);
    int64_t unit = INT64_C(1) << format.mantissa_bits;
    int64_t significand = llrint(ldexp(value, format.mantissa_bits - exponent));
    int64_t pattern = (exponent + format.bias - 1) * unit + significand;
    return pattern < 0 ? 0 : (uint64_t)pattern;
}

uint64_t float_encode(FloatFormat format, double value)
{
    uint64_t sign = signbit(value) ? sign_bit(format) : 0;
    if (isnan(value) || (format.specials == SPECIALS_EXPONENT_ONLY && value <= 0))
        return quiet_nan(format, sign);
    uint64_t magnitude = isinf(value) ? UINT64_MAX
                         : value == 0 ? 0
                                      : round_magnitude(format, fabs(value));
    if (magnitude > largest_finite(format))
        return format.specials == SPECIALS_IEEE ? sign | (largest_finite(format) + 1)
                                                : quiet_nan(format, sign);
    return magnitude == 0 && format.specials == SPECIALS_UNSIGNED_ZERO ? 0 : sign | magnitude;
}

/* The bit layouts of the floating-point elements. */
#ifndef PLAIT_IR_FLOAT_FORMAT_H
#define PLAIT_IR_FLOAT_FORMAT_H

#include "ir/type.h"

typedef enum FloatSpecials {
    SPECIALS_IEEE,          /* the top exponent holds the infinities and the NaNs */
    SPECIALS_FINITE,        /* no infinity; all ones, of either sign, is NaN */
    SPECIALS_UNSIGNED_ZERO, /* no infinity; the pattern of negative zero is NaN */
    SPECIALS_EXPONENT_ONLY, /* no sign, zero or infinity; all ones is NaN */
} FloatSpecials;

typedef struct FloatFormat {
    int exponent_bits, mantissa_bits, bias;
    FloatSpecials specials;
} FloatFormat;

FloatFormat float_format(Element element);

/* For formats narrower than a double. Overflow gives infinity, or NaN where there is none. */
double float_decode(FloatFormat format, uint64_t bits);
uint64_t float_encode(FloatFormat format, double value);

#endif

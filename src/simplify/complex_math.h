/* Functions of a complex number, as formulas in its parts. */
#ifndef PLAIT_SIMPLIFY_COMPLEX_MATH_H
#define PLAIT_SIMPLIFY_COMPLEX_MATH_H

#include "simplify/formula.h"

typedef struct Parts {
    Value *real, *imag;
} Parts;

static inline Parts converted(Builder *b, Parts z, Element element)
{
    Value *real = build_convert(b, z.real, element);
    return (Parts){real, build_convert(b, z.imag, element)};
}

/* In the parts' own type. */
Parts complex_multiply(Builder *b, Parts x, Parts y);

/* Worked out in f64, with the special values of C's Annex G. */
Parts complex_divide(Builder *b, Parts x, Parts y);
Value *complex_abs(Builder *b, Parts z);
Parts complex_sign(Builder *b, Parts z);
Parts complex_square(Builder *b, Parts z);
Parts complex_sqrt(Builder *b, Parts z);
Parts complex_exp(Builder *b, Parts z);
Parts complex_log(Builder *b, Parts z);

/* For f32 parts only: it needs the spare digits of f64. */
Parts complex_power(Builder *b, Parts base, Parts exponent);

#endif

/* The error of the math functions, against the C library in a wider type. */
#ifndef PLAIT_TESTS_ULP_H
#define PLAIT_TESTS_ULP_H

#include "math/math.h"

typedef struct MathBound {
    Op op;
    double ulps; /* as docs/internals/math.md promises */
} MathBound;

enum { MATH_FUNCTION_COUNT = 14 };
extern const MathBound math_bounds[MATH_FUNCTION_COUNT];

/* The worst case among those measured. */
typedef struct UlpSurvey {
    Op op;
    int width;
    Target target;
    double ulps, a, b;
} UlpSurvey;

/* Takes in one result. A wrong NaN or sign counts as an infinite error. So does any error in a
 * zero or an infinity, or in what the type can hold of a function's value at one of those. */
void ulp_record(UlpSurvey *survey, double a, double b, double found);

/* The operands of a numbered case, rounded to the survey's width: the special values and hard
 * cases come first, and then seeded random ones of several kinds. */
void ulp_operands(const UlpSurvey *survey, int64_t number, double *a, double *b);

/* Measures the library's own form of the function on the first `count` cases. */
void ulp_sample(UlpSurvey *survey, int64_t count);

#endif

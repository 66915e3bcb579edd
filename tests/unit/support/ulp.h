/* The error of the math functions, against the C library in a wider type. */
#ifndef PLAIT_TESTS_ULP_H
#define PLAIT_TESTS_ULP_H

#include "math/math.h"

typedef struct MathBound {
    Op op;
    double ulps; /* as docs/math.md promises */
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

/* Rounds the operands to the survey's width. A wrong NaN or sign counts as an infinite error. */
void ulp_measure(UlpSurvey *survey, double a, double b);

/* Measures the special values, and then `count` seeded random cases of several kinds. */
void ulp_sample(UlpSurvey *survey, int64_t count);

#endif

/* The special functions of CHLO that libm lacks. */
#ifndef PLAIT_EVAL_SPECIAL_H
#define PLAIT_EVAL_SPECIAL_H

long double special_erf_inv(long double x);
long double special_lgamma(long double x);
long double special_digamma(long double x);
long double special_bessel_i1e(long double x);

/* Hurwitz's: the sum of (q + k)^-s over k >= 0. */
long double special_zeta(long double s, long double q);
long double special_polygamma(long double order, long double x);

#endif

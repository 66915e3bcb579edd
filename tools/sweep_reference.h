/* Fast double-precision values of the one-operand functions, for runs of neighbouring floats. */
#ifndef PLAIT_TOOLS_SWEEP_REFERENCE_H
#define PLAIT_TOOLS_SWEEP_REFERENCE_H

#include "ir/op.h"

enum { BLOCK = 1 << 13 };

typedef struct Reference {
    Op op;
    double values[BLOCK];
    float nearest[BLOCK];
    /* For the angles k * step, kept from one block to the next. */
    double step, sines[BLOCK], cosines[BLOCK];
} Reference;

/* Fills `values`, to within a ten-thousandth of a float's last place, and rounds them to `nearest`.
 * The inputs have consecutive bit patterns, from a multiple of BLOCK, and so share a sign and an
 * exponent. */
void reference_compute(Reference *reference, const float *inputs);

#endif

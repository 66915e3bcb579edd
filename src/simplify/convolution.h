/* Inside the simplifier: a convolution, with its axes labelled by what they are for. */
#ifndef PLAIT_SIMPLIFY_CONVOLUTION_H
#define PLAIT_SIMPLIFY_CONVOLUTION_H

#include "simplify/labelled.h"
#include "simplify/window.h"

/* The last three are each followed by one for every further spatial axis. */
enum {
    LABEL_GROUP,
    LABEL_BATCH,
    LABEL_IN,
    LABEL_OUT,
    LABEL_POSITION,
    LABEL_TAP = LABEL_POSITION + MAX_RANK,
    LABEL_PHASE = LABEL_TAP + MAX_RANK,
};

typedef struct Convolution {
    const Node *node;
    Labelled input, kernel;
    Window window;      /* over the input's axes */
    Dims labels, shape; /* of the result */
} Convolution;

/* Multiplies every window by the kernel, inserted zeros and all. */
Value *convolve(Builder *b, const Convolution *conv);

/* The same values, without multiplying by the zeros of a dilated input. */
Value *convolve_by_phases(Builder *b, const Convolution *conv);

#endif

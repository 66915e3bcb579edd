/* Fourier transforms on a device's own memory and threads. */
#ifndef PLAIT_RUNTIME_TRANSFORM_H
#define PLAIT_RUNTIME_TRANSFORM_H

#include "runtime/interpret.h"

/* Whether all that a STEP_EVALUATE does is one fft, from its first slot to its second. */
bool is_lone_transform(const Step *step);

/* The slots must be in host memory. */
Status run_transform(const Interpreter *in, const Step *step);

#endif

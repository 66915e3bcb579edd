#ifndef PLAIT_BACKEND_CUDA_TARGET_H
#define PLAIT_BACKEND_CUDA_TARGET_H

#include "ir/target.h"

/* An H100. It needs no toolkit, so any build can explain a program for CUDA. */
extern const Target typical_cuda_target;

#endif

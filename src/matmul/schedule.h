/* Generated contractions are scheduled with the same primitives as any other kernel. */
#ifndef PLAIT_MATMUL_SCHEDULE_H
#define PLAIT_MATMUL_SCHEDULE_H

#include "matmul/blocking.h"
#include "matmul/gpu_blocking.h"
#include "matmul/site.h"

void schedule_matmul(const MatmulSite *site, const MatmulBlocking *blocking);
void schedule_gpu_matmul(const MatmulSite *site, const GpuBlocking *blocking);

#endif

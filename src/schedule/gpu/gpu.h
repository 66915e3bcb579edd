/* Inside the automatic schedulers: what differs on a GPU.
 *
 * None of this names a memory type or a barrier, save to keep long rows out of a thread's own
 * memory. It only binds loops to threads and blocks, and the sync analysis does the rest. */
#ifndef PLAIT_SCHEDULE_GPU_GPU_H
#define PLAIT_SCHEDULE_GPU_GPU_H

#include "schedule/tiling.h"

/* Enough threads to keep the device busy. */
static inline int64_t saturating_threads(const GpuLimits *limits)
{
    return (int64_t)limits->processors * 1024;
}

/* The frame's axis along which most bytes are contiguous; NULL if the frame is one point. */
const Axis *choose_coalesced_axis(const Survey *survey);

Tiling choose_gpu_tiling(const Survey *survey, TilingNeeds needs);

/* For each point, of a map whose results are all private; else 0. */
int kept_row_bytes(const Stage *stage);

/* Merges `axes` into one loop and gives its axis; NULL if there are none. */
const Axis *merge_axes(Schedule *schedule, Stage *stage, Axes axes);

/* Puts `axis` on block.x, with a serial loop inside if it is longer than `most`, and appends the
 * loops to `order`. */
void bind_blocks(Schedule *schedule, Stage *stage, const Axis *axis, int64_t most, Axes *order);

/* Tiles a pointwise fusion whose reads and writes run along different axes; says whether it did. */
bool schedule_gpu_transpose(const Survey *survey);

#endif

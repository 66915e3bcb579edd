/* Copies within host memory, on several threads when they are large. */
#ifndef PLAIT_BACKEND_CPU_COPY_H
#define PLAIT_BACKEND_CPU_COPY_H

#include "backend/backend.h"
#include "backend/cpu/thread_pool.h"

/* The two ranges are the same or apart. */
void copy_bytes(ThreadPool *pool, void *to, const void *from, int64_t bytes);

bool is_row_major(const HostArray *array);

/* Lays `from` out in row-major order. */
void copy_array(ThreadPool *pool, void *to, const HostArray *from);

/* Gives a row-major copy for the caller to deallocate, or NULL if `array` needs none. */
Status pack_if_strided(ThreadPool *pool, const Allocator *allocator, const HostArray *array,
                       void **packed, Error *error);

#endif

/* The dialect for GPUs. Its values are scalars, held as in the C dialect, whose arithmetic it
 * shares. What differs between GPU languages is one table and one .inc file for each. */
#ifndef PLAIT_EMIT_GPU_GPU_H
#define PLAIT_EMIT_GPU_GPU_H

#include "emit/c/dialect.h"

typedef struct GpuLanguage {
    void (*prelude)(Text *text, const Target *target);
    /* What stands before the kernel's name, and between the parentheses after it. */
    const char *(*heading)(Arena *arena, const Kernel *kernel, const Target *target);
    const char *(*parameters)(Arena *arena, int argument_count);

    /* The first byte of an argument. */
    const char *(*argument)(Arena *arena, int number);
    /* A line after which the block's memory is `shared`. */
    const char *(*shared_memory)(Arena *arena, int64_t bytes);
    const char *spaces[3]; /* what qualifies a pointer into each BufferSpace */
    const char *aligned;   /* an attribute, for WIDEST_ACCESS */
    const char *block[3], *thread[3];
    const char *(*barrier)(Arena *arena, unsigned fences);
    /* For INSTR_EXCHANGE; NULL if the language has none. */
    const char *(*exchange)(Arena *arena, const Grid *grid, const char *value, int distance);

    /* What a wide access moves: its type, one made of a list of lanes, and a lane of one. */
    const char *(*wide_type)(Arena *arena, CType type);
    const char *(*wide_value)(Arena *arena, CType type, const char *lanes);
    const char *(*wide_lane)(Arena *arena, const char *value, int lane);
} GpuLanguage;

extern const GpuLanguage opencl_language, cuda_language;

typedef struct GpuPrinter {
    CPrinter c;
    const GpuLanguage *language;
    int barrier_count;
} GpuPrinter;

/* kernel.c */

KernelSource emit_gpu_kernel(Arena *arena, const Kernel *kernel, const Target *target);
void emit_gpu_unit(Text *text, const KernelSource *const *kernels, int count, const Target *target);

/* memory.c */

void gpu_declare_buffer(GpuPrinter *p, const KernelBuffer *buffer);
const char *gpu_wide_type(GpuPrinter *p, const Instr *access);
const char *gpu_load(GpuPrinter *p, const Instr *load);
const char *gpu_extract(GpuPrinter *p, const Instr *extract);
void gpu_store(GpuPrinter *p, const Instr *store);

#endif

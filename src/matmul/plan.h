/* Tiled contractions. A plan holds the parameters; the kernel is scheduled like any other. */
#ifndef PLAIT_MATMUL_PLAN_H
#define PLAIT_MATMUL_PLAN_H

#include "schedule/schedule.h"

/* How an operand's elements lie, which decides whether and how it is packed. */
typedef enum OperandLayout {
    OPERAND_DIRECT,      /* stored, and contiguous in depth */
    OPERAND_ALONG_DEPTH, /* computed, from memory that runs along the depth */
    OPERAND_ACROSS,      /* runs along its rows or columns, or along nothing */
} OperandLayout;

typedef struct MatmulDescriptor {
    int64_t batch, rows, columns, depth;
    int element_bytes, lanes;
    OperandLayout left, right;
} MatmulDescriptor;

typedef struct MatmulPlan {
    /* The register tile. */
    int tile_rows, tile_vectors;
    /* What one task packs and multiplies at a time: tiles, tiles and elements. */
    int64_t row_tiles, column_tiles, depth;
} MatmulPlan;

/* A pure function of its arguments. */
MatmulPlan plan_matmul(const MatmulDescriptor *descriptor, const Target *target);

/* Schedules a fresh schedule of a matmul fusion. */
void schedule_matmul(Schedule *schedule);

#endif

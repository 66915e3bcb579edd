/* The parameters of a generated contraction. */
#ifndef PLAIT_MATMUL_BLOCKING_H
#define PLAIT_MATMUL_BLOCKING_H

#include "ir/target.h"
#include "matmul/descriptor.h"

typedef struct MatmulBlocking {
    /* The register tile. */
    int tile_rows, tile_vectors;
    /* What one task packs and multiplies at a time: tiles, tiles and elements. */
    int64_t row_tiles, column_tiles, depth;
    bool packs_left;
} MatmulBlocking;

/* A pure function of its arguments. */
MatmulBlocking choose_blocking(const MatmulDescriptor *descriptor, const Target *target);

#endif

/* Inside lowering: putting a vector together from the lanes of others. */
#ifndef PLAIT_LOWER_SHUFFLES_H
#define PLAIT_LOWER_SHUFFLES_H

#include "lower/builder.h"

/* Lane k is to be lane places[k] of sources[k]. */
typedef struct LaneSources {
    const Instr *sources[MOST_LANES];
    int places[MOST_LANES];
} LaneSources;

const Instr *instr_from_lanes(KernelBuilder *builder, const LaneSources *lanes);

/* A scattered `load` whose lanes lie close together, as a few whole vectors and shuffles; NULL if
 * they do not. The buffer has `count` elements. */
const Instr *instr_load_nearby(KernelBuilder *builder, Instr load, int64_t count, Scope *floor);

/* Among the current block's instructions from `from` on, turns strided stores that together fill a
 * run of memory, as those of a stack on the last axis do, into shuffles and whole vectors. */
void join_interleaved_stores(KernelBuilder *builder, int from);

#endif

/* Compiling a module that carries its schedule. */
#ifndef PLAIT_MANUAL_PROGRAM_H
#define PLAIT_MANUAL_PROGRAM_H

#include "fuse/fuse.h"
#include "manual/script.h"
#include "shard/shard.h"

/* Gives main as one kernel unit, and that unit's schedule; both live in `arena`. An argument or a
 * result that has an allocation domain is replaced in the module by one with its axes in that
 * order. */
Status schedule_by_script(Arena *arena, Module *module, const Target *target,
                          Distribution *distribution, Schedule **schedule, Partition **partition,
                          Error *error);

#endif

/* Inside the planner: blocks of memory, their lives, and their places. */
#ifndef PLAIT_PLAN_MEMORY_H
#define PLAIT_PLAN_MEMORY_H

#include "fuse/fuse.h"
#include "plan/program.h"

typedef struct Allocation {
    Slot slot;
    int number;
    /* The first and last steps that touch it, counted through loop bodies once. */
    int born, dies;
    /* The partition whose steps may overwrite it once no value needs it; NULL if none may. */
    const Partition *owner;
    int holders; /* values in it that are still needed */
    /* For a loop's carry, the value that is to end up in it. */
    const Value *destined;
    bool is_carry;
    bool is_claimed; /* as a result of its region */
    struct Allocation *same_as;
} Allocation;

typedef VEC(Allocation *) Allocations;

/* Moves temporaries into the memory of results that are not yet born when they die. */
void lodge_in_results(Arena *arena, Allocations allocations);

/* Gives offsets to the temporaries so that those alive together do not overlap; returns the total.
 */
int64_t place_temporaries(Arena *arena, Allocations allocations);

/* Lists the program's slots, and turns the allocation numbers in its steps into slot numbers. */
void number_slots(Program *program, Arena *scratch, Allocations allocations);

#endif

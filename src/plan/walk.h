/* Inside the planner: which memory holds each value, as the units of a region go by. */
#ifndef PLAIT_PLAN_WALK_H
#define PLAIT_PLAN_WALK_H

#include "plan/generate.h"
#include "plan/memory.h"

typedef struct Planner {
    const Generator *generator;
    Arena *arena, *scratch;
    Module *module;
    Allocations allocations; /* a step's slots are their numbers */
    Allocation **held;       /* by value id */
    /* By value id: the last unit of its own region to read it, and whether that region returns it.
     */
    const Unit **last_reader;
    bool *is_returned;
    PointerMap collectives; /* the program's, by node */
    int now;
} Planner;

/* A collective that has been started and not yet waited for. */
typedef struct Flight {
    int collective;
    bool is_send;
    Allocations inputs, outputs;
} Flight;

/* One region's planning. */
typedef struct Walk {
    Planner *planner;
    const Partition *partition;
    Steps *steps;
    VEC(Flight) flights;
} Walk;

Allocation *walk_allocate(Walk *walk, Slot slot);
Allocation *walk_temporary(Walk *walk, int64_t bytes);
Allocation *held_in(const Walk *walk, const Value *value);
void walk_hold(Walk *walk, const Value *value, Allocation *allocation);
void walk_use(Walk *walk, Step *step, Allocation *allocation);
void walk_add_step(Walk *walk, Step step);
Allocation *walk_copy(Walk *walk, Allocation *original, const Value *value, CopyReason why);

/* Notes, for `explain`, that the step reads an input of `unit` in its slot `at`, or writes there.
 */
void note_read(Walk *walk, Step *step, int at, const Unit *unit, const Value *value);
void note_write(Walk *walk, Step *step, int at, const Value *value);

bool dies_at(const Walk *walk, const Value *value, const Unit *unit);

/* Whether `unit` is the last to need the memory that holds `value`, and may write to it. */
bool may_take(const Walk *walk, const Value *value, const Unit *unit);

/* How well memory that may be taken suits `output`; 0 if it should be left for another value. */
int walk_preference(const Walk *walk, const Allocation *allocation, const Value *output);

/* Memory that holds result `at` of the walk's region and nothing else that outlives the region. */
Allocation *claim_result(Walk *walk, int at);

void plan_units(Walk *walk);
void plan_while(Walk *walk, const Unit *unit);
void plan_case(Walk *walk, const Unit *unit);
void plan_collective(Walk *walk, const Unit *unit, const Collective *collective);

/* Waits for the collectives that must end before `unit`, or with NULL for all. */
void land_flights(Walk *walk, const Unit *unit);

#endif

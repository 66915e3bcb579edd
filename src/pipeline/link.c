/* Many programs into one. Equal kernels and matmul plans are kept once. */
#include "base/arith.h"
#include "base/hash.h"
#include "pipeline/actions.h"

#include <string.h>

typedef struct Linker {
    Pipeliner *p;
    Program *program;
    Table kernels;
    /* What the routine's own numbers become. */
    int *kernel_numbers;
    const ProgramPlan **plans;
    int first_slot, first_collective;
} Linker;

typedef struct LinkedKernel {
    const ProgramKernel *kernel;
    int number;
} LinkedKernel;

static bool is_same_kernel(const void *entry, const void *key)
{
    const ProgramKernel *a = ((const LinkedKernel *)entry)->kernel, *b = key;
    return strcmp(a->source.digest.hex, b->source.digest.hex) == 0 &&
           a->task_count == b->task_count && a->scratch_bytes == b->scratch_bytes &&
           memcmp(&a->grid, &b->grid, sizeof a->grid) == 0;
}

static int link_kernel(Linker *l, const ProgramKernel *kernel)
{
    uint64_t hash = hash_bytes(0, &kernel->source.digest, sizeof kernel->source.digest);
    const LinkedKernel *known = table_find(&l->kernels, hash, is_same_kernel, kernel);
    if (known)
        return known->number;
    LinkedKernel linked = {kernel, l->program->kernels.count};
    table_add(l->p->scratch, &l->kernels, hash, COPY_ARRAY(l->p->scratch, &linked, 1));
    vec_push(l->p->module->arena, &l->program->kernels, *kernel);
    return linked.number;
}

static const ProgramPlan *link_plan(const Linker *l, const ProgramPlan *plan)
{
    MatmulKey key = matmul_key(&plan->descriptor);
    FOR_EACH (known, l->program->plans) {
        MatmulKey other = matmul_key(&known->descriptor);
        if (matmul_key_equal(&key, &other) && calls_library(known) == calls_library(plan))
            return known;
    }
    ProgramPlan *linked = COPY_ARRAY(l->p->module->arena, plan, 1);
    linked->number = l->program->plans.count;
    vec_push(l->p->module->arena, &l->program->plans, linked);
    return linked;
}

/* The step that runs a routine gives its arguments, its results, and a block for its temporaries.
 */
static Slot link_slot(const Routine *routine, Slot slot)
{
    const Program *own = routine->program;
    slot.home = routine->home;
    if (slot.kind == SLOT_CONSTANT)
        return slot;
    if (slot.kind == SLOT_TEMPORARY)
        slot.index = own->arguments.count + own->results.count;
    if (slot.kind == SLOT_RESULT)
        slot.index += own->arguments.count;
    slot.kind = SLOT_BOUND;
    return slot;
}

static Steps link_steps(const Linker *l, Steps steps)
{
    Arena *arena = l->p->module->arena;
    Steps linked = {0};
    FOR_EACH (step, steps) {
        Step copy = step;
        copy.slots = (IntVec){0};
        copy.bodies = (Step){0}.bodies;
        FOR_EACH (slot, step.slots)
            vec_push(arena, &copy.slots, l->first_slot + slot);
        FOR_EACH (body, step.bodies)
            vec_push(arena, &copy.bodies, link_steps(l, body));
        if (step.kind == STEP_LAUNCH)
            copy.kernel = l->kernel_numbers[step.kernel];
        copy.collective += l->first_collective;
        copy.plan = step.plan ? l->plans[step.plan->number] : NULL;
        vec_push(arena, &linked, copy);
    }
    return linked;
}

/* The program's module takes the functions that the evaluator will run. */
static void link_functions(const Linker *l, const Program *own)
{
    Module *module = l->p->module;
    Function *entry = module_function(own->module, "main");
    bool is_evaluated = own->steps.count == 1 && own->steps.items[0].function == entry;
    FOR_EACH (function, own->module->functions)
        if (function != entry || is_evaluated)
            vec_push(module->arena, &module->functions, function);
    module->value_count = (int)max_i64(module->value_count, own->module->value_count);
    l->program->is_reference |= own->is_reference;
}

static void link_routine(Linker *l, Routine *routine)
{
    Arena *arena = l->p->module->arena;
    const Program *own = routine->program;
    Program *program = l->program;
    l->kernel_numbers = NEW_ARRAY(l->p->scratch, int, own->kernels.count);
    l->plans = NEW_ARRAY(l->p->scratch, const ProgramPlan *, own->plans.count);
    l->first_slot = routine->first_slot = program->slots.count;
    l->first_collective = program->collectives.count;
    for (int at = 0; at < own->kernels.count; at++)
        l->kernel_numbers[at] = link_kernel(l, &own->kernels.items[at]);
    FOR_EACH (plan, own->plans)
        l->plans[plan->number] = link_plan(l, plan);
    FOR_EACH (slot, own->slots)
        vec_push(arena, &program->slots, link_slot(routine, slot));
    FOR_EACH (collective, own->collectives)
        vec_push(arena, &program->collectives, collective);
    FOR_EACH (note, own->distribution.notes)
        vec_push(arena, &program->distribution.notes, note);
    routine->steps = link_steps(l, own->steps);
    link_functions(l, own);
}

void link_routines(Pipeliner *p, Program *program)
{
    Linker l = {p, .program = program};
    p->module->functions.items[0] = p->entry;
    p->module->functions.count = 1;
    for (int at = 0; at < p->routines.count; at++)
        link_routine(&l, &p->routines.items[at]);
}

#include "plan/defer.h"

#include <stdlib.h>

typedef struct Deferred {
    Unit unit;
    int64_t bytes;
    int position;
} Deferred;

typedef struct Roles {
    bool *is_read, *is_temporary; /* by value id */
} Roles;

static int smallest_first(const void *left, const void *right)
{
    const Deferred *a = left, *b = right;
    if (a->bytes != b->bytes)
        return a->bytes < b->bytes ? -1 : 1;
    return a->position - b->position;
}

static Roles find_roles(Arena *scratch, const Module *module, const Partition *partition)
{
    Roles roles = {NEW_ARRAY(scratch, bool, module->value_count),
                   NEW_ARRAY(scratch, bool, module->value_count)};
    FOR_EACH (unit, partition->units) {
        FOR_EACH (input, unit.inputs)
            roles.is_read[input->id] = true;
        FOR_EACH (output, unit.outputs)
            roles.is_temporary[output->id] = unit.kind != UNIT_CONSTANT;
    }
    return roles;
}

/* The size of its results if it is worth deferring, or else 0. Deferring keeps its inputs alive,
 * and lets them go cold, so they must be much smaller. */
static int64_t bytes_deferred(const Roles *roles, const Unit *unit)
{
    int64_t made = 0, kept = 0;
    FOR_EACH (output, unit->outputs) {
        if (roles->is_read[output->id])
            return 0;
        made += type_bytes(output->type) / 2;
    }
    FOR_EACH (input, unit->inputs)
        kept += roles->is_temporary[input->id] ? type_bytes(input->type) : 0;
    return kept < made ? made : 0;
}

void defer_results(Arena *scratch, const Module *module, const Program *program,
                   Partition *partition)
{
    /* A result that lives in an argument has no memory to spare, and may need the present order. */
    FOR_EACH (argument, program->arguments)
        if (argument.is_donated)
            return;
    Roles roles = find_roles(scratch, module, partition);
    Unit *units = partition->units.items;
    VEC(Deferred) waiting = {0};
    for (int from = 0, to = 0; from <= partition->units.count; from++) {
        const Unit *unit = from < partition->units.count ? &units[from] : NULL;
        /* Loops and updates take over their operands, unless something later still reads them. */
        bool ends_run =
            !unit || unit->updated || unit->kind == UNIT_CONTROL || unit->kind == UNIT_REFERENCE;
        if (ends_run && waiting.count) {
            qsort(waiting.items, (size_t)waiting.count, sizeof(Deferred), smallest_first);
            FOR_EACH (deferred, waiting)
                units[to++] = deferred.unit;
            waiting.count = 0;
        }
        int64_t bytes = !ends_run && unit->kind == UNIT_KERNEL ? bytes_deferred(&roles, unit) : 0;
        if (bytes)
            vec_push(scratch, &waiting, (Deferred){*unit, bytes, from});
        else if (unit)
            units[to++] = *unit;
    }
}

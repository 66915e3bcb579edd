#include "plan/twins.h"

#include <string.h>

typedef struct Lender {
    Likeness likeness;
    const UnitCode *code;
} Lender;

static uint64_t likeness_hash(const Likeness *likeness)
{
    return hash_bytes(0, &likeness->digest, sizeof likeness->digest);
}

static bool is_alike(const void *lender, const void *likeness)
{
    return strcmp(((const Lender *)lender)->likeness.digest.hex,
                  ((const Likeness *)likeness)->digest.hex) == 0;
}

#define DUPLICATE(arena, vec)                                                                      \
    ((vec).items = COPY_ARRAY((arena), (vec).items, (vec).capacity = (vec).count))

void lend_code(Generator *generator, const Likeness *likeness, const UnitCode *code)
{
    Lender *lender = NEW(generator->scratch, Lender);
    *lender = (Lender){*likeness, code};
    DUPLICATE(generator->scratch, lender->likeness.values);
    table_add(generator->scratch, &generator->twins, likeness_hash(likeness), lender);
}

static void swap_value(Arena *arena, const PointerMap *own_values, const Value **value)
{
    if (!*value)
        return;
    *value = map_get(own_values, *value);
    ENSURE(arena, *value);
}

bool borrow_code(Generator *generator, Arena *scratch, const Likeness *likeness, UnitCode *code)
{
    const Lender *lender =
        table_find(&generator->twins, likeness_hash(likeness), is_alike, likeness);
    if (!lender)
        return false;
    PointerMap own_values = {0};
    FOR_EACH (value, lender->likeness.values)
        map_set(scratch, &own_values, value, likeness->values.items[value_at]);

    *code = *lender->code;
    DUPLICATE(generator->scratch, code->launches);
    for (int at = 0; at < code->launches.count; at++) {
        CodeLaunch *launch = &code->launches.items[at];
        DUPLICATE(generator->scratch, launch->arguments);
        for (int a = 0; a < launch->arguments.count; a++)
            swap_value(scratch, &own_values, &launch->arguments.items[a].value);
    }
    DUPLICATE(generator->scratch, code->overwrites);
    for (int at = 0; at < code->overwrites.count; at++) {
        swap_value(scratch, &own_values, &code->overwrites.items[at].output);
        swap_value(scratch, &own_values, &code->overwrites.items[at].input);
    }
    return true;
}

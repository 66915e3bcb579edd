/* Units that are alike are scheduled, lowered and printed only once. */
#ifndef PLAIT_PLAN_TWINS_H
#define PLAIT_PLAN_TWINS_H

#include "fuse/likeness.h"
#include "plan/generate.h"

/* Offers finished code to later units. */
void lend_code(Generator *generator, const Likeness *likeness, const UnitCode *code);

/* Tells whether there was any to borrow. `scratch` need not outlast the call. */
bool borrow_code(Generator *generator, Arena *scratch, const Likeness *likeness, UnitCode *code);

#endif

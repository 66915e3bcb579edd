#include "kernel/kernel.h"

bool waits_for_grid(Block block)
{
    FOR_EACH (instr, block)
        if ((instr->kind == INSTR_BARRIER && instr->bits & FENCE_GRID) ||
            waits_for_grid(instr->body) || waits_for_grid(instr->otherwise))
            return true;
    return false;
}

/* On one device, annotations mean nothing. */
#include "shard/global.h"

static bool has_manual(const Region *region)
{
    FOR_EACH (node, region->nodes) {
        if (node->op == OP_MANUAL_COMPUTATION)
            return true;
        FOR_EACH (inner, node->regions)
            if (has_manual(inner))
                return true;
    }
    return false;
}

static void strip_region(Arena *scratch, PointerMap *replacements, Region *region)
{
    int kept = 0;
    FOR_EACH (node, region->nodes) {
        substitute_values(replacements, node->operands);
        FOR_EACH (inner, node->regions)
            strip_region(scratch, replacements, inner);
        if (node->op == OP_SHARDING_CONSTRAINT || node->op == OP_PROPAGATION_BARRIER)
            map_set(scratch, replacements, node_result(node, 0), node_operand(node, 0));
        else if (node->op != OP_SHARDING_GROUP)
            region->nodes.items[kept++] = node;
    }
    region->nodes.count = kept;
    substitute_values(replacements, region->results);
}

bool strip_annotations(Module *module, Arena *scratch)
{
    FOR_EACH (function, module->functions)
        if (has_manual(function->body))
            return false;
    FOR_EACH (function, module->functions)
        strip_region(scratch, &(PointerMap){0}, function->body);
    return true;
}

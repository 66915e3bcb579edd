#include "simplify/passes.h"

/* Rounds stop sooner when one changes nothing; three are usual. */
enum { MOST_ROUNDS = 8 };

static Status settle(Module *module, Region *body, const SimplifyOptions *options, Error *error)
{
    prune(module, body);
    Round round = {.changed = true};
    for (int done = 0; round.changed && done < MOST_ROUNDS; done++) {
        round = (Round){0};
        TRY(rewrite(module, body, options, &round, error));
        prune(module, body);
        round.changed |= hoist_invariants(module, body);
    }
    /* Hoisting needs a round after it, to give each loop its own broadcasts again. */
    if (!round.changed && !round.splits_complex)
        return OK;
    return rewrite(module, body, options, &(Round){.packs_complex = true}, error);
}

static void skip_barriers(Values values)
{
    for (int at = 0; at < values.count; at++) {
        const Node *barrier = defined_by(values.items[at], OP_OPTIMIZATION_BARRIER);
        if (barrier)
            values.items[at] = node_operand(barrier, values.items[at]->index);
    }
}

/* The rules spell new unit axes as broadcasts; a reshape tells later stages that no byte moves. */
static void restore_reshape(Node *node)
{
    Value *source = node_operand(node, 0);
    Ints axes = node_ints(node, KEY_BROADCAST_DIMENSIONS);
    for (int d = 1; d < axes.count; d++)
        if (axes.items[d - 1] > axes.items[d])
            return;
    if (type_count(source->type) != type_count(node_result(node, 0)->type))
        return;
    node->op = OP_RESHAPE;
    node->attrs = (Attrs){0};
    if (defined_by(source, OP_RESHAPE))
        node->operands.items[0] = node_operand(source->node, 0);
}

/* Barriers can go now: nothing later merges a recomputed value with its original. */
static void finish(Region *region)
{
    FOR_EACH (node, region->nodes) {
        skip_barriers(node->operands);
        if (node->op == OP_BROADCAST_IN_DIM)
            restore_reshape(node);
        FOR_EACH (inner, node->regions)
            finish(inner);
    }
    skip_barriers(region->results);
}

/* Closes the gaps that discarded values leave, since every later side table is sized by ids. */
static void renumber(Module *module, const Region *region)
{
    FOR_EACH (parameter, region->parameters)
        parameter->id = module->value_count++;
    FOR_EACH (node, region->nodes) {
        FOR_EACH (inner, node->regions)
            renumber(module, inner);
        FOR_EACH (result, node->results)
            result->id = module->value_count++;
    }
}

Status simplify_module(Module *module, const SimplifyOptions *options, Error *error)
{
    Function *entry = module_function(module, "main");
    if (!entry)
        return fail(error, ERR_INVALID, "the program has no function named main");
    TRY(inline_calls(module, entry, error));
    TRY(settle(module, entry->body, options, error));
    finish(entry->body);
    prune(module, entry->body);
    drop_callees(module, entry);
    module->value_count = 0;
    FOR_EACH (function, module->functions)
        renumber(module, function->body);
    return OK;
}

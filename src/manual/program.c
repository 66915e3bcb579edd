#include "manual/program.h"

#include "fuse/operation.h"
#include "manual/arrange.h"
#include "manual/devices.h"

static void replace_stored(Tensors tensors, const Value *value, const Value *stored)
{
    FOR_EACH (tensor, tensors)
        if (tensor->value == value)
            ((Tensor *)tensor)->value = stored;
}

/* The old parameter becomes the result of a transposition, so that the graph keeps its meaning. */
static void lay_out_input(Builder *b, const Fusion *fusion, Value *value, Dims order)
{
    Dims shape = {0};
    FOR_EACH (axis, order)
        dims_push(&shape, value->type.dims[axis]);
    Value *stored = COPY_ARRAY(b->module->arena, value, 1);
    stored->type = type_tensor(b->module->arena, value->type.element, shape.count, shape.items);
    b->region->parameters.items[value->index] = stored;
    *value = *build_transpose(b, stored, dims_inverse(order));
    value->node->results.items[0] = value;
    replace_stored(fusion->inputs, value, stored);
}

static void lay_out_output(Builder *b, const Fusion *fusion, Value *value, Dims order)
{
    Value *stored = build_transpose(b, value, order);
    FOR_EACH (result, b->region->results)
        if (result == value)
            b->region->results.items[result_at] = stored;
    replace_stored(fusion->outputs, value, stored);
}

static void note_orders(const Manual *manual, Values values, ShardedTypes types)
{
    FOR_EACH (value, values)
        if (manual->by_value[value->id]->stage->allocation.count)
            types.items[value_at].order = allocation_order(manual->by_value[value->id]);
}

static void lay_out_interface(const Manual *manual, Module *module, const Fusion *fusion)
{
    Builder b = {.module = module, .region = module_function(module, "main")->body};
    Region before = *b.region;
    b.region->nodes = (Region){0}.nodes;
    FOR_EACH (tensor, manual->tensors)
        if (tensor->is_given && tensor->stage->allocation.count)
            lay_out_input(&b, fusion, manual->script->entries.items[tensor_at].value,
                          allocation_order(tensor));
    FOR_EACH (node, before.nodes)
        vec_push(module->arena, &b.region->nodes, node);
    FOR_EACH (tensor, manual->tensors)
        if (tensor->stage->allocation.count)
            FOR_EACH (value, tensor->outputs)
                lay_out_output(&b, fusion, value, allocation_order(tensor));
}

Status schedule_by_script(Arena *arena, Module *module, const Target *target,
                          Distribution *distribution, Schedule **schedule, Partition **partition,
                          Error *error)
{
    if (distribution->replicas * distribution->partitions > 1)
        return fail(error, ERR_UNSUPPORTED, "a program that has a schedule cannot be sharded");
    Script *script = NEW(arena, Script);
    Manual *manual;
    TRY(script_read(arena, module, script, error));
    TRY(manual_replay(arena, module, script, target, &manual, error));
    TRY(manual_arrange(manual, schedule));
    const Region *body = module_function(module, "main")->body;
    note_orders(manual, body->parameters, distribution->arguments);
    note_orders(manual, body->results, distribution->results);
    lay_out_interface(manual, module, (*schedule)->fusion);
    *partition = partition_whole(arena, body, (*schedule)->fusion);
    return OK;
}

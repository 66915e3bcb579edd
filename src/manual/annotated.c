/* The program of a graph whose tensors are placed by hand, but whose loops are not scheduled. */
#include "ir/annotate.h"
#include "manual/devices.h"
#include "manual/graph.h"

#include <string.h>

Dims allocation_order(const ManualTensor *tensor)
{
    Dims order = {0};
    FOR_EACH (allocated, tensor->stage->allocation)
        dims_push(&order, axes_find(tensor->stage->logical, allocated.axis));
    return order;
}

/* A copy, with `attr` in place of any other of that name. */
static Attrs with_attr(Arena *arena, Attrs attrs, const char *name, Attr attr)
{
    Attrs changed = {0};
    FOR_EACH (old, attrs)
        if (strcmp(old.name, name) != 0)
            vec_push(arena, &changed, old);
    attr.name = name;
    vec_push(arena, &changed, attr);
    return changed;
}

/* A reduction's device loops say how its operands are cut. */
static Status constrain_operands(Manual *manual, Builder *b, const ManualTensor *tensor, Node *node)
{
    node->operands.items = COPY_ARRAY(manual->arena, node->operands.items, node->operands.count);
    FOR_EACH (operand, node->operands) {
        Axes axes = {0};
        for (int d = 0; d < operand->type.rank; d++)
            vec_push(manual->arena, &axes,
                     tensor->stage->definition.axes.items[operand_axis(node, operand_at, d)]);
        const char *sharding;
        TRY(write_sharding(manual, tensor, axes, &sharding));
        if (axes.count)
            node->operands.items[operand_at] = build_sharding_constraint(b, operand, sharding);
    }
    return OK;
}

/* An operation's further results follow its first if they have that shape. */
static bool stands_for(const Manual *manual, const ManualTensor *tensor, const Value *value)
{
    return type_same_shape(manual->script->entries.items[tensor->id].type, value->type);
}

static Status annotate_node(Manual *manual, Builder *b, const ManualTensor *tensor, Node *node)
{
    if (has_device_loop(tensor, LOOP_REDUCTION))
        TRY(constrain_operands(manual, b, tensor, node));
    else if (!tensor->mesh && !has_device_loop(tensor, LOOP_ITERATION))
        return OK;
    const char *sharding;
    TRY(write_sharding(manual, tensor, tensor->stage->logical, &sharding));
    Text list = {.arena = manual->arena};
    FOR_EACH (result, node->results)
        text_printf(&list, "%s%s", result_at ? ", " : "<[",
                    stands_for(manual, tensor, result) ? sharding : "<mesh<[]>, []>");
    text_add(&list, "]>");
    node->attrs = with_attr(manual->arena, node->attrs, SHARDING_ATTRIBUTE,
                            attr_string(manual->arena, KEY_OTHER, text_string(&list)));
    return OK;
}

static Status annotate_interface(Manual *manual, Values values, Attrs **each)
{
    Arena *arena = manual->arena;
    *each = *each ? COPY_ARRAY(arena, *each, values.count) : NEW_ARRAY(arena, Attrs, values.count);
    FOR_EACH (value, values) {
        const ManualTensor *tensor = manual->by_value[value->id];
        Attrs *attrs = &(*each)[value_at];
        Dims order = allocation_order(tensor);
        const char *sharding = "<mesh<[]>, []>";
        if (stands_for(manual, tensor, value))
            TRY(write_sharding(manual, tensor, tensor->stage->logical, &sharding));
        if (manual->device_count)
            *attrs = with_attr(arena, *attrs, SHARDING_ATTRIBUTE,
                               attr_string(arena, KEY_OTHER, sharding));
        if (order.count && stands_for(manual, tensor, value))
            *attrs = with_attr(arena, *attrs, AXIS_ORDER_ATTRIBUTE,
                               attr_ints(arena, KEY_OTHER, order.items, order.count));
    }
    return OK;
}

Status annotate_module(Manual *manual, const Module *module, Module *annotated)
{
    Arena *arena = manual->arena;
    *annotated = *module;
    annotated->arena = arena;
    annotated->functions.items =
        COPY_ARRAY(arena, module->functions.items, module->functions.count);
    Function *entry = COPY_ARRAY(arena, module_function(module, "main"), 1);
    FOR_EACH (function, module->functions)
        if (function->body == entry->body)
            annotated->functions.items[function_at] = entry;
    const Region *body = entry->body;
    entry->body = COPY_ARRAY(arena, (&(Region){body->parameters, .results = body->results}), 1);
    Builder b = {.module = annotated, .region = entry->body};
    FOR_EACH (node, body->nodes) {
        Node *copy = COPY_ARRAY(arena, node, 1);
        TRY(annotate_node(manual, &b, manual->by_value[node_result(node, 0)->id], copy));
        vec_push(arena, &entry->body->nodes, copy);
    }
    if (manual->device_count)
        require_devices(annotated, manual->device_count);
    TRY(annotate_interface(manual, body->parameters, &entry->parameter_attrs));
    return annotate_interface(manual, body->results, &entry->result_attrs);
}

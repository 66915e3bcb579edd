/* Marking what is added to a graph with the stage that is being built. */
#include "ir/annotate.h"
#include "manual/graph.h"
#include "shard/sharding.h"

#include <inttypes.h>

#define PARTITIONS "mhlo.num_partitions"

void require_devices(Module *module, int64_t count)
{
    Attrs attrs = {0};
    const Attr *stated = attrs_named(module->attrs, PARTITIONS);
    if (stated && stated->kind == ATTR_INT && stated->integer >= count)
        return;
    FOR_EACH (attr, module->attrs)
        if (&module->attrs.items[attr_at] != stated)
            vec_push(module->arena, &attrs, attr);
    vec_push(module->arena, &attrs,
             (Attr){KEY_OTHER, PARTITIONS, ATTR_INT, ELEMENT_I32, .integer = count});
    module->attrs = attrs;
}

Status graph_begin_stage(Graph *graph, const char *name, Ints devices)
{
    TRY(graph_require_open(graph));
    graph->marks = (Attrs){0};
    if (!name)
        return OK;
    if (!devices.count)
        return fail(graph->error, ERR_INVALID, "stage `%s` has no devices", name);
    FOR_EACH (device, devices)
        if (device < 0 || device >= MAX_DEVICES || ints_find(devices, device) != device_at)
            return fail(graph->error, ERR_INVALID,
                        "stage `%s` lists device %" PRId64 ", which is a repeat or no device", name,
                        device);
    Attr marks[] = {attr_ints(graph->arena, KEY_OTHER, devices.items, devices.count),
                    attr_string(graph->arena, KEY_OTHER, name)};
    marks[0].name = DEVICES_ATTRIBUTE;
    marks[1].name = STAGE_ATTRIBUTE;
    graph->marks = (Attrs){COPY_ARRAY(graph->arena, marks, 2), 2, 2};
    FOR_EACH (device, devices)
        require_devices(graph->builder.module, device + 1);
    return OK;
}

void graph_mark_additions(Graph *graph, int first_input, int first_node)
{
    Function *entry = module_function(graph->builder.module, "main");
    const Region *body = entry->body;
    for (int at = first_node; at < body->nodes.count; at++)
        FOR_EACH (mark, graph->marks)
            vec_push(graph->arena, &body->nodes.items[at]->attrs, mark);
    if (first_input == body->parameters.count || !(graph->marks.count || graph->has_placed_inputs))
        return;
    Attrs *each = NEW_ARRAY(graph->arena, Attrs, body->parameters.count);
    for (int at = 0; at < body->parameters.count; at++)
        if (at >= first_input && graph->marks.count)
            each[at] = (Attrs){graph->marks.items, 1, 1};
        else if (at < first_input && entry->parameter_attrs)
            each[at] = entry->parameter_attrs[at];
    entry->parameter_attrs = each;
    graph->has_placed_inputs = true;
}

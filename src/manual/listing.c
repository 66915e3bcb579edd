/* A graph and its schedule as text. */
#include "manual/graph.h"

#include "ir/print.h"
#include "manual/devices.h"

#include <inttypes.h>
#include <string.h>

static void print_operation(Text *text, const ManualTensor *tensor)
{
    text_printf(text, "%s = %s", tensor->name, tensor->operation);
    FOR_EACH (edge, tensor->edges)
        text_printf(text, "%s%s", edge_at ? ", " : "(", edge.producer->name);
    text_add(text, tensor->edges.count ? ")" : "");
}

static void print_loops(Text *text, const ManualTensor *tensor)
{
    text_add(text, "  loops [");
    for (int l = FIRST_LOOP; l < tensor->stage->loops.count; l++) {
        text_add(text, l == FIRST_LOOP ? "" : l == FIRST_LOOP + tensor->position ? " " : ", ");
        loop_print(text, tensor->stage->loops.items[l]);
        text_add(text, l + 1 == FIRST_LOOP + tensor->position ? " |" : "");
    }
    text_add(text, "]");
}

static void print_tensors(Text *text, const Manual *manual)
{
    FOR_EACH (tensor, manual->order) {
        Type type = manual->script->entries.items[tensor->id].type;
        print_operation(text, tensor);
        text_printf(text, "  %s[", element_name(type.element));
        for (int d = 0; d < type.rank; d++)
            text_printf(text, "%s%" PRId64, d ? ", " : "", type.dims[d]);
        text_add(text, tensor->is_substituted ? "]  substituted" : "]");
        if ((!tensor->is_given && !tensor->is_substituted) || (manual->device_count && type.rank))
            print_loops(text, tensor);
        if (!tensor->is_substituted && tensor->stage->memory != MEMORY_NARROWEST)
            text_printf(text, "  %s", memory_name(tensor->stage->memory));
        text_add(text, tensor->outputs.count ? "  output\n" : "\n");
    }
}

typedef struct NestPrinter {
    Text *text;
    const Graph *graph;
    const Manual *manual;
    const Lowered *lowered;
} NestPrinter;

/* A stage that lowering has added, or whose work it has divided, is named for what it reads. */
static void print_statement(const NestPrinter *p, const Stage *stage)
{
    bool is_part = strchr(stage->name, ':');
    const Stage *part = NULL;
    int id = graph_tensor_of(p->graph, stage);
    FOR_EACH (read, p->lowered->dependences)
        if (read.consumer == stage && graph_tensor_of(p->graph, read.producer) == id)
            part = read.producer;
    const ManualTensor *tensor = p->manual->tensors.items[id];
    if (part) {
        text_printf(p->text, "%s = %s(%s)", stage->name,
                    stage->definition.kind == DEFINE_MAP ? "copy" : "reduce", part->name);
    } else {
        ManualTensor named = *tensor;
        named.name = is_part ? stage->name : tensor->name;
        print_operation(p->text, &named);
    }
    text_printf(p->text, "  # %s\n",
                stage->definition.results.items[0]->value ? "output" : memory_name(stage->memory));
}

static void print_launch(const NestPrinter *p, const Launch *launch, int number)
{
    text_printf(p->text, "kernel %d:\n", number);
    int shared = FIRST_LOOP;
    FOR_EACH (stage, launch->stages) {
        for (int l = shared; l < stage->loops.count; l++) {
            text_printf(p->text, "%*sfor ", 2 * l, "");
            loop_print(p->text, stage->loops.items[l]);
            text_add(p->text, ":\n");
        }
        text_printf(p->text, "%*s", 2 * stage->loops.count, "");
        print_statement(p, stage);
        shared = stage->inlined;
    }
    FOR_EACH (reason, launch->barriers)
        text_printf(p->text, "  # barrier, %s\n", reason);
}

static void print_reads(Text *text, const Lowered *lowered)
{
    static const char *const verdicts[] = {"none", "block", "grid"};
    FOR_EACH (read, lowered->dependences) {
        text_printf(text, "%s reads %s (%s): %s", read.consumer->name, read.producer->name,
                    memory_name(read.memory), verdicts[read.verdict]);
        if (read.verdict != VERDICT_NONE && read.parallel != PARALLEL_SERIAL)
            text_printf(text, ", along %s", parallel_name(read.parallel));
        text_add(text, "\n");
    }
}

static Status print_program(Text *text, Graph *graph, Manual *manual)
{
    Module module = *graph->builder.module;
    module.attrs.capacity = module.attrs.count;
    if (manual->is_by_hand)
        vec_push(graph->scratch, &module.attrs, script_write(graph->scratch, &graph->script));
    else if (graph->script.commands.count)
        TRY(annotate_module(manual, graph->builder.module, &module));
    print_module(text, &module, (PrintOptions){.locations = true});
    return OK;
}

Status graph_print(Graph *graph, Listing listing, Text *text)
{
    Manual *manual;
    TRY(graph_replay(graph, graph->scratch, &manual));
    if (listing == LISTING_PROGRAM)
        return print_program(text, graph, manual);
    if (listing == LISTING_TENSORS) {
        print_tensors(text, manual);
        return OK;
    }
    Lowered lowered;
    TRY(graph_lower(graph, &lowered));
    if (listing == LISTING_READS)
        print_reads(text, &lowered);
    else
        FOR_EACH (launch, lowered.launches)
            print_launch(&(NestPrinter){text, graph, manual, &lowered}, &launch, launch_at);
    return OK;
}

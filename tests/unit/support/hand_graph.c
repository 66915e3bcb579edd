#include "support/hand_graph.h"

#include "base/hash.h"
#include "eval/eval.h"
#include "manual/arrange.h"
#include "support/unit.h"

#include <string.h>

const Target small_gpu = {.isa = ISA_OPENCL,
                          .vector_bytes = WIDEST_ACCESS,
                          .gpu = {.processors = 4,
                                  .warp = 32,
                                  .block_threads = 256,
                                  .threads = {256, 256, 64},
                                  .blocks = {65535, 65535, 65535},
                                  .shared_bytes = 32768}};
const Target plain_cpu = {.isa = ISA_SSE2, .vector_bytes = 16, .vector_registers = 16};

plait_graph *hand_graph(Arena *arena, const Target *target)
{
    plait_graph *graph = NEW(arena, plait_graph);
    graph->graph = graph_create(&system_allocator, target);
    assert_non_null(graph->graph);
    return graph;
}

void hand_graph_close(plait_graph *graph)
{
    graph_destroy(graph->graph);
}

plait_tensor hand_input(plait_graph *graph, plait_list shape)
{
    return plait_input(graph, NULL, (plait_type){PLAIT_I32, (int)shape.count, shape.items}, NULL);
}

static void *seeded_memory(Arena *arena, Trial *trial, const Value *value)
{
    int32_t *data = NEW_ARRAY(arena, int32_t, type_count(value->type));
    for (int64_t at = 0; at < type_count(value->type); at++)
        data[at] = (int32_t)(hash_word(hash_word(1, (uint64_t)value->id), (uint64_t)at) >> 33);
    map_set(arena, &trial->memory, value, data);
    return data;
}

static void evaluate(Arena *arena, const Module *module, Trial *trial)
{
    const Function *entry = module_function(module, "main");
    const void **inputs = NEW_ARRAY(arena, const void *, entry->body->parameters.count);
    void **outputs = NEW_ARRAY(arena, void *, entry->body->results.count);
    FOR_EACH (value, entry->body->parameters)
        inputs[value_at] = seeded_memory(arena, trial, value);
    FOR_EACH (value, entry->body->results) {
        seeded_memory(arena, trial, value);
        outputs[value_at] = NEW_ARRAY(arena, int32_t, type_count(value->type));
        map_set(arena, &trial->expected, value, outputs[value_at]);
    }
    Error error;
    EvalOptions options = {.allocator = &system_allocator};
    assert_ok(eval_function(&options, module, entry, inputs, outputs, &error), error);
}

Status trial_start(Arena *arena, plait_graph *graph, bool keeps_grid_barriers, Trial *trial,
                   Error *error)
{
    Manual *manual;
    Schedule *schedule;
    graph->graph->error = error;
    TRY(graph_replay(graph->graph, arena, &manual));
    TRY(manual_arrange(manual, &schedule));
    schedule->keeps_grid_barriers = keeps_grid_barriers;
    *trial = (Trial){.schedule = schedule};
    TRY(lower_schedule(schedule, &trial->lowered, error));
    evaluate(arena, graph->graph->builder.module, trial);
    return OK;
}

bool trial_succeeded(const Trial *trial)
{
    bool is_right = true;
    FOR_EACH (output, trial->schedule->fusion->outputs) {
        void *found = map_get(&trial->memory, output->value);
        size_t size = (size_t)type_bytes(output->value->type);
        is_right &= memcmp(found, map_get(&trial->expected, output->value), size) == 0;
        memset(found, 0x5a, size);
    }
    return is_right;
}

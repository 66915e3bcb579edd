/* The make-up of a whole graph: its sizes, its types, its steps and its outputs. */
#include "support/random_builder.h"

#include <stdlib.h>

enum { LARGE_EVERY = 6, MOST_OUTPUTS = 5 };

static const struct {
    Step *step;
    int weight;
} steps[] = {
    {step_binary, 12},        {step_with_own_view, 5}, {step_unary, 3},     {step_select, 4},
    {step_convert, 5},        {step_smooth, 4},        {step_broadcast, 5}, {step_reshape, 7},
    {step_transpose, 7},      {step_reverse, 2},       {step_slice, 5},     {step_pad, 5},
    {step_concatenate, 5},    {step_dynamic_slice, 3}, {step_gather, 5},    {step_scatter, 4},
    {step_dynamic_update, 3}, {step_reduce, 10},       {step_normalize, 8}, {step_softmax, 2},
    {step_argmax, 3},         {step_reduce_window, 3}, {step_sort, 1},      {step_dot, 6},
    {step_convolution, 3},    {step_while, 4},         {step_case, 2},      {step_call, 2},
    {step_non_finite, 3},     {step_attention, 1},
};

static Step *random_step(Builder *builder)
{
    int total = 0, at = 0;
    for (int each = 0; each < COUNT_OF(steps); each++)
        total += steps[each].weight;
    for (int left = below(builder, total); left >= steps[at].weight; at++)
        left -= steps[at].weight;
    return steps[at].step;
}

void add_steps(Builder *builder, int count)
{
    for (int tries = 4 * count; tries > 0 && count > 0; tries--) {
        int before = builder->visible.count;
        random_step(builder)(builder);
        count -= builder->visible.count > before;
    }
}

static void choose_character(Builder *builder, uint64_t seed)
{
    static const Element elements[] = {
        ELEMENT_F32, ELEMENT_F32,  ELEMENT_F32, ELEMENT_F32, ELEMENT_F32, ELEMENT_F32, ELEMENT_F64,
        ELEMENT_F64, ELEMENT_BF16, ELEMENT_F16, ELEMENT_I32, ELEMENT_I32, ELEMENT_I8,  ELEMENT_I16,
        ELEMENT_I64, ELEMENT_U8,   ELEMENT_U16, ELEMENT_U32, ELEMENT_U64, ELEMENT_BOOL};
    static const int64_t small_limits[] = {60, 600, 5000, 5000, 20000};
    static const int64_t large_limits[] = {200000, 200000, 300000, 600000, 600000, 2000000};
    builder->is_large = seed % LARGE_EVERY == 0;
    builder->allows_empty = !builder->is_large && one_in(builder, 8);
    builder->size_limit =
        builder->is_large ? ANY_OF(builder, large_limits) : ANY_OF(builder, small_limits);
    for (int at = 0; at < COUNT_OF(builder->palette); at++)
        builder->palette[at] = ANY_OF(builder, elements);
}

/* The latest results that nothing else needs, then perhaps any tensor, then perhaps a repeat. */
static void choose_outputs(Builder *builder)
{
    RandomGraph *graph = builder->graph;
    bool *needed = NEW_ARRAY(builder->arena, bool, graph->tensors.count);
    for (int at = builder->visible.count - 1; at >= 0; at--) {
        Tensor *tensor = builder->visible.items[at];
        if (graph->outputs.count == MOST_OUTPUTS || needed[tensor->id] ||
            (tensor->is_argument && graph->outputs.count))
            continue;
        vec_push(builder->arena, &graph->outputs, tensor);
        block_text(graph, graph->statements, "", graph->outputs, needed);
    }
    while (one_in(builder, 3))
        vec_push(builder->arena, &graph->outputs,
                 builder->visible.items[below(builder, builder->visible.count)]);
    if (one_in(builder, 8))
        vec_push(builder->arena, &graph->outputs, graph->outputs.items[0]);
}

RandomGraph *random_graph(Arena *arena, uint64_t seed)
{
    RandomGraph *graph = NEW(arena, RandomGraph);
    *graph = (RandomGraph){arena, .seed = seed};
    Builder builder = {arena, graph, seed, .statements = &graph->statements};
    choose_character(&builder, seed);
    for (int left = 1 + one_in(&builder, 3); left > 0; left--) {
        Element element = random_element(&builder);
        publish(&builder, argument(&builder, element, random_dims(&builder)));
    }
    add_steps(&builder, (int)between(&builder, 3, builder.is_large ? 6 : 12));
    choose_outputs(&builder);
    return graph;
}

uint64_t random_setting(const char *name, uint64_t absent)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : absent;
}

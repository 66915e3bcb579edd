/* The make-up of a whole graph: its sizes, its types, its steps and its outputs. */
#include "support/generator/builder.h"

#include <stdlib.h>

enum { PLAIN_LARGE_EVERY = 6, LARGE_EVERY = 30, MOST_OUTPUTS = 5 };

static const struct {
    Step *step;
    int weights[3]; /* by family */
} steps[] = {
    {step_binary, {12, 12, 12}},
    {step_with_own_view, {5, 5, 4}},
    {step_unary, {3, 3, 2}},
    {step_select, {4, 4, 4}},
    {step_convert, {5, 5, 6}},
    {step_smooth, {4, 4, 0}},
    {step_broadcast, {5, 5, 5}},
    {step_reshape, {7, 7, 6}},
    {step_transpose, {7, 7, 6}},
    {step_reverse, {2, 2, 2}},
    {step_slice, {5, 5, 5}},
    {step_pad, {5, 5, 4}},
    {step_concatenate, {5, 5, 4}},
    {step_dynamic_slice, {3, 3, 3}},
    {step_gather, {5, 5, 4}},
    {step_scatter, {4, 4, 4}},
    {step_dynamic_update, {3, 3, 3}},
    {step_reduce, {10, 10, 8}},
    {step_normalize, {8, 8, 4}},
    {step_softmax, {2, 2, 0}},
    {step_argmax, {3, 3, 3}},
    {step_reduce_window, {3, 3, 3}},
    {step_sort, {1, 2, 3}},
    {step_dot, {6, 6, 5}},
    {step_convolution, {3, 3, 3}},
    {step_while, {4, 4, 4}},
    {step_case, {2, 2, 2}},
    {step_call, {2, 2, 2}},
    {step_non_finite, {3, 2, 1}},
    {step_attention, {1, 1, 1}},
    {step_function, {0, 0, 30}},
    {step_odd_constant, {0, 0, 8}},
    {step_bitcast, {0, 0, 3}},
    {step_map, {0, 1, 1}},
    {step_windows, {0, 1, 1}},
    {step_extent, {0, 1, 1}},
    {step_select_and_scatter, {0, 1, 2}},
    {step_top_k, {0, 0, 2}},
    {step_fft, {0, 0, 1}},
    {step_cholesky, {0, 1, 1}},
    {step_triangular_solve, {0, 1, 1}},
    {step_batch_norm, {0, 2, 0}},
    {step_random_bits, {0, 1, 1}},
    {step_pass_through, {0, 2, 2}},
    {step_collective, {0, 2, 2}},
};

static Step *random_step(Builder *builder)
{
    if (builder->graph->replicas > 1 && one_in(builder, 3))
        return step_collective;
    Family family = builder->graph->family;
    int total = 0, at = 0;
    for (int each = 0; each < COUNT_OF(steps); each++)
        total += steps[each].weights[family];
    for (int left = below(builder, total); left >= steps[at].weights[family]; at++)
        left -= steps[at].weights[family];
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
    builder->is_broad = builder->graph->family != FAMILY_PLAIN;
    builder->is_wild = builder->graph->family == FAMILY_WILD;
    builder->is_large =
        builder->is_broad ? one_in(builder, LARGE_EVERY) : seed % PLAIN_LARGE_EVERY == 0;
    builder->allows_empty = !builder->is_large && one_in(builder, 8);
    builder->size_limit =
        builder->is_large ? ANY_OF(builder, large_limits) : ANY_OF(builder, small_limits);
    /* The evaluator is slower at the rarer operations and types. */
    if (builder->is_broad)
        builder->size_limit = min_i64(builder->size_limit, large_limits[0]);
    for (int at = 0; at < COUNT_OF(builder->palette); at++)
        builder->palette[at] = ANY_OF(builder, elements);
    for (int at = 0; builder->is_broad && at < COUNT_OF(builder->palette); at++) {
        Element any = (Element)below(builder, ELEMENT_TOKEN);
        bool is_f8 = element_is(any, CLASS_FLOAT) && !is_usual_float(any);
        if (one_in(builder, 2) && (builder->is_wild || !is_f8))
            builder->palette[at] = any;
    }
}

/* The latest results that nothing else needs, then perhaps any tensor, then perhaps a repeat. */
static void choose_outputs(Builder *builder)
{
    RandomGraph *graph = builder->graph;
    bool *needed = NEW_ARRAY(builder->arena, bool, graph->tensors.count);
    graph->outputs = builder->leaves;
    block_text(graph, graph->statements, "", graph->outputs, needed);
    for (int at = builder->visible.count - 1; at >= 0; at--) {
        Tensor *tensor = builder->visible.items[at];
        if (graph->outputs.count >= MOST_OUTPUTS || needed[tensor->id] ||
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

RandomGraph *random_graph_in(Arena *arena, uint64_t seed, Family family, int replicas)
{
    RandomGraph *graph = NEW(arena, RandomGraph);
    *graph = (RandomGraph){arena, seed, family, .replicas = replicas};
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

RandomGraph *random_graph(Arena *arena, uint64_t seed)
{
    return random_graph_in(arena, seed, FAMILY_PLAIN, 1);
}

uint64_t random_setting(const char *name, uint64_t absent)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : absent;
}

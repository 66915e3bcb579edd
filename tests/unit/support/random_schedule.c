#include "support/random_schedule.h"

#include "support/unit.h"

typedef struct Scheduler {
    Arena *arena;
    plait_graph *graph;
    Dice *dice;
    plait_error error;
    VEC(plait_parallel) types; /* those that this schedule spreads loops over */
    int longest_spread;
} Scheduler;

static void allow_refusal(Scheduler *s, plait_status status)
{
    if (status != PLAIT_OK && status != PLAIT_INVALID)
        fail_msg("%s", s->error.message);
}

static void allow_no_tensor(Scheduler *s, plait_tensor tensor)
{
    allow_refusal(s, tensor ? PLAIT_OK : s->error.status);
}

static const ManualTensor *state_of_tensor(Scheduler *s, plait_tensor tensor)
{
    Manual *manual;
    Error error;
    s->graph->graph->error = &error;
    assert_ok(graph_replay(s->graph->graph, s->arena, &manual), error);
    return manual->tensors.items[tensor - 1];
}

static int loop_count(Scheduler *s, plait_tensor tensor)
{
    const ManualTensor *state = state_of_tensor(s, tensor);
    return state->is_given || state->is_substituted ? 0 : state->stage->loops.count - FIRST_LOOP;
}

static int64_t extent_of(Scheduler *s, plait_tensor tensor, int loop)
{
    return state_of_tensor(s, tensor)->stage->loops.items[FIRST_LOOP + loop].axis->extent;
}

static plait_tensor any_tensor(Scheduler *s)
{
    return 1 + roll(s->dice, (int)plait_tensor_count(s->graph));
}

static void transform_once(Scheduler *s, plait_tensor t)
{
    int count = loop_count(s, t), loop = roll(s->dice, count), other = roll(s->dice, count);
    int kind = roll(s->dice, 10), amount = roll(s->dice, 4);
    allow_refusal(s, kind < 3    ? plait_split(s->graph, t, loop, 2 + amount, &s->error)
                     : kind == 3 ? plait_split_outer(s->graph, t, loop, 2 + amount, &s->error)
                     : kind == 4 ? plait_resize(s->graph, t, loop, amount - 1, other, &s->error)
                     : kind == 5 ? plait_merge(s->graph, t, loop, other, &s->error)
                     : kind < 8  ? plait_merge(s->graph, t, loop, loop + 1, &s->error)
                                 : plait_reorder(s->graph, t, roll_order(s->arena, s->dice, count),
                                                 &s->error));
}

/* Task loops must be outermost, and blocks tend to be. */
static void spread_loops(Scheduler *s, plait_tensor t, bool of_threads_only)
{
    int tasks = 0;
    FOR_EACH (type, s->types) {
        int loop = roll(s->dice, loop_count(s, t));
        if ((of_threads_only && type < PLAIT_THREAD_X) || !roll(s->dice, 8))
            continue;
        if (type == PLAIT_TASK && loop < tasks)
            continue;
        if (extent_of(s, t, loop) > s->longest_spread || !roll(s->dice, 3)) {
            int factor = 2 + roll(s->dice, s->longest_spread - 1);
            bool is_inner = type >= PLAIT_THREAD_X && roll(s->dice, 4);
            plait_status status =
                (is_inner ? plait_split : plait_split_outer)(s->graph, t, loop, factor, &s->error);
            allow_refusal(s, status);
            if (status != PLAIT_OK)
                continue;
            loop += is_inner;
        }
        allow_refusal(s, plait_parallelize(s->graph, t, loop, type, &s->error));
        if (type == PLAIT_TASK || (type < PLAIT_THREAD_X && roll(s->dice, 2)))
            allow_refusal(s, plait_reorder(s->graph, t, PLAIT_LIST(loop), &s->error));
        tasks += type == PLAIT_TASK;
    }
}

static void add_inner_loop(Scheduler *s, plait_tensor t)
{
    plait_parallel type = roll(s->dice, 2) ? PLAIT_VECTOR : PLAIT_UNROLL;
    int factor = 2 << roll(s->dice, 2);
    if (plait_split(s->graph, t, -1, factor, &s->error) == PLAIT_OK)
        allow_refusal(s, plait_parallelize(s->graph, t, -1, type, &s->error));
}

static void schedule_tensor(Scheduler *s, plait_tensor t)
{
    if (!loop_count(s, t))
        return;
    for (int steps = roll(s->dice, 4); steps > 0; steps--)
        transform_once(s, t);
    if (!roll(s->dice, 4))
        add_inner_loop(s, t);
    spread_loops(s, t, false);
}

/* Keeps the tensor's blocks, and shares out each one's work anew. */
static void reschedule_threads(Scheduler *s, plait_tensor t)
{
    if (!loop_count(s, t))
        return;
    const Stage *stage = state_of_tensor(s, t)->stage;
    FOR_EACH (loop, stage->loops) {
        if (is_thread(loop.parallel))
            allow_refusal(
                s, plait_parallelize(s->graph, t, loop_at - FIRST_LOOP, PLAIT_SERIAL, &s->error));
    }
    transform_once(s, t);
    spread_loops(s, t, true);
}

static void choose_types(Scheduler *s)
{
    static const int counts[][2] = {{0, 1}, {0, 2}, {1, 1}, {1, 1}, {1, 1}, {1, 1}, {1, 2},
                                    {2, 1}, {2, 1}, {2, 2}, {2, 2}, {2, 0}, {3, 3}};
    static const int longest[] = {0, 12, 8, 5, 4, 0, 2};
    if (!target_is_gpu(&s->graph->graph->target)) {
        for (int count = 1 + roll(s->dice, 2); count > 0; count--)
            vec_push(s->arena, &s->types, PLAIT_TASK);
    } else {
        const int *count = counts[roll(s->dice, COUNT_OF(counts))];
        for (int kind = 0; kind < 2; kind++) {
            plait_list axes = roll_order(s->arena, s->dice, 3);
            for (int a = 0; a < count[kind]; a++)
                vec_push(s->arena, &s->types,
                         (plait_parallel)((kind ? PLAIT_THREAD_X : PLAIT_BLOCK_X) + axes.items[a]));
        }
    }
    s->longest_spread = longest[s->types.count];
}

static void reshape_graph(Scheduler *s)
{
    plait_tensor t = any_tensor(s), reader = any_tensor(s);
    switch (roll(s->dice, 6)) {
    case 0: allow_no_tensor(s, plait_cache(s->graph, t, PLAIT_EMPTY, &s->error)); break;
    case 1: allow_no_tensor(s, plait_cache_result(s->graph, t, &s->error)); break;
    case 2: allow_no_tensor(s, plait_duplicate(s->graph, t, PLAIT_LIST(reader), &s->error)); break;
    default: allow_refusal(s, plait_substitute(s->graph, t, &s->error));
    }
}

static void factor_reduction(Scheduler *s, plait_tensor t)
{
    const Stage *stage = state_of_tensor(s, t)->stage;
    FOR_EACH (loop, stage->loops)
        if (loop.kind == LOOP_REDUCTION && !roll(s->dice, 4))
            allow_no_tensor(
                s, plait_rfactor(s->graph, t, PLAIT_LIST(loop_at - FIRST_LOOP), &s->error));
}

static void schedule_loops(Scheduler *s)
{
    plait_tensor count = plait_tensor_count(s->graph), model = any_tensor(s);
    model = loop_count(s, model) ? model : plait_graph_output(s->graph, 0);
    int style = roll(s->dice, 9);
    if (style >= 4) {
        schedule_tensor(s, model);
        allow_refusal(s, (style % 2 ? plait_loop_like : plait_transform_like)(s->graph, PLAIT_EMPTY,
                                                                              model, &s->error));
    }
    for (plait_tensor t = 1; t <= count; t++) {
        if (style < 4 || (style < 6 && !roll(s->dice, 4)))
            schedule_tensor(s, t);
        else if (style < 7 && roll(s->dice, 2))
            reschedule_threads(s, t);
        factor_reduction(s, t);
    }
}

static void inline_tensors(Scheduler *s)
{
    int style = roll(s->dice, 4);
    if (style == 0)
        allow_refusal(s, plait_inline_most(s->graph, PLAIT_EMPTY, &s->error));
    for (plait_tensor t = plait_tensor_count(s->graph); style > 1 && t > 0; t--) {
        if (plait_inline(s->graph, t, 1 + roll(s->dice, 3), &s->error) != PLAIT_OK)
            allow_refusal(s, s->error.status);
        else if (roll(s->dice, 2))
            reschedule_threads(s, t);
    }
}

static void allocate_tensor(Scheduler *s, plait_tensor t)
{
    const ManualTensor *state = state_of_tensor(s, t);
    bool by_loops = roll(s->dice, 2);
    if (state->is_given || state->outputs.count)
        return;
    plait_list order =
        roll_order(s->arena, s->dice, by_loops ? loop_count(s, t) : state->stage->logical.count);
    int64_t *strides = NEW_ARRAY(s->arena, int64_t, order.count + 1);
    strides[0] = roll(s->dice, 2) ? roll(s->dice, 20) : 0;
    allow_refusal(s, (by_loops ? plait_allocate_loops : plait_allocate)(
                         s->graph, t, order, (plait_list){strides, order.count}, &s->error));
}

void add_random_schedule(Arena *arena, plait_graph *graph, Dice *dice)
{
    Scheduler s = {.arena = arena, .graph = graph, .dice = dice};
    choose_types(&s);
    for (int count = roll(dice, 4); count > 0; count--)
        reshape_graph(&s);
    schedule_loops(&s);
    inline_tensors(&s);
    allocate_tensor(&s, any_tensor(&s));
    for (int count = roll(dice, 5); count > 0; count--) {
        plait_tensor t = any_tensor(&s);
        allow_refusal(&s, plait_set_memory(graph, t, (plait_memory)(1 + roll(dice, 3)), &s.error));
    }
}

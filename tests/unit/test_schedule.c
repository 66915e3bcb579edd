/* Schedules written by hand, and at random, give the evaluator's values or are refused. */
#include "base/hash.h"
#include "eval/eval.h"
#include "fuse/fuse.h"
#include "lower/lower.h"
#include "read/read.h"
#include "support/hand_kernel.h"
#include "support/unit.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>

/* Programs of one kernel, on integers so that every order of summation gives the same result. */
static const char row_sums[] =
    "func.func @main(%x: tensor<7x15xi32>) -> tensor<7xi32> {"
    "  %five = stablehlo.constant dense<5> : tensor<i32>"
    "  %y = stablehlo.reduce(%x init: %five) applies stablehlo.add across dimensions = [1]"
    "      : (tensor<7x15xi32>, tensor<i32>) -> tensor<7xi32>"
    "  return %y : tensor<7xi32> }";

static const char centred_rows[] =
    "func.func @main(%x: tensor<6x21xi32>) -> tensor<6x21xi32> {"
    "  %zero = stablehlo.constant dense<0> : tensor<i32>"
    "  %s = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1]"
    "      : (tensor<6x21xi32>, tensor<i32>) -> tensor<6xi32>"
    "  %b = stablehlo.broadcast_in_dim %s, dims = [0] : (tensor<6xi32>) -> tensor<6x21xi32>"
    "  %y = stablehlo.subtract %x, %b : tensor<6x21xi32>"
    "  return %y : tensor<6x21xi32> }";

static const char padded_sums[] =
    "func.func @main(%x: tensor<5x9x3xi32>) -> tensor<5x3xi32> {"
    "  %one = stablehlo.constant dense<1> : tensor<i32>"
    "  %p = stablehlo.pad %x, %one, low = [0, 2, -1], high = [0, -1, 1], interior = [0, 1, 0]"
    "      : (tensor<5x9x3xi32>, tensor<i32>) -> tensor<5x18x3xi32>"
    "  %y = stablehlo.reduce(%p init: %one) applies stablehlo.add across dimensions = [1]"
    "      : (tensor<5x18x3xi32>, tensor<i32>) -> tensor<5x3xi32>"
    "  return %y : tensor<5x3xi32> }";

static const char plus_transpose[] =
    "func.func @main(%x: tensor<11x11xi32>) -> tensor<11x11xi32> {"
    "  %t = stablehlo.transpose %x, dims = [1, 0] : (tensor<11x11xi32>) -> tensor<11x11xi32>"
    "  %y = stablehlo.add %x, %t : tensor<11x11xi32>"
    "  return %y : tensor<11x11xi32> }";

typedef struct Case {
    Module *module;
    Schedule *schedule;
    Launches launches;
} Case;

typedef VEC(Case) Cases;

static Case open_case(Arena *arena, const char *text)
{
    Case c = {0};
    Error error;
    assert_ok(read_module(arena, "case", text, strlen(text), &c.module, &error), error);
    const Partition *partition =
        fuse_function(arena, c.module, module_function(c.module, "main"), &(Target){0}, true);
    assert_int_equal(partition->units.count, 1);
    Target *targets = NEW_ARRAY(arena, Target, 4);
    host_targets(targets);
    c.schedule = schedule_create(fusion_of(arena, partition->units.items), targets);
    return c;
}

static void add_case(Arena *arena, Cases *cases, Case c)
{
    Error error;
    Lowered lowered;
    assert_ok(lower_schedule(c.schedule, &lowered, &error), error);
    c.launches = lowered.launches;
    vec_push(arena, cases, c);
}

static void run_case(Arena *arena, const Case *c, KernelEntry *const *entries, int number)
{
    const Function *entry = module_function(c->module, "main");
    Type in = entry->body->parameters.items[0]->type, out = entry->body->results.items[0]->type;
    int32_t *input = hand_memory(arena, (size_t)type_bytes(in));
    for (int64_t at = 0; at < type_count(in); at++)
        input[at] = (int32_t)(hash_word(1, (uint64_t)at) >> 44);
    /* Spare room after the result catches a write past its end. */
    size_t size = (size_t)type_bytes(out) + 256;
    void *expected = hand_memory(arena, size), *got = hand_memory(arena, size);
    Error error;
    EvalOptions options = {.allocator = &system_allocator};
    assert_ok(eval_function(&options, c->module, entry, (const void *[]){input}, &expected, &error),
              error);

    PointerMap memory = {0};
    map_set(arena, &memory, c->schedule->fusion->inputs.items[0], input);
    map_set(arena, &memory, c->schedule->fusion->outputs.items[0], got);
    FOR_EACH (launch, c->launches) {
        void **arguments = NEW_ARRAY(arena, void *, launch.arguments.count);
        FOR_EACH (argument, launch.arguments) {
            if (!map_get(&memory, argument.tensor))
                map_set(arena, &memory, argument.tensor,
                        hand_memory(arena, (size_t)argument.bytes));
            arguments[argument_at] = map_get(&memory, argument.tensor);
        }
        void *scratch = hand_memory(arena, (size_t)launch.kernel.scratch_bytes);
        for (int64_t task = launch.kernel.task_count - 1; task >= 0; task--)
            entries[launch_at](arguments, scratch, task);
    }
    if (memcmp(got, expected, size) != 0) {
        Text text = {.arena = arena};
        FOR_EACH (stage, c->schedule->stages)
            stage_print(&text, c->schedule, stage);
        fail_msg("case %d differs:\n%s", number, text_string(&text));
    }
}

static void check_cases(Arena *arena, Cases cases)
{
    Toolchain toolchain = {"cc", *cases.items[0].schedule->target};
    Sources sources = {0};
    IntVec numbers = {0};
    FOR_EACH (c, cases) {
        FOR_EACH (launch, c.launches) {
            KernelSource source = emit_c_kernel(arena, &launch.kernel, &toolchain.target);
            int at = 0;
            while (at < sources.count && strcmp(sources.items[at]->symbol, source.symbol) != 0)
                at++;
            if (at == sources.count)
                vec_push(arena, &sources, COPY_ARRAY(arena, &source, 1));
            vec_push(arena, &numbers, at);
        }
    }
    KernelEntry **distinct = NEW_ARRAY(arena, KernelEntry *, sources.count);
    KernelEntry **entries = NEW_ARRAY(arena, KernelEntry *, numbers.count);
    void *library = hand_compile(arena, &toolchain, sources, distinct);
    FOR_EACH (number, numbers)
        entries[number_at] = distinct[number];
    FOR_EACH (c, cases) {
        run_case(arena, &c, entries, c_at);
        entries += c.launches.count;
    }
    dlclose(library);
}

static Axes one_axis(Arena *arena, const Axis *axis)
{
    return (Axes){COPY_ARRAY(arena, &axis, 1), 1, 1};
}

static void inline_all(Schedule *schedule, int most)
{
    FOR_EACH (stage, schedule->stages)
        schedule_inline(schedule, stage, most);
}

/* 15 split by 6, and the 6 by 4, visits some elements twice unless the 6 is guarded too. */
static Case nested_ragged_splits(Arena *arena)
{
    Case c = open_case(arena, row_sums);
    Stage *sum = c.schedule->stages.items[0];
    const Transform *first = schedule_split(c.schedule, sum, sum->definition.reduced.items[0], 6);
    schedule_rfactor(c.schedule, sum,
                     one_axis(arena, schedule_split(c.schedule, sum, first->inner, 4)->outer));
    inline_all(c.schedule, INT_MAX);
    return c;
}

/* The partial sums are laid out column-major, with room to spare between the columns. */
static Case pitched_partial_sums(Arena *arena)
{
    Case c = open_case(arena, row_sums);
    Stage *sum = c.schedule->stages.items[0];
    const Transform *split =
        schedule_split_outer(c.schedule, sum, sum->definition.reduced.items[0], 4);
    Stage *partial = schedule_rfactor(c.schedule, sum, one_axis(arena, split->inner));
    schedule_allocate(c.schedule, partial, partial->logical);
    partial->allocation.items[0].pitch = 10;
    return c;
}

/* The sums are promoted to the loop over blocks of columns, so each block finds them anew. */
static Case promoted_sums(Arena *arena)
{
    Case c = open_case(arena, centred_rows);
    Stage *sum = c.schedule->stages.items[0], *centred = c.schedule->stages.items[1];
    const Axis *block = schedule_split(c.schedule, centred, centred->logical.items[1], 8)->outer;
    schedule_promote(c.schedule, sum, block);
    Axes order = one_axis(arena, c.schedule->unit);
    vec_push(arena, &order, block);
    FOR_EACH (stage, c.schedule->stages) {
        schedule_reorder(stage, order);
        schedule_parallelize(c.schedule, stage, block, PARALLEL_TASK);
    }
    inline_all(c.schedule, INT_MAX);
    assert_int_equal(sum->inlined, 3);
    return c;
}

/* Every point is a task, so the sums are finished by a second launch. */
static Case sums_over_tasks(Arena *arena)
{
    Case c = open_case(arena, row_sums);
    FOR_EACH (axis, c.schedule->fusion->frame)
        schedule_parallelize(c.schedule, c.schedule->stages.items[0], axis, PARALLEL_TASK);
    return c;
}

static void schedules_by_hand(Arena *arena)
{
    Cases cases = {0};
    add_case(arena, &cases, open_case(arena, centred_rows));
    assert_int_equal(vec_last(cases).launches.count, 2);
    add_case(arena, &cases, nested_ragged_splits(arena));
    assert_int_equal(vec_last(cases).launches.count, 1);
    add_case(arena, &cases, pitched_partial_sums(arena));
    assert_int_equal(vec_last(cases).launches.items[0].arguments.items[0].bytes, 4 * 10 * 4);
    add_case(arena, &cases, promoted_sums(arena));
    add_case(arena, &cases, sums_over_tasks(arena));
    check_cases(arena, cases);
}

static void assert_invalid(const Case *c, const char *words)
{
    Lowered lowered;
    Error error;
    assert_int_equal(lower_schedule(c->schedule, &lowered, &error), ERR_INVALID);
    if (!strstr(error.message, words))
        fail_msg("%s", error.message);
}

static void wrong_schedules_are_refused(Arena *arena)
{
    Case unfinished = open_case(arena, centred_rows);
    inline_all(unfinished.schedule, INT_MAX); /* into the reduction's own loop */
    assert_invalid(&unfinished, "another trip");

    Case crossed = open_case(arena, plus_transpose);
    Stage *sum = crossed.schedule->stages.items[0];
    const Expr *straight = sum->definition.values.items[0]->args[0],
               *turned = sum->definition.values.items[0]->args[1];
    const Stage *cache = schedule_cache(crossed.schedule, sum, straight, sum->logical);
    sum->definition.values.items[0] = expr_read(crossed.schedule->fusion->pool,
                                                cache->definition.results.items[0], turned->index);
    inline_all(crossed.schedule, 2);
    assert_invalid(&crossed, "another trip");

    Case racing = open_case(arena, row_sums);
    schedule_parallelize(racing.schedule, racing.schedule->stages.items[0],
                         racing.schedule->fusion->reduced.items[0], PARALLEL_TASK);
    assert_invalid(&racing, "loop 1 (task r15, from axis 1) is inside a loop that is not a task's");
}

static int pick(uint64_t *state, int count)
{
    *state = hash_word(*state, 0);
    return (int)((*state >> 33) % (uint64_t)count);
}

static Loop pick_loop(uint64_t *state, const Stage *stage)
{
    return stage->loops.items[1 + pick(state, stage->loops.count - 1)];
}

static void transform_at_random(Schedule *schedule, Stage *stage, uint64_t *state)
{
    Loop loop = pick_loop(state, stage), other = pick_loop(state, stage);
    Axes front = one_axis(schedule->arena, schedule->unit);
    vec_push(schedule->arena, &front, loop.axis);
    switch (pick(state, 5)) {
    case 0: schedule_split(schedule, stage, loop.axis, 2 + pick(state, 6)); break;
    case 1: schedule_split_outer(schedule, stage, loop.axis, 2 + pick(state, 3)); break;
    case 2: schedule_resize(schedule, stage, loop.axis, pick(state, 3), pick(state, 3)); break;
    case 3: schedule_reorder(stage, front); break;
    default:
        if (other.axis != loop.axis && other.kind == loop.kind)
            schedule_merge(schedule, stage, loop.axis, other.axis);
    }
}

static void schedule_at_random(Schedule *schedule, Stage *stage, uint64_t *state)
{
    for (int steps = pick(state, 6); steps > 0; steps--)
        transform_at_random(schedule, stage, state);
    if (pick(state, 3)) {
        const Axis *lane =
            schedule_split(schedule, stage, pick_loop(state, stage).axis, schedule->lanes)->inner;
        schedule_parallelize(schedule, stage, lane, PARALLEL_VECTOR);
    }
    Loop loop = pick_loop(state, stage);
    if (loop.parallel == PARALLEL_SERIAL && loop.axis->extent <= 4)
        schedule_parallelize(schedule, stage, loop.axis, PARALLEL_UNROLL);
    loop = stage->loops.items[1];
    if (loop.parallel == PARALLEL_SERIAL && loop.kind == LOOP_ITERATION && pick(state, 2))
        schedule_parallelize(schedule, stage, loop.axis, PARALLEL_TASK);
    loop = pick_loop(state, stage);
    if (loop.kind == LOOP_REDUCTION)
        schedule_inline(schedule,
                        schedule_rfactor(schedule, stage, one_axis(schedule->arena, loop.axis)),
                        pick(state, 2) * INT_MAX);
}

static void schedules_at_random(Arena *arena)
{
    static const char *const programs[] = {row_sums, centred_rows, padded_sums, plus_transpose};
    enum { SEEDS = 160 };
    Cases cases = {0};
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        uint64_t state = seed;
        Case c = open_case(arena, programs[seed % COUNT_OF(programs)]);
        Stages original = c.schedule->stages;
        original.items = COPY_ARRAY(arena, original.items, original.count);
        FOR_EACH (stage, original)
            schedule_at_random(c.schedule, stage, &state);
        add_case(arena, &cases, c);
    }
    check_cases(arena, cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(schedules_by_hand),
        arena_test(wrong_schedules_are_refused),
        arena_test(schedules_at_random),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

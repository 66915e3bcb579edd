#include "support/enumerate.h"

#include "support/machine.h"

#include <string.h>

/* Three of blocks, three of threads, and then one for each task loop. */
enum { DIMENSIONS = 16, ABSENT = -1 };

/* Who takes a trip. Along a dimension on which the stage has no loop, it is ABSENT. */
typedef struct Worker {
    bool exists;
    int at[DIMENSIONS];
} Worker;

typedef struct Survey {
    Worker *writers; /* by position */
    MemoryType memory;
    /* With no loop along a dimension, the stage must still run beyond index 0 of it. */
    bool is_wanted_beyond[DIMENSIONS];
} Survey;

typedef struct Trip {
    const Stage *stage;
    int64_t *values; /* of the axes, by their variables' ids */
    int64_t number;
    Worker worker;
    bool is_hole;
} Trip;

static int64_t value_of(const Trip *trip, const Axis *axis)
{
    return axis->extent > 1 ? trip->values[axis->variable->id] : 0;
}

static void set_value(Trip *trip, const Axis *axis, int64_t value)
{
    trip->is_hole |= value < 0 || value >= axis->extent;
    trip->values[axis->variable->id] = value;
}

static int64_t root_value(const void *trip, const Index *variable)
{
    return ((const Trip *)trip)->values[variable->id];
}

static void undo_transform(Trip *trip, const Transform *transform)
{
    int64_t inner = transform->inner->extent;
    if (transform->kind == TRANSFORM_MERGE) {
        set_value(trip, transform->outer, value_of(trip, transform->whole) / inner);
        set_value(trip, transform->inner, value_of(trip, transform->whole) % inner);
    } else {
        set_value(trip, transform->whole,
                  value_of(trip, transform->inner) - transform->before +
                      (transform->outer ? value_of(trip, transform->outer) * inner : 0));
    }
}

/* Whether the transform lies between the stage's logical axes and its loops. */
static bool follows_logical(const Stage *stage, const Transform *transform)
{
    const Axis *input = transform->kind == TRANSFORM_MERGE ? transform->inner : transform->whole;
    FOR_EACH (earlier, stage->transforms)
        if (axes_find(stage->logical, input) < 0 &&
            (earlier->kind == TRANSFORM_MERGE ? earlier->whole == input
                                              : earlier->outer == input || earlier->inner == input))
            return follows_logical(stage, earlier);
    return axes_find(stage->logical, input) >= 0;
}

/* Moves on to the next trip that is no hole: of all loops, or only of those over the results. */
static bool next_trip(Trip *trip, bool with_reduced)
{
    const Stage *stage = trip->stage;
    do {
        int64_t rest = trip->number++;
        trip->is_hole = false;
        trip->worker.exists = true;
        memset(trip->worker.at, ABSENT, sizeof trip->worker.at);
        FOR_EACH (loop, stage->loops) {
            if (loop.kind == LOOP_BROADCAST || (loop.kind == LOOP_REDUCTION && !with_reduced))
                continue;
            set_value(trip, loop.axis, rest % loop.axis->extent);
            rest /= loop.axis->extent;
            if (is_spread(loop.parallel) && loop.axis->extent > 1)
                trip->worker
                    .at[loop.parallel == PARALLEL_TASK ? 6 + loop_at
                                                       : (int)loop.parallel - PARALLEL_BLOCK_X] =
                    (int)value_of(trip, loop.axis);
        }
        if (rest)
            return false;
        for (int t = stage->transforms.count - 1; t >= 0; t--)
            if (with_reduced || follows_logical(stage, stage->transforms.items[t]))
                undo_transform(trip, stage->transforms.items[t]);
    } while (trip->is_hole);
    return true;
}

typedef struct Enumerator {
    Arena *arena;
    const Lowered *lowered;
    const Schedule *asked;
    int64_t *values;
    Survey *surveys; /* by stage */
    Truth *truths;
} Enumerator;

static Survey *survey_of(const Enumerator *e, const Stage *stage)
{
    return &e->surveys[schedule_position(e->lowered->schedule, stage)];
}

static void find_writers(Enumerator *e, const Stage *stage)
{
    Worker *writers = survey_of(e, stage)->writers =
        NEW_ARRAY(e->arena, Worker, axes_product(stage->logical));
    for (Trip trip = {.stage = stage, .values = e->values}; next_trip(&trip, false);) {
        int64_t position = 0;
        FOR_EACH (axis, stage->logical)
            position = position * axis->extent + value_of(&trip, axis);
        ENSURE(e->arena, !writers[position].exists);
        writers[position] = trip.worker;
    }
}

static bool reaches(const Trip *trip, const Expr *expr, const Expr *read)
{
    if (expr->kind == EXPR_GUARD)
        return reaches(trip, expr->args[evaluate_index(expr->index, root_value, trip) < 0], read);
    for (int a = 0; a < 3 && expr->args[a]; a++)
        if (reaches(trip, expr->args[a], read))
            return true;
    return expr == read;
}

static bool is_performed(const Trip *trip, const Dependence *read)
{
    const Definition *definition = &read->consumer->definition;
    FOR_EACH (value, read->is_initial ? definition->initials : definition->values)
        if (reaches(trip, value, read->read))
            return true;
    return false;
}

/* Without a loop along a dimension, each thread or block fills its own copy of memory that is its
 * own, and index 0 fills any other. */
static Verdict judge_element(Survey *producer, const Survey *consumer, Worker writer, Worker reader)
{
    Verdict verdict = VERDICT_NONE;
    for (int d = 0; d < DIMENSIONS; d++) {
        bool is_of_threads = d >= 3 && d < 6;
        bool is_everywhere = reader.at[d] == ABSENT && consumer->is_wanted_beyond[d];
        int reading = reader.at[d] == ABSENT ? 0 : reader.at[d];
        if (writer.at[d] == ABSENT && (producer->memory == MEMORY_LOCAL ||
                                       (producer->memory == MEMORY_SHARED && !is_of_threads)))
            producer->is_wanted_beyond[d] |= is_everywhere || reading;
        else if (is_everywhere || reading != (writer.at[d] == ABSENT ? 0 : writer.at[d]))
            verdict = is_of_threads && verdict != VERDICT_GRID ? VERDICT_BLOCK : VERDICT_GRID;
    }
    return verdict;
}

static Truth judge_read(Enumerator *e, const Dependence *read)
{
    Truth truth = {VERDICT_NONE, 0, 0, false};
    Survey *producer = survey_of(e, read->producer);
    for (Trip trip = {.stage = read->consumer, .values = e->values};
         next_trip(&trip, !read->is_initial);) {
        if (!is_performed(&trip, read))
            continue;
        int64_t position = evaluate_index(read->read->index, root_value, &trip);
        if (position < 0 || position >= read->read->tensor->count ||
            !producer->writers[position].exists) {
            truth.is_unwritten = true;
            continue;
        }
        Verdict verdict = judge_element(producer, survey_of(e, read->consumer),
                                        producer->writers[position], trip.worker);
        truth.verdict = verdict > truth.verdict ? verdict : truth.verdict;
        truth.reads++;
        truth.foreign += verdict != VERDICT_NONE;
    }
    return truth;
}

/* Says whether every reader can see the stage's results in that memory. */
static bool judge_readers(Enumerator *e, const Stage *stage, MemoryType memory)
{
    Survey *survey = survey_of(e, stage);
    *survey = (Survey){.writers = survey->writers, .memory = memory};
    Verdict widest = VERDICT_NONE;
    FOR_EACH (read, e->lowered->dependences) {
        if (read.producer != stage)
            continue;
        Verdict verdict = (e->truths[read_at] = judge_read(e, &read)).verdict;
        verdict = read.verdict == VERDICT_GRID && read.parallel == PARALLEL_SERIAL ? VERDICT_GRID
                                                                                   : verdict;
        widest = verdict > widest ? verdict : widest;
    }
    return (int)widest <= (int)memory - MEMORY_LOCAL;
}

static MemoryType least_memory(const Enumerator *e, const Stage *stage)
{
    if (!e->asked || stage->definition.results.items[0]->value)
        return stage->memory;
    FOR_EACH (original, e->asked->stages)
        if (strcmp(original->name, stage->name) == 0 && original->memory != MEMORY_NARROWEST)
            return original->memory;
    return MEMORY_LOCAL;
}

const Truth *enumerate_reads(Arena *arena, const Lowered *lowered, const Schedule *asked)
{
    Stages stages = lowered->schedule->stages;
    Enumerator e = {arena,
                    lowered,
                    asked,
                    NEW_ARRAY(arena, int64_t, lowered->schedule->fusion->pool->indices.count),
                    NEW_ARRAY(arena, Survey, stages.count),
                    NEW_ARRAY(arena, Truth, lowered->dependences.count)};
    for (int s = stages.count - 1; s >= 0; s--) {
        find_writers(&e, stages.items[s]);
        MemoryType memory = least_memory(&e, stages.items[s]);
        while (!judge_readers(&e, stages.items[s], memory) && asked)
            memory++;
    }
    return e.truths;
}

/* When each temporary is needed, worked out from the steps that name it. */
#include "base/arith.h"
#include "explain/flow.h"

typedef VEC(Life) Lives;

typedef struct Survey {
    const Flow *flow;
    int place; /* -1 for any */
    Lives lives;
    int *numbers; /* by slot: one more than its place in `lives` */
} Survey;

/* A loop's flag is needed only while its condition runs, whose steps name it too. */
static int first_held(const Survey *survey, const Step *step)
{
    if (survey->place >= 0 && !is_at_home(step->home, survey->place))
        return step->slots.count;
    return step->kind == STEP_WHILE;
}

/* What is in use on both sides of a loop's edge must last through every trip. */
static void span_loop(const Survey *survey, int loop)
{
    int end = survey->flow->steps.items[loop].end;
    for (int inner = loop; inner < end; inner++) {
        const Step *step = survey->flow->steps.items[inner].step;
        for (int at = first_held(survey, step); at < step->slots.count; at++) {
            Life *life = &survey->lives.items[survey->numbers[step->slots.items[at]] - 1];
            if (life->first <= loop || life->last >= end) {
                life->first = (int)min_i64(life->first, loop);
                life->last = (int)max_i64(life->last, end - 1);
            }
        }
    }
}

/* Of every slot that the steps from `first` up to `end` name. */
static Lives lives_between(Arena *arena, const Flow *flow, int first, int end, int place)
{
    Survey survey = {flow, place, .numbers = NEW_ARRAY(arena, int, flow->program->slots.count)};
    for (int number = first; number < end; number++) {
        const Step *step = flow->steps.items[number].step;
        for (int at = first_held(&survey, step); at < step->slots.count; at++) {
            int slot = step->slots.items[at];
            if (!survey.numbers[slot]) {
                vec_push(arena, &survey.lives, (Life){.slot = slot, .first = number});
                survey.numbers[slot] = survey.lives.count;
            }
            survey.lives.items[survey.numbers[slot] - 1].last = number;
        }
    }
    for (int number = first; number < end && survey.lives.count; number++)
        if (flow->steps.items[number].step->kind == STEP_WHILE)
            span_loop(&survey, number);
    return survey.lives;
}

/* `own` has the slots of `lives`, from `first_slot` on. Results last until the step `last`. */
static Timeline lay_out(Arena *arena, Lives lives, const Program *own, int first_slot, int place,
                        int last)
{
    const Share *share = own->pipeline ? &own->pipeline->shares[place] : NULL;
    Timeline timeline = {.temporary_bytes = share ? share->temporary_bytes : own->temporary_bytes};
    int64_t *starts = NEW_ARRAY(arena, int64_t, own->results.count);
    FOR_EACH (result, own->results) {
        starts[result_at] = timeline.temporary_bytes + timeline.result_bytes;
        if (result.argument < 0 && is_at_home(result_home(own, result_at), place))
            timeline.result_bytes =
                min_i64(timeline.result_bytes + type_bytes(result.type), INT64_MAX / 4);
    }
    FOR_EACH (life, lives) {
        const Slot *slot = &own->slots.items[life.slot - first_slot];
        if (slot->kind == SLOT_RESULT)
            life.offset = starts[slot->index] + slot->offset;
        else if (slot->kind == SLOT_TEMPORARY)
            life.offset = share ? share->offsets[life.slot] : slot->offset;
        else
            continue;
        life.is_result = slot->kind == SLOT_RESULT && !slot->is_lodger;
        life.last = life.is_result ? last : life.last;
        if (slot->bytes && is_at_home(slot->home, place))
            vec_push(arena, &timeline.lives, life);
    }
    return timeline;
}

Timeline timeline_of_device(Arena *arena, const Flow *flow, int place)
{
    int end = flow->starts.items[0];
    return lay_out(arena, lives_between(arena, flow, 0, end, place), flow->program, 0, place,
                   end - 1);
}

Timeline timeline_of_routine(Arena *arena, const Flow *flow, int routine)
{
    const Routine *own = &flow->program->pipeline->routines.items[routine];
    const int *starts = flow->starts.items + routine;
    return lay_out(arena, lives_between(arena, flow, starts[0], starts[1], -1), own->program,
                   own->first_slot, 0, starts[1] - 1);
}

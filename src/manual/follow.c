#include "manual/follow.h"

/* The model's axis is `axis`, moved on by `shift`. Resizes are put off until an axis is used, so
 * that a slice and a pad along a route cancel. */
typedef struct Match {
    const Axis *axis;
    int64_t shift;
    bool is_loose; /* not point for point */
} Match;

static Match match_of(const Follower *follower, const Axis *model)
{
    const Match *match = map_get(&follower->matches, model);
    return match ? *match : (Match){0};
}

static void set_match(Follower *follower, const Axis *model, Match match)
{
    Arena *arena = follower->manual->arena;
    if (match.axis)
        map_set(arena, &follower->matches, model, COPY_ARRAY(arena, &match, 1));
}

Follower follower_start(Manual *manual, ManualTensor *tensor, Fidelity fidelity)
{
    Follower follower = {.manual = manual, .tensor = tensor, .fidelity = fidelity};
    FOR_EACH (axis, tensor->stage->definition.axes)
        set_match(&follower, axis, (Match){.axis = axis});
    FOR_EACH (axis, tensor->stage->logical)
        set_match(&follower, axis, (Match){.axis = axis});
    return follower;
}

void append_transforms(const Manual *manual, const Stage *stage, Moves *moves)
{
    FOR_EACH (transform, stage->transforms)
        vec_push(manual->arena, moves, move_of(manual, transform));
}

static const Transform *transform_of(const Stage *stage, const Axis *axis)
{
    FOR_EACH (transform, stage->transforms)
        if (transform->kind == TRANSFORM_MERGE
                ? axis == transform->outer || axis == transform->inner
                : axis == transform->whole)
            return transform;
    return NULL;
}

static Status refuse_conflict(const Follower *follower)
{
    return misuse(follower->manual, "the loops of %s are already cut in another way",
                  follower->tensor->name);
}

static Status find_free_loop(const Follower *follower, const Axis *axis, int *at)
{
    *at = stage_find(follower->tensor->stage, axis);
    return *at < FIRST_LOOP + follower->shared ? refuse_conflict(follower) : OK;
}

static Status resize(Follower *follower, const Axis **axis, int64_t before, int64_t after)
{
    const Stage *stage = follower->tensor->stage;
    ENSURE(follower->manual->arena, *axis);
    if (!transform_of(stage, *axis)) {
        int at;
        TRY(find_free_loop(follower, *axis, &at));
        TRY(resize_loop(follower->manual, follower->tensor, at, before, after));
    }
    const Transform *made = transform_of(stage, *axis);
    if (made->kind != TRANSFORM_RESIZE || made->before != before ||
        made->inner->extent != before + (*axis)->extent + after)
        return refuse_conflict(follower);
    *axis = made->inner;
    return OK;
}

/* Such an axis repeats an element, so a merge with it stands for its other side. */
static bool is_filler(const Follower *follower, const Axis *axis)
{
    return axis->extent == 1 || axes_find(follower->tensor->gained, axis) >= 0;
}

static const Axis *past_fillers(const Follower *follower, const Axis *axis)
{
    for (;;) {
        const Transform *next = transform_of(follower->tensor->stage, axis);
        if (!next || next->kind != TRANSFORM_MERGE ||
            !is_filler(follower, axis == next->outer ? next->inner : next->outer))
            return axis;
        axis = next->whole;
    }
}

Status follow_axis(Follower *follower, const Axis *model, const Axis **axis)
{
    Match match = match_of(follower, model);
    *axis = match.axis;
    if (!match.axis || follower->fidelity == FOLLOW_LOOSELY)
        return OK;
    if (follower->fidelity == FOLLOW_OWN) {
        *axis = past_fillers(follower, match.axis);
        return OK;
    }
    if (match.is_loose || (!match.shift && match.axis->extent == model->extent))
        return OK;
    TRY(resize(follower, axis, match.shift, model->extent - match.axis->extent - match.shift));
    set_match(follower, model, (Match){.axis = *axis});
    return OK;
}

static Status follow_split(Follower *follower, Move move)
{
    const Stage *stage = follower->tensor->stage;
    const Axis *whole;
    TRY(follow_axis(follower, move.whole, &whole));
    if (!whole)
        return OK;
    bool is_outer = move.kind == MOVE_SPLIT_OUTER;
    int64_t factor = (is_outer ? move.outer : move.inner)->extent;
    if (!transform_of(stage, whole)) {
        int at;
        TRY(find_free_loop(follower, whole, &at));
        TRY(split_loop(follower->manual, follower->tensor, at, factor, is_outer));
    }
    const Transform *made = transform_of(stage, whole);
    if (made->kind != TRANSFORM_SPLIT || (is_outer ? made->outer : made->inner)->extent != factor)
        return refuse_conflict(follower);
    bool is_loose = match_of(follower, move.whole).is_loose;
    set_match(follower, move.outer, (Match){made->outer, 0, is_loose});
    set_match(follower, move.inner, (Match){made->inner, 0, is_loose});
    return OK;
}

static const Axis *gain_axis(Follower *follower, int64_t extent)
{
    Manual *manual = follower->manual;
    const Axis *axis = axis_create(manual->pool, extent);
    vec_push(manual->arena, &follower->tensor->gained, axis);
    vec_push(manual->arena, &follower->tensor->stage->loops,
             (Loop){axis, LOOP_ITERATION, PARALLEL_SERIAL});
    return axis;
}

static bool reduces_over(const Stage *stage, const Axis *axis)
{
    int at = stage_find(stage, axis);
    return at >= 0 && stage->loops.items[at].kind == LOOP_REDUCTION;
}

/* Leaves NULL the side of a merge that the stage does without. */
static Status find_sides(Follower *follower, Move move, const Axis *sides[2])
{
    const Stage *stage = follower->tensor->stage;
    const Axis *models[] = {move.outer, move.inner};
    TRY(follow_axis(follower, move.outer, &sides[0]));
    TRY(follow_axis(follower, move.inner, &sides[1]));
    for (int s = 0; s < 2; s++) {
        if (!sides[!s])
            continue;
        bool is_idle = follower->fidelity == FOLLOW_OWN && models[s]->extent == 1;
        bool only_it_reduces = follower->fidelity < FOLLOW_PROMOTING &&
                               reduces_over(stage, sides[s]) && !reduces_over(stage, sides[!s]);
        if (is_idle || only_it_reduces)
            sides[s] = NULL;
        else if (!sides[s] && follower->fidelity == FOLLOW_PROMOTING && models[s]->extent > 1)
            sides[s] = gain_axis(follower, models[s]->extent);
    }
    return OK;
}

static Status follow_merge(Follower *follower, Move move)
{
    const Stage *stage = follower->tensor->stage;
    const Axis *sides[2];
    TRY(find_sides(follower, move, sides));
    bool is_loose =
        match_of(follower, move.outer).is_loose || match_of(follower, move.inner).is_loose;
    if (!sides[0] || !sides[1]) {
        is_loose |= (sides[0] ? move.inner : move.outer)->extent > 1;
        set_match(follower, move.whole, (Match){sides[0] ? sides[0] : sides[1], 0, is_loose});
        return OK;
    }
    if (!transform_of(stage, sides[0])) {
        int outer, inner;
        TRY(find_free_loop(follower, sides[0], &outer));
        TRY(find_free_loop(follower, sides[1], &inner));
        TRY(merge_loops(follower->manual, follower->tensor, outer, inner));
    }
    const Transform *made = transform_of(stage, sides[0]);
    if (made->kind != TRANSFORM_MERGE || made->inner != sides[1])
        return refuse_conflict(follower);
    set_match(follower, move.whole, (Match){made->whole, 0, is_loose});
    return OK;
}

static Status follow_resize(Follower *follower, Move move)
{
    Match match = match_of(follower, move.whole);
    int64_t after = move.inner->extent - move.whole->extent - move.before;
    bool is_copied = follower->fidelity == FOLLOW_OWN ||
                     (follower->fidelity == FOLLOW_LOOSELY && move.before >= 0 && after >= 0);
    if (match.axis && move.kind == MOVE_RESIZE && is_copied) {
        TRY(follow_axis(follower, move.whole, &match.axis));
        TRY(resize(follower, &match.axis, move.before, after));
    } else {
        match.shift += move.before;
        match.is_loose |= move.kind == MOVE_LOOSE;
    }
    set_match(follower, move.inner, match);
    return OK;
}

Status follow_moves(Follower *follower, Moves moves)
{
    FOR_EACH (move, moves)
        TRY((move.kind == MOVE_MERGE  ? follow_merge
             : move.kind < MOVE_MERGE ? follow_split
                                      : follow_resize)(follower, move));
    return OK;
}

void reset_loops(Manual *manual, ManualTensor *tensor)
{
    Stage *stage = tensor->stage;
    Moves defining = defining_moves(manual, stage);
    stage->transforms.items = NULL;
    stage->loops.items = NULL;
    stage->transforms.capacity = stage->loops.capacity = 0;
    schedule_reset(manual->schedule, stage);
    tensor->gained = (Axes){0};
    /* The schedule remembers its transforms, so these give the very same logical axes again. */
    Stage model = {0};
    FOR_EACH (move, defining)
        FOR_EACH (known, manual->schedule->transforms)
            if (known->whole == move.whole && known->inner == move.inner)
                vec_push(manual->arena, &model.transforms, known);
    schedule_like(manual->schedule, stage, &model);
    FOR_EACH (loop, stage->loops)
        if (axes_find(stage->logical, loop.axis) >= 0)
            stage->loops.items[loop_at].kind = LOOP_ITERATION;
}

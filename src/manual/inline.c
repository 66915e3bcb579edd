/* The commands that give a tensor another's loops: all of them, or the outer ones, to share. */
#include "manual/follow.h"

#include <inttypes.h>

static Axes leading_axes(Manual *manual, const Stage *stage, int count)
{
    Axes axes = {0};
    for (int l = 0; l < FIRST_LOOP + count; l++)
        vec_push(manual->arena, &axes, stage->loops.items[l].axis);
    return axes;
}

/* The follower's counterparts of the model's first `count` loops come first, with their types. */
static Status take_loops(Follower *follower, const Stage *model, int count)
{
    Manual *manual = follower->manual;
    Stage *stage = follower->tensor->stage;
    Axes order = leading_axes(manual, stage, 0);
    VEC(Loop) taken = {0};
    for (int l = FIRST_LOOP; l < FIRST_LOOP + count; l++) {
        Loop loop = model->loops.items[l];
        const Axis *axis;
        TRY(follow_axis(follower, loop.axis, &axis));
        if (!axis && follower->fidelity == FOLLOW_PROMOTING) {
            axis = axis_create(manual->pool, loop.axis->extent);
            schedule_promote(manual->schedule, stage, axis);
        }
        if (!axis || stage_find(stage, axis) < 0 || axes_find(order, axis) >= 0)
            continue;
        vec_push(manual->arena, &order, axis);
        vec_push(manual->arena, &taken, loop);
    }
    if (follower->fidelity == FOLLOW_PROMOTING && taken.count < count)
        return misuse(manual, "two of them run along one of its axes");
    schedule_reorder(stage, order);
    FOR_EACH (loop, taken) {
        const Axis *own = stage->loops.items[FIRST_LOOP + loop_at].axis;
        if (loop.parallel != PARALLEL_VECTOR || own->extent == loop.axis->extent)
            TRY(bind_loop(manual, stage, FIRST_LOOP + loop_at, loop.parallel));
    }
    return OK;
}

static Status take_all_loops(Manual *manual, ManualTensor *tensor, const ManualTensor *model,
                             Fidelity fidelity)
{
    TRY(require_loops(manual, tensor));
    Moves route = {0};
    if (tensor == model || !find_route(manual, tensor, model, false, &route))
        return misuse(manual, "%s cannot take the loops of %s: %s", tensor->name, model->name,
                      tensor == model ? "it is that tensor" : "no operations connect them");
    append_transforms(manual, model->stage, &route);
    reset_loops(manual, tensor);
    Follower follower = follower_start(manual, tensor, fidelity);
    if (follow_moves(&follower, route) == OK &&
        take_loops(&follower, model->stage, model->stage->loops.count - FIRST_LOOP) == OK)
        return OK;
    error_prefix(manual->error, "%s cannot take the loops of %s: ", tensor->name, model->name);
    return ERR_INVALID;
}

Status run_lend(Manual *manual, ManualTensor *tensor, const Command *command)
{
    TRY(require_loops(manual, tensor));
    for (int t = 1; t < command->tensors.count; t++)
        TRY(take_all_loops(manual, manual->tensors.items[command->tensors.items[t]], tensor,
                           command->verb == VERB_LEND ? FOLLOW_LOOSELY : FOLLOW_EXACTLY));
    return OK;
}

static Status set_position(Manual *manual, ManualTensor *tensor, int64_t position,
                           const ManualTensor **reader)
{
    TRY(require_loops(manual, tensor));
    *reader = first_reader(manual, tensor);
    if (!*reader)
        return misuse(manual, "%s has no reader to be inlined into", tensor->name);
    int count = (*reader)->stage->loops.count - FIRST_LOOP;
    if (position < -count - 1 || position > count)
        return misuse(manual, "%s cannot be inlined at %" PRId64 ": its reader %s has %d loops",
                      tensor->name, position, (*reader)->name, count);
    tensor->position = (int)(position < 0 ? position + count + 1 : position);
    manual->needs_proof = true;
    return OK;
}

Status run_share(Manual *manual, ManualTensor *tensor, const Command *command)
{
    const ManualTensor *reader;
    TRY(set_position(manual, tensor, command->numbers.items[0], &reader));
    if (is_promoted(tensor))
        return misuse(manual, "%s has been promoted for another position", tensor->name);
    if (FIRST_LOOP + tensor->position > tensor->stage->loops.count)
        return misuse(manual, "%s has too few loops to share %d", tensor->name, tensor->position);
    return OK;
}

/* Gives the loops that survive from `before` their types again, and their order among themselves.
 */
static Status restore_loops(Follower *follower, const Stage *before)
{
    Manual *manual = follower->manual;
    Stage *stage = follower->tensor->stage;
    Axes survivors = {0};
    FOR_EACH (loop, before->loops) {
        const Axis *axis;
        TRY(follow_axis(follower, loop.axis, &axis));
        int at = axis ? stage_find(stage, axis) : -1;
        if (at >= FIRST_LOOP + follower->shared && axes_find(survivors, axis) < 0)
            vec_push(manual->arena, &survivors, axis);
        if (!axis || loop.parallel == PARALLEL_SERIAL || loop.axis->extent == 1)
            continue;
        if (at < 0 || (stage->loops.items[at].parallel != PARALLEL_SERIAL &&
                       stage->loops.items[at].parallel != loop.parallel))
            return misuse(manual, "%s has no like among the reader's loops",
                          loop_phrase(manual, before, loop_at));
        TRY(bind_loop(manual, stage, at, loop.parallel));
    }
    Axes order = {0};
    int next = 0;
    FOR_EACH (loop, stage->loops) {
        bool survives = next < survivors.count && axes_find(survivors, loop.axis) >= 0;
        vec_push(manual->arena, &order, survives ? survivors.items[next++] : loop.axis);
    }
    schedule_reorder(stage, order);
    return OK;
}

/* The shared loops are the reader's by construction. The tensor's own transforms are then made
 * again, so that those of its inner loops survive. */
static Status rebuild_inside(Manual *manual, ManualTensor *tensor, const ManualTensor *reader)
{
    Stage before = *tensor->stage;
    Moves route = {0}, own = {0};
    find_route(manual, tensor, reader, true, &route);
    append_transforms(manual, reader->stage, &route);
    append_transforms(manual, &before, &own);
    reset_loops(manual, tensor);

    Follower outer = follower_start(manual, tensor, FOLLOW_PROMOTING);
    Axes shared = leading_axes(manual, reader->stage, tensor->position);
    TRY(follow_moves(&outer, moves_toward(manual->arena, route, shared)));
    TRY(take_loops(&outer, reader->stage, tensor->position));
    if (tensor->outputs.count && is_promoted(tensor))
        return misuse(manual, "it is an output, and would be written on every trip of a loop that "
                              "it does not range over");
    Follower inner = follower_start(manual, tensor, FOLLOW_OWN);
    inner.shared = tensor->position;
    TRY(follow_moves(&inner, own));
    return restore_loops(&inner, &before);
}

Status run_inline(Manual *manual, ManualTensor *tensor, const Command *command)
{
    const ManualTensor *reader;
    TRY(set_position(manual, tensor, command->numbers.items[0], &reader));
    if (rebuild_inside(manual, tensor, reader) == OK)
        return OK;
    error_prefix(manual->error, "%s cannot share the first %d loops of %s: ", tensor->name,
                 tensor->position, reader->name);
    return ERR_INVALID;
}

/* Replaying a script, and the commands that edit one tensor's loops and storage. */
#include "manual/manual.h"

#include <inttypes.h>

const char *loop_phrase(const Manual *manual, const Stage *stage, int at)
{
    return arena_printf(manual->arena, "%s of %s",
                        loop_name(manual->schedule, stage, stage->loops.items[at]), stage->name);
}

Status require_by_hand(Manual *manual)
{
    const ManualTensor *opaque = manual->opaque;
    if (manual->device_count)
        return misuse(
            manual,
            "in a graph that has a mesh, each device's share is scheduled automatically; "
            "there are only outer splits, device loops, and the allocation of inputs and outputs");
    if (opaque)
        return fail(manual->error, ERR_UNSUPPORTED,
                    "%s cannot be scheduled by hand: it is a %s that gives %s", opaque->name,
                    opaque->operation,
                    type_string(manual->arena, manual->script->entries.items[opaque->id].type));
    manual->is_by_hand = true;
    return OK;
}

Status require_loops(Manual *manual, const ManualTensor *tensor)
{
    if (manual->device_count || (!tensor->is_given && !tensor->is_substituted))
        return OK;
    return misuse(manual, "%s %s, so it has no loops or memory of its own; a cache of it would",
                  tensor->name,
                  tensor->is_given ? "is not computed" : "is substituted into its readers");
}

Status find_loop(Manual *manual, const ManualTensor *tensor, int64_t position, int *at)
{
    TRY(require_loops(manual, tensor));
    int count = tensor->stage->loops.count - FIRST_LOOP;
    if (position < -count || position >= count)
        return misuse(manual, "%s has %d loops, so it has no loop %" PRId64, tensor->name, count,
                      position);
    *at = FIRST_LOOP + (int)(position < 0 ? position + count : position);
    return OK;
}

static Status require_transformable(Manual *manual, const Stage *stage, int at)
{
    Loop loop = stage->loops.items[at];
    if (loop.kind == LOOP_BROADCAST)
        return misuse(manual, "%s belongs to its reader", loop_phrase(manual, stage, at));
    if (loop.parallel != PARALLEL_SERIAL)
        return misuse(manual, "%s must be serial to be transformed",
                      loop_phrase(manual, stage, at));
    return OK;
}

static Status require_bounded(Manual *manual, const Stage *stage)
{
    double trips = 1;
    FOR_EACH (loop, stage->loops)
        trips *= (double)loop.axis->extent;
    if (stage->loops.count - FIRST_LOOP > MOST_LOOPS || trips > (double)MAX_ELEMENTS)
        return misuse(manual, "%s would have more than %d loops or 2^48 trips", stage->name,
                      MOST_LOOPS);
    return OK;
}

Status split_loop(Manual *manual, ManualTensor *tensor, int at, int64_t factor, bool is_outer)
{
    Stage *stage = tensor->stage;
    TRY(require_transformable(manual, stage, at));
    if (factor < 1 || factor > MAX_ELEMENTS)
        return misuse(manual, "%s cannot be split by %" PRId64, loop_phrase(manual, stage, at),
                      factor);
    const Transform *split = (is_outer ? schedule_split_outer : schedule_split)(
        manual->schedule, stage, stage->loops.items[at].axis, factor);
    map_set(manual->arena, &manual->outer_splits, split, is_outer ? split : NULL);
    return require_bounded(manual, stage);
}

Status merge_loops(Manual *manual, ManualTensor *tensor, int outer, int inner)
{
    Stage *stage = tensor->stage;
    TRY(require_transformable(manual, stage, outer));
    TRY(require_transformable(manual, stage, inner));
    const Loop *loops = stage->loops.items;
    if (outer == inner || loops[outer].kind != loops[inner].kind)
        return misuse(manual, "%s cannot be merged with %s: %s", loop_phrase(manual, stage, outer),
                      loop_phrase(manual, stage, inner),
                      outer == inner ? "they are the same" : "only one of them reduces");
    TRY(require_bounded(manual, stage));
    schedule_merge(manual->schedule, stage, loops[outer].axis, loops[inner].axis);
    return OK;
}

Status resize_loop(Manual *manual, ManualTensor *tensor, int at, int64_t before, int64_t after)
{
    Stage *stage = tensor->stage;
    TRY(require_transformable(manual, stage, at));
    Loop loop = stage->loops.items[at];
    const char *phrase = loop_phrase(manual, stage, at);
    if (before < -MAX_ELEMENTS || before > MAX_ELEMENTS || after < -MAX_ELEMENTS ||
        after > MAX_ELEMENTS || before + loop.axis->extent + after < 1)
        return misuse(manual, "%s cannot be resized by %" PRId64 " and %" PRId64, phrase, before,
                      after);
    bool shrinks = before < 0 || after < 0;
    if (shrinks && (loop.kind == LOOP_REDUCTION || tensor->outputs.count))
        return misuse(manual, "%s would lose trips, but %s", phrase,
                      tensor->outputs.count ? "all of an output must be computed"
                                            : "a reduction needs all its terms");
    manual->needs_proof |= shrinks;
    schedule_resize(manual->schedule, stage, loop.axis, before, after);
    return require_bounded(manual, stage);
}

Status run_split(Manual *manual, ManualTensor *tensor, const Command *command)
{
    int at;
    TRY(find_loop(manual, tensor, command->numbers.items[0], &at));
    return split_loop(manual, tensor, at, command->numbers.items[1],
                      command->verb == VERB_SPLIT_OUTER);
}

Status run_merge(Manual *manual, ManualTensor *tensor, const Command *command)
{
    int outer, inner;
    TRY(find_loop(manual, tensor, command->numbers.items[0], &outer));
    TRY(find_loop(manual, tensor, command->numbers.items[1], &inner));
    return merge_loops(manual, tensor, outer, inner);
}

Status run_resize(Manual *manual, ManualTensor *tensor, const Command *command)
{
    int at;
    TRY(find_loop(manual, tensor, command->numbers.items[0], &at));
    return resize_loop(manual, tensor, at, command->numbers.items[1], command->numbers.items[2]);
}

Status find_loops(Manual *manual, const ManualTensor *tensor, Ints positions, Axes *axes)
{
    TRY(require_loops(manual, tensor));
    for (int p = 0; p < positions.count; p++) {
        int at;
        TRY(find_loop(manual, tensor, positions.items[p], &at));
        const Axis *axis = tensor->stage->loops.items[at].axis;
        if (axes_find(*axes, axis) >= 0)
            return misuse(manual, "%s is listed twice", loop_phrase(manual, tensor->stage, at));
        vec_push(manual->arena, axes, axis);
    }
    return OK;
}

Status run_reorder(Manual *manual, ManualTensor *tensor, const Command *command)
{
    Axes order = {0};
    vec_push(manual->arena, &order, manual->schedule->unit);
    TRY(find_loops(manual, tensor, command->numbers, &order));
    schedule_reorder(tensor->stage, order);
    return OK;
}

static const char *fault_in_binding(const Manual *manual, const Stage *stage, Loop loop)
{
    bool is_gpu = target_is_gpu(manual->schedule->target);
    bool is_of_gpu = is_block(loop.parallel) || is_thread(loop.parallel);
    int64_t extent = loop.axis->extent;
    if (is_device(loop.parallel) && !manual->device_count)
        return "the graph has no mesh";
    if (is_gpu ? loop.parallel == PARALLEL_TASK : is_of_gpu)
        return is_gpu ? "a GPU has blocks and threads" : "a CPU has tasks";
    if (loop.parallel == PARALLEL_VECTOR && (extent & (extent - 1)))
        return "its extent is no power of two";
    if (loop.parallel == PARALLEL_VECTOR && loop.kind == LOOP_BROADCAST)
        return "it does not range over that loop, so inline it outside";
    if (loop.kind == LOOP_REDUCTION &&
        (is_spread(loop.parallel) || is_lanes(manual->schedule, loop)) &&
        !stage->definition.combiner.identities.count)
        return "this reduction must run in order";
    FOR_EACH (other, stage->loops)
        if (other.parallel == loop.parallel && other.axis != loop.axis &&
            (is_of_gpu || is_device(loop.parallel) || loop.parallel == PARALLEL_VECTOR))
            return arena_printf(manual->arena, "loop %d has that type", other_at - FIRST_LOOP);
    return NULL;
}

Status bind_loop(Manual *manual, Stage *stage, int at, Parallel parallel)
{
    Loop loop = stage->loops.items[at];
    loop.parallel = parallel;
    const char *fault = fault_in_binding(manual, stage, loop);
    if (fault)
        return misuse(manual, "%s cannot be %s: %s", loop_phrase(manual, stage, at),
                      parallel_name(parallel), fault);
    stage->loops.items[at] = loop;
    return OK;
}

Status run_parallelize(Manual *manual, ManualTensor *tensor, const Command *command)
{
    int at;
    TRY(find_loop(manual, tensor, command->numbers.items[0], &at));
    return bind_loop(manual, tensor->stage, at, (Parallel)command->choice);
}

Status run_substitute(Manual *manual, ManualTensor *tensor, const Command *command)
{
    (void)command;
    const char *fault = tensor->is_given                                  ? "is not computed"
                        : tensor->outputs.count                           ? "is an output"
                        : tensor->stage->definition.kind == DEFINE_REDUCE ? "is a reduction"
                                                                          : NULL;
    if (fault)
        return misuse(manual, "%s %s, so its readers cannot compute it", tensor->name, fault);
    tensor->is_substituted = true;
    return OK;
}

static const struct {
    CommandRunner *run;
    int tensors, numbers;
    bool adds_tensor;
} verbs[] = {
#define VERB(id, word, function, tensors, numbers, adds) {function, tensors, numbers, adds},
#include "manual/verbs.def"
#undef VERB
};

/* Whether the command says only where data lies, and so suits an automatic schedule too. */
static bool only_places(const Manual *manual, const ManualTensor *tensor, const Command *command)
{
    Parallel parallel = (Parallel)command->choice;
    switch (command->verb) {
    case VERB_MESH: return true;
    case VERB_ALLOCATE: return is_interface(manual, tensor);
    case VERB_SPLIT_OUTER: return manual->device_count;
    case VERB_PARALLELIZE:
        return is_device(parallel) || (manual->device_count && parallel == PARALLEL_SERIAL);
    default: return false;
    }
}

static Status run_command(Manual *manual, const Command *command)
{
    int tensors = verbs[command->verb].tensors, numbers = verbs[command->verb].numbers;
    if ((!command->tensors.count && command->verb != VERB_MESH) ||
        (tensors >= 0 && command->tensors.count != tensors) ||
        (numbers >= 0 && command->numbers.count != numbers))
        return misuse(manual, "%s has the wrong number of arguments", verb_name(command->verb));
    FOR_EACH (id, command->tensors)
        if (id >= manual->tensors.count)
            return misuse(manual, "%s is used before it is added",
                          manual->script->entries.items[id].name);
    if (verbs[command->verb].adds_tensor && manual->tensors.count == manual->script->entries.count)
        return misuse(manual, "the tensor that %s adds has no name", verb_name(command->verb));
    ManualTensor *tensor =
        command->tensors.count ? manual->tensors.items[command->tensors.items[0]] : NULL;
    if (!only_places(manual, tensor, command))
        TRY(require_by_hand(manual));
    return verbs[command->verb].run(manual, tensor, command);
}

Status manual_replay(Arena *arena, const Module *module, const Script *script, const Target *target,
                     Manual **result, Error *error)
{
    Fusion *empty = NEW(arena, Fusion);
    empty->pool = expr_pool_create(arena);
    Manual *manual = *result = NEW(arena, Manual);
    *manual = (Manual){.arena = arena,
                       .pool = empty->pool,
                       .script = script,
                       .schedule = schedule_create(empty, target),
                       .error = error};
    manual_define(manual, module);
    FOR_EACH (command, script->commands)
        TRY(run_command(manual, &command));
    return OK;
}

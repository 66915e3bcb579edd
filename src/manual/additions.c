/* The commands that add a tensor. */
#include "manual/manual.h"

#include <string.h>

/* It comes just before or just after `neighbour`, and has no stage yet. */
static ManualTensor *add_tensor(Manual *manual, const ManualTensor *neighbour, bool is_after,
                                const char *operation)
{
    ManualTensor *tensor = NEW(manual->arena, ManualTensor);
    int id = manual->tensors.count;
    *tensor = (ManualTensor){
        .id = id, .name = manual->script->entries.items[id].name, .operation = operation};
    vec_push(manual->arena, &manual->tensors, tensor);
    vec_push(manual->arena, &manual->order, tensor);
    ManualTensor **order = manual->order.items;
    int at = 0;
    while (order[at] != neighbour)
        at++;
    at += is_after;
    memmove(order + at + 1, order + at, (size_t)(id - at) * sizeof(ManualTensor *));
    order[at] = tensor;
    return tensor;
}

static void set_stage(ManualTensor *tensor, Stage *stage)
{
    tensor->stage = stage;
    stage->name = tensor->name;
}

static void copy_edges(Manual *manual, ManualTensor *tensor, const ManualTensor *model)
{
    FOR_EACH (edge, model->edges)
        vec_push(manual->arena, &tensor->edges, edge);
}

/* Makes `tensor` a plain copy of `source`, over the same axes. It has no results yet. */
static void define_copy(Manual *manual, ManualTensor *tensor, ManualTensor *source)
{
    Definition copy = {.kind = DEFINE_MAP, .axes = source->stage->logical};
    for (int r = 0; r < source->stage->definition.results.count; r++)
        vec_push(manual->arena, &copy.values, stage_read(manual->schedule, source->stage, r));
    set_stage(tensor, stage_create(manual->schedule, copy));
    tensor->edges.count = 0;
    vec_push(manual->arena, &tensor->edges, (Edge){.producer = source});
}

static Status require_unpromoted(Manual *manual, const ManualTensor *tensor, Verb verb)
{
    if (!is_promoted(tensor))
        return OK;
    return misuse(manual, "%s has been promoted to loops of its reader; use %s before inlining it",
                  tensor->name, verb_name(verb));
}

typedef struct Redirection {
    ExprPool *pool;
    Tensors from, to;
} Redirection;

static const Expr *redirect_read(void *context, const Tensor *tensor, const Index *position)
{
    const Redirection *redirection = context;
    int at = tensors_find(redirection->from, tensor);
    return at < 0 ? NULL : expr_read(redirection->pool, redirection->to.items[at], position);
}

static bool reads(const ManualTensor *reader, const ManualTensor *producer)
{
    FOR_EACH (edge, reader->edges)
        if (edge.producer == producer)
            return true;
    return false;
}

/* Marks the tensors that read `tensor` on behalf of `reader`: itself, or what it computes. */
static Status mark_readers(Manual *manual, const ManualTensor *tensor, const ManualTensor *reader,
                           bool *is_chosen)
{
    bool *inside = NEW_ARRAY(manual->arena, bool, manual->tensors.count), is_found = false;
    inside[reader->id] = true;
    mark_substituted(manual, inside);
    FOR_EACH (other, manual->tensors)
        if (inside[other_at] && reads(other, tensor))
            is_found = is_chosen[other_at] = true;
    return is_found ? OK : misuse(manual, "%s does not read %s", reader->name, tensor->name);
}

/* The readers that the command lists, or else all, read `copy` in place of `tensor`. */
static Status redirect(Manual *manual, const Command *command, ManualTensor *tensor,
                       ManualTensor *copy)
{
    bool *is_chosen = NEW_ARRAY(manual->arena, bool, manual->tensors.count);
    for (int r = 1; r < command->tensors.count; r++)
        TRY(mark_readers(manual, tensor, manual->tensors.items[command->tensors.items[r]],
                         is_chosen));
    Redirection redirection = {manual->pool, tensor->stage->definition.results,
                               copy->stage->definition.results};
    Rewriter rewriter = {.pool = manual->pool, .context = &redirection, .read = redirect_read};
    bool is_read = false;
    FOR_EACH (reader, manual->tensors) {
        if (reader == copy || !reads(reader, tensor) ||
            (command->tensors.count > 1 && !is_chosen[reader_at]))
            continue;
        is_read = true;
        definition_rewrite(&rewriter, &reader->stage->definition);
        FOR_EACH (edge, reader->edges)
            if (edge.producer == tensor)
                reader->edges.items[edge_at].producer = copy;
    }
    return is_read ? OK : misuse(manual, "nothing reads %s", tensor->name);
}

Status run_cache(Manual *manual, ManualTensor *tensor, const Command *command)
{
    ManualTensor *cache = add_tensor(manual, tensor, true, "copy");
    define_copy(manual, cache, tensor);
    give_results(manual, cache, cache->stage->definition.values);
    return redirect(manual, command, tensor, cache);
}

Status run_duplicate(Manual *manual, ManualTensor *tensor, const Command *command)
{
    if (tensor->is_given)
        return require_loops(manual, tensor);
    if (defining_moves(manual, tensor->stage).count)
        return misuse(manual, "%s is part of a reduction, and cannot be duplicated", tensor->name);
    ManualTensor *twin = add_tensor(manual, tensor, true, tensor->operation);
    set_stage(twin, stage_create(manual->schedule, tensor->stage->definition));
    twin->stage->logical = tensor->stage->logical;
    give_results(manual, twin, twin->stage->definition.values);
    copy_edges(manual, twin, tensor);
    return redirect(manual, command, tensor, twin);
}

Status run_cache_result(Manual *manual, ManualTensor *tensor, const Command *command)
{
    TRY(require_loops(manual, tensor));
    TRY(require_unpromoted(manual, tensor, command->verb));
    if (defining_moves(manual, tensor->stage).count)
        return misuse(manual, "%s is part of a reduction; cache it instead", tensor->name);
    Stage *computing = tensor->stage, before = *computing;
    ManualTensor *held = add_tensor(manual, tensor, false, tensor->operation);
    set_stage(held, computing);
    computing->memory = MEMORY_NARROWEST;
    memset(&computing->allocation, 0, sizeof computing->allocation);
    held->position = tensor->position;
    give_results(manual, held, computing->definition.values);
    copy_edges(manual, held, tensor);

    define_copy(manual, tensor, held);
    tensor->operation = "copy";
    tensor->stage->definition.results = before.definition.results;
    tensor->stage->memory = before.memory;
    tensor->stage->allocation = before.allocation;
    schedule_like(manual->schedule, tensor->stage, computing);
    return OK;
}

static Status choose_factored(Manual *manual, ManualTensor *tensor, Ints positions, Axes *axes)
{
    const Stage *stage = tensor->stage;
    TRY(find_loops(manual, tensor, positions, axes));
    FOR_EACH (axis, *axes) {
        int at = stage_find(stage, axis);
        if (stage->loops.items[at].kind != LOOP_REDUCTION)
            return misuse(manual, "%s does not reduce", loop_phrase(manual, stage, at));
    }
    if (!axes->count)
        return misuse(manual, "rfactor needs some of the reduction loops of %s", tensor->name);
    if (!stage->definition.combiner.identities.count)
        return misuse(manual, "the reduction %s must run in order", tensor->name);
    return OK;
}

Status run_rfactor(Manual *manual, ManualTensor *tensor, const Command *command)
{
    Axes factored = {0};
    TRY(choose_factored(manual, tensor, command->numbers, &factored));
    if (tensor->gained.count)
        return require_unpromoted(manual, tensor, command->verb);
    ManualTensor *partial = add_tensor(manual, tensor, false, tensor->operation);
    vec_push(manual->arena, &manual->schedule->stages, tensor->stage);
    set_stage(partial, schedule_rfactor(manual->schedule, tensor->stage, factored));
    partial->position = tensor->position;
    FOR_EACH (result, partial->stage->definition.results)
        map_set(manual->arena, &manual->owners, result, partial);
    copy_edges(manual, partial, tensor);

    /* The initial value stays with the final reduction. */
    tensor->operation = "reduce";
    tensor->edges.count = 0;
    vec_push(manual->arena, &tensor->edges, (Edge){.producer = partial});
    FOR_EACH (edge, partial->edges)
        if (!edge.producer->stage->logical.count)
            vec_push(manual->arena, &tensor->edges, edge);
    return OK;
}

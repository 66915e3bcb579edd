/* Changing a graph's schedule: each command is tried on a replay, and kept only if it holds. */
#include "manual/arrange.h"
#include "manual/devices.h"
#include "manual/graph.h"

struct Mark {
    int commands, entries;
};

static void add_named_tensor(Graph *graph, Command command)
{
    const char *suffix = command.verb == VERB_RFACTOR        ? "partial"
                         : command.verb == VERB_CACHE        ? "cache"
                         : command.verb == VERB_CACHE_RESULT ? "result"
                         : command.verb == VERB_DUPLICATE    ? "twin"
                                                             : NULL;
    if (!suffix)
        return;
    const char *source = graph->script.entries.items[command.tensors.items[0]].name;
    graph_add_entry(graph, arena_printf(graph->arena, "%.80s.%s", source, suffix),
                    (Entry){.origin = ORIGIN_ADDED});
}

static Type type_of(Graph *graph, const Stage *stage)
{
    int64_t *dims = NEW_ARRAY(graph->arena, int64_t, stage->logical.count);
    FOR_EACH (axis, stage->logical)
        dims[axis_at] = axis->extent;
    return (Type){stage->definition.results.items[0]->element, stage->logical.count, dims, 0, NULL};
}

/* Promotion to a loop that the tensor then has no use for only repeats its work. */
static bool is_wasteful(const ManualTensor *tensor)
{
    const Stage *stage = tensor->stage;
    return stage->loops.items[FIRST_LOOP + tensor->position - 1].kind == LOOP_BROADCAST ||
           (stage->definition.kind == DEFINE_REDUCE && is_promoted(tensor));
}

/* Keeps the command if all still holds after it. Its lists must live as long as the graph. */
static Status attempt(Graph *graph, Command command, bool must_pay)
{
    Script before = graph->script;
    vec_push(graph->arena, &graph->script.commands, command);
    add_named_tensor(graph, command);
    Arena *arena = arena_child(graph->scratch);
    Manual *manual;
    Status status = graph_replay(graph, arena, &manual);
    if (status == OK && must_pay && is_wasteful(manual->tensors.items[command.tensors.items[0]]))
        status = ERR_INVALID;
    if (status == OK)
        status = manual->device_count ? check_shardings(manual) : manual_prove(manual);
    if (status == OK && graph->script.entries.count > before.entries.count)
        vec_last(graph->script.entries).type = type_of(graph, vec_last(manual->tensors)->stage);
    arena_destroy(arena);
    if (status != OK) {
        graph->script.commands.count = before.commands.count;
        graph->script.entries.count = before.entries.count;
    }
    return status;
}

static Status attempt_inlining(Graph *graph, Command command, bool must_pay)
{
    command.verb = VERB_SHARE;
    if (attempt(graph, command, must_pay) == OK)
        return OK;
    command.verb = VERB_INLINE;
    return attempt(graph, command, must_pay);
}

static Status begin_change(Graph *graph, Manual **manual)
{
    if (!graph->builder.region->results.count)
        return fail(graph->error, ERR_INVALID, "a graph needs its outputs before its schedule");
    vec_push(graph->arena, &graph->history,
             (struct Mark){graph->script.commands.count, graph->script.entries.count});
    return manual ? graph_replay(graph, graph->scratch, manual) : OK;
}

static void add_borrowers(Graph *graph, const Manual *manual, IntVec *tensors)
{
    const ManualTensor *lender = manual->tensors.items[tensors->items[0]];
    const bool *is_live = find_live(manual);
    FOR_EACH (tensor, manual->order)
        if (tensor != lender && is_live[tensor->id] && !tensor->is_given &&
            !tensor->is_substituted && find_route(manual, tensor, lender, false, &(Moves){0}))
            vec_push(graph->arena, tensors, tensor->id);
}

Status graph_command(Graph *graph, Command command)
{
    bool lends_to_all = (command.verb == VERB_LEND || command.verb == VERB_LEND_EXACTLY) &&
                        command.tensors.count == 1;
    Manual *manual = NULL;
    TRY(begin_change(graph, lends_to_all ? &manual : NULL));
    command.tensors.items = COPY_ARRAY(graph->arena, command.tensors.items, command.tensors.count);
    command.tensors.capacity = command.tensors.count;
    command.numbers.items = COPY_ARRAY(graph->arena, command.numbers.items, command.numbers.count);
    if (manual)
        add_borrowers(graph, manual, &command.tensors);
    return (command.verb == VERB_INLINE ? attempt_inlining : attempt)(graph, command, false);
}

/* Vector loops stay apart, so that each stage moves whole vectors. */
static int64_t deepest_position(const ManualTensor *reader)
{
    FOR_EACH (loop, reader->stage->loops)
        if (loop.parallel == PARALLEL_VECTOR)
            return loop_at - FIRST_LOOP;
    return reader->stage->loops.count - FIRST_LOOP;
}

static Status inline_deepest(Graph *graph, int id)
{
    Arena *arena = arena_child(graph->scratch);
    Manual *manual;
    TRY(graph_replay(graph, arena, &manual));
    const ManualTensor *tensor = manual->tensors.items[id], *reader = first_reader(manual, tensor);
    int64_t *position = NEW(graph->arena, int64_t);
    Command command = {.tensors = {COPY_ARRAY(graph->arena, &id, 1), 1, 1},
                       .numbers = {position, 1}};
    for (*position = reader ? deepest_position(reader) : 0; *position > tensor->position;
         --*position)
        if (attempt_inlining(graph, command, true) == OK)
            break;
    arena_destroy(arena);
    return OK;
}

Status graph_inline_most(Graph *graph, IntVec tensors)
{
    Manual *manual;
    TRY(begin_change(graph, &manual));
    TRY(require_by_hand(manual));
    bool *is_listed = NEW_ARRAY(graph->scratch, bool, manual->tensors.count);
    FOR_EACH (id, tensors) {
        TRY(require_loops(manual, manual->tensors.items[id]));
        is_listed[id] = true;
    }
    /* Readers go first, since a tensor takes the loops that its reader ends up with. */
    for (int t = manual->order.count - 1; t >= 0; t--) {
        const ManualTensor *tensor = manual->order.items[t];
        if (tensors.count ? is_listed[tensor->id] : !tensor->is_given && !tensor->is_substituted)
            TRY(inline_deepest(graph, tensor->id));
    }
    return OK;
}

Status graph_undo(Graph *graph)
{
    if (!graph->history.count)
        return fail(graph->error, ERR_INVALID, "the graph has no change of schedule to undo");
    struct Mark mark = graph->history.items[--graph->history.count];
    graph->script.commands.count = mark.commands;
    graph->script.entries.count = mark.entries;
    return OK;
}

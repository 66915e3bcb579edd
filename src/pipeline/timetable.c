/* One order for all devices, so that none can wait for another that is waiting for it. It is the
 * order in which things would start if every stage run took equally long. Each device keeps the
 * program's order of runs, and a transfer starts as soon as what it carries is there. */
#include "base/arith.h"
#include "ir/annotate.h"
#include "pipeline/actions.h"
#include "pipeline/dependence.h"

#include <stdlib.h>

enum { DEFAULT_MERGE_BYTES = 16 << 20, STAGE_DURATION = 1 << 20 };

typedef struct Posing {
    Pipeliner *p;
    Arena *arena;
    MergeProblem problem;
    VEC(const Mesh *) lanes;
    IntVec keys;    /* the lanes at the two ends of each */
    int *last_runs; /* by device, counting from 1 */
} Posing;

static int lane_of(Posing *posing, const Mesh *home)
{
    FOR_EACH (lane, posing->lanes)
        if (lane == home)
            return lane_at;
    vec_push(posing->arena, &posing->lanes, home);
    return posing->lanes.count - 1;
}

/* Only the two homes matter. A transfer leaves its sources as they are, donated or not, and moves
 * bytes alike whatever kind of memory the caller has named. */
static int key_of(Posing *posing, const Action *transfer)
{
    int source = lane_of(posing, transfer->inputs.items[0]->layout.home);
    int target = lane_of(posing, transfer->home);
    for (int at = 0; at < posing->keys.count; at += 2)
        if (posing->keys.items[at] == source && posing->keys.items[at + 1] == target)
            return at / 2;
    vec_push(posing->arena, &posing->keys, source);
    vec_push(posing->arena, &posing->keys, target);
    return posing->keys.count / 2 - 1;
}

/* Homes may overlap, so a run follows the last one on each of its devices. */
static void pose_run(Posing *posing, const Action *action, MergeOp *op)
{
    op->key = NOT_A_TRANSFER;
    op->lane = lane_of(posing, action->home);
    for (int at = 0; at < action->home->size; at++) {
        int *last = &posing->last_runs[action->home->devices[at]];
        if (*last && (!op->follows.count || vec_last(op->follows) != *last - 1))
            vec_push(posing->arena, &op->follows, *last - 1);
        *last = posing->problem.ops.count + 1;
    }
    if (action->kind == ACTION_RUN)
        FOR_EACH (argument, posing->p->routines.items[action->routine].program->arguments)
            if (argument.is_donated)
                vec_push(posing->arena, &op->donates, action->inputs.items[argument_at]->number);
}

static void pose_action(Posing *posing, const Action *action)
{
    MergeOp op = {0};
    FOR_EACH (input, action->inputs)
        vec_push(posing->arena, &op.reads, input->number);
    FOR_EACH (output, action->outputs)
        vec_push(posing->arena, &op.makes, output->number);
    if (action->follows >= 0)
        vec_push(posing->arena, &op.follows, action->follows);
    if (action->kind == ACTION_TRANSFER) {
        op.key = key_of(posing, action);
        op.bytes = type_bytes(action->outputs.items[0]->layout.type.local);
    } else {
        pose_run(posing, action, &op);
    }
    vec_push(posing->arena, &posing->problem.ops, op);
}

static MergeProblem pose(Pipeliner *p, Arena *arena, const Agenda *agenda)
{
    Posing posing = {p, arena, .last_runs = NEW_ARRAY(arena, int, p->fleet.partitions)};
    FOR_EACH (action, agenda->actions)
        pose_action(&posing, &action);
    const Attr *cap = attrs_named(p->module->attrs, MERGE_BYTES_ATTRIBUTE);
    posing.problem.most_bytes =
        cap && cap->kind == ATTR_INT ? max_i64(cap->integer, 0) : DEFAULT_MERGE_BYTES;
    posing.problem.array_count = p->copy_count;
    posing.problem.key_count = posing.keys.count / 2;
    posing.problem.lane_count = posing.lanes.count;
    return posing.problem;
}

typedef struct Entry {
    int64_t start, end;
    int position;
    IntVec actions;
} Entry;

/* Transfers take no time, and so come before the runs that start with them. */
static int compare_entries(const void *left, const void *right)
{
    const Entry *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return a->end != b->end ? (a->end < b->end ? -1 : 1) : a->position - b->position;
}

static int64_t duration_of(const Pipeliner *p, const Action *action)
{
    if (action->kind == ACTION_TRANSFER)
        return 0;
    return action->kind == ACTION_RUN && !p->routines.items[action->routine].stage ? 1
                                                                                   : STAGE_DURATION;
}

Status make_timetable(Pipeliner *p, const Agenda *agenda, Timetable *timetable)
{
    Arena *arena = arena_child(p->scratch);
    MergeProblem problem = pose(p, arena, agenda);
    Batching batching = (problem.most_bytes ? merge_transfers : batch_nothing)(arena, &problem);
    const char *fault = find_merge_fault(arena, &problem, batching);
    if (fault)
        return fail(p->error, ERR_INTERNAL, "merging transfers broke the rule that %s", fault);
    Dependences graph = build_dependences(arena, &problem, batching);
    Entry *entries = NEW_ARRAY(arena, Entry, graph.count);
    for (int at = 0; at < agenda->actions.count; at++)
        vec_push(p->scratch, &entries[batching.positions[at]].actions, at);
    for (int at = 0; at < graph.count; at++) {
        Entry *entry = &entries[at];
        entry->position = at;
        FOR_EACH (earlier, graph.vertices[at].before)
            entry->start = max_i64(entry->start, entries[earlier].end);
        entry->end = entry->start + duration_of(p, &agenda->actions.items[entry->actions.items[0]]);
    }
    qsort(entries, (size_t)graph.count, sizeof *entries, compare_entries);
    for (int at = 0; at < graph.count; at++)
        vec_push(p->scratch, timetable, entries[at].actions);
    arena_destroy(arena);
    return OK;
}

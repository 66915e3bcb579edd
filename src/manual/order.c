/* Ordering the stages. At each depth, those that inlining joins make one loop. */
#include "manual/arrange.h"

#include "lower/nest.h"

static int shared_with(const Placed *producer, const Placed *reader)
{
    return reader->is_store ? loops_before_reduction(producer->stage)
                            : FIRST_LOOP + producer->tensor->position;
}

static Placed *group_of(Placed *placed)
{
    while (placed->group && placed->group != placed)
        placed = placed->group;
    return placed;
}

/* A group goes by its first member. Stages that are not being ordered have no group. */
static void form_groups(Placeds placeds, int depth)
{
    FOR_EACH (placed, placeds)
        placed->group = placed;
    FOR_EACH (reader, placeds) {
        FOR_EACH (producer, reader->producers) {
            if (!producer->group || shared_with(producer, reader) <= depth)
                continue;
            Placed *a = group_of(producer), *b = group_of(reader);
            a->group = b->group = a < b ? a : b;
        }
    }
    FOR_EACH (placed, placeds)
        placed->group = group_of(placed);
}

/* A stage outside `group` and not yet ordered, which a member reads; NULL if there is none. */
static const Placed *find_awaited(Placeds placeds, const Placed *group, const Placed **reader)
{
    FOR_EACH (member, placeds) {
        if (member->group != group)
            continue;
        FOR_EACH (producer, member->producers) {
            *reader = member;
            if (producer->group && producer->group != group)
                return producer;
        }
    }
    return NULL;
}

/* Every group waits for another, so a walk ends in a cycle, where some loop is read and awaited. */
static Status refuse_cycle(Manual *manual, Placeds placeds, const Placed *group, int depth)
{
    const Placed *reader = NULL, *awaited = NULL;
    for (int step = 0; step < 2 * placeds.count; step++) {
        awaited = find_awaited(placeds, group, &reader);
        ENSURE(manual->arena, awaited);
        if (step >= placeds.count && reader != group)
            break;
        group = awaited->group;
    }
    ENSURE(manual->arena, reader && awaited);
    return misuse(manual,
                  "%s and %s cannot share loop %d: %s needs %s, which is outside that loop and "
                  "must wait for it",
                  reader->group->stage->name, reader->stage->name, depth - FIRST_LOOP,
                  reader->stage->name, awaited->stage->name);
}

/* Moves to `ordered` the first group that waits for no other, and says how large it is. */
static Status take_group(Manual *manual, Placeds placeds, int depth, Placeds *ordered, int *size)
{
    const Placed *group = NULL, *reader;
    FOR_EACH (placed, placeds) {
        if (placed->group != placed)
            continue;
        group = placed;
        if (find_awaited(placeds, group, &reader))
            continue;
        FOR_EACH (member, placeds) {
            if (member->group != group)
                continue;
            member->group = NULL;
            vec_push(manual->arena, ordered, member);
            ++*size;
        }
        return OK;
    }
    return refuse_cycle(manual, placeds, group, depth);
}

static Status unify_loop(Manual *manual, Placeds group, int at)
{
    const Stage *model = vec_last(group)->stage;
    FOR_EACH (member, group)
        if (at >= member->stage->loops.count)
            return misuse(manual, "%s has no loop %d to share with %s", member->stage->name,
                          at - FIRST_LOOP, (member_at ? group.items[0]->stage : model)->name);
    FOR_EACH (member, group) {
        Loop own = member->stage->loops.items[at], other = model->loops.items[at];
        if (own.axis->extent != other.axis->extent ||
            (own.parallel != other.parallel && own.parallel != PARALLEL_SERIAL &&
             other.parallel != PARALLEL_SERIAL))
            return misuse(manual, "%s and %s are one loop, through inlining, and must be alike",
                          loop_phrase(manual, member->stage, at), loop_phrase(manual, model, at));
        model = own.parallel == PARALLEL_SERIAL ? model : member->stage;
    }
    FOR_EACH (member, group)
        TRY(bind_loop(manual, member->stage, at, model->loops.items[at].parallel));
    return OK;
}

/* The stages share `depth` loops. It recurses on that, which MOST_LOOPS bounds. */
static Status order_inside(Manual *manual, Placeds placeds, int depth)
{
    form_groups(placeds, depth);
    Placeds ordered = {0};
    IntVec sizes = {0};
    while (ordered.count < placeds.count) {
        vec_push(manual->arena, &sizes, 0);
        TRY(take_group(manual, placeds, depth, &ordered, &vec_last(sizes)));
    }
    FOR_EACH (placed, ordered)
        placeds.items[placed_at] = placed;
    Placeds group = {placeds.items, 0, 0};
    FOR_EACH (size, sizes) {
        group = (Placeds){group.items + group.count, size, size};
        if (size > 1) {
            TRY(unify_loop(manual, group, depth));
            TRY(order_inside(manual, group, depth + 1));
        }
        vec_last(group)->stage->inlined = depth;
    }
    return OK;
}

Status order_stages(Manual *manual, Placeds placeds)
{
    if (!placeds.count)
        return OK;
    TRY(order_inside(manual, placeds, FIRST_LOOP));
    vec_last(placeds)->stage->inlined = 0;
    return OK;
}

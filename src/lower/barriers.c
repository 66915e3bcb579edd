/* Placing barriers in a launch's tree of loops.
 *
 * Every thread takes every trip of a loop that holds a barrier, so any barrier that stands between
 * two statements in the text also runs between them. One therefore serves all pending writes. */
#include "lower/sync.h"

#include <string.h>

typedef struct Barrier {
    Nest *nest;
    int before; /* the number of the next statement */
    Text reason;
} Barrier;

typedef struct Placer {
    NestTree *tree;
    VEC(Barrier) barriers;
} Placer;

/* Statements are numbered in the order of the text. */
static int number_leaves(Nest *nest, int next)
{
    nest->first_leaf = next;
    next += nest->leaf != NULL;
    FOR_EACH (child, nest->children)
        next = number_leaves(child, next);
    return nest->end_leaf = next;
}

static bool is_inside(const Nest *nest, const Nest *loop)
{
    while (nest && nest != loop)
        nest = nest->parent;
    return nest;
}

/* At the end of `parent`'s body if `next` is NULL. */
static Barrier *add_barrier(Placer *placer, Nest *parent, const Nest *next)
{
    Arena *arena = placer->tree->arena;
    Nest *nest = NEW(arena, Nest);
    *nest = (Nest){.parent = parent, .depth = parent->depth + 1};
    int at = 0;
    while (at < parent->children.count && parent->children.items[at] != next)
        at++;
    vec_push(arena, &parent->children, nest);
    Nest **children = parent->children.items;
    memmove(children + at + 1, children + at,
            (size_t)(parent->children.count - 1 - at) * sizeof *children);
    children[at] = nest;
    for (Nest *around = parent; around; around = around->parent)
        around->is_convergent = true;
    vec_push(arena, &placer->barriers,
             (Barrier){nest, next ? next->first_leaf : parent->end_leaf, {.arena = arena}});
    return &vec_last(placer->barriers);
}

static void serve(const Placer *placer, Barrier *barrier, const Use *use, const char *hazard)
{
    barrier->nest->fences |= use->storage->memory == MEMORY_SHARED ? FENCE_SHARED : FENCE_GLOBAL;
    barrier->nest->fences |= use->dependence.verdict == VERDICT_GRID ? FENCE_GRID : 0;
    const char *reason =
        arena_printf(placer->tree->arena, "%s%s", describe_dependence(placer->tree, use), hazard);
    if (!strstr(text_string(&barrier->reason), reason))
        text_printf(&barrier->reason, "%s%s", barrier->reason.length ? "; " : "", reason);
}

static Nest *reading_leaf(const NestTree *tree, const Use *use)
{
    const StageState *consumer = state_of(tree, use->dependence.consumer);
    return use->dependence.is_initial ? consumer->initial_leaf : consumer->leaf;
}

static void order_read_after_write(Placer *placer, const Use *use)
{
    const Nest *write = state_of(placer->tree, use->dependence.producer)->leaf;
    const Nest *read = reading_leaf(placer->tree, use);
    FOR_EACH (barrier, placer->barriers) {
        if (barrier.before > write->first_leaf && barrier.before <= read->first_leaf) {
            serve(placer, &placer->barriers.items[barrier_at], use, "");
            return;
        }
    }
    while (!is_inside(write, read->parent))
        read = read->parent;
    serve(placer, add_barrier(placer, read->parent, read), use, "");
}

/* The innermost loop around both write and read whose next trip writes the same memory again. */
static Nest *rewriting_loop(const NestTree *tree, const Use *use)
{
    const Stage *producer = use->dependence.producer;
    const Nest *read = reading_leaf(tree, use);
    for (Nest *nest = state_of(tree, producer)->leaf->parent; nest->depth > 0;
         nest = nest->parent) {
        Loop loop = producer->loops.items[nest->depth];
        if (!is_spread(loop.parallel) && loop.axis->extent > 1 && is_inside(read, nest) &&
            !has_room_for(use->storage, nest->depth))
            return nest;
    }
    return NULL;
}

static void order_write_after_read(Placer *placer, const Use *use, Nest *loop)
{
    static const char hazard[] = ", and the next trip overwrites it";
    const StageState *producer = state_of(placer->tree, use->dependence.producer);
    const Nest *write =
        is_inside(producer->initial_leaf, loop) ? producer->initial_leaf : producer->leaf;
    const Nest *read = reading_leaf(placer->tree, use);
    FOR_EACH (barrier, placer->barriers) {
        if (is_inside(barrier.nest, loop) &&
            (barrier.before > read->first_leaf || barrier.before <= write->first_leaf)) {
            serve(placer, &placer->barriers.items[barrier_at], use, hazard);
            return;
        }
    }
    serve(placer, add_barrier(placer, loop, NULL), use, hazard);
}

void place_barriers(NestTree *tree, Nest *root, Launch *launch)
{
    const StageState *first = state_of(tree, root->stages.items[0]);
    if (first->cut_reason)
        vec_push(tree->arena, &launch->barriers,
                 arena_printf(tree->arena, "grid, as a new launch: %s", first->cut_reason));
    VEC(const Use *) foreign = {0};
    FOR_EACH (use, tree->uses)
        if (use->dependence.verdict != VERDICT_NONE && !use->dependence.crosses_launches &&
            state_of(tree, use->dependence.consumer)->team == first->team)
            vec_push(tree->arena, &foreign, use);
    if (!foreign.count)
        return;

    Placer placer = {.tree = tree};
    number_leaves(root, 0);
    FOR_EACH (use, foreign)
        order_read_after_write(&placer, use);
    /* A barrier for an inner loop may also serve an outer one. */
    for (int depth = MOST_NESTED_LOOPS; depth > 0; depth--) {
        FOR_EACH (use, foreign) {
            Nest *loop = rewriting_loop(tree, use);
            if (loop && loop->depth == depth)
                order_write_after_read(&placer, use, loop);
        }
    }
    FOR_EACH (barrier, placer.barriers)
        vec_push(tree->arena, &launch->barriers,
                 arena_printf(tree->arena, "%s: %s",
                              barrier.nest->fences & FENCE_GRID ? "grid" : "block",
                              text_string(&barrier.reason)));
}

#include "explain/layout_copies.h"

#include "base/table.h"

typedef struct Tally {
    Arena *arena;
    PointerMap views; /* the reshapes and transposes that lead to or from a collective */
    bool *travels;    /* by slot: a collective reads or writes it */
} Tally;

static bool rearranges(const Node *node)
{
    return node && (node->op == OP_RESHAPE || node->op == OP_TRANSPOSE);
}

static void find_views(Tally *tally, const Region *region)
{
    PointerMap arrivals = {0};
    FOR_EACH (node, region->nodes) {
        FOR_EACH (inner, node->regions)
            find_views(tally, inner);
        if (rearranges(node) && map_get(&arrivals, node_operand(node, 0)->node)) {
            map_set(tally->arena, &arrivals, node, node);
            map_set(tally->arena, &tally->views, node, node);
        }
        if (!op_has(node->op, TRAIT_COLLECTIVE))
            continue;
        map_set(tally->arena, &arrivals, node, node);
        FOR_EACH (operand, node->operands)
            for (const Node *view = operand->node; rearranges(view);
                 view = node_operand(view, 0)->node)
                map_set(tally->arena, &tally->views, view, view);
    }
}

static void find_slots(Tally *tally, Steps steps)
{
    FOR_EACH (step, steps) {
        for (int at = 0; step.kind == STEP_START && at < step.slots.count; at++)
            tally->travels[step.slots.items[at]] = true;
        FOR_EACH (body, step.bodies)
            find_slots(tally, body);
    }
}

static int copies_in(const Tally *tally, const Step *step)
{
    if (step->kind == STEP_COPY)
        return tally->travels[step->slots.items[0]] || tally->travels[step->slots.items[1]];
    int views = 0, transposes = 0, others = 0;
    FOR_EACH (node, step->nodes) {
        bool is_view = map_get(&tally->views, node) != NULL;
        views += is_view;
        transposes += is_view && node->op == OP_TRANSPOSE;
        others += !rearranges(node) && node->op != OP_CONSTANT;
    }
    if (step->kind == STEP_EVALUATE)
        return transposes;
    return step->kind == STEP_LAUNCH && views && !others;
}

static int64_t count_in(const Tally *tally, Steps steps)
{
    int64_t count = 0;
    FOR_EACH (step, steps) {
        count += copies_in(tally, &step);
        FOR_EACH (body, step.bodies)
            count += count_in(tally, body);
    }
    return count;
}

int64_t count_layout_copies(Arena *arena, const Program *program)
{
    if (program_device_count(program) == 1)
        return 0;
    Tally tally = {arena, .travels = NEW_ARRAY(arena, bool, program->slots.count)};
    FOR_EACH (function, program->module->functions)
        find_views(&tally, function->body);
    find_slots(&tally, program->steps);
    return count_in(&tally, program->steps);
}

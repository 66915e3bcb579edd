#include "explain/work.h"

#include "base/table.h"
#include "fuse/fuse.h"
#include "ir/counted.h"

#include <math.h>

/* A region of a loop or a branch. */
typedef struct Nest {
    double trips; /* NaN if they depend on data */
    int depth;
    const struct Nest *outer;
} Nest;

typedef struct Survey {
    Arena *arena;
    const Program *program;
    PointerMap nests; /* by node, for those in loops and branches */
    WorkVisitor *visit;
    void *context;
} Survey;

/* How much of a value a step needs: a lookup reads a few rows of its table, not all. */
typedef struct Demand {
    const Value *value;
    double count;
} Demand;

typedef struct Demands {
    Arena *arena;
    PointerMap readers_left; /* for each of the step's nodes, a count */
    PointerMap by_value;
    VEC(Demand *) inputs;
    const Node *update;
} Demands;

static double count_of(const Value *value)
{
    return (double)type_count(value->type);
}

static Demand *demand_for(Demands *demands, const Value *value)
{
    Demand *demand = map_get(&demands->by_value, value);
    if (demand)
        return demand;
    demand = NEW(demands->arena, Demand);
    demand->value = value;
    map_set(demands->arena, &demands->by_value, value, demand);
    if (!value->node || !map_get(&demands->readers_left, value->node))
        vec_push(demands->arena, &demands->inputs, demand);
    return demand;
}

static bool is_update(const Node *node)
{
    return node->op == OP_DYNAMIC_UPDATE_SLICE || node->op == OP_SCATTER;
}

static const Value *written_by(const Node *update)
{
    return update->op == OP_SCATTER ? vec_last(update->operands) : node_operand(update, 1);
}

static double flops_of(const Node *node, double results);

static double flops_in_regions(const Node *node)
{
    double flops = 0;
    FOR_EACH (region, node->regions)
        FOR_EACH (inner, region->nodes)
            flops += flops_of(inner, 1);
    return flops;
}

/* `results` counts the elements that are computed. */
static double flops_of(const Node *node, double results)
{
    switch (node->op) {
    case OP_FMA: return 2 * results;
    case OP_DOT_GENERAL: {
        double depth = count_of(node_operand(node, 0)) ? (double)dot_shape(node).depth : 0;
        return 2 * depth * results;
    }
    case OP_REDUCE: return count_of(node_operand(node, 0)) * flops_in_regions(node);
    case OP_REDUCE_WINDOW: return results * flops_in_regions(node); /* a running total */
    case OP_SCATTER: return count_of(written_by(node)) * flops_in_regions(node);
    case OP_CONSTANT:
    case OP_IOTA:
    case OP_CONVERT:
    case OP_BITCAST_CONVERT:
    case OP_SELECT:
    case OP_DYNAMIC_UPDATE_SLICE:
    case OP_SORT:
    case OP_TOP_K: return 0;
    default: break;
    }
    if (op_has(node->op, TRAIT_ELEMENTWISE))
        return element_is(node_result(node, 0)->type.element, CLASS_INEXACT) ? results : 0;
    return op_has(node->op, TRAIT_VIEW) || is_communication(node) ? 0 : NAN;
}

/* Passes the demand for a node's result on to its operands, and gives that demand. */
static double pass_demand(Demands *demands, const Node *node)
{
    bool is_view = op_has(node->op, TRAIT_VIEW);
    bool is_lazy = is_view || op_has(node->op, TRAIT_ELEMENTWISE) || node->op == OP_BITCAST_CONVERT;
    const Value *result = node->results.count ? node_result(node, 0) : NULL;
    const Demand *wanted = result ? map_get(&demands->by_value, result) : NULL;
    double results = wanted && is_lazy ? wanted->count : result ? count_of(result) : 0;
    if (is_update(node))
        demands->update = node;
    FOR_EACH (operand, node->operands) {
        Demand *demand = demand_for(demands, operand);
        double needed = is_lazy ? results : count_of(operand);
        /* Views are taken to read different parts, and other operations the same. */
        needed = is_view ? demand->count + needed : fmax(demand->count, needed);
        demand->count = fmin(needed, count_of(operand));
    }
    return results;
}

/* How often a node of a step at that depth runs in one call: more than once in a resident loop. */
static double repeats_of(const Survey *survey, const Node *node, int depth)
{
    double repeats = 1;
    for (const Nest *nest = map_get(&survey->nests, node); nest && nest->depth > depth;
         nest = nest->outer)
        repeats *= nest->trips;
    return repeats;
}

static int *readers_of(const Demands *demands, const Value *value)
{
    return value->node ? map_get(&demands->readers_left, value->node) : NULL;
}

/* Goes through the step's nodes from readers to what they read, and gives their flops. */
static double follow_demand(const Survey *survey, const Step *step, int depth, Demands *demands)
{
    Arena *arena = demands->arena;
    Nodes nodes = {0}, ready = {0};
    FOR_EACH (node, step->nodes) {
        if (map_get(&demands->readers_left, node) || node->op == OP_CONSTANT)
            continue;
        map_set(arena, &demands->readers_left, node, NEW(arena, int));
        vec_push(arena, &nodes, node);
    }
    FOR_EACH (node, nodes)
        FOR_EACH (operand, node->operands)
            if (readers_of(demands, operand))
                ++*readers_of(demands, operand);
    FOR_EACH (node, nodes)
        if (!*(int *)map_get(&demands->readers_left, node))
            vec_push(arena, &ready, node);
    double flops = 0;
    while (ready.count) {
        const Node *node = ready.items[--ready.count];
        double once = flops_of(node, pass_demand(demands, node));
        flops += once == 0 ? 0 : once * repeats_of(survey, node, depth);
        FOR_EACH (operand, node->operands)
            if (readers_of(demands, operand) && --*readers_of(demands, operand) == 0)
                vec_push(arena, &ready, operand->node);
    }
    return flops;
}

/* Slots do not say which values they hold, so one is matched by its size. */
static double bytes_used(Demands *demands, int64_t bytes, bool is_only_read)
{
    const Node *update = demands->update;
    if (!is_only_read && update && type_bytes(node_result(update, 0)->type) == bytes)
        return fmin((double)type_bytes(written_by(update)->type), (double)bytes);
    FOR_EACH (input, demands->inputs) {
        if (!is_only_read || !input || type_bytes(input->value->type) != bytes ||
            (update && input->value == node_operand(update, 0)))
            continue;
        demands->inputs.items[input_at] = NULL;
        return input->count * element_bytes(input->value->type.element);
    }
    return (double)bytes;
}

/* An operation that takes several launches has its flops in the one with most work. */
static bool carries_flops(const Program *program, const Steps *steps, int at)
{
    const Step *step = &steps->items[at];
    for (int way = -1; step->kind == STEP_LAUNCH && way <= 1; way += 2) {
        for (int other = at + way; other >= 0 && other < steps->count; other += way) {
            const Step *sibling = &steps->items[other];
            if (sibling->kind != STEP_LAUNCH)
                break;
            int64_t excess = program->kernels.items[sibling->kernel].work -
                             program->kernels.items[step->kernel].work;
            if (sibling->nodes.items == step->nodes.items && (excess > 0 || (!excess && way < 0)))
                return false;
        }
    }
    return true;
}

static Work work_of(const Survey *survey, const Steps *steps, int at, int depth)
{
    const Program *program = survey->program;
    const Step *step = &steps->items[at];
    if (step->kind == STEP_WAIT)
        return (Work){0};
    Demands demands = {.arena = arena_child(survey->arena)};
    Work work = {.flops = follow_demand(survey, step, depth, &demands)};
    if (!carries_flops(program, steps, at))
        work.flops = 0;
    const ProgramKernel *kernel =
        step->kind == STEP_LAUNCH ? &program->kernels.items[step->kernel] : NULL;
    FOR_EACH (slot, step->slots) {
        int64_t bytes = program->slots.items[slot].bytes;
        work.bytes += kernel && !kernel->is_unbounded
                          ? bytes_used(&demands, bytes, kernel_only_reads(kernel, slot_at))
                          : (double)bytes;
    }
    arena_destroy(demands.arena);
    return work;
}

static void index_region(Survey *survey, const Region *region, const Nest *nest)
{
    FOR_EACH (node, region->nodes) {
        if (nest)
            map_set(survey->arena, &survey->nests, node, nest);
        if (node->op != OP_WHILE && node->op != OP_CASE)
            continue;
        int64_t trips = node->op == OP_WHILE ? count_trips(node) : 0;
        Nest *inner = NEW(survey->arena, Nest);
        *inner = (Nest){trips ? (double)trips : NAN, nest ? nest->depth + 1 : 1, nest};
        FOR_EACH (body, node->regions)
            index_region(survey, body, inner);
    }
}

static void index_program(Survey *survey, const Program *program)
{
    const Function *entry = module_function(program->module, "main");
    if (entry && program->kernels.count)
        index_region(survey, entry->body, NULL);
}

/* `depth` counts the loops and branches around the steps, within their routine. */
static void visit_steps(const Survey *survey, const Steps *steps, int depth)
{
    for (int at = 0; at < steps->count; at++) {
        const Step *step = &steps->items[at];
        if (!step->bodies.count)
            survey->visit(survey->context, step, work_of(survey, steps, at, depth));
        FOR_EACH (body, step->bodies)
            visit_steps(survey, &body, step->kind == STEP_RUN ? 0 : depth + 1);
    }
}

void survey_work(Arena *arena, const Program *program, WorkVisitor *visit, void *context)
{
    Survey survey = {arena, program, .visit = visit, .context = context};
    if (program->pipeline)
        FOR_EACH (routine, program->pipeline->routines)
            index_program(&survey, routine.program);
    else
        index_program(&survey, program);
    visit_steps(&survey, &program->steps, 0);
}

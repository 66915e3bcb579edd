#include "matmul/site.h"

#include "base/arith.h"
#include "kernel/kernel.h"
#include "matmul/windows.h"
#include "schedule/survey.h"

#include <math.h>

enum {

    MOST_LIGHT_EPILOGUE = 8,
    /* More arithmetic is not worth repeating for each block that an operand is packed for. */
    MOST_LIGHT_OPERAND = 8,
    WORKSPACE_LIMIT = 32 << 20,
};

static bool applies(const Expr *expr, Op op)
{
    return expr->kind == EXPR_APPLY && expr->op.op == op;
}

typedef struct Probe {
    IndexPool *pool;
    const Axis *axis;
    int64_t at;
} Probe;

static const Index *bind_probe(void *context, const Index *variable)
{
    const Probe *probe = context;
    return index_constant(probe->pool,
                          variable == probe->axis->variable ? probe->at : variable->min);
}

/* The mean distance between the elements that the first vector along `axis` reads. */
static double spacing(Schedule *schedule, const Index *index, const Axis *axis)
{
    IndexPool *pool = &schedule->fusion->pool->indices;
    int64_t steps = min_i64(axis->extent - 1, max_i64(schedule->lanes - 1, 1));
    const Index *first = index_substitute(pool, index, bind_probe, &(Probe){pool, axis, 0});
    const Index *last = index_substitute(pool, index, bind_probe, &(Probe){pool, axis, steps});
    return steps ? fabs((double)(last->min - first->min)) / (double)steps : 0;
}

/* Each read that moves both ways has a vote. */
static OperandOrder order_of(const MatmulSite *site, const Expr *operand, const Axis *free_axis)
{
    ExprSet all = {.arena = site->schedule->arena};
    expr_collect(&all, operand);
    int lead = 0;
    FOR_EACH (expr, all.nodes) {
        if (expr->kind != EXPR_READ ||
            !index_depends(all.arena, expr->index, site->depth->variable) ||
            !index_depends(all.arena, expr->index, free_axis->variable))
            continue;
        /* Where only data moves the index, as in a gather, the elements may lie anywhere. */
        double along = spacing(site->schedule, expr->index, site->depth),
               across = spacing(site->schedule, expr->index, free_axis);
        lead += along > 0 && (across == 0 || along < across) ? 1 : -1;
    }
    return lead > 0 ? ORDER_ALONG_DEPTH : ORDER_ACROSS;
}

static bool is_costly(const MatmulSite *site, const Expr *operand)
{
    ExprSet all = {.arena = site->schedule->arena};
    expr_collect(&all, operand);
    int cost = 0;
    FOR_EACH (expr, all.nodes)
        if (expr->kind == EXPR_APPLY && expr->varies)
            cost += op_cost(expr->op.op, expr->element);
    return cost > MOST_LIGHT_OPERAND;
}

static MatmulOperand describe_operand(const MatmulSite *site, SiteOperand *place,
                                      const Axis *free_axis)
{
    Schedule *schedule = site->schedule;
    const Expr *read = applies(place->value, OP_CONVERT) ? place->value->args[0] : place->value;
    MatmulOperand operand = {.element = read->element,
                             .source =
                                 is_costly(site, place->value) ? OPERAND_COSTLY : OPERAND_DERIVED,
                             .order = order_of(site, place->value, free_axis)};
    bool is_along = operand.order == ORDER_ALONG_DEPTH;
    const Axis *inner = is_along ? site->depth : free_axis,
               *outer = is_along ? free_axis : site->depth;
    if (read->kind == EXPR_READ)
        describe_windows(schedule, read->index, site->depth, &operand);
    if (read->kind != EXPR_READ || operand.source == OPERAND_WINDOWED ||
        stride_along(schedule, read->index, inner) != 1)
        return operand;

    operand.pitch = outer->extent > 1 ? stride_along(schedule, read->index, outer) : inner->extent;
    operand.batch_stride = stride_along(schedule, read->index, site->batch);
    bool is_strided =
        operand.pitch >= inner->extent && operand.batch_stride >= 0 && !index_has_data(read->index);
    operand.source = is_strided ? OPERAND_STORED : OPERAND_VIEWED;
    if (is_strided) {
        place->tensor = read->tensor;
        place->offset = read->index->min * element_bytes(read->element);
        operand.alignment = (int)gcd_i64(place->offset, BUFFER_ALIGNMENT);
    }
    return operand;
}

static const Expr *zero_like(const MatmulSite *site, const Expr *value)
{
    return expr_constant(site->schedule->fusion->pool, value->element, 0);
}

static bool is_relu(const MatmulSite *site, const Expr *expr)
{
    return applies(expr, OP_MAXIMUM) &&
           (expr->args[0] == zero_like(site, expr) || expr->args[1] == zero_like(site, expr));
}

static bool is_arithmetic(const Expr *expr)
{
    return applies(expr, OP_ADD) || applies(expr, OP_SUBTRACT) || applies(expr, OP_MULTIPLY) ||
           applies(expr, OP_FMA) || applies(expr, OP_NEGATE) || applies(expr, OP_CONVERT);
}

/* What, beyond arithmetic, the epilogues do to the sums. */
static MatmulActivation activation_of(const MatmulSite *site)
{
    ExprSet all = {.arena = site->schedule->arena};
    FOR_EACH (epilogue, site->epilogues)
        definition_collect(&all, &epilogue->definition);
    PointerMap from_sums = {0};
    MatmulActivation activation = ACTIVATION_NONE;
    FOR_EACH (expr, all.nodes) {
        bool takes_sums = false;
        for (int at = 0; at < COUNT_OF(expr->args); at++)
            takes_sums |= expr->args[at] && map_get(&from_sums, expr->args[at]);
        if (takes_sums || (expr->tensor && !expr->tensor->value))
            map_set(all.arena, &from_sums, expr, expr);
        if (takes_sums && !is_arithmetic(expr))
            activation = !activation && is_relu(site, expr) ? ACTIVATION_RELU : ACTIVATION_OTHER;
    }
    return activation;
}

/* Takes `term` as the bias or the addend, if it is one and that is still free. */
static bool take_term(MatmulSite *site, const Expr *term)
{
    if (term->kind != EXPR_READ || !term->tensor->value || term->element != site->result->element)
        return false;
    const Index *point = axes_position(site->schedule->fusion->pool, site->product->logical);
    const Tensor **place = term->index == point                     ? &site->addend
                           : term->index == site->columns->variable ? &site->bias
                                                                    : NULL;
    if (!place || *place)
        return false;
    *place = term->tensor;
    return true;
}

/* Whether the epilogue has the form that a descriptor can state. */
static bool match_epilogue(MatmulSite *site)
{
    const Definition *epilogue = &site->epilogues.items[0]->definition;
    if (site->epilogues.count > 1 || epilogue->values.count > 1 || epilogue->target)
        return false;
    const Expr *value = epilogue->values.items[0];

    if (is_relu(site, value))
        value = value->args[value->args[0] == zero_like(site, value)];
    while (applies(value, OP_ADD)) {
        bool is_first = take_term(site, value->args[0]);
        if (!is_first && !take_term(site, value->args[1]))
            return false;
        value = value->args[is_first];
    }
    /* A library would add its terms before rounding the sum. */
    if (applies(value, OP_CONVERT) && !site->bias && !site->addend)
        value = value->args[0];
    return value == stage_read(site->schedule, site->product, 0);
}

static void describe_epilogue(MatmulSite *site)
{
    MatmulDescriptor *descriptor = &site->descriptor;
    site->result = vec_last(site->epilogues)->definition.results.items[0];
    descriptor->result = site->result->element;
    descriptor->activation = activation_of(site);
    if (!match_epilogue(site))
        descriptor->policy = POLICY_GENERATED;
    site->has_heavy_epilogue =
        survey_stages(site->schedule, site->epilogues, site->product->logical, (Axes){0}).size >
        MOST_LIGHT_EPILOGUE;
    descriptor->has_bias = site->bias;
    descriptor->has_addend = site->addend;
}

bool matmul_site_of(Schedule *schedule, MatmulPolicy policy, MatmulSite *site)
{
    const Axis *const *frame = schedule->fusion->frame.items;
    *site = (MatmulSite){.schedule = schedule,
                         .batch = frame[0],
                         .rows = frame[1],
                         .columns = frame[2],
                         .depth = frame[3]};
    FOR_EACH (stage, schedule->stages) {
        if (stage->definition.is_contraction)
            site->product = stage;
        else
            vec_push(schedule->arena, &site->epilogues, stage);
    }
    const Expr *term = site->product ? site->product->definition.values.items[0] : NULL;
    if (!term || !site->epilogues.count || !applies(term, OP_MULTIPLY))
        return false;
    site->left.value = term->args[0];
    site->right.value = term->args[1];
    site->descriptor = (MatmulDescriptor){.batch = site->batch->extent,
                                          .rows = site->rows->extent,
                                          .columns = site->columns->extent,
                                          .depth = site->depth->extent,
                                          .accumulator = term->element,
                                          .lanes = schedule->lanes,
                                          .policy = policy,
                                          .workspace_limit = WORKSPACE_LIMIT};
    site->descriptor.left = describe_operand(site, &site->left, site->rows);
    site->descriptor.right = describe_operand(site, &site->right, site->columns);
    describe_epilogue(site);
    site->descriptor = matmul_normalize(site->descriptor);
    return true;
}

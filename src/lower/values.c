/* Lowering expressions under guards. */
#include "lower/body.h"

static const Index *bind_data(Body *body, const Index *variable)
{
    const Instr *value = lower_expr(body, variable->source);
    if (value->kind == INSTR_CONSTANT)
        return index_constant(body->builder.indices, load_integer(value->element, &value->bits));
    const Index *bound = map_get(&body->data_variables, value);
    if (!bound || bound->max != variable->max) {
        bound = index_variable(body->builder.indices, 0, variable->max, value);
        map_set(body->builder.arena, &body->data_variables, value, bound);
    }
    return bound;
}

static const Index *bind_variable(void *context, const Index *variable)
{
    Body *body = context;
    if (variable->source)
        return bind_data(body, variable);
    const Nest *nest = map_get(&body->tree->nest_of_variable, variable);
    ENSURE(body->builder.arena, nest && nest->binding);
    return nest->binding;
}

const Index *bind_index(Body *body, const Index *index)
{
    return index_substitute(body->builder.indices, index, bind_variable, body);
}

Outcome push_guard(Body *body, const Index *test)
{
    FOR_EACH (fact, body->facts) {
        if (fact.test == test) {
            vec_push(body->builder.arena, &body->guards,
                     (Guard){test, fact.holds, NULL, fact.scope});
            return fact.holds ? OUTCOME_TRUE : OUTCOME_FALSE;
        }
    }
    const Index *bound = index_test(body->builder.indices, bind_index(body, test));
    bool is_known = index_is_constant(bound), holds = !is_known || bound->constant >= 0;
    vec_push(body->builder.arena, &body->guards,
             (Guard){test, holds, is_known ? NULL : bound, NULL});
    return !is_known ? OUTCOME_PENDING : holds ? OUTCOME_TRUE : OUTCOME_FALSE;
}

const Instr *guard_mask(Body *body, Guard guard)
{
    if (!guard.pending)
        return NULL;
    const Index *opposite = index_affine(body->builder.indices, guard.pending, -1, -1);
    return instr_test(&body->builder, guard.holds ? guard.pending : opposite);
}

static const Instr *lower_in_new_context(Body *body, const Expr *expr)
{
    Context inner = {.outer = body->context};
    Context *outer = body->context;
    body->context = &inner;
    const Instr *value = lower_expr(body, expr);
    body->context = outer;
    return value;
}

/* Both arms run, each reading only for the lanes or threads that chose it. */
static const Instr *lower_masked_choice(Body *body, const Expr *expr)
{
    const Instr *mask = guard_mask(body, vec_last(body->guards));
    const Instr *inside = lower_in_new_context(body, expr->args[0]);
    vec_last(body->guards).holds = false;
    return instr_select(&body->builder, mask, inside, lower_in_new_context(body, expr->args[1]));
}

static const Instr *lower_branch(Body *body, const Expr *expr)
{
    KernelBuilder *builder = &body->builder;
    Instr branch = {.kind = INSTR_IF, .args = {guard_mask(body, vec_last(body->guards))}};
    const Instr *values[2];
    Scope *scopes[2];
    for (int arm = 0; arm < 2; arm++) {
        scopes[arm] = scope_open(builder, arm ? &branch.otherwise : &branch.body, false);
        vec_last(body->guards) = (Guard){expr->index, arm == 0, NULL, scopes[arm]};
        vec_push(builder->arena, &body->facts, (Fact){expr->index, arm == 0, scopes[arm]});
        values[arm] = lower_in_new_context(body, expr->args[arm]);
        body->facts.count--;
        scope_close(builder);
    }
    Instr typed = {.kind = INSTR_VARIABLE,
                   .element = expr->element,
                   .is_vector = values[0]->is_vector || values[1]->is_vector};
    const Instr *variable = instr_in_place(builder, typed);
    for (int arm = 0; arm < 2; arm++) {
        builder->current = scopes[arm];
        const Instr *value = typed.is_vector ? instr_vector(builder, values[arm]) : values[arm];
        instr_in_place(builder, (Instr){.kind = INSTR_SET,
                                        .element = typed.element,
                                        .is_vector = typed.is_vector,
                                        .args = {variable, value}});
        scope_close(builder);
    }
    instr_in_place(builder, branch);
    typed.kind = INSTR_GET;
    typed.args[0] = variable;
    return instr_in_place(builder, typed);
}

/* A GPU thread's neighbouring accesses can be joined only if no branch parts them. */
static bool is_cheaper_masked(const Body *body, const Expr *guard)
{
    enum { MOST_MASKED_NODES = 24 };
    if (!body->tree->is_gpu)
        return false;
    ExprSet all = {.arena = body->builder.arena};
    expr_collect(&all, guard);
    FOR_EACH (expr, all.nodes)
        if (expr->kind == EXPR_APPLY && op_has(expr->op.op, TRAIT_COSTLY))
            return false;
    return all.nodes.count <= MOST_MASKED_NODES;
}

static const Instr *lower_guard(Body *body, const Expr *expr)
{
    Outcome outcome = push_guard(body, expr->index);
    const Instr *value;
    if (outcome != OUTCOME_PENDING)
        value = lower_expr(body, expr->args[outcome == OUTCOME_FALSE]);
    else if (index_varies_by_lane(&body->builder, vec_last(body->guards).pending) ||
             is_cheaper_masked(body, expr))
        value = lower_masked_choice(body, expr);
    else
        value = lower_branch(body, expr);
    body->guards.count--;
    return value;
}

static const Instr *lower_node(Body *body, const Expr *expr)
{
    KernelBuilder *builder = &body->builder;
    switch (expr->kind) {
    case EXPR_CONSTANT: return instr_constant(builder, expr->element, expr->bits);
    case EXPR_PARAMETER: return body->parameters[expr->bits];
    case EXPR_READ: return lower_read(body, storage_of(body->tree, expr->tensor), expr->index);
    case EXPR_GUARD: return lower_guard(body, expr);
    case EXPR_INDEX: {
        const Index *index = bind_index(body, expr->index);
        return instr_pure(builder,
                          (Instr){.kind = INSTR_INDEX,
                                  .element = expr->element,
                                  .is_vector = index_varies_by_lane(builder, index),
                                  .index = index},
                          NULL);
    }
    case EXPR_APPLY: break;
    }
    const Instr *args[3] = {0};
    for (int a = 0; a < 3 && expr->args[a]; a++)
        args[a] = lower_expr(body, expr->args[a]);
    return instr_apply(builder, expr->op, expr->element, args);
}

const Instr *lower_expr(Body *body, const Expr *expr)
{
    for (const Context *context = body->context; context; context = context->outer) {
        const Instr *known = map_get(&context->values, expr);
        if (known)
            return known;
    }
    const Instr *value = lower_node(body, expr);
    map_set(body->builder.arena, &body->context->values, expr, value);
    return value;
}

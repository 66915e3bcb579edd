#include "compile/engine.h"

#include "base/arith.h"
#include "eval/eval.h"
#include "fuse/fuse.h"
#include "ir/foreign.h"

/* In elements. Starting an operation costs the evaluator about as much as this many. */
enum { OPERATION_COST = 48, MOST_TINY_COST = 2048 };

static int64_t points_of(const Node *node)
{
    int64_t points = 0;
    FOR_EACH (result, node->results)
        points = max_i64(points, type_count(result->type));
    if (op_has(node->op, TRAIT_VIEW))
        return points;
    if (node->op == OP_DOT_GENERAL && points && points < MOST_TINY_COST &&
        type_count(node_operand(node, 0)->type))
        return points * dot_shape(node).depth;
    FOR_EACH (operand, node->operands)
        points = max_i64(points, type_count(operand->type));
    return points;
}

bool is_tiny(const Function *function)
{
    int64_t cost = 0;
    FOR_EACH (node, function->body->nodes) {
        if (node->op == OP_WHILE || node->op == OP_CASE || node->op == OP_SEND)
            return false;
        cost += points_of(node) + (node->op == OP_CONSTANT ? 0 : OPERATION_COST);
        if (cost > MOST_TINY_COST)
            return false;
    }
    FOR_EACH (result, function->body->results)
        if (type_count(result->type) > MOST_TINY_COST)
            return false;
    return true;
}

static Status check_region(const Region *region, bool has_peers, Error *error)
{
    FOR_EACH (node, region->nodes) {
        if (!is_foreign_call(node) && !(has_peers && is_communication(node)))
            TRY(eval_supports(node, error));
        FOR_EACH (inner, node->regions)
            TRY(check_region(inner, has_peers, error));
    }
    return OK;
}

Status check_evaluable(const Program *program, const Function *compiled, Error *error)
{
    FOR_EACH (function, program->module->functions)
        if (function != compiled)
            TRY(check_region(function->body, program_device_count(program) > 1, error));
    return OK;
}

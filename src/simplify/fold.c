/* Values that depend on constants alone are copied into a function of their own and evaluated,
 * with the bits that kernels would give. */
#include "base/arith.h"
#include "eval/eval.h"
#include "simplify/rewriter.h"

enum {
    MOST_NODES = 256,       /* in one evaluation, which also bounds the recursion here */
    MOST_ELEMENTS = 1024,   /* in any value of it */
    MOST_NEW_ELEMENTS = 64, /* in a literal that is larger than those that it is made from */
};

typedef struct Folder {
    Builder builder; /* of the function to evaluate */
    PointerMap copies;
    int nodes_left;
} Folder;

static bool copy_node(Folder *f, const Node *node);

/* A value of an outer region is copied again inside each region that uses it. */
static bool copy_uses(Folder *f, Values values, Values *copies)
{
    FOR_EACH (value, values) {
        if (!map_get(&f->copies, value) && !(value->node && copy_node(f, value->node)))
            return false;
        vec_push(f->builder.module->arena, copies, map_get(&f->copies, value));
    }
    return true;
}

static bool copy_region(Folder *f, const Region *source, Node *owner)
{
    Module *module = f->builder.module;
    Folder inner = {{.module = module, .region = NEW(module->arena, Region)}, {{0}}, f->nodes_left};
    FOR_EACH (parameter, source->parameters)
        map_set(module->arena, &inner.copies, parameter,
                region_add_parameter(module, inner.builder.region, parameter->type));
    vec_push(module->arena, &owner->regions, inner.builder.region);
    bool is_copied = copy_uses(&inner, source->results, &inner.builder.region->results);
    f->nodes_left = inner.nodes_left;
    return is_copied;
}

/* A loop may not end, and some values are meant to stay hidden or depend on the device. */
static bool may_fold(const Node *node)
{
    FOR_EACH (result, node->results)
        if (!element_is(result->type.element, CLASS_TENSOR) ||
            type_count(result->type) > MOST_ELEMENTS)
            return false;
    return node->op != OP_WHILE && node->op != OP_OPTIMIZATION_BARRIER &&
           node->op != OP_PARTITION_ID && node->op != OP_REPLICA_ID && !node_has_effect(node);
}

static bool copy_node(Folder *f, const Node *node)
{
    Module *module = f->builder.module;
    if (--f->nodes_left < 0 || !may_fold(node))
        return false;
    Node *copy = draft_node(&f->builder, node->op, NULL, 0);
    copy->attrs = node->attrs;
    if (!copy_uses(f, node->operands, &copy->operands))
        return false;
    FOR_EACH (region, node->regions)
        if (!copy_region(f, region, copy))
            return false;
    FOR_EACH (result, node->results)
        map_set(module->arena, &f->copies, result, node_add_result(module, copy, result->type));
    build_node(&f->builder, copy);
    return true;
}

/* An operation that the evaluator refuses stays in the program, to be reported if it is reached. */
static bool evaluate(Rewriter *r, Values values, Literal *literals)
{
    Arena *scratch = arena_child(r->scratch);
    Module *module = module_create(scratch, "constants");
    Function *function = module_add_function(module, "main", r->builder.location);
    Folder folder = {{.module = module, .region = function->body}, {{0}}, MOST_NODES};
    bool is_known = r->status == OK && copy_uses(&folder, values, &function->body->results);
    if (is_known) {
        void **results = NEW_ARRAY(scratch, void *, values.count);
        FOR_EACH (value, values)
            results[value_at] =
                arena_alloc(r->builder.module->arena, (size_t)type_bytes(value->type), 1);
        EvalOptions options = {.allocator = r->options->allocator,
                               .match_kernels = r->options->target};
        Status status = eval_function(&options, module, function, NULL, results, r->error);
        if (status == ERR_NO_MEMORY)
            r->status = status;
        is_known = status == OK;
        FOR_EACH (value, values)
            literals[value_at] = literal_of(value->type, results[value_at]);
    }
    arena_destroy(scratch);
    return is_known;
}

bool evaluate_value(Rewriter *r, Value *value, Literal *literal)
{
    return evaluate(r, (Values){&value, 1, 1}, literal);
}

/* How many elements the program stores to know `value`, or -1 if it does not know it. */
static int64_t stored_count(const Value *value)
{
    if (defined_by(value, OP_BROADCAST_IN_DIM))
        value = node_operand(value->node, 0);
    if (defined_by(value, OP_IOTA) || splat_element(value))
        return 0;
    return value_literal(value) ? type_count(value->type) : -1;
}

Values fold_node(Rewriter *r, Node *node)
{
    Values constants = {0};
    int64_t stored = 0;
    FOR_EACH (operand, node->operands) {
        if (stored_count(operand) < 0)
            return constants;
        stored += stored_count(operand);
    }
    FOR_EACH (result, node->results)
        if (type_count(result->type) > max_i64(stored, MOST_NEW_ELEMENTS))
            return constants;
    Literal *literals = NEW_ARRAY(r->scratch, Literal, node->results.count);
    if (!is_local_node(node) && evaluate(r, node->results, literals))
        for (int at = 0; at < node->results.count; at++)
            vec_push(r->scratch, &constants, build_constant(&r->builder, literals[at]));
    return constants;
}

#include "ir/build.h"
#include "simplify/passes.h"

typedef struct Contraction {
    Module *module;
    int *uses;           /* by id */
    const Region **home; /* by id: where a product is computed */
    bool *recurs; /* by id: it waits for a floating-point value from the last trip of a loop */
} Contraction;

static bool is_sole_product(const Contraction *c, const Region *region, const Value *value)
{
    return c->home[value->id] == region && c->uses[value->id] == 1;
}

/* Turns `sum` itself into the fused operation, so that its users need no change. */
static void contract(const Contraction *c, Builder *b, Node *sum)
{
    Value *left = node_operand(sum, 0), *right = node_operand(sum, 1);
    bool subtracts = sum->op == OP_SUBTRACT;
    /* Equal products must cancel, which they would not if just one of them were rounded. */
    if (subtracts && defined_by(left, OP_MULTIPLY) && defined_by(right, OP_MULTIPLY))
        return;
    bool takes_left = is_sole_product(c, b->region, left),
         takes_right = is_sole_product(c, b->region, right);
    if (!takes_left && !takes_right)
        return;
    /* Fusing the product on a recurrence shortens the wait between trips. */
    takes_left &= !takes_right || c->recurs[left->id] || !c->recurs[right->id];
    const Node *product = (takes_left ? left : right)->node;
    Value *terms[] = {node_operand(product, 0), node_operand(product, 1),
                      takes_left ? right : left};
    if (subtracts) {
        Value **negated = &terms[takes_left ? 2 : 1];
        const Literal *literal = value_literal(*negated);
        Type type = (*negated)->type;
        b->location = sum->location;
        *negated = literal && literal->splat
                       ? build_number(b, type, -load_float(type.element, literal->data))
                       : build_unary(b, OP_NEGATE, *negated);
    }
    sum->op = OP_FMA;
    sum->operands = (Values){COPY_ARRAY(c->module->arena, terms, 3), 3, 3};
}

static void contract_region(const Contraction *c, Region *region, bool is_in_loop)
{
    Region source = *region;
    Builder b = {.module = c->module, .region = region};
    region->nodes = (Region){0}.nodes;
    FOR_EACH (carry, region->parameters)
        c->recurs[carry->id] = is_in_loop && element_is(carry->type.element, CLASS_FLOAT);
    FOR_EACH (node, source.nodes) {
        FOR_EACH (operand, node->operands)
            FOR_EACH (result, node->results)
                c->recurs[result->id] |= c->recurs[operand->id];
        if (is_control_flow(node))
            FOR_EACH (inner, node->regions)
                contract_region(c, inner, is_in_loop || node->op == OP_WHILE);
        if (node->op == OP_MULTIPLY) {
            const Value *product = node_result(node, 0);
            /* Scalar code rounds as it is written, and so agrees with Python, unless the next trip
             * of a loop is waiting for it. */
            if ((product->type.rank || c->recurs[product->id]) &&
                (product->type.element == ELEMENT_F32 || product->type.element == ELEMENT_F64))
                c->home[product->id] = region;
        } else if (node->op == OP_ADD || node->op == OP_SUBTRACT) {
            contract(c, &b, node);
        }
        build_node(&b, node);
    }
}

void contract_multiply_add(Module *module, const Target *target)
{
    Function *entry = module_function(module, "main");
    if (!target->has_fma || !entry)
        return;
    Arena *scratch = arena_child(module->arena);
    Contraction c = {module, NEW_ARRAY(scratch, int, module->value_count),
                     NEW_ARRAY(scratch, const Region *, module->value_count),
                     NEW_ARRAY(scratch, bool, module->value_count)};
    count_uses(entry->body, c.uses);
    contract_region(&c, entry->body, false);
    arena_destroy(scratch);
    prune(module, entry->body);
}

/* The three batch normalizations. Narrow floats are worked on as f32. */
#include "simplify/formula.h"
#include "simplify/rewriter.h"

typedef struct Features {
    Builder *builder;
    Dims shape;
    int axis;
    double epsilon;
} Features;

static Value *spread(const Features *f, Value *vector)
{
    return build_broadcast(f->builder, vector, f->shape, dims_filled(1, f->axis));
}

static Value *total(const Features *f, Value *x)
{
    Dims others = dims_at(dims_range(0, f->shape.count), ~((AxisSet)1 << f->axis));
    return build_sum(f->builder, x, build_number(f->builder, type_scalar(x->type.element), 0),
                     others);
}

static Value *average(const Features *f, Value *x)
{
    Value *sum = total(f, x);
    int64_t length = type_count(x->type) / f->shape.items[f->axis];
    return over(f->builder, sum, like(f->builder, sum, (double)length));
}

static Value *deviation(const Features *f, Value *variance)
{
    return build_unary(f->builder, OP_SQRT, shifted(f->builder, variance, f->epsilon));
}

/* Operands: the input, scale, offset and, for inference, mean and variance. */
static void normalize(const Features *f, Value *const *operands, bool trains, Value **results)
{
    Builder *b = f->builder;
    Value *mean = results[1] = trains ? average(f, operands[0]) : operands[3];
    Value *centred = minus(b, operands[0], spread(f, mean));
    Value *variance = results[2] = trains ? average(f, times(b, centred, centred)) : operands[4];
    Value *standard = over(b, centred, spread(f, deviation(f, variance)));
    results[0] = plus(b, times(b, standard, spread(f, operands[1])), spread(f, operands[2]));
}

/* Operands: the input, scale, mean, variance and the output's gradient. */
static void differentiate(const Features *f, Value *const *operands, Value **results)
{
    Builder *b = f->builder;
    Value *incoming = operands[4], *width = deviation(f, operands[3]);
    Value *standard = over(b, minus(b, operands[0], spread(f, operands[2])), spread(f, width));
    Value *weighted = times(b, incoming, standard);
    Value *explained = plus(b, spread(f, average(f, incoming)),
                            times(b, standard, spread(f, average(f, weighted))));
    results[0] = times(b, spread(f, over(b, operands[1], width)), minus(b, incoming, explained));
    results[1] = total(f, weighted);
    results[2] = total(f, incoming);
}

Values expand_batch_norm(Rewriter *r, Node *node)
{
    Builder *b = &r->builder;
    const Attr *epsilon = attrs_find(node->attrs, KEY_EPSILON);
    Features features = {b, shape_of(node_operand(node, 0)), (int)node_int(node, KEY_FEATURE_INDEX),
                         epsilon ? epsilon->real : 0};
    Element working = only_result(node)->type.element == ELEMENT_F64 ? ELEMENT_F64 : ELEMENT_F32;
    Value **operands = NEW_ARRAY(r->scratch, Value *, node->operands.count);
    Values rounded = {0};
    FOR_EACH (operand, node->operands)
        operands[operand_at] = build_convert(b, operand, working);
    Value **results = NEW_ARRAY(r->scratch, Value *, 3);
    if (node->op == OP_BATCH_NORM_GRAD)
        differentiate(&features, operands, results);
    else
        normalize(&features, operands, node->op == OP_BATCH_NORM_TRAINING, results);
    FOR_EACH (result, node->results)
        vec_push(r->scratch, &rounded, build_convert(b, results[result_at], result->type.element));
    return rounded;
}

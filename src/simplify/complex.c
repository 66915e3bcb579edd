/* Complex arithmetic on real and imaginary parts. A split value is a `complex` of its parts, which
 * its users look through. Where one must exist whole, it is a bitcast of a real array with a last
 * axis of 2, which has the same bytes. */
#include "simplify/complex_math.h"
#include "simplify/rewriter.h"

#include <string.h>

static bool is_complex(const Value *value)
{
    return element_is(value->type.element, CLASS_COMPLEX);
}

static Parts parts_of(Builder *b, Value *z)
{
    Value *real = build_unary(b, OP_REAL, z);
    return (Parts){real, build_unary(b, OP_IMAG, z)};
}

static Value *joined(Builder *b, Value *real, Value *imag)
{
    return build_binary(b, OP_COMPLEX, real, imag);
}

static Value *whole(Builder *b, Parts z)
{
    return joined(b, z.real, z.imag);
}

static Value *extract(Builder *b, Value *z, int part)
{
    Type type = type_with_element(z->type, element_part(z->type.element));
    const Literal *literal = value_literal(z);
    if (!literal)
        return build_entry(b, build_bitcast(b, z, type.element), type.rank, part);
    size_t size = (size_t)element_bytes(type.element);
    int64_t count = literal->splat ? 1 : type_count(type);
    char *data = arena_alloc(b->module->arena, (size_t)count, size);
    for (int64_t at = 0; at < count; at++)
        memcpy(data + at * size, (const char *)literal_at(literal, at) + part * size, size);
    return build_constant(b, literal->splat ? (Literal){type, true, data} : literal_of(type, data));
}

static Value *pack(Builder *b, const Node *node)
{
    Dims shape = shape_of(only_result(node));
    dims_push(&shape, 1);
    Value *columns[2];
    for (int part = 0; part < 2; part++)
        columns[part] = build_reshape(b, node_operand(node, part), shape);
    return build_bitcast(b, build_concatenate(b, columns, 2, shape.count - 1),
                         only_result(node)->type.element);
}

/* Whether the node's region adds its two operands, or takes the second. */
static bool combines_parts_apart(const Node *node)
{
    const Region *region = node->regions.items[0];
    if (node->results.count != 1 ||
        node_operand(node, 0)->type.element != only_result(node)->type.element)
        return false;
    return reduces_by(node, OP_ADD) ||
           (!region->nodes.count && region->results.items[0] == region->parameters.items[1]);
}

static Region *region_for_part(Builder *b, const Node *node, Element part)
{
    Module *module = b->module;
    Builder inner = {module, NEW(module->arena, Region), b->location, NULL};
    Value *old = region_add_parameter(module, inner.region, type_scalar(part));
    Value *next = region_add_parameter(module, inner.region, type_scalar(part));
    vec_push(module->arena, &inner.region->results,
             reduces_by(node, OP_ADD) ? plus(&inner, old, next) : next);
    return inner.region;
}

/* For an operation that treats the two parts alike and apart. */
static Value *on_each_part(Builder *b, const Node *node)
{
    Type type = only_result(node)->type;
    Value *parts[2];
    for (int part = 0; part < 2; part++) {
        Node *copy = draft_like(b, node, node->operands.items, node->operands.count);
        FOR_EACH (operand, node->operands)
            if (is_complex(operand))
                copy->operands.items[operand_at] =
                    build_unary(b, part ? OP_IMAG : OP_REAL, operand);
        if (node->regions.count) {
            copy->regions = (Node){0}.regions;
            vec_push(b->module->arena, &copy->regions,
                     region_for_part(b, node, element_part(type.element)));
        }
        parts[part] = build_result(b, copy, element_part(type.element), type_dims(type));
    }
    return joined(b, parts[0], parts[1]);
}

static Value *compare(Builder *b, const Node *node, Parts x, Parts y)
{
    Direction relation = (Direction)node_int(node, KEY_COMPARISON_DIRECTION);
    Value *by_real = build_compare(b, relation, x.real, y.real);
    Value *is_tied = build_compare(b, DIRECTION_EQ, x.real, y.real);
    return build_select(b, is_tied, build_compare(b, relation, x.imag, y.imag), by_real);
}

static Value *convert(Builder *b, Value *x, Element element)
{
    Parts z = converted(b, parts_of(b, x), element_part(element));
    return element_is(element, CLASS_COMPLEX) ? joined(b, z.real, z.imag) : z.real;
}

static Value *dot_parts(Builder *b, const Node *dot, Value *x, Value *y)
{
    Type type = only_result(dot)->type;
    return build_result(b, draft_like(b, dot, (Value *[]){x, y}, 2), element_part(type.element),
                        type_dims(type));
}

/* Each number as the real matrix that multiplies by it from the right, in two more axes. */
static Value *as_matrices(Builder *b, Parts z)
{
    Dims shape = shape_of(z.real), own = dims_range(0, shape.count);
    dims_push(&shape, 2);
    dims_push(&shape, 2);
    Value *row = build_iota(b, ELEMENT_I32, shape, own.count),
          *column = build_iota(b, ELEMENT_I32, shape, own.count + 1);
    Value *imag = build_broadcast(b, z.imag, shape, own);
    Value *off_diagonal =
        build_select(b, build_compare(b, DIRECTION_LT, row, column), imag, negated(b, imag));
    return build_select(b, build_compare(b, DIRECTION_EQ, row, column),
                        build_broadcast(b, z.real, shape, own), off_diagonal);
}

/* One real product, of twice the depth and twice the columns, reads the left operand and writes the
 * result as they lie. Gives NULL for a product too narrow to earn the packing of the right. */
static Value *dot_interleaved(Builder *b, const Node *node, Parts y)
{
    enum { LEAST_ROWS = 16, LEAST_COLUMNS = 8 };
    DotSide sides[] = {dot_side(node, 0), dot_side(node, 1)};
    for (int at = 0; at < 2; at++) {
        Type type = sides[at].value->type;
        Dims free_axes = dot_free_axes(&sides[at]);
        int64_t length = 1;
        FOR_EACH (axis, free_axes)
            length *= type.dims[axis];
        if (length < (at ? LEAST_COLUMNS : LEAST_ROWS) || type.rank + 2 > MAX_RANK ||
            type_count(type) > MAX_ELEMENTS / 4)
            return NULL;
        dims_push(&sides[at].contracting, type.rank);
    }
    Element element = only_result(node)->type.element;
    sides[0].value = build_bitcast(b, sides[0].value, element_part(sides[0].value->type.element));
    sides[1].value = as_matrices(b, y);
    Value *product = build_dot(b, &sides[0], &sides[1], element_part(element),
                               node_ints(node, KEY_PRECISION_CONFIG));
    return build_bitcast(b, product, element);
}

static Value *dot(Builder *b, const Node *node, Parts x, Parts y)
{
    Value *interleaved = dot_interleaved(b, node, y);
    if (interleaved)
        return interleaved;
    Value *real = minus(b, dot_parts(b, node, x.real, y.real), dot_parts(b, node, x.imag, y.imag));
    return joined(b, real,
                  plus(b, dot_parts(b, node, x.real, y.imag), dot_parts(b, node, x.imag, y.real)));
}

static Value *sum(Builder *b, const Node *node)
{
    Element element = element_part(only_result(node)->type.element);
    Parts terms = converted(b, parts_of(b, node_operand(node, 0)), element);
    Parts initial = converted(b, parts_of(b, node_operand(node, 1)), element);
    Dims axes = node_dims(node, KEY_DIMENSIONS);
    Value *real = build_sum(b, terms.real, initial.real, axes);
    return joined(b, real, build_sum(b, terms.imag, initial.imag, axes));
}

/* One reduction that carries both parts, in f64 as the evaluator does. */
static Value *product(Builder *b, const Node *node)
{
    Module *module = b->module;
    Builder inner = {module, NEW(module->arena, Region), b->location, NULL};
    Value *operands[4], *parameters[4];
    for (int at = 0; at < 4; at++) {
        Value *part = build_unary(b, at % 2 ? OP_IMAG : OP_REAL, node_operand(node, at / 2));
        operands[at] = build_convert(b, part, ELEMENT_F64);
        parameters[at] = region_add_parameter(module, inner.region, type_scalar(ELEMENT_F64));
    }
    Parts step = complex_multiply(&inner, (Parts){parameters[0], parameters[1]},
                                  (Parts){parameters[2], parameters[3]});
    vec_push(module->arena, &inner.region->results, step.real);
    vec_push(module->arena, &inner.region->results, step.imag);
    Values parts =
        build_reduce(b, (Values){operands, 4, 4}, node_dims(node, KEY_DIMENSIONS), inner.region);
    return whole(b, converted(b, (Parts){parts.items[0], parts.items[1]},
                              element_part(only_result(node)->type.element)));
}

static Value *split_binary(Builder *b, const Node *node)
{
    if (!is_complex(node_operand(node, 1)) ||
        (node->op == OP_DOT_GENERAL && !is_complex(only_result(node))))
        return NULL;
    Parts x = parts_of(b, node_operand(node, 0)), y = parts_of(b, node_operand(node, 1));
    switch (node->op) {
    case OP_MULTIPLY: return whole(b, complex_multiply(b, x, y));
    case OP_DIVIDE: return whole(b, complex_divide(b, x, y));
    case OP_POWER: return whole(b, complex_power(b, x, y));
    case OP_COMPARE: return compare(b, node, x, y);
    default: return dot(b, node, x, y);
    }
}

/* For a node whose first operand is complex. */
static Value *split_arithmetic(Builder *b, const Node *node, Value *x)
{
    switch (node->op) {
    case OP_REAL:
    case OP_IMAG: return extract(b, x, node->op == OP_IMAG);
    case OP_ABS: return complex_abs(b, parts_of(b, x));
    case OP_EXP: return whole(b, complex_exp(b, parts_of(b, x)));
    case OP_LOG: return whole(b, complex_log(b, parts_of(b, x)));
    case OP_SQRT: return whole(b, complex_sqrt(b, parts_of(b, x)));
    case OP_SIGN: return whole(b, complex_sign(b, parts_of(b, x)));
    case OP_SQUARE: return whole(b, complex_square(b, parts_of(b, x)));
    case OP_POWER: return x->type.element == ELEMENT_C64 ? split_binary(b, node) : NULL;
    case OP_SCATTER:
    case OP_REDUCE_WINDOW: return combines_parts_apart(node) ? on_each_part(b, node) : NULL;
    case OP_CONJ: {
        Parts z = parts_of(b, x);
        return joined(b, z.real, negated(b, z.imag));
    }
    case OP_CONVERT: return convert(b, x, only_result(node)->type.element);
    case OP_REDUCE:
        return reduces_by(node, OP_ADD)        ? sum(b, node)
               : reduces_by(node, OP_MULTIPLY) ? product(b, node)
                                               : NULL;
    case OP_MULTIPLY:
    case OP_DIVIDE:
    case OP_COMPARE:
    case OP_DOT_GENERAL: return split_binary(b, node);
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_NEGATE:
    case OP_DYNAMIC_UPDATE_SLICE: return on_each_part(b, node);
    default: return op_has(node->op, TRAIT_VIEW) ? on_each_part(b, node) : NULL;
    }
}

Value *split_complex(Rewriter *r, Node *node)
{
    Builder *b = &r->builder;
    Type type = only_result(node)->type;
    if (type.rank == MAX_RANK || type_count(type) > MAX_ELEMENTS / 2)
        return NULL;
    if (node->operands.count && is_complex(node_operand(node, 0)))
        return split_arithmetic(b, node, node_operand(node, 0));
    if (!is_complex(only_result(node)))
        return NULL;
    Element part = element_part(type.element);
    Value *real;
    switch (node->op) {
    case OP_SELECT: return on_each_part(b, node);
    case OP_COMPLEX:
        r->round->splits_complex = true;
        return r->round->packs_complex ? pack(b, node) : NULL;
    case OP_IOTA:
        real = build_iota(b, part, type_dims(type), (int)node_int(node, KEY_IOTA_DIMENSION));
        break;
    case OP_CONVERT: real = build_convert(b, node_operand(node, 0), part); break;
    default: return NULL;
    }
    return joined(b, real, like(b, real, 0));
}

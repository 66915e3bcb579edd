/* Complex arithmetic on real and imaginary parts. A split value is a `complex` of its parts, which
 * its users look through. Where one must exist whole, it is a bitcast of a real array with a last
 * axis of 2, which has the same bytes. */
#include "simplify/formula.h"
#include "simplify/rewriter.h"

#include <string.h>

typedef struct Parts {
    Value *real, *imag;
} Parts;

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

static Parts converted(Builder *b, Parts z, Element element)
{
    Value *real = build_convert(b, z.real, element);
    return (Parts){real, build_convert(b, z.imag, element)};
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
        parts[part] = build_result(b, copy, element_part(type.element), type_dims(type));
    }
    return joined(b, parts[0], parts[1]);
}

/* Both parts are differences of products, which are never contracted, so z * conj(z) is real. */
static Value *multiply(Builder *b, Parts x, Parts y)
{
    Value *real = minus(b, times(b, x.real, y.real), times(b, x.imag, y.imag));
    return joined(b, real,
                  minus(b, times(b, x.real, y.imag), times(b, negated(b, x.imag), y.real)));
}

static Parts choose(Builder *b, Value *predicate, Parts on_true, Parts on_false)
{
    Value *real = build_select(b, predicate, on_true.real, on_false.real);
    return (Parts){real, build_select(b, predicate, on_true.imag, on_false.imag)};
}

static Parts times_conjugate(Builder *b, Parts x, Parts y)
{
    Value *real = plus(b, times(b, x.real, y.real), times(b, x.imag, y.imag));
    return (Parts){real, minus(b, times(b, x.imag, y.real), times(b, x.real, y.imag))};
}

static Parts each_with(Builder *b, Op op, Parts z, Value *factor)
{
    Value *real = build_binary(b, op, z.real, factor);
    return (Parts){real, build_binary(b, op, z.imag, factor)};
}

static Value *has_infinity(Builder *b, Parts z)
{
    return either(b, is_infinite(b, z.real), is_infinite(b, z.imag));
}

/* Each part as 1 if it is infinite and else 0, with its sign. */
static Parts direction(Builder *b, Parts z)
{
    Value *real = with_sign_of(b, build_convert(b, is_infinite(b, z.real), ELEMENT_F64), z.real);
    return (Parts){real,
                   with_sign_of(b, build_convert(b, is_infinite(b, z.imag), ELEMENT_F64), z.imag)};
}

/* What C's Annex G gives where the plain formula has NaN in both parts. */
static Parts recovered_quotient(Builder *b, Parts x, Parts y)
{
    Value *infinity = like(b, x.real, INFINITY), *zero = like(b, x.real, 0);
    Parts of_infinity = each_with(b, OP_MULTIPLY, times_conjugate(b, direction(b, x), y), infinity);
    Parts by_infinity = each_with(b, OP_MULTIPLY, times_conjugate(b, x, direction(b, y)), zero);
    Parts by_zero = each_with(b, OP_MULTIPLY, x, with_sign_of(b, infinity, y.real));
    Parts unknown = {like(b, x.real, NAN), like(b, x.real, NAN)};
    Value *is_zero =
        both(b, compared(b, y.real, DIRECTION_EQ, 0), compared(b, y.imag, DIRECTION_EQ, 0));
    Parts result = choose(b, has_infinity(b, x), of_infinity, unknown);
    return choose(b, is_zero, by_zero, choose(b, has_infinity(b, y), by_infinity, result));
}

/* Smith's method: the divisor is scaled so that its larger part is 1, and nothing is squared. */
static Value *divide(Builder *b, Parts x, Parts y)
{
    Element element = x.real->type.element;
    x = converted(b, x, ELEMENT_F64);
    y = converted(b, y, ELEMENT_F64);
    Value *is_flat = build_compare(b, DIRECTION_GE, magnitude(b, y.real), magnitude(b, y.imag));
    Parts sorted = choose(b, is_flat, y, (Parts){y.imag, y.real});
    Value *ratio = over(b, sorted.imag, sorted.real), *one = like(b, ratio, 1);
    Parts unit = choose(b, is_flat, (Parts){one, ratio}, (Parts){ratio, one});
    Parts plain = each_with(b, OP_DIVIDE, times_conjugate(b, x, unit),
                            plus(b, sorted.real, times(b, sorted.imag, ratio)));
    Value *is_lost = both(b, is_nan(b, plain.real), is_nan(b, plain.imag));
    Parts result = converted(b, choose(b, is_lost, recovered_quotient(b, x, y), plain), element);
    return joined(b, result.real, result.imag);
}

/* The squares are taken in f64, of parts scaled by a power of two if they could leave its range. */
static Value *modulus(Builder *b, Parts z)
{
    Element element = z.real->type.element;
    z = converted(b, z, ELEMENT_F64);
    Value *scale = like(b, z.real, 1);
    if (element == ELEMENT_F64) {
        Value *larger = build_binary(b, OP_MAXIMUM, magnitude(b, z.real), magnitude(b, z.imag));
        scale = build_select(b, compared(b, larger, DIRECTION_LT, 0x1p-400),
                             like(b, scale, 0x1p600), scale);
        scale = build_select(b, compared(b, larger, DIRECTION_GT, 0x1p400),
                             like(b, scale, 0x1p-600), scale);
    }
    Parts safe = each_with(b, OP_MULTIPLY, z, scale);
    Value *length = over(b, build_unary(b, OP_SQRT, times_conjugate(b, safe, safe).real), scale);
    return build_convert(b, build_select(b, has_infinity(b, z), like(b, scale, INFINITY), length),
                         element);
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

static Value *dot(Builder *b, const Node *node, Parts x, Parts y)
{
    Value *real = minus(b, dot_parts(b, node, x.real, y.real), dot_parts(b, node, x.imag, y.imag));
    return joined(b, real,
                  plus(b, dot_parts(b, node, x.real, y.imag), dot_parts(b, node, x.imag, y.real)));
}

static Value *sum(Builder *b, const Node *node)
{
    if (!is_plain_sum(node))
        return NULL;
    Element element = element_part(only_result(node)->type.element);
    Parts terms = converted(b, parts_of(b, node_operand(node, 0)), element);
    Parts initial = converted(b, parts_of(b, node_operand(node, 1)), element);
    Dims axes = node_dims(node, KEY_DIMENSIONS);
    Value *real = build_sum(b, terms.real, initial.real, axes);
    return joined(b, real, build_sum(b, terms.imag, initial.imag, axes));
}

static Value *split_binary(Builder *b, const Node *node)
{
    if (!is_complex(node_operand(node, 1)) ||
        (node->op == OP_DOT_GENERAL && !is_complex(only_result(node))))
        return NULL;
    Parts x = parts_of(b, node_operand(node, 0)), y = parts_of(b, node_operand(node, 1));
    switch (node->op) {
    case OP_MULTIPLY: return multiply(b, x, y);
    case OP_DIVIDE: return divide(b, x, y);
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
    case OP_ABS: return modulus(b, parts_of(b, x));
    case OP_CONJ: {
        Parts z = parts_of(b, x);
        return joined(b, z.real, negated(b, z.imag));
    }
    case OP_CONVERT: return convert(b, x, only_result(node)->type.element);
    case OP_REDUCE: return sum(b, node);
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

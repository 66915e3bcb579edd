/* Small questions that several families of rules ask. */
#include "ir/float_format.h"
#include "simplify/rewriter.h"

#include <string.h>

_Static_assert(MAX_RANK <= 32, "an AxisSet has a bit for each axis");

AxisSet axis_set(Dims axes)
{
    AxisSet set = 0;
    FOR_EACH (axis, axes)
        set |= (AxisSet)1 << axis;
    return set;
}

AxisSet wide_axes(Type type)
{
    AxisSet set = 0;
    for (int d = 0; d < type.rank; d++)
        set |= (AxisSet)(type.dims[d] != 1) << d;
    return set;
}

AxisSet varying_axes(const Value *value)
{
    if (splat_element(value))
        return 0;
    const Node *broadcast = defined_by(value, OP_BROADCAST_IN_DIM);
    if (!broadcast)
        return wide_axes(value->type);
    return axis_set(dims_at(node_dims(broadcast, KEY_BROADCAST_DIMENSIONS),
                            wide_axes(node_operand(broadcast, 0)->type)));
}

Dims axes_in(AxisSet set)
{
    return dims_at(dims_range(0, MAX_RANK), set);
}

Dims dims_at(Dims dims, AxisSet set)
{
    Dims chosen = {0};
    FOR_EACH (item, dims)
        if (has_axis(set, item_at))
            dims_push(&chosen, item);
    return chosen;
}

int axis_position(AxisSet set, int64_t axis)
{
    return __builtin_popcount(set & (((AxisSet)1 << axis) - 1));
}

bool is_identity(Dims permutation)
{
    FOR_EACH (axis, permutation)
        if (axis != axis_at)
            return false;
    return true;
}

Value *keep_axes(Builder *b, Value *value, AxisSet kept)
{
    int rank = value->type.rank;
    Dims sizes = shape_of(value), shape = dims_at(sizes, kept);
    if (splat_element(value))
        return build_splat(
            b, type_tensor(b->module->arena, value->type.element, shape.count, shape.items),
            splat_element(value));
    if (wide_axes(value->type) & ~kept) {
        for (int d = 0; d < rank; d++)
            sizes.items[d] = has_axis(kept, d) ? sizes.items[d] : 1;
        value = build_slice(b, value, dims_filled(rank, 0), sizes, dims_filled(rank, 1));
    }
    return build_reshape(b, value, shape);
}

bool reduces_by(const Node *reduce, Op op)
{
    const Region *reducer = reduce->regions.items[0];
    const Node *step = defined_by(reducer->results.items[0], op);
    return reduce->results.count == 1 && step &&
           node_operand(step, 0) == reducer->parameters.items[0] &&
           node_operand(step, 1) == reducer->parameters.items[1];
}

bool is_empty(Type type)
{
    return type_count(type) == 0;
}

bool converts_exactly(Element from, Element to)
{
    if (from == to)
        return true;
    if (element_is(from, CLASS_COMPLEX) || element_is(to, CLASS_COMPLEX | CLASS_BOOL))
        return false;
    int magnitude_bits = element_bits(from) - element_is(from, CLASS_SIGNED);
    if (element_is(to, CLASS_INTEGER))
        return element_is(from, element_is(to, CLASS_SIGNED) ? CLASS_LOGICAL
                                                             : CLASS_BOOL | CLASS_UNSIGNED) &&
               magnitude_bits <= element_bits(to) - element_is(to, CLASS_SIGNED);
    if (element_is(from, CLASS_FLOAT))
        return element_bits(to) >= 32 && element_bits(to) > element_bits(from);
    return element_bits(to) >= 16 && magnitude_bits <= float_format(to).mantissa_bits + 1;
}

Element unsigned_of_width(int bits)
{
    switch (bits) {
    case 8: return ELEMENT_U8;
    case 16: return ELEMENT_U16;
    case 32: return ELEMENT_U32;
    case 64: return ELEMENT_U64;
    default: return ELEMENT_COUNT;
    }
}

const void *splat_element(const Value *value)
{
    const Literal *literal = value_literal(value);
    return literal && literal->splat && !is_empty(value->type) ? literal->data : NULL;
}

bool same_splat(const Value *a, const Value *b)
{
    const void *first = splat_element(a), *second = splat_element(b);
    return first && second && a->type.element == b->type.element &&
           memcmp(first, second, (size_t)element_bytes(a->type.element)) == 0;
}

int64_t load_index(Element element, const void *source)
{
    int64_t index = load_integer(element, source);
    return index < 0 && element == ELEMENT_U64 ? INT64_MAX : index;
}

Values one_value(Rewriter *r, Value *value)
{
    return value ? (Values){COPY_ARRAY(r->scratch, &value, 1), 1, 1} : (Values){0};
}

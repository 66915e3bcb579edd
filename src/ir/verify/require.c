#include "ir/verify/rules.h"

#define MAX_REACH (INT64_C(1) << 60)

Shape shape_of(Type type)
{
    Shape shape = {0};
    shape_add_others(&shape, type, 0);
    return shape;
}

void shape_add_others(Shape *shape, Type type, AxisSet dropped)
{
    for (int d = 0; d < type.rank; d++)
        if (!has_axis(dropped, d))
            shape_add(shape, type.dims[d]);
}

Type shaped(Element element, const Shape *shape)
{
    return (Type){.element = element, .rank = shape->rank, .dims = shape->dims};
}

Values values_span(Values values, int first, int count)
{
    return (Values){count ? values.items + first : NULL, count, count};
}

Status require_type(const Check *check, const char *what, int index, Type actual, Type expected)
{
    REQUIRE(check, type_equal(actual, expected), "%s %d should be %s, not %s", what, index,
            type_string(check->scratch, expected), type_string(check->scratch, actual));
    return OK;
}

Status require_operand(const Check *check, int index, Type expected)
{
    return require_type(check, "operand", index, operand_type(check, index), expected);
}

Status require_result(const Check *check, int index, Type expected)
{
    return require_type(check, "result", index, result_type(check, index), expected);
}

Status require_result_shape(const Check *check, int index, const Shape *shape)
{
    Element element = result_type(check, index).element;
    REQUIRE(check, element_is(element, CLASS_TENSOR), "result %d should be a tensor", index);
    return require_result(check, index, shaped(element, shape));
}

Status require_count(const Check *check, const char *what, int actual, int expected)
{
    REQUIRE(check, actual == expected, "expected %d %s%s, not %d", expected, what,
            expected == 1 ? "" : "s", actual);
    return OK;
}

Status require_like(const Check *check, const char *what, Values actual, Values expected)
{
    TRY(require_count(check, what, actual.count, expected.count));
    for (int at = 0; at < actual.count; at++)
        TRY(require_type(check, what, at, actual.items[at]->type, expected.items[at]->type));
    return OK;
}

Status require_same_shapes(const Check *check, int first, int count)
{
    for (int at = first + 1; at < first + count; at++)
        TRY(require_operand(
            check, at,
            type_with_element(operand_type(check, first), operand_type(check, at).element)));
    return OK;
}

static Status require_between(const Check *check, Key key, int64_t value, int64_t low, int64_t high)
{
    REQUIRE(check, value >= low && value <= high,
            "`%s` holds %" PRId64 ", which is outside [%" PRId64 ", %" PRId64 "]", key_name(key),
            value, low, high);
    return OK;
}

Status require_range(const Check *check, Key key, int64_t low, int64_t high)
{
    return require_between(check, key, node_int(check->node, key), low, high);
}

Status require_length(const Check *check, Key key, int length)
{
    int actual = node_ints(check->node, key).count;
    REQUIRE(check, actual == length, "`%s` should have length %d, not %d", key_name(key), length,
            actual);
    return OK;
}

Status require_items_in(const Check *check, Key key, int64_t low, int64_t high)
{
    FOR_EACH (item, node_ints(check->node, key))
        TRY(require_between(check, key, item, low, high));
    return OK;
}

Status require_optional_list(const Check *check, Key key, int length, int64_t low)
{
    if (node_ints(check->node, key).count)
        TRY(require_length(check, key, length));
    return require_items_in(check, key, low, MAX_ELEMENTS);
}

Status require_axes(const Check *check, Key key, int rank, AxisSet *used)
{
    bool is_list = key_kind(key) == ATTR_INTS;
    int64_t single = is_list ? 0 : node_int(check->node, key);
    Ints axes = is_list ? node_ints(check->node, key) : (Ints){&single, 1};
    FOR_EACH (axis, axes) {
        REQUIRE(check, axis >= 0 && axis < rank, "`%s` names axis %" PRId64 " of a rank-%d tensor",
                key_name(key), axis, rank);
        REQUIRE(check, !has_axis(*used, (int)axis), "`%s` names axis %" PRId64 " a second time",
                key_name(key), axis);
        *used |= (AxisSet)1 << axis;
    }
    return OK;
}

Status require_sorted_axes(const Check *check, Key key, int rank, AxisSet *used)
{
    Ints axes = node_ints(check->node, key);
    for (int at = 1; at < axes.count; at++)
        REQUIRE(check, axes.items[at - 1] <= axes.items[at], "`%s` is not sorted", key_name(key));
    return require_axes(check, key, rank, used);
}

Status require_axis(const Check *check, Key key, int rank)
{
    return require_axes(check, key, rank, &(AxisSet){0});
}

static bool is_promotable(Element from, Element to)
{
    static const unsigned families[] = {CLASS_BOOL, CLASS_INTEGER, CLASS_FLOAT, CLASS_COMPLEX};
    for (int at = 0; at < COUNT_OF(families); at++)
        if (element_is(from, families[at]) && element_is(to, families[at]))
            return element_bits(from) <= element_bits(to);
    return false;
}

Element combined_element(const Check *check, int region, int index)
{
    return check->node->regions.items[region]->results.items[index]->type.element;
}

Status require_combiner(const Check *check, int index, Values inputs)
{
    const Region *region = check->node->regions.items[index];
    TRY(require_count(check, "combiner parameter", region->parameters.count, 2 * inputs.count));
    TRY(require_count(check, "combiner result", region->results.count, inputs.count));
    for (int at = 0; at < inputs.count; at++) {
        Element input = inputs.items[at]->type.element, own = combined_element(check, index, at);
        Type scalar = type_scalar(is_promotable(input, own) ? own : input);
        TRY(require_type(check, "combiner result", at, region->results.items[at]->type, scalar));
        for (int p = at; p < region->parameters.count; p += inputs.count)
            TRY(require_type(check, "combiner parameter", p, region->parameters.items[p]->type,
                             scalar));
    }
    return OK;
}

Status require_comparator(const Check *check, int index, Values inputs)
{
    const Region *region = check->node->regions.items[index];
    TRY(require_count(check, "comparator parameter", region->parameters.count, 2 * inputs.count));
    TRY(require_count(check, "comparator result", region->results.count, 1));
    for (int p = 0; p < region->parameters.count; p++)
        TRY(require_type(check, "comparator parameter", p, region->parameters.items[p]->type,
                         type_scalar(inputs.items[p / 2]->type.element)));
    return require_type(check, "comparator result", 0, region->results.items[0]->type,
                        type_scalar(ELEMENT_BOOL));
}

Status require_reach(const Check *check, int64_t *reach, int64_t span)
{
    if (span > MAX_REACH / *reach)
        return fail(check->error, ERR_UNSUPPORTED,
                    "its strides, dilations or padding are too large for 64-bit indices");
    *reach *= span ? span : 1;
    return OK;
}

int64_t dilated_extent(int64_t extent, int64_t step)
{
    if (extent > MAX_REACH / step)
        return MAX_REACH + 1;
    return extent ? (extent - 1) * step + 1 : 0;
}

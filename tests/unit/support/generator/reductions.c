/* Reductions, the patterns built on them, and windows. */
#include "ir/float_format.h"
#include "support/generator/builder.h"

#include <string.h>

static const char *scalar_name(Builder *builder, Element element)
{
    return type_string(builder->arena, type_scalar(element));
}

const char *combiner_text(Builder *builder, const char *op, Element element)
{
    const char *type = scalar_name(builder, element);
    const char *work = op ? FORMAT(builder, "%%c = stablehlo.%s %%a, %%b : %s ", op, type) : "";
    return FORMAT(builder, "{ ^bb0(%%a: %s, %%b: %s): %sstablehlo.return %s : %s }", type, type,
                  work, op ? "%c" : "%b", type);
}

static bool is(const char *op, const char *name)
{
    return strcmp(op, name) == 0;
}

const char *reducing_op(Builder *builder, Element element)
{
    static const char *const for_bools[] = {"or", "and", "xor", "xor"};
    static const char *const for_numbers[] = {"add", "add", "add", "add", "maximum", "minimum"};
    static const char *const for_integers[] = {"xor", "or", "and", "multiply"};
    if (element == ELEMENT_BOOL)
        return ANY_OF(builder, for_bools);
    if (element_is(element, CLASS_COMPLEX))
        return "add";
    if (element == ELEMENT_F8E8M0FNU) /* it has no zero to start a sum */
        return "maximum";
    if (element_is(element, CLASS_INTEGER) && one_in(builder, 4))
        return ANY_OF(builder, for_integers);
    return ANY_OF(builder, for_numbers);
}

/* A start value may be folded in any number of times. So a sum needs zero, though it need not be a
 * constant; an idempotent operation can have anything. `is_hidden` says that every result has some
 * element of the input in it, so that an infinity cannot get out. */
static Tensor *start_value(Builder *builder, const char *op, Element element, bool is_hidden)
{
    const List scalar = {0};
    bool is_real = element_is(element, CLASS_FLOAT);
    bool has_infinity = is_real && float_format(element).specials == SPECIALS_IEEE;
    if (is(op, "multiply"))
        return splat(builder, element, scalar, 1);
    if (!is(op, "add") && !is(op, "xor")) {
        if (!has_infinity || !is_hidden || one_in(builder, 3))
            return operand(builder, element, scalar);
        Tensor *infinity =
            splat(builder, element, scalar, is(op, "maximum") ? -INFINITY : INFINITY);
        infinity->facts = exactly(0);
        return infinity;
    }
    if (!one_in(builder, 5))
        return splat(builder, element, scalar, one_in(builder, 4) ? -0.0 : 0.0);
    Tensor *any = argument(builder, element, scalar);
    any->facts = is_wild(any) ? exactly(4) : any->facts;
    return binary(builder, is_float(any) ? "subtract" : "xor", any, any);
}

static Facts reduced_facts(const char *op, Tensor *x, Tensor *start, Element accumulator,
                           int64_t count)
{
    if (is(op, "maximum") || is(op, "minimum"))
        return either(x->facts, start->facts);
    return total_facts(x->type.element, accumulator, x->facts, count);
}

/* Gives the extents that remain; `kept` receives their axes and `count` the elements in each sum.
 */
static List split_axes(const Tensor *x, List axes, List *kept, int64_t *count)
{
    List dims = {0};
    *kept = (List){0};
    *count = 1;
    for (int d = 0; d < x->type.rank; d++) {
        if (list_has(axes, d)) {
            *count *= x->type.dims[d];
        } else {
            list_add(kept, d);
            list_add(&dims, x->type.dims[d]);
        }
    }
    return dims;
}

Tensor *reduced(Builder *builder, const char *op, Tensor *x, List axes, Tensor *start)
{
    Element element = x->type.element;
    List kept;
    int64_t count;
    List dims = split_axes(x, axes, &kept, &count);
    x = is(op, "add") ? summable(builder, x) : x;
    start = start ? start : start_value(builder, op, element, count > 0);
    const char *details = FORMAT(builder, "(%s) {dimensions = %s}",
                                 combiner_text(builder, op, element), array_text(builder, axes));
    Tensor *result = emit(builder, "reduce", TENSORS(builder, x, start), details,
                          type_of(builder, element, dims),
                          reduced_facts(op, x, start, accumulator_of(element), count));
    return sum_of(result, x);
}

/* Undoes the shape of a reduction of `x`, at once or by way of axes of extent 1, as JAX does. */
Tensor *broadcast_back(Builder *builder, Tensor *summary, const Tensor *x, List axes)
{
    List kept, ones = dims_of(x);
    split_axes(x, axes, &kept, &(int64_t){0});
    if (one_in(builder, 2))
        return broadcast(builder, summary, dims_of(x), kept);
    for (int at = 0; at < axes.count; at++)
        ones.at[axes.at[at]] = 1;
    summary = broadcast(builder, summary, ones, kept);
    return broadcast(builder, summary, dims_of(x), some_axes(builder, ones.count, ones.count));
}

static List reduction_axes(Builder *builder, const Tensor *x)
{
    int rank = x->type.rank;
    if (rank && one_in(builder, 2))
        return (List){1, {one_in(builder, 3) ? 0 : rank - 1}};
    int count = one_in(builder, 10) || !rank ? 0 : 1 + below(builder, rank);
    List axes = one_in(builder, 4) ? shuffled_axes(builder, rank) : some_axes(builder, rank, count);
    axes.count = count;
    return axes;
}

void step_reduce(Builder *builder)
{
    Tensor *x = pick(builder);
    const char *op = reducing_op(builder, x->type.element);
    publish(builder, reduced(builder, op, x, reduction_axes(builder, x), NULL));
}

/* Reduce, broadcast back and combine, up to three times over. Some rounds reduce the other axes,
 * as the backward pass of a normalization does. */
void step_normalize(Builder *builder)
{
    Tensor *first = pick(builder), *x = first;
    List axes = reduction_axes(builder, x), others;
    split_axes(x, axes, &others, &(int64_t){0});
    for (int rounds = 1 + below(builder, 3); rounds > 0; rounds--) {
        List along = one_in(builder, 4) ? others : axes;
        Tensor *source = one_in(builder, 3) ? first : x;
        if (one_in(builder, 4))
            source = binary(builder, "multiply", source, first);
        const char *op = reducing_op(builder, x->type.element);
        Tensor *summary = reduced(builder, op, source, along, NULL);
        if (one_in(builder, 3))
            publish(builder, summary);
        if (is_exact(summary) && one_in(builder, 2))
            summary = tamed(builder, summary);
        x = combined(builder, x, broadcast_back(builder, summary, x, along));
        if (rounds == 1 || one_in(builder, 4))
            publish(builder, x);
    }
}

void step_softmax(Builder *builder)
{
    Tensor *x = pick(builder);
    if (!is_usual_float(x->type.element) || !type_count(x->type))
        return;
    Element element = x->type.element;
    List axes = reduction_axes(builder, x), kept;
    int64_t count;
    split_axes(x, axes, &kept, &count);
    Tensor *lowest = splat(builder, element, (List){0}, -INFINITY);
    Tensor *most = reduced(builder, "maximum", x, axes, lowest);
    most->facts = x->facts;
    Tensor *shifted = binary(builder, "subtract", x, broadcast_back(builder, most, x, axes));
    Tensor *powers =
        unary(builder, "exponential", shifted, smooth_facts(element, shifted->facts, 1, 1));
    Tensor *total = reduced(builder, "add", powers, axes, NULL);
    /* The total is at least 1, and its terms are positive: its error is relative to itself. */
    Facts share = total_facts(element, accumulator_of(element), powers->facts, count);
    Facts both = {.error = powers->facts.error + share.error / (double)count};
    Tensor *divisor = broadcast_back(builder, total, x, axes);
    publish(builder, emit(builder, "divide", TENSORS(builder, powers, divisor), "", x->type,
                          smooth_facts(element, both, 1, 2)));
}

static Tensor *replaced(Builder *builder, Tensor *predicate, double value, Tensor *x)
{
    Tensor *other = splat(builder, x->type.element, dims_of(x), value);
    return emit(builder, "select", TENSORS(builder, predicate, other, x), "", x->type, x->facts);
}

/* Scatters NaNs and infinities, so thinly that some results escape them. They go through a
 * reduction, where order does not matter to them, and leave as finite values that tell them apart.
 */
void step_non_finite(Builder *builder)
{
    static const double specials[] = {NAN, NAN, INFINITY, -INFINITY};
    Tensor *x = pick_exact(builder);
    x = tamed(builder, is_usual_float(x->type.element) ? x : converted(builder, x, ELEMENT_F32));
    Element element = x->type.element;
    List axes = reduction_axes(builder, x), kept;
    int64_t count;
    split_axes(x, axes, &kept, &count);
    Tensor *dice = indices(builder, ELEMENT_I32, dims_of(x), 2 * count);
    for (int face = 0; face < 2; face++) {
        Tensor *is_hit =
            compared(builder, "EQ", dice, splat(builder, ELEMENT_I32, dims_of(x), face));
        x = replaced(builder, is_hit, ANY_OF(builder, specials), x);
    }
    if (one_in(builder, 2)) {
        Tensor *other = rearranged(builder, x);
        x = binary(builder, one_in(builder, 2) ? "maximum" : "minimum", x, other);
    }
    x = reduced(builder, reducing_op(builder, element), x, axes, NULL);
    if (!is_exact(x))
        return;
    Tensor *low = splat(builder, element, (List){0}, -100);
    Tensor *high = splat(builder, element, (List){0}, 100);
    x = emit(builder, "clamp", TENSORS(builder, low, x, high), "", x->type,
             either(x->facts, exactly(101)));
    publish(builder, replaced(builder, compared(builder, "NE", x, x), 101, x));
}

/* The region that JAX writes, in which the first of equal elements wins. */
static const char *argmax_text(Builder *builder, Element element, const char *direction)
{
    const char *value = scalar_name(builder, element), *index = "tensor<i32>";
    const char *of_values = FORMAT(builder, "(%s, %s) -> tensor<i1>", value, value);
    Text text = {.arena = builder->arena};
    text_printf(&text, "{ ^bb0(%%a: %s, %%i: %s, %%b: %s, %%j: %s):\n", value, index, value, index);
    text_printf(&text, "    %%better = stablehlo.compare %s, %%a, %%b : %s\n", direction,
                of_values);
    text_printf(&text, "    %%nan = stablehlo.compare NE, %%a, %%a : %s\n", of_values);
    text_printf(&text, "    %%wins = stablehlo.or %%better, %%nan : tensor<i1>\n");
    text_printf(&text, "    %%same = stablehlo.compare EQ, %%a, %%b : %s\n", of_values);
    text_printf(&text, "    %%sooner = stablehlo.compare LT, %%i, %%j : (%s, %s) -> tensor<i1>\n",
                index, index);
    text_printf(&text, "    %%tie = stablehlo.and %%same, %%sooner : tensor<i1>\n");
    text_printf(&text, "    %%first = stablehlo.or %%wins, %%tie : tensor<i1>\n");
    text_printf(&text, "    %%c = stablehlo.select %%wins, %%a, %%b : tensor<i1>, %s\n", value);
    text_printf(&text, "    %%k = stablehlo.select %%first, %%i, %%j : tensor<i1>, %s\n", index);
    text_printf(&text, "    stablehlo.return %%c, %%k : %s, %s }", value, index);
    return text_string(&text);
}

void step_argmax(Builder *builder)
{
    Tensor *x = pick_exact(builder);
    if (!x->type.rank || is_complex(x))
        return;
    Element element = x->type.element;
    int axis = below(builder, x->type.rank);
    List axes = {1, {axis}}, kept;
    int64_t count;
    List dims = split_axes(x, axes, &kept, &count);
    bool is_max = !one_in(builder, 3);
    Tensor *start = start_value(builder, is_max ? "maximum" : "minimum", element, count > 0);
    Tensor *positions = iota(builder, ELEMENT_I32, dims_of(x), axis);
    Tensor *zero = splat(builder, ELEMENT_I32, (List){0}, 0);
    Tensor *best =
        new_tensor(builder, type_of(builder, element, dims), either(x->facts, start->facts));
    Tensor *where = new_tensor(builder, type_of(builder, ELEMENT_I32, dims), positions->facts);
    emit_many(builder, "reduce", TENSORS(builder, x, positions, start, zero),
              FORMAT(builder, "(%s) {dimensions = %s}",
                     argmax_text(builder, element, is_max ? "GT" : "LT"),
                     array_text(builder, axes)),
              TENSORS(builder, best, where));
    if (one_in(builder, 2))
        publish(builder, with_one_zero(builder, best));
    publish(builder, where);
}

typedef struct Windows {
    List extents, strides, base_steps, steps, padding, places;
} Windows;

static void add_window_axis(Builder *builder, Windows *windows, int64_t input, bool is_active,
                            bool is_cumulative)
{
    int64_t extent = 1, stride = 1, base_step = 1, step = 1, low = 0, high = 0;
    if (is_active && is_cumulative) {
        extent = max_i64(input, 1);
        *(one_in(builder, 3) ? &high : &low) = extent - 1;
    } else if (is_active) {
        extent = between(builder, 1, clamp_i64(input, 1, 4));
        stride = between(builder, 1, 3);
        base_step += one_in(builder, 6);
        step += one_in(builder, 5);
        low = between(builder, input > 2 && one_in(builder, 6) ? -1 : 0, extent - 1);
        high = between(builder, 0, extent - 1);
    }
    int64_t slack =
        low + (input ? (input - 1) * base_step + 1 : 0) + high - (extent - 1) * step - 1;
    list_add(&windows->extents, extent);
    list_add(&windows->strides, stride);
    list_add(&windows->base_steps, base_step);
    list_add(&windows->steps, step);
    list_add(&windows->padding, low);
    list_add(&windows->padding, high);
    list_add(&windows->places, slack < 0 ? 0 : slack / stride + 1);
}

void step_reduce_window(Builder *builder)
{
    Tensor *x = pick(builder);
    if (!x->type.rank)
        return;
    Element element = x->type.element;
    bool is_cumulative = one_in(builder, 3);
    int axis = below(builder, x->type.rank);
    Windows windows = {0};
    for (int d = 0; d < x->type.rank; d++)
        add_window_axis(builder, &windows, x->type.dims[d],
                        d == axis || (!is_cumulative && one_in(builder, 3)), is_cumulative);
    int64_t count = list_product(windows.extents);
    if (count * list_product(windows.places) > 4 * builder->size_limit + 100000)
        return;
    const char *op = reducing_op(builder, element);
    x = is(op, "add") ? summable(builder, x) : x;
    Tensor *start = start_value(builder, op, element, is_cumulative);
    const char *details =
        FORMAT(builder,
               "(%s) {window_dimensions = %s, window_strides = %s, base_dilations = %s, "
               "window_dilations = %s, padding = %s}",
               combiner_text(builder, op, element), array_text(builder, windows.extents),
               array_text(builder, windows.strides), array_text(builder, windows.base_steps),
               array_text(builder, windows.steps), padding_text(builder, windows.padding));
    Tensor *result = emit(builder, "reduce_window", TENSORS(builder, x, start), details,
                          type_of(builder, element, windows.places),
                          reduced_facts(op, x, start, element, count));
    publish(builder, sum_of(result, x));
}

/* The gradient of pooling. */
void step_select_and_scatter(Builder *builder)
{
    Tensor *x = pick_exact(builder);
    Element element = x->type.element;
    if (!x->type.rank || builder->is_large || !is_usual_float(element) == is_float(x))
        return;
    Windows windows = {0};
    for (int d = 0; d < x->type.rank; d++) {
        bool is_active = x->type.dims[d] && one_in(builder, 2) && list_product(windows.extents) < 9;
        int64_t extent = is_active ? between(builder, 1, min_i64(x->type.dims[d], 3)) : 1;
        int64_t stride = is_active ? between(builder, 1, 3) : 1;
        int64_t low = between(builder, 0, extent - 1), high = between(builder, 0, extent - 1);
        int64_t slack = low + x->type.dims[d] + high - extent;
        list_add(&windows.extents, extent);
        list_add(&windows.strides, stride);
        list_add(&windows.padding, low);
        list_add(&windows.padding, high);
        list_add(&windows.places, slack < 0 ? 0 : slack / stride + 1);
    }
    Tensor *source = summable(builder, operand(builder, element, windows.places));
    Tensor *zero = splat(builder, element, (List){0}, 0);
    const char *choice =
        comparator_text(builder, TENSORS(builder, x), one_in(builder, 3) ? "LE" : "GE", false);
    const char *details =
        FORMAT(builder, "(%s, %s) {window_dimensions = %s, window_strides = %s, padding = %s}",
               choice, combiner_text(builder, "add", element), array_text(builder, windows.extents),
               array_text(builder, windows.strides), padding_text(builder, windows.padding));
    Tensor *result =
        emit(builder, "select_and_scatter", TENSORS(builder, x, source, zero), details, x->type,
             total_facts(element, element, source->facts, list_product(windows.extents)));
    publish(builder, sum_of(result, source));
}

/* Where operands come from: earlier results, arguments, constants and iotas. */

#include "ir/literal.h"
#include "support/generator/builder.h"

void publish(Builder *builder, Tensor *tensor)
{
    if (tensor->is_public || tensor->type.rank > MOST_AXES || !is_worth_checking(builder, tensor) ||
        list_product(dims_of(tensor)) > builder->size_limit)
        return;
    tensor->is_public = true;
    vec_push(builder->arena, &builder->visible, tensor);
}

void publish_leaf(Builder *builder, Tensor *tensor)
{
    tensor->is_public = true;
    vec_push(builder->arena, &builder->leaves, tensor);
}

/* Mostly a recent tensor, so that chains form, and seldom a tiny one. */
Tensor *pick(Builder *builder)
{
    Tensors visible = builder->visible;
    int64_t wanted = builder->is_large ? builder->size_limit / 16 : 2;
    Tensor *tensor = NULL;
    for (int tries = 0; !tensor || (tries < 3 && type_count(tensor->type) < wanted); tries++) {
        int age = one_in(builder, 2) && !tries ? 0 : below(builder, visible.count);
        tensor = visible.items[visible.count - 1 - age];
    }
    return tensor;
}

Tensor *pick_exact(Builder *builder)
{
    for (;;) { /* the first argument is exact */
        Tensor *tensor = pick(builder);
        if (is_exact(tensor))
            return tensor;
    }
}

Tensor *argument(Builder *builder, Element element, List dims)
{
    Facts facts = exactly(element == ELEMENT_BOOL ? 1 : 4);
    if (element_is(element, CLASS_NUMBER) && one_in(builder, 3))
        facts = element_is(element, CLASS_INEXACT) ? (Facts){2, .grain = 0.25} : exactly(INFINITY);
    if (builder->is_wild && element != ELEMENT_BOOL && !one_in(builder, 4))
        facts = exactly(INFINITY);
    Tensor *tensor = new_tensor(builder, type_of(builder, element, dims), facts);
    tensor->is_argument = true;
    tensor->is_donated = one_in(builder, 4);
    return tensor;
}

static const char *stored_text(Builder *builder, Element element, const char *stored)
{
    Element part = element_part(element);
    if (part != element)
        return FORMAT(builder, "(0x%" PRIX64 ", 0x%" PRIX64 ")", load_bits(part, stored),
                      load_bits(part, stored + element_bytes(part)));
    if (element == ELEMENT_BOOL)
        return *stored ? "true" : "false";
    if (element_is(element, CLASS_SIGNED))
        return FORMAT(builder, "%" PRId64, load_integer(element, stored));
    if (element_is(element, CLASS_UNSIGNED))
        return FORMAT(builder, "%" PRIu64, load_bits(element, stored));
    double value = load_float(element, stored);
    if (!(fabs(value) < 0x1p63) || value != floor(value))
        return FORMAT(builder, "0x%" PRIX64, load_bits(element, stored));
    return FORMAT(builder, "%s%" PRId64 ".0", signbit(value) ? "-" : "", (int64_t)fabs(value));
}

static const char *scalar_text(Builder *builder, Element element, double value)
{
    _Alignas(double) char stored[16] = {0};
    if (element_is(element, CLASS_INEXACT))
        store_float(element_part(element), stored, value);
    else
        store_integer(element, stored, element == ELEMENT_BOOL ? value != 0 : (int64_t)value);
    return stored_text(builder, element, stored);
}

static Tensor *constant(Builder *builder, Type type, const char *elements, double bound)
{
    const char *value =
        FORMAT(builder, "{value = dense<%s> : %s}", elements, type_string(builder->arena, type));
    return emit(builder, "constant", (Tensors){0}, value, type, exactly(bound));
}

static Tensor *filled(Builder *builder, Element element, List dims, const char *text, double bound)
{
    bool is_broadcast = dims.count && !one_in(builder, 3);
    Tensor *tensor =
        constant(builder, type_of(builder, element, is_broadcast ? (List){0} : dims), text, bound);
    return is_broadcast ? broadcast(builder, tensor, dims, (List){0}) : tensor;
}

/* `value` is a whole number, an infinity or NaN. */
Tensor *splat(Builder *builder, Element element, List dims, double value)
{
    return filled(builder, element, dims, scalar_text(builder, element, value),
                  isnan(value) ? INFINITY : fabs(value));
}

Tensor *wild_splat(Builder *builder, Element element, List dims)
{
    _Alignas(double) char stored[16] = {0};
    store_wild(element, stored, &builder->state, 1 + one_in(builder, 3));
    return filled(builder, element, dims, stored_text(builder, element, stored),
                  element == ELEMENT_BOOL ? 1 : INFINITY);
}

Tensor *shape_operand(Builder *builder, List items)
{
    Element element = one_in(builder, 2) ? ELEMENT_I32 : ELEMENT_I64;
    return constant(builder, type_of(builder, element, (List){1, {items.count}}),
                    items.count ? FORMAT(builder, "[%s]", list_text(builder, items)) : "",
                    INFINITY);
}

bool takes_shapes(Builder *builder)
{
    return builder->is_broad && one_in(builder, 12);
}

static double small_number(Builder *builder, Element element)
{
    int64_t low = element_is(element, CLASS_SIGNED | CLASS_INEXACT) ? -3 : 0;
    return (double)between(builder, low, element == ELEMENT_BOOL ? 1 : 3);
}

static Tensor *table(Builder *builder, Element element, List dims)
{
    int64_t count = list_product(dims);
    Text elements = {.arena = builder->arena};
    for (int64_t at = 0; at < count; at++)
        text_printf(&elements, "%s%s", at ? ", " : "[",
                    scalar_text(builder, element, small_number(builder, element)));
    text_add(&elements, "]");
    Tensor *flat = constant(builder, type_of(builder, element, (List){1, {count}}),
                            text_string(&elements), element == ELEMENT_BOOL ? 1 : 3);
    return reshaped(builder, flat, dims);
}

Tensor *iota(Builder *builder, Element element, List dims, int axis)
{
    Tensors shape =
        takes_shapes(builder) ? TENSORS(builder, shape_operand(builder, dims)) : (Tensors){0};
    Facts facts = exactly((double)dims.at[axis]);
    return emit(builder, shape.count ? "dynamic_iota" : "iota", shape,
                FORMAT(builder, "{iota_dimension = %d : i64}", axis),
                type_of(builder, element, dims),
                element == ELEMENT_I32 ? facts : rounded(element, facts));
}

Element index_element(Builder *builder)
{
    static const Element elements[] = {ELEMENT_I32, ELEMENT_I32, ELEMENT_I32, ELEMENT_I32,
                                       ELEMENT_I64, ELEMENT_U32, ELEMENT_U64, ELEMENT_I8,
                                       ELEMENT_U8,  ELEMENT_I16};
    return ANY_OF(builder, elements);
}

Tensor *indices(Builder *builder, Element element, List dims, int64_t last)
{
    if (one_in(builder, 5))
        return operand(builder, element, dims);
    Tensor *tensor = argument(builder, element, dims);
    tensor->facts = exactly(one_in(builder, 6) ? INFINITY : (double)last + 2);
    tensor->low = element_is(element, CLASS_SIGNED) ? -2 : 0;
    tensor->high = last + 2;
    return tensor;
}

static Tensor *part_of_complex(Builder *builder, const char *op, Tensor *z)
{
    return emit(builder, op, TENSORS(builder, z), "",
                type_with_element(z->type, element_part(z->type.element)), z->facts);
}

static Tensor *on_each_part(Builder *builder, Tensor *z, Tensor *(*change)(Builder *, Tensor *))
{
    Tensor *real = change(builder, part_of_complex(builder, "real", z));
    Tensor *imag = change(builder, part_of_complex(builder, "imag", z));
    return emit(builder, "complex", TENSORS(builder, real, imag), "", z->type,
                either(real->facts, imag->facts));
}

static Tensor *is_finite(Builder *builder, Tensor *x)
{
    return emit(builder, "is_finite", TENSORS(builder, x), "",
                type_with_element(x->type, ELEMENT_BOOL), exactly(1));
}

Tensor *tamed(Builder *builder, Tensor *tensor)
{
    if (tensor->facts.grain >= 1 && tensor->facts.bound <= TAME_BOUND)
        return tensor;
    /* Floors and remainders would blow a small error up, and call the result exact. */
    ENSURE(builder->arena, is_exact(tensor));
    if (is_complex(tensor))
        return on_each_part(builder, tensor, tamed);
    if (is_wild(tensor)) {
        Tensor *finite = is_finite(builder, tensor);
        tensor = selected(builder, finite, tensor,
                          splat(builder, tensor->type.element, dims_of(tensor), 2));
    }
    if (tensor->facts.grain < 1 || is_wild(tensor))
        tensor = unary(builder, "floor", tensor, exactly(ceil(tensor->facts.bound)));
    if (tensor->facts.bound <= TAME_BOUND)
        return tensor;
    Tensor *modulus = splat(builder, tensor->type.element, dims_of(tensor), TAME_BOUND + 1);
    return emit(builder, "remainder", TENSORS(builder, tensor, modulus), "", tensor->type,
                exactly(TAME_BOUND));
}

Tensor *with_one_nan(Builder *builder, Tensor *tensor)
{
    if (!is_wild(tensor))
        return tensor;
    if (is_complex(tensor))
        return on_each_part(builder, tensor, with_one_nan);
    Tensor *is_nan = compared(builder, "NE", tensor, tensor);
    double nan = one_in(builder, 3) ? -NAN : NAN;
    return selected(builder, is_nan, splat(builder, tensor->type.element, dims_of(tensor), nan),
                    tensor);
}

Tensor *with_one_zero(Builder *builder, Tensor *tensor)
{
    if (!builder->is_wild || !is_float(tensor) || tensor->type.element == ELEMENT_F8E8M0FNU)
        return tensor;
    Tensor *zero = splat(builder, tensor->type.element, dims_of(tensor), 0);
    return emit(builder, "add", TENSORS(builder, tensor, zero), "", tensor->type, tensor->facts);
}

Tensor *summable(Builder *builder, Tensor *tensor)
{
    if (!is_wild(tensor) || !is_exact(tensor))
        return tensor;
    Tensor *tame = tamed(builder, tensor);
    if (is_complex(tensor) || one_in(builder, 2))
        return tame;
    Tensor *mixed = selected(builder, is_finite(builder, tensor), tame, tensor);
    mixed->facts = tame->facts;
    mixed->hides_specials = true;
    return mixed;
}

Tensor *sum_of(Tensor *sum, const Tensor *terms)
{
    if (terms->hides_specials)
        sum->facts.bound = INFINITY;
    return sum;
}

/* Only an exact tensor may become integers. */
Tensor *converted(Builder *builder, Tensor *tensor, Element element)
{
    if (tensor->type.element == element)
        return tensor;
    bool to_float = element_is(element, CLASS_INEXACT);
    bool stays_in_range = !builder->is_wild || one_in(builder, 4);
    if (stays_in_range && is_float(tensor) != to_float && element != ELEMENT_BOOL &&
        tensor->facts.bound > 100)
        tensor = tamed(builder, tensor);
    if (stays_in_range && is_float(tensor) && !is_complex(tensor) &&
        element_is(element, CLASS_UNSIGNED))
        tensor = unary(builder, "abs", tensor, tensor->facts);
    Facts facts = rounded(element, tensor->facts);
    if (element_is(element, CLASS_SIGNED) && tensor->facts.bound <= 100)
        facts = exactly(tensor->facts.bound);
    return emit(builder, "convert", TENSORS(builder, tensor), "",
                type_with_element(tensor->type, element), facts);
}

/* Gives NULL unless each of the tensor's axes matches a different one of `dims`. */
static Tensor *broadcast_to(Builder *builder, Tensor *tensor, List dims)
{
    List axes = {0};
    for (int d = 0; d < tensor->type.rank; d++) {
        int64_t extent = tensor->type.dims[d];
        int axis = 0;
        while (axis < dims.count &&
               (list_has(axes, axis) || (extent != dims.at[axis] && extent != 1)))
            axis++;
        if (axis == dims.count)
            return NULL;
        list_add(&axes, axis);
    }
    return broadcast(builder, tensor, dims, axes);
}

static Tensor *earlier_operand(Builder *builder, List dims)
{
    Type wanted = type_of(builder, ELEMENT_BOOL, dims);
    for (int tries = 0; tries < 4; tries++) {
        Tensor *tensor = pick_exact(builder);
        if (!type_same_shape(tensor->type, wanted))
            tensor = broadcast_to(builder, tensor, dims);
        if (tensor)
            return tensor;
    }
    Tensor *tensor = pick_exact(builder);
    if (type_count(tensor->type) < type_count(wanted))
        return NULL;
    tensor = reshaped(builder, tensor, (List){1, {type_count(tensor->type)}});
    return reshaped(builder, resized(builder, tensor, (List){1, {type_count(wanted)}}), dims);
}

Tensor *operand(Builder *builder, Element element, List dims)
{
    int choice = below(builder, 12);
    Tensor *tensor = choice < 6 ? earlier_operand(builder, dims) : NULL;
    if (choice == 6)
        return splat(builder, element, dims, small_number(builder, element));
    if (choice == 7 && dims.count) {
        bool is_direct = builder->is_broad && element != ELEMENT_BOOL && one_in(builder, 2);
        tensor = iota(builder, is_direct ? element : ELEMENT_I32, dims, below(builder, dims.count));
    }
    if (choice == 9 && builder->is_wild)
        return wild_splat(builder, element, dims);
    if (choice == 8 && list_product(dims) <= 64 && !list_has(dims, 0))
        return table(builder, element, dims);
    if (tensor)
        tensor = converted(builder, tensor, element);
    return tensor && is_exact(tensor) && is_worth_checking(builder, tensor)
               ? tensor
               : argument(builder, element, dims);
}

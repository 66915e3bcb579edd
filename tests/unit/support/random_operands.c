/* Where operands come from: earlier results, arguments, constants and iotas. */
#include "base/hash.h"
#include "ir/literal.h"
#include "support/random_builder.h"

#include <math.h>

void publish(Builder *builder, Tensor *tensor)
{
    if (tensor->is_public || tensor->type.rank > MOST_AXES || !is_worth_checking(tensor) ||
        list_product(dims_of(tensor)) > builder->size_limit)
        return;
    tensor->is_public = true;
    vec_push(builder->arena, &builder->visible, tensor);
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
        facts = element_is(element, CLASS_FLOAT) ? (Facts){2, .grain = 0.25} : exactly(INFINITY);
    Tensor *tensor = new_tensor(builder, type_of(builder, element, dims), facts);
    tensor->is_argument = true;
    tensor->is_donated = one_in(builder, 4);
    return tensor;
}

void *random_contents(Arena *arena, const RandomGraph *graph, const Tensor *tensor)
{
    Element element = tensor->type.element;
    double grain = is_float(tensor) ? fmax(tensor->facts.grain, 0.25) : 1;
    int64_t high = (int64_t)fmin(tensor->facts.bound / grain, 8);
    int64_t low = element_is(element, CLASS_SIGNED | CLASS_FLOAT) ? -high : 0;
    if (tensor->low < tensor->high) {
        low = tensor->low;
        high = tensor->high;
    }
    uint64_t state = hash_word(graph->seed, (uint64_t)tensor->id);
    char *contents = NEW_ARRAY(arena, char, type_bytes(tensor->type));
    for (int64_t at = 0; at < type_bytes(tensor->type); at += element_bytes(element)) {
        uint64_t bits = next_bits(&state);
        int64_t small = low + (int64_t)(bits % (uint64_t)(high - low + 1));
        if (is_float(tensor))
            store_float(element, contents + at, (double)small * grain);
        else
            store_integer(element, contents + at,
                          isinf(tensor->facts.bound) && bits >> 63 ? (int64_t)next_bits(&state)
                                                                   : small);
    }
    return contents;
}

static const char *scalar_text(Builder *builder, Element element, double value)
{
    if (element == ELEMENT_BOOL)
        return value != 0 ? "true" : "false";
    if (!element_is(element, CLASS_FLOAT))
        return FORMAT(builder, "%" PRId64, (int64_t)value);
    uint64_t bits = 0;
    store_float(element, &bits, value);
    if (!(fabs(value) < 0x1p63))
        return FORMAT(builder, "0x%" PRIX64, bits);
    return FORMAT(builder, "%s%" PRId64 ".0", signbit(value) ? "-" : "", (int64_t)fabs(value));
}

static Tensor *constant(Builder *builder, Type type, const char *elements, double bound)
{
    const char *value =
        FORMAT(builder, "{value = dense<%s> : %s}", elements, type_string(builder->arena, type));
    return emit(builder, "constant", (Tensors){0}, value, type, exactly(bound));
}

/* `value` is a whole number, an infinity or NaN. */
Tensor *splat(Builder *builder, Element element, List dims, double value)
{
    bool is_broadcast = dims.count && !one_in(builder, 3);
    Tensor *tensor = constant(builder, type_of(builder, element, is_broadcast ? (List){0} : dims),
                              scalar_text(builder, element, value), fabs(value));
    return is_broadcast ? broadcast(builder, tensor, dims, (List){0}) : tensor;
}

static double small_number(Builder *builder, Element element)
{
    int64_t low = element_is(element, CLASS_SIGNED | CLASS_FLOAT) ? -3 : 0;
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
    return emit(builder, "iota", (Tensors){0}, FORMAT(builder, "{iota_dimension = %d : i64}", axis),
                type_of(builder, element, dims), exactly((double)dims.at[axis]));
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

Tensor *tamed(Builder *builder, Tensor *tensor)
{
    if (tensor->facts.grain < 1)
        tensor = unary(builder, "floor", tensor, exactly(ceil(tensor->facts.bound)));
    if (tensor->facts.bound <= TAME_BOUND)
        return tensor;
    Tensor *modulus = splat(builder, tensor->type.element, dims_of(tensor), TAME_BOUND + 1);
    return emit(builder, "remainder", TENSORS(builder, tensor, modulus), "", tensor->type,
                exactly(TAME_BOUND));
}

/* Only an exact tensor may become integers. */
Tensor *converted(Builder *builder, Tensor *tensor, Element element)
{
    if (tensor->type.element == element)
        return tensor;
    bool to_float = element_is(element, CLASS_FLOAT);
    if (is_float(tensor) != to_float && element != ELEMENT_BOOL && tensor->facts.bound > 100)
        tensor = tamed(builder, tensor);
    if (is_float(tensor) && element_is(element, CLASS_UNSIGNED))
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
    if (choice == 7 && dims.count)
        tensor = iota(builder, ELEMENT_I32, dims, below(builder, dims.count));
    if (choice == 8 && list_product(dims) <= 64 && !list_has(dims, 0))
        return table(builder, element, dims);
    if (tensor)
        tensor = converted(builder, tensor, element);
    return tensor && is_exact(tensor) ? tensor : argument(builder, element, dims);
}

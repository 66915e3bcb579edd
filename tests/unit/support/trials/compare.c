/* What counts as the same result. */
#include "ir/float_format.h"
#include "ir/literal.h"
#include "support/trials/trial.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Neighbouring floats have neighbouring ranks. */
static int64_t rank_of(Element element, const char *place)
{
    uint64_t bits = load_bits(element, place), sign = UINT64_C(1) << (element_bits(element) - 1);

    return bits & sign ? -(int64_t)(bits & (sign - 1)) : (int64_t)bits;
}

/* The error of one part is measured against the larger. */
static double complex_tolerance(const Tensor *tensor, const char *expected)
{
    Element part = element_part(tensor->type.element);
    double size = 0;
    for (int at = 0; at < 2; at++) {
        double value = load_float(part, expected + at * element_bytes(part));
        size = isfinite(value) ? fmax(size, fabs(value)) : size;
    }
    return ldexp(size, -float_format(part).mantissa_bits) * tensor->ulps;
}

static bool is_close(const RandomGraph *graph, const Tensor *tensor, const char *actual,
                     const char *expected, int offset)
{
    Element part = element_part(tensor->type.element);
    double got = load_float(part, actual + offset), wanted = load_float(part, expected + offset);
    if (graph->family != FAMILY_WILD)
        return fabs(got - wanted) <= tensor->facts.error && fabs(wanted) <= tensor->facts.bound;
    /* This format has NaN at both ends, so also for a result that is 0 in f32. */
    if (part == ELEMENT_F8E8M0FNU)
        return (uint8_t)(*actual - *expected + tensor->ulps) <= 2 * tensor->ulps;
    if (isnan(got) || isnan(wanted))
        return isnan(got) && isnan(wanted);
    bool is_complex = part != tensor->type.element;
    if (is_complex && tensor->ulps && fabs(got - wanted) <= complex_tolerance(tensor, expected))
        return true;
    if (got == wanted)
        return !signbit(got) == !signbit(wanted);
    uint64_t distance =
        (uint64_t)rank_of(part, actual + offset) - (uint64_t)rank_of(part, expected + offset);
    return distance + (uint64_t)tensor->ulps <= 2 * (uint64_t)tensor->ulps;
}

static const char *element_difference(Arena *arena, const RandomGraph *graph, const Tensor *tensor,
                                      const char *actual, const char *expected)
{
    Element element = tensor->type.element, part = element_part(element);
    if (element_is(element, CLASS_LOGICAL)) {
        uint64_t got = load_bits(element, actual), wanted = load_bits(element, expected);
        return got == wanted ? NULL
                             : arena_printf(arena, "0x%" PRIx64 ", not 0x%" PRIx64, got, wanted);
    }
    for (int offset = 0; offset < element_bytes(element); offset += element_bytes(part)) {
        if (is_close(graph, tensor, actual, expected, offset))
            continue;
        char message[200];
        int length =
            snprintf(message, sizeof message,
                     "%.17g%s, not %.17g (tolerance %.3g or %d ULP, magnitude at most %.3g)",
                     load_float(part, actual + offset), offset ? "i" : "",
                     load_float(part, expected + offset), tensor->facts.error, tensor->ulps,
                     tensor->facts.bound);
        return arena_string(arena, message, (size_t)length);
    }
    return NULL;
}

const char *array_difference(Arena *arena, const RandomGraph *graph, const Tensor *tensor,
                             int64_t count, const char *actual, const char *expected)
{
    int64_t step = element_bytes(tensor->type.element);
    for (int64_t at = 0; at < count; at++) {
        const char *difference =
            element_difference(arena, graph, tensor, actual + at * step, expected + at * step);
        if (difference)
            return arena_printf(arena, "element %" PRId64 " is %s", at, difference);
    }
    return NULL;
}

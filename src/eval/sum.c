#include "eval/sum.h"

/* The most terms that are taken in order. */
enum { LONGEST_RUN = 128 };

static Scalar combine(Op op, bool is_complex, Scalar a, Scalar b)
{
    if (is_complex)
        return (Scalar){.pair = op == OP_ADD ? a.pair + b.pair : complex_product(a.pair, b.pair)};
    return (Scalar){.real = op == OP_ADD ? a.real + b.real : a.real * b.real};
}

Scalar sum_elements(Op op, Element element, Scalar start, const char *data, int64_t count)
{
    bool is_complex = element_is(element, CLASS_COMPLEX);
    int size = element_bytes(element);
    if (count > LONGEST_RUN) {
        int64_t half = count / 2;
        const char *rest = data + half * size;
        Scalar second =
            sum_elements(op, element, scalar_load(element, rest), rest + size, count - half - 1);
        return combine(op, is_complex, sum_elements(op, element, start, data, half), second);
    }
    for (int64_t at = 0; at < count; at++)
        start = combine(op, is_complex, start, scalar_load(element, data + at * size));
    return start;
}

Scalar sum_products(Element widest, const char *a, const char *b, int64_t count)
{
    if (widest == ELEMENT_I64) {
        uint64_t sum = 0;
        for (int64_t at = 0; at < count; at++)
            sum += ((const uint64_t *)a)[at] * ((const uint64_t *)b)[at];
        return (Scalar){.integer = (int64_t)sum};
    }
    if (count > LONGEST_RUN) {
        int64_t half = count / 2, skipped = half * element_bytes(widest);
        return combine(OP_ADD, widest == ELEMENT_C128, sum_products(widest, a, b, half),
                       sum_products(widest, a + skipped, b + skipped, count - half));
    }
    if (widest == ELEMENT_C128) {
        Complex sum = 0;
        for (int64_t at = 0; at < count; at++)
            sum += complex_product(((const Complex *)a)[at], ((const Complex *)b)[at]);
        return (Scalar){.pair = sum};
    }
    double sum = 0;
    for (int64_t at = 0; at < count; at++)
        sum += ((const double *)a)[at] * ((const double *)b)[at];
    return (Scalar){.real = sum};
}

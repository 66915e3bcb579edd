#include "eval/sum.h"

/* The most terms that are taken in order. */
enum { LONGEST_RUN = 32 };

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
    if (op == OP_ADD && element == ELEMENT_F32) {
        for (int64_t at = 0; at < count; at++)
            start.real += ((const float *)data)[at];
        return start;
    }
    for (int64_t at = 0; at < count; at++)
        start = combine(op, is_complex, start, scalar_load(element, data + at * size));
    return start;
}

static Scalar sum_run(Element element, const void *a, const void *b, int64_t count)
{
    if (element == ELEMENT_F32) {
        float sum = 0;
        for (int64_t at = 0; at < count; at++)
            sum += ((const float *)a)[at] * ((const float *)b)[at];
        return (Scalar){.real = sum};
    }
    if (element == ELEMENT_F64) {
        double sum = 0;
        for (int64_t at = 0; at < count; at++)
            sum += ((const double *)a)[at] * ((const double *)b)[at];
        return (Scalar){.real = sum};
    }
    if (element == ELEMENT_C64) {
        float complex sum = 0;
        for (int64_t at = 0; at < count; at++)
            sum +=
                complex_product_f32(((const float complex *)a)[at], ((const float complex *)b)[at]);
        return (Scalar){.pair = sum};
    }
    Complex sum = 0;
    for (int64_t at = 0; at < count; at++)
        sum += complex_product(((const Complex *)a)[at], ((const Complex *)b)[at]);
    return (Scalar){.pair = sum};
}

Scalar sum_products(Element element, const char *a, const char *b, int64_t count)
{
    if (element == ELEMENT_I64) {
        uint64_t sum = 0;
        for (int64_t at = 0; at < count; at++)
            sum += ((const uint64_t *)a)[at] * ((const uint64_t *)b)[at];
        return (Scalar){.integer = (int64_t)sum};
    }
    if (count <= LONGEST_RUN)
        return sum_run(element, a, b, count);
    int64_t half = count / 2, skipped = half * element_bytes(element);
    return combine(OP_ADD, element_part(element) != element, sum_products(element, a, b, half),
                   sum_products(element, a + skipped, b + skipped, count - half));
}

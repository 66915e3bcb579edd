/* The steps of an operation, and the memory that each takes. */
#include "fft/fft.h"

#include "fft/lengths.inc"

/* Allows for the alignment of every part, and for the widest vectors that the passes use. */
enum { PADDING_BYTES = 1024, WIDEST_VECTOR = 32 };

/* Two tables of doubles in pairs, neither longer than twice the square root. */
static int64_t roots_bytes(int64_t order)
{
    int64_t side = 2;
    while (side * side <= order)
        side *= 2;
    return 2 * (side + 1) * 16;
}

static int64_t lanes_bytes(int64_t length, int pair_bytes)
{
    return roots_bytes(length) + length * (pair_bytes + 4 * WIDEST_VECTOR);
}

static int64_t factors_bytes(int64_t length, int pair_bytes)
{
    if (length <= LONGEST_WHOLE_LINE)
        return lanes_bytes(length, pair_bytes);
    return roots_bytes(length) + 2 * length * pair_bytes +
           lanes_bytes(length / matrix_rows(length), pair_bytes);
}

int64_t fft_scratch_bytes(Fft fft, int real_bytes)
{
    int pair_bytes = 2 * real_bytes;
    if (has_small_factors(fft.length, LARGEST_RADIX))
        return PADDING_BYTES + factors_bytes(fft.length, pair_bytes);
    int64_t padded = padded_length(fft.length);
    int64_t pairs = fft.length + padded * (1 + convolved_lines(fft.end - fft.first, padded));
    return PADDING_BYTES + pairs * pair_bytes + roots_bytes(2 * fft.length) +
           factors_bytes(padded, pair_bytes);
}

static FftLines lines_along(Type type, int axis)
{
    return (FftLines){NULL, type.dims[axis], type_span(type, axis + 1, type.rank),
                      element_is(type.element, CLASS_FLOAT)};
}

FftStep fft_step(const Node *node, int step)
{
    FftType kind = (FftType)node_int(node, KEY_FFT_TYPE);
    Type operand = node_operand(node, 0)->type, result = node_result(node, 0)->type;
    int last = operand.rank - 1, first = operand.rank - node_ints(node, KEY_FFT_LENGTH).count;
    /* A half spectrum is symmetric along its last axis only once the others are undone. */
    int axis = kind == FFT_IRFFT ? first + step : last - step;
    FftArray between = kind == FFT_IRFFT ? FFT_SPARE : FFT_RESULT;
    FftStep made = {.target = axis == last ? FFT_RESULT : between,
                    .source = step ? between : FFT_OPERAND};
    Type target = made.target == FFT_RESULT ? result : operand;
    Type source = made.source == FFT_RESULT ? result : operand;
    made.fft = (Fft){lines_along(target, axis), lines_along(source, axis),
                     .end = type_count(source) / source.dims[axis],
                     .length = (kind == FFT_IRFFT ? target : source).dims[axis],
                     .is_inverse = kind == FFT_IFFT || kind == FFT_IRFFT};
    return made;
}

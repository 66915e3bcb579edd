/* Fourier transforms, in double precision. A length that is not a power of two becomes a circular
 * convolution of one that is (Bluestein's method). */
#include "eval/handlers.h"

typedef struct Transform {
    int64_t length, padded;
    Complex *roots;          /* the first half of the roots of unity of order `padded` */
    Complex *chirp, *filter; /* NULL for a power of two */
    Complex *line;           /* `padded` long */
} Transform;

/* exp(-2 pi i * step / order), exact at the quarter turns. */
static Complex root_of_unity(int64_t step, int64_t order)
{
    double angle = M_PI / 2 * (double)(4 * step % order) / (double)order;
    double x = cos(angle), y = -sin(angle);
    switch (4 * step / order) {
    case 0: return CMPLX(x, y);
    case 1: return CMPLX(y, -x);
    case 2: return CMPLX(-x, -y);
    default: return CMPLX(-y, x);
    }
}

static void butterflies(const Transform *transform, Complex *line)
{
    int64_t length = transform->padded;
    for (int64_t at = 1, mirror = 0; at < length; at++) {
        int64_t bit = length / 2;
        for (; mirror & bit; bit /= 2)
            mirror ^= bit;
        mirror |= bit;
        if (at < mirror) {
            Complex moved = line[at];
            line[at] = line[mirror];
            line[mirror] = moved;
        }
    }
    for (int64_t half = 1, step = length / 2; half < length; half *= 2, step /= 2)
        for (Complex *even = line; even < line + length; even += 2 * half)
            for (int64_t at = 0; at < half; at++) {
                Complex odd = even[half + at];
                if (at)
                    odd = complex_product(odd, transform->roots[at * step]);
                even[half + at] = even[at] - odd;
                even[at] += odd;
            }
}

static Transform transform_of(Heap *heap, int64_t length)
{
    bool is_direct = (length & (length - 1)) == 0;
    int64_t padded = 1;
    while (padded < (is_direct ? length : 2 * length - 1))
        padded *= 2;
    Transform transform = {.length = length,
                           .padded = padded,
                           .roots = TEMPORARY(heap, Complex, padded / 2),
                           .line = TEMPORARY(heap, Complex, padded)};
    for (int64_t at = 0; at < padded / 2; at++)
        transform.roots[at] = root_of_unity(at, padded);
    if (is_direct)
        return transform;
    transform.chirp = TEMPORARY(heap, Complex, length);
    transform.filter = TEMPORARY(heap, Complex, padded);
    for (int64_t at = 0, square = 0; at < length; at++) {
        transform.chirp[at] = root_of_unity(square, 2 * length);
        transform.filter[at] = transform.filter[(padded - at) % padded] = conj(transform.chirp[at]);
        square = (square + 2 * at + 1) % (2 * length);
    }
    butterflies(&transform, transform.filter);
    return transform;
}

static void forward(const Transform *transform)
{
    Complex *line = transform->line;
    if (!transform->chirp) {
        butterflies(transform, line);
        return;
    }
    for (int64_t at = 0; at < transform->padded; at++)
        line[at] = at < transform->length ? complex_product(line[at], transform->chirp[at]) : 0;
    butterflies(transform, line);
    for (int64_t at = 0; at < transform->padded; at++)
        line[at] = conj(complex_product(line[at], transform->filter[at]));
    butterflies(transform, line);
    for (int64_t at = 0; at < transform->length; at++)
        line[at] =
            complex_product(conj(line[at]), transform->chirp[at]) / (double)transform->padded;
}

/* Transforms `source` along one axis. There it may hold only the first half of a real signal's
 * spectrum, and `target`, which may be the same array, may keep only that half. */
static void transform_axis(Heap *heap, Array target, Array source, int axis, bool inverse)
{
    int64_t given = source.type.dims[axis], wanted = target.type.dims[axis];
    int64_t length = given > wanted ? given : wanted;
    int64_t stride = type_span(source.type, axis + 1, source.type.rank);
    Transform transform = transform_of(heap, length);
    for (int64_t line = 0, lines = type_count(source.type) / given; line < lines; line++) {
        const Complex *from =
            (Complex *)source.data + line / stride * stride * given + line % stride;
        Complex *to = (Complex *)target.data + line / stride * stride * wanted + line % stride;
        /* The inverse is the forward transform between two conjugations. */
        for (int64_t at = 0; at < length; at++) {
            Complex value = at < given ? from[at * stride] : conj(from[(length - at) * stride]);
            transform.line[at] = inverse ? conj(value) : value;
        }
        forward(&transform);
        for (int64_t at = 0; at < wanted; at++)
            to[at * stride] =
                inverse ? conj(transform.line[at]) / (double)length : transform.line[at];
    }
}

Status eval_fft(Job *job)
{
    Type type = job_type(job, 0);
    if (!type_count(type) || !type_count(job_operand(job, 0).type))
        return eval_zero(job);
    FftType kind = (FftType)node_int(job->node, KEY_FFT_TYPE);
    bool inverse = kind == FFT_IFFT || kind == FFT_IRFFT;
    int last = type.rank - 1, first = type.rank - node_ints(job->node, KEY_FFT_LENGTH).count;
    Array signal = array_convert(job->heap, job_operand(job, 0), ELEMENT_C128);
    /* A half spectrum is symmetric along its last axis only once the others are undone. */
    for (int step = 0; step <= last - first; step++) {
        int axis = inverse ? first + step : last - step;
        Array target = signal;
        if (step == 0 || axis == last)
            target = array_create(job->heap, axis == last ? type_with_element(type, ELEMENT_C128)
                                                          : signal.type);
        transform_axis(job->heap, target, signal, axis, inverse);
        signal = target;
    }
    job_give_rounded(job, 0, signal);
    return OK;
}

/* Fourier transforms, one axis at a time, in the element's own precision. */
#include "fft/fft.h"
#include "eval/handlers.h"

static FftLines lines_along(Array array, int axis)
{
    return (FftLines){array.data, array.type.dims[axis],
                      type_span(array.type, axis + 1, array.type.rank),
                      element_is(array.type.element, CLASS_FLOAT)};
}

Status eval_fft(Job *job)
{
    Array source = job_operand(job, 0);
    if (!type_count(job_type(job, 0)) || !type_count(source.type))
        return eval_zero(job);
    FftType kind = (FftType)node_int(job->node, KEY_FFT_TYPE);
    Ints lengths = node_ints(job->node, KEY_FFT_LENGTH);
    int last = source.type.rank - 1, first = source.type.rank - lengths.count;
    Array result = job_result(job, 0);
    /* A half spectrum is symmetric along its last axis only once the others are undone. */
    Array between =
        kind == FFT_IRFFT && first < last ? array_create(job->heap, source.type) : result;
    for (int step = 0; step < lengths.count; step++) {
        int axis = kind == FFT_IRFFT ? first + step : last - step;
        Array target = axis == last ? result : between;
        Fft fft = {lines_along(target, axis), lines_along(source, axis),
                   .count = type_count(source.type) / source.type.dims[axis],
                   .length = (kind == FFT_IRFFT ? target : source).type.dims[axis],
                   .is_inverse = kind == FFT_IFFT || kind == FFT_IRFFT};
        (element_part(source.type.element) == ELEMENT_F32 ? fft_f32 : fft_f64)(job->heap->arena,
                                                                               fft);
        source = target;
    }
    return OK;
}

/* Fourier transforms, one axis at a time, in the element's own precision. */
#include "fft/fft.h"
#include "eval/handlers.h"

Status eval_fft(Job *job)
{
    Array source = job_operand(job, 0);
    if (!type_count(job_type(job, 0)) || !type_count(source.type))
        return eval_zero(job);
    Element real = element_part(source.type.element);
    void *arrays[3] = {[FFT_OPERAND] = source.data, [FFT_RESULT] = job_result(job, 0).data};
    for (int at = 0; at < node_ints(job->node, KEY_FFT_LENGTH).count; at++) {
        FftStep step = fft_step(job->node, at);
        if (!arrays[step.target])
            arrays[step.target] = array_create(job->heap, source.type).data;
        step.fft.target.data = arrays[step.target];
        step.fft.source.data = arrays[step.source];
        Arena *arena = arena_child(job->heap->arena);
        char *scratch = NEW_ARRAY(arena, char, fft_scratch_bytes(step.fft, element_bytes(real)));
        (real == ELEMENT_F32 ? fft_f32 : fft_f64)(step.fft, scratch);
        arena_destroy(arena);
    }
    return OK;
}

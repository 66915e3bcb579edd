#include "eval/handlers.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): `T` is a type. */
#define DEFINE_ARITHMETIC(name, T)                                                                 \
    static void name(Op op, T *result, const T *a, const T *b, int64_t count)                      \
    {                                                                                              \
        for (int64_t at = 0; at < count; at++)                                                     \
            result[at] = op == OP_ADD        ? a[at] + b[at]                                       \
                         : op == OP_MULTIPLY ? a[at] * b[at]                                       \
                         : op == OP_SUBTRACT ? a[at] - b[at]                                       \
                                             : a[at] / b[at];                                      \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
DEFINE_ARITHMETIC(arithmetic_f32, float)
DEFINE_ARITHMETIC(arithmetic_f64, double)

/* The commonest operations, which C's own operators do many times faster. The oracle takes no such
 * short cut. */
static bool apply_arithmetic(Job *job)
{
    Op op = job->formula.op;
    Element element = job->formula.operand;
    if ((op != OP_ADD && op != OP_SUBTRACT && op != OP_MULTIPLY && op != OP_DIVIDE) ||
        (element != ELEMENT_F32 && element != ELEMENT_F64) ||
        !job->evaluation->options->match_kernels)
        return false;
    void *result = job_result(job, 0).data;
    const void *a = job->operands[0]->data, *b = job->operands[1]->data;
    if (element == ELEMENT_F32)
        arithmetic_f32(op, result, a, b, type_count(job_type(job, 0)));
    else
        arithmetic_f64(op, result, a, b, type_count(job_type(job, 0)));
    return true;
}

/* Likewise for the kernels' own functions of floats. */
static bool apply_function(Job *job)
{
    MathF32 *function = job->formula.kernel_f32;
    if (!function || job->formula.operand != ELEMENT_F32 || job->formula.operand_count != 1)
        return false;
    float *result = (float *)job_result(job, 0).data;
    const float *operand = (const float *)job->operands[0]->data;
    for (int64_t at = 0, count = type_count(job_type(job, 0)); at < count; at++)
        result[at] = function(operand[at], 0);
    return true;
}

Status eval_formula(Job *job)
{
    if (apply_arithmetic(job) || apply_function(job))
        return OK;
    const void *elements[3];
    int steps[3], operand_count = job->node->operands.count;
    for (int at = 0; at < operand_count; at++) {
        Array operand = job_operand(job, at);
        elements[at] = operand.data;
        steps[at] = operand.type.rank ? operand.size : 0;
    }
    Array result = job_result(job, 0);
    for (int64_t position = 0, count = type_count(result.type); position < count; position++) {
        formula_apply(&job->formula, array_at(result, position), elements);
        for (int at = 0; at < operand_count; at++)
            elements[at] = (const char *)elements[at] + steps[at];
    }
    return OK;
}

/* Where bit number `bit` of a tensor lies in memory, in which no two elements share a byte. */
static int64_t bit_address(int element_width, int64_t bit)
{
    return element_width < 8 ? bit / element_width * 8 + bit % element_width : bit;
}

Status eval_bitcast(Job *job)
{
    Array operand = job_operand(job, 0);
    int from = element_bits(operand.type.element), to = element_bits(job_type(job, 0).element);
    if (from >= 8 && to >= 8)
        return eval_identity(job);
    uint8_t *result = (uint8_t *)job_result(job, 0).data;
    for (int64_t bit = 0, count = type_count(operand.type) * from; bit < count; bit++) {
        int64_t read = bit_address(from, bit), written = bit_address(to, bit);
        result[written / 8] |= ((uint8_t)operand.data[read / 8] >> read % 8 & 1) << written % 8;
    }
    return OK;
}

Status eval_map(Job *job)
{
    const void **elements = TEMPORARY(job->heap, const void *, job->node->operands.count);
    Array result = job_result(job, 0);
    for (int64_t position = 0, count = type_count(result.type); position < count; position++) {
        for (int at = 0; at < job->node->operands.count; at++)
            elements[at] = array_at(job_operand(job, at), position);
        TRY(block_apply(job->blocks[0], elements, (void *[]){array_at(result, position)}));
    }
    return OK;
}

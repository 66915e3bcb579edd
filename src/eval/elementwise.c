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

/* The commonest operations on floats, which C's own operators, or a direct call of the kernels'
 * function, do many times faster. */
static bool take_short_cut(const Formula *formula, void *result, const void *const *operands,
                           int64_t count)
{
    Op op = formula->op;
    bool is_arithmetic = op == OP_ADD || op == OP_SUBTRACT || op == OP_MULTIPLY || op == OP_DIVIDE;
    if (is_arithmetic && formula->operand == ELEMENT_F32)
        arithmetic_f32(op, result, operands[0], operands[1], count);
    else if (is_arithmetic && formula->operand == ELEMENT_F64)
        arithmetic_f64(op, result, operands[0], operands[1], count);
    else if (formula->kernel_f32 && formula->operand == ELEMENT_F32 && formula->operand_count == 1)
        for (int64_t at = 0; at < count; at++)
            ((float *)result)[at] = formula->kernel_f32(((const float *)operands[0])[at], 0);
    else
        return false;
    return true;
}

void formula_map(const Formula *formula, void *result, const void **operands, const int *steps,
                 int64_t count, bool takes_short_cuts)
{
    if (takes_short_cuts && take_short_cut(formula, result, operands, count))
        return;
    for (int64_t position = 0; position < count; position++) {
        formula_apply(formula, (char *)result + position * formula->result_bytes, operands);
        for (int at = 0; at < formula->operand_count; at++)
            operands[at] = (const char *)operands[at] + steps[at];
    }
}

Status eval_formula(Job *job)
{
    Array result = job_result(job, 0);
    const void *operands[3] = {result.data, result.data, result.data}; /* for the analyser */
    int steps[3] = {0};
    for (int at = 0; at < job->node->operands.count; at++) {
        Array operand = job_operand(job, at);
        operands[at] = operand.data;
        steps[at] = operand.type.rank ? operand.size : 0;
    }
    formula_map(&job->formula, result.data, operands, steps, type_count(result.type),
                job->evaluation->options->match_kernels != NULL);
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

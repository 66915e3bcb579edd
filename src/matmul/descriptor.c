#include "matmul/descriptor.h"

#include <string.h>

static void normalize_operand(MatmulOperand *operand, int64_t batch)
{
    if (operand->source != OPERAND_STORED)
        operand->alignment = 0;
    if (operand->source == OPERAND_WINDOWED)
        return;
    if (operand->source != OPERAND_STORED)
        operand->pitch = 0;
    if (operand->source != OPERAND_STORED || batch == 1)
        operand->batch_stride = 0;
}

MatmulDescriptor matmul_normalize(MatmulDescriptor descriptor)
{
    normalize_operand(&descriptor.left, descriptor.batch);
    normalize_operand(&descriptor.right, descriptor.batch);
    if (descriptor.left.source != OPERAND_STORED || descriptor.right.source != OPERAND_STORED ||
        descriptor.activation == ACTIVATION_OTHER)
        descriptor.policy = POLICY_GENERATED;
    if (descriptor.policy == POLICY_GENERATED) {
        descriptor.has_bias = descriptor.has_addend = false;
        descriptor.result = descriptor.accumulator;
    }
    descriptor.may_round_operands &= descriptor.policy != POLICY_GENERATED &&
                                     descriptor.left.element == ELEMENT_F32 &&
                                     descriptor.accumulator == ELEMENT_F32;

    return descriptor;
}

#define OPERAND_WORDS(operand)                                                                     \
    (operand).element, (operand).source, (operand).order, (operand).alignment, (operand).pitch,    \
        (operand).batch_stride

_Static_assert(sizeof(MatmulDescriptor) == 128, "a new field needs a word in the key");

MatmulKey matmul_key(const MatmulDescriptor *d)
{
    return (MatmulKey){{d->batch, d->rows, d->columns, d->depth, OPERAND_WORDS(d->left),
                        OPERAND_WORDS(d->right), d->accumulator, d->result, d->activation,
                        d->has_bias, d->has_addend, d->may_round_operands, d->lanes, d->policy,
                        d->workspace_limit}};
}

bool matmul_key_equal(const MatmulKey *a, const MatmulKey *b)
{
    return memcmp(a->words, b->words, sizeof a->words) == 0;
}

static bool fits_half(Element element)
{
    return element == ELEMENT_I16 ||
           (element_is(element, CLASS_LOGICAL) && element_bits(element) <= 8);
}

bool matmul_can_pair(const MatmulDescriptor *d)
{
    return fits_half(d->left.element) && fits_half(d->right.element) &&
           (d->accumulator == ELEMENT_I32 || d->accumulator == ELEMENT_U32);
}

#include "matmul/descriptor.h"

#include <string.h>

static void normalize_operand(MatmulOperand *operand, int64_t batch)
{
    if (operand->source != OPERAND_STORED)
        operand->pitch = operand->alignment = 0;
    if (operand->source != OPERAND_STORED || batch == 1)
        operand->batch_stride = 0;
}

MatmulDescriptor matmul_normalize(MatmulDescriptor descriptor)
{
    normalize_operand(&descriptor.left, descriptor.batch);
    normalize_operand(&descriptor.right, descriptor.batch);
    if (descriptor.activation > ACTIVATION_RELU)
        descriptor.has_bias = descriptor.has_addend = false;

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
                        d->has_bias, d->has_addend, d->lanes, d->policy, d->workspace_limit}};
}

bool matmul_key_equal(const MatmulKey *a, const MatmulKey *b)
{
    return memcmp(a->words, b->words, sizeof a->words) == 0;
}

bool matmul_is_plain(const MatmulDescriptor *d)
{
    return d->left.source == OPERAND_STORED && d->right.source == OPERAND_STORED &&
           d->activation <= ACTIVATION_RELU;
}

/* All that a plan may depend on, of one contraction:
 *
 *   result[b, i, j] = activation(sum over k of left[b, i, k] * right[b, k, j] + bias[j] + addend)
 *
 * The result and the addend are dense and row-major, so a column-major library computes the
 * transposed product, with the operands exchanged. Addresses belong to a call, not to a plan. */
#ifndef PLAIT_MATMUL_DESCRIPTOR_H
#define PLAIT_MATMUL_DESCRIPTOR_H

#include "ir/type.h"

typedef enum OperandSource {
    OPERAND_STORED,   /* a strided matrix at a fixed place, as a library takes it */
    OPERAND_VIEWED,   /* read from memory, contiguous along `order`, but not so regularly */
    OPERAND_WINDOWED, /* read from memory, at even steps within each run of the depth */
    OPERAND_DERIVED,  /* gathered, padded or lightly computed */
    OPERAND_COSTLY,   /* each element should be computed just once */
} OperandSource;

/* Which way an operand's memory runs, or most of what it is computed from. */
typedef enum OperandOrder {
    ORDER_ACROSS, /* along the left's rows or the right's columns, or along nothing */
    ORDER_ALONG_DEPTH,
} OperandOrder;

typedef struct MatmulOperand {
    Element element; /* before each is converted to the accumulator's */
    OperandSource source;
    OperandOrder order;
    /* Of a stored operand: a power of two that divides its address, and its strides in elements. */
    int alignment;
    int64_t pitch; /* of a windowed operand too: its step within a run */
    union {
        int64_t batch_stride;
        int64_t run; /* of a windowed operand; it divides the depth */
    };
} MatmulOperand;

typedef enum MatmulActivation {
    ACTIVATION_NONE,
    ACTIVATION_RELU,
    ACTIVATION_OTHER,
} MatmulActivation;

typedef enum MatmulPolicy {
    POLICY_FASTEST,
    /* No library. A generated kernel scales, adds to and stores the sums as its own site needs, so
     * sites that differ only in that share a plan. */
    POLICY_GENERATED,
} MatmulPolicy;

typedef struct MatmulDescriptor {
    int64_t batch, rows, columns, depth;
    MatmulOperand left, right;
    Element accumulator, result; /* the bias and the addend have the result's element */
    MatmulActivation activation;
    bool has_bias, has_addend;
    bool may_round_operands; /* a library may cut f32 operands to 10 bits of fraction */
    int lanes;               /* of the kernel's vectors, which its widest element decides */
    MatmulPolicy policy;
    int64_t workspace_limit; /* in bytes */
} MatmulDescriptor;

/* Zeroes what cannot matter, so that equal problems have equal descriptors. What no library could
 * compute gets POLICY_GENERATED. */
MatmulDescriptor matmul_normalize(MatmulDescriptor descriptor);

/* Every field, free of padding: what is hashed, compared and stored. */
enum { MATMUL_KEY_WORDS = 25 };

typedef struct MatmulKey {
    int64_t words[MATMUL_KEY_WORDS];
} MatmulKey;

MatmulKey matmul_key(const MatmulDescriptor *descriptor);
bool matmul_key_equal(const MatmulKey *a, const MatmulKey *b);

/* Whether its factors fit 16 signed bits, and its sums have 32. */
bool matmul_can_pair(const MatmulDescriptor *descriptor);

#endif

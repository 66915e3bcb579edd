/* The operations, each declared once in ops.def. */
#ifndef PLAIT_IR_OP_H
#define PLAIT_IR_OP_H

#include <stdbool.h>
#include <stddef.h>

typedef enum Op {
#define OP(id, ...) OP_##id,
#include "ir/ops.def"
#undef OP
    OP_COUNT
} Op;

typedef enum Trait {
    TRAIT_ELEMENTWISE = 1 << 0, /* select's predicate and clamp's bounds may be scalars */
    TRAIT_COMMUTES = 1 << 1,
    TRAIT_COSTLY = 1 << 2, /* many instructions for each element */
    TRAIT_VIEW = 1 << 3,   /* each result element is a copy of one operand element */
    TRAIT_EFFECT = 1 << 4, /* may be observed other than through its results */
    TRAIT_COLLECTIVE = 1 << 5,
} Trait;

enum { VARIADIC = -1 };

typedef struct OpInfo {
    const char *name;
    int operand_count;
    unsigned classes, traits;
} OpInfo;

const OpInfo *op_info(Op op);
const char *op_name(Op op);
bool op_has(Op op, unsigned traits);

/* By full name, such as `stablehlo.add`; OP_COUNT if there is none. */
Op op_named(const char *name, size_t length);

/* The values of enumerated attributes. */
typedef enum Direction {
    DIRECTION_EQ,
    DIRECTION_NE,
    DIRECTION_GE,
    DIRECTION_GT,
    DIRECTION_LE,
    DIRECTION_LT,
} Direction;

typedef enum CompareType {
    COMPARE_NOTYPE,
    COMPARE_FLOAT,
    COMPARE_TOTALORDER,
    COMPARE_SIGNED,
    COMPARE_UNSIGNED,
} CompareType;

typedef enum Precision { PRECISION_DEFAULT, PRECISION_HIGH, PRECISION_HIGHEST } Precision;
typedef enum FftType { FFT_FFT, FFT_IFFT, FFT_RFFT, FFT_IRFFT } FftType;
typedef enum Transpose { TRANSPOSE_NONE = 1, TRANSPOSE_PLAIN, TRANSPOSE_ADJOINT } Transpose;
typedef enum RngDistribution { RNG_UNIFORM = 1, RNG_NORMAL } RngDistribution;
typedef enum RngAlgorithm { RNG_DEFAULT, RNG_THREE_FRY, RNG_PHILOX } RngAlgorithm;

#endif

/* LAPACK calls on matrices so small that the call would cost more than the arithmetic. */
#ifndef PLAIT_IR_LINALG_H
#define PLAIT_IR_LINALG_H

#include "ir/graph.h"

enum { LARGEST_SMALL_MATRIX = 8 };

typedef enum LinalgKind { LINALG_LU, LINALG_CHOLESKY, LINALG_SOLVE } LinalgKind;

/* Matrices are column-major, as LAPACK has them. */
typedef struct SmallLinalg {
    LinalgKind kind;
    int64_t batch;
    int64_t rows, columns; /* of the first result */
    bool is_lower;
    /* Of a triangular solve. */
    bool is_left, transposes, has_unit_diagonal;
} SmallLinalg;

/* Whether a flattened foreign call is a well-formed real getrf, potrf or trsm of that size. */
bool small_linalg_of(const Node *node, SmallLinalg *linalg);

#endif

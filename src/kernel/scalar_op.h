/* An elementwise operation on single elements: the arithmetic that kernels are made of. */
#ifndef PLAIT_KERNEL_SCALAR_OP_H
#define PLAIT_KERNEL_SCALAR_OP_H

#include "ir/graph.h"

typedef struct ScalarOp {
    Op op;               /* elementwise, or a bitcast between equal widths */
    Direction direction; /* compare */
    bool total_order;    /* compare */
    bool in_pairs;       /* multiply: two signed halves each, whose products are added */
    int exponent_bits, mantissa_bits; /* reduce_precision */
} ScalarOp;

ScalarOp scalar_op_of(const Node *node);
bool scalar_op_equal(ScalarOp a, ScalarOp b);

/* Whether kernels can load, hold and store this element. */
bool scalar_element_supported(Element element);

/* Whether kernels can apply `op` to operands of this element (for select, the chosen ones). */
bool scalar_op_supported(Op op, Element operand);

/* Whether the node has an f64 among its operands and results, or in its regions. */
bool uses_f64(const Node *node);

/* The width of a lane that holds this element: 8 for 64-bit elements and 4 for all others, which
 * are widened when loaded. A bool takes the width of the kernel's widest lanes. */
int scalar_register_bytes(Element element);

#endif

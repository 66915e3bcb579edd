/* The dialect for CPUs: C with the vector extensions of gcc and clang.
 *
 * A lane has 32 or 64 bits. A narrower integer is held extended, and a narrower float as the f32 of
 * equal value. A scalar bool is 0 or 1; a vector of bools is a mask whose lanes are 0 or -1. The
 * vectors of a packed kernel have lanes of 8 or 16 bits instead.
 *
 * The GPU dialects print their arithmetic through this too, so that all have the same results. */
#ifndef PLAIT_EMIT_C_DIALECT_H
#define PLAIT_EMIT_C_DIALECT_H

#include "emit/helpers.h"
#include "emit/printer.h"

typedef struct CPrinter {
    Printer base;
    int mask_width;
    bool has_scalar_helpers; /* on a GPU, every helper is for scalars */
    bool has_streamed;
    bool exposes_halves; /* some f16 leaves with its own bits, so a signalling NaN must stay one */
} CPrinter;

typedef struct CValue {
    CType type;
    const char *text;
} CValue;

/* expression.c: building expressions */

/* How an element is held, in a vector or alone. */
CType c_type(const CPrinter *p, Element element, bool is_vector);
CType c_with(CType type, char letter, int width);
/* The width of the lanes that hold narrow integers, in values shaped like `type`. */
int c_least_width(const CPrinter *p, CType type);
const char *c_type_name(CPrinter *p, CType type);
CValue c_value(const CPrinter *p, const Instr *instr);
CValue c_printf(CPrinter *p, CType type, const char *format, ...) PRINTF_LIKE(3, 4);

/* Fills the placeholders of helpers.h from `type`, and $0, $1 and $2 from `operands`. */
CValue c_pattern(CPrinter *p, CType type, const char *pattern, const CValue *operands);

/* A pattern of one operand, filled from its type, whose result has lanes of the given kind. */
CValue c_map(CPrinter *p, CValue a, char letter, int width, const char *pattern);

/* Like c_pattern and c_map, for patterns that need vectors. Scalars go through the smallest one,
 * which is also what gives them the same bits. */
CValue c_vector_pattern(CPrinter *p, const char *pattern, const CValue *operands, int count);
CValue c_vector_map(CPrinter *p, CValue a, char letter, const char *pattern);

/* Gives `a` a name, so that it can be used more than once. */
CValue c_named(CPrinter *p, CValue a);
CValue c_splat(CPrinter *p, CValue scalar, int lanes);

/* C's conversion, lane by lane, and the same bits as another type. */
CValue c_cast(CPrinter *p, CValue a, char letter, int width);
CValue c_bitcast(CPrinter *p, CValue a, char letter);

/* The bool that a C comparison gives, and a choice by one. */
CValue c_compare(CPrinter *p, CValue a, const char *relation, CValue b);
CValue c_select(CPrinter *p, CValue condition, CValue a, CValue b);

const char *c_float_literal(CPrinter *p, double value, int width);

/* convert.c: between elements, and between their held and stored forms */

CValue c_constant(CPrinter *p, Element element, uint64_t bits);
CValue c_convert(CPrinter *p, CValue a, Element from, Element to);

/* Brings a result back into the element's range and precision. */
CValue c_normalize(CPrinter *p, CValue a, Element element);

/* The stored bits, in the low end of an unsigned lane. */
CValue c_encode(CPrinter *p, CValue a, Element element);
CValue c_decode(CPrinter *p, CValue bits, Element element);

/* Whether some f16 leaves the block with its own bits. */
bool c_exposes_halves(Block block);

/* apply.c */
CValue c_apply(CPrinter *p, const Instr *instr);

/* index.c */

bool c_varies_by_lane(const CPrinter *p, const Index *index);

/* A signed vector, of 32-bit lanes if the bounds allow. */
CValue c_vector_index(CPrinter *p, const Index *index);

/* The mask of the lanes where the index is not negative, in a packed kernel. */
CValue c_packed_test(CPrinter *p, const Index *index);

/* An expression for each lane. */
const char **c_lane_indices(CPrinter *p, const Index *index);

/* unused.c */
const char *c_without_unused(const CPrinter *p, const char *function);

/* memory.c */

void c_declare_buffer(CPrinter *p, const KernelBuffer *buffer);
CValue c_load(CPrinter *p, const Instr *load);
void c_store(CPrinter *p, const Instr *store);
void c_prefetch(CPrinter *p, const Instr *prefetch);

#endif

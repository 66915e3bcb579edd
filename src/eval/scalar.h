/* Arithmetic on single elements. Each is widened exactly, worked on, and rounded or wrapped once.
 */
#ifndef PLAIT_EVAL_SCALAR_H
#define PLAIT_EVAL_SCALAR_H

#include "ir/graph.h"
#include "math/math.h"

#include <complex.h>
#include <math.h>
#include <string.h>

/* glibc defines these for gcc only. */
#ifndef CMPLX
#define CMPLXF(x, y) __builtin_complex((float)(x), (float)(y))
#define CMPLX(x, y) __builtin_complex((double)(x), (double)(y))
#define CMPLXL(x, y) __builtin_complex((long double)(x), (long double)(y))
#endif

typedef double complex Complex;

/* An element in the widest type of its class; also room for any element in its own type. */
typedef union Scalar {
    int64_t integer; /* bools too; an unsigned integer is extended with zeros */
    double real;
    Complex pair;
} Scalar;

/* The element whose memory is a Scalar's. */
static inline Element element_widest(Element element)
{
    return element_is(element, CLASS_COMPLEX) ? ELEMENT_C128
           : element_is(element, CLASS_FLOAT) ? ELEMENT_F64
                                              : ELEMENT_I64;
}

/* A memcpy whose common sizes compile to one move. */
static inline void copy_element(void *destination, const void *source, int size)
{
    switch (size) {
    case 1: memcpy(destination, source, 1); break;
    case 2: memcpy(destination, source, 2); break;
    case 4: memcpy(destination, source, 4); break;
    case 8: memcpy(destination, source, 8); break;
    default: memcpy(destination, source, 16); break;
    }
}

/* The schoolbook products. C's own would turn some NaNs back into infinities. */
static inline Complex complex_product(Complex a, Complex b)
{
    return CMPLX(creal(a) * creal(b) - cimag(a) * cimag(b),
                 creal(a) * cimag(b) + cimag(a) * creal(b));
}

static inline float complex complex_product_f32(float complex a, float complex b)
{
    return CMPLXF(crealf(a) * crealf(b) - cimagf(a) * cimagf(b),
                  crealf(a) * cimagf(b) + cimagf(a) * crealf(b));
}

Scalar scalar_load(Element element, const void *source);
void scalar_store(Element element, void *destination, Scalar value);

/* A value that, stored as `to`, is `value` converted. */
Scalar scalar_convert(Element from, Element to, Scalar value);

/* An elementwise operation, with its types and attributes looked up once. */
typedef struct Formula {
    Op op;
    Element operand, result; /* for select, `operand` is that of the choices */
    bool is_real, is_complex, is_signed;
    int operand_count, bits, result_bytes;
    Direction direction;
    bool total_order;
    bool is_fused; /* a complex product rounds twice in each part, not three times */
    int exponent_bits, mantissa_bits;
    /* What kernels call for this operation and element, if they are to be matched. */
    MathF32 *kernel_f32;
    MathF64 *kernel_f64;
} Formula;

/* Whether each element of the result comes from the operands' elements at the same place. */
bool has_formula(const Node *node);
Formula formula_of(const Node *node, const Target *match_kernels);
Formula formula_for(Op op, int operand_count, Element operand, Element result);

/* On elements in memory. `result` may be one of the operands. */
void formula_apply(const Formula *formula, void *result, const void *const *operands);

/* On `count` elements, moving each of `operands` on by its step in bytes. Only an operand of a
 * select or a clamp may stand still. The oracle takes no short cuts. */
void formula_map(const Formula *formula, void *result, const void **operands, const int *steps,
                 int64_t count, bool takes_short_cuts);

/* The arithmetic of each class, on the operands x[0], x[1] and x[2]. */
Scalar integer_formula(const Formula *formula, const Scalar *x);
Scalar real_formula(const Formula *formula, const Scalar *x);
Scalar complex_formula(const Formula *formula, const Scalar *x);

/* A float's place in the total order: +0 is 0, -0 is -1, and neighbours are one apart. */
int64_t float_ordinal(Element element, const void *source);
void float_next_after(Element element, void *result, const void *from, const void *toward);
void float_reduce_precision(const Formula *formula, void *result, const void *source);

#endif

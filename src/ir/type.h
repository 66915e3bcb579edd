/* The types of values: tensors with static shapes, tokens and tuples. */
#ifndef PLAIT_IR_TYPE_H
#define PLAIT_IR_TYPE_H

#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>

enum { MAX_RANK = 32 };

/* Bounds the product of a tensor's nonzero extents, so that index arithmetic cannot overflow. */
#define MAX_ELEMENTS (INT64_C(1) << 48)

typedef enum ElementClass {
    CLASS_BOOL = 1 << 0,
    CLASS_SIGNED = 1 << 1,
    CLASS_UNSIGNED = 1 << 2,
    CLASS_FLOAT = 1 << 3,
    CLASS_COMPLEX = 1 << 4,
    CLASS_TOKEN = 1 << 5,
    CLASS_TUPLE = 1 << 6,
    CLASS_INTEGER = CLASS_SIGNED | CLASS_UNSIGNED,
    CLASS_LOGICAL = CLASS_BOOL | CLASS_INTEGER,
    CLASS_INEXACT = CLASS_FLOAT | CLASS_COMPLEX,
    CLASS_NUMBER = CLASS_INTEGER | CLASS_INEXACT,
    CLASS_TENSOR = CLASS_BOOL | CLASS_NUMBER,
    CLASS_ANY = CLASS_TENSOR | CLASS_TOKEN | CLASS_TUPLE,
} ElementClass;

typedef enum Element {
#define ELEMENT(id, ...) ELEMENT_##id,
#include "ir/elements.def"
#undef ELEMENT
    ELEMENT_COUNT
} Element;

const char *element_name(Element element);
bool element_is(Element element, unsigned classes);
int element_bits(Element element);
int element_bytes(Element element);

/* The element of a complex number's parts; any other element is its own part. */
static inline Element element_part(Element element)
{
    return element == ELEMENT_C64 ? ELEMENT_F32 : element == ELEMENT_C128 ? ELEMENT_F64 : element;
}

/* Passed by value; `dims` and `members` are immutable and shared. Tokens and tuples have rank 0. */
typedef struct Type {
    Element element;
    int rank;
    const int64_t *dims;
    int member_count;
    const struct Type *members;
} Type;

/* Copies `dims`. */
Type type_tensor(Arena *arena, Element element, int rank, const int64_t *dims);
Type type_scalar(Element element);
Type type_with_element(Type type, Element element);

/* The product of the extents from axis `first` up to but not including `last`. */
int64_t type_span(Type type, int first, int last);

int64_t type_count(Type type);
int64_t type_bytes(Type type);
bool type_same_shape(Type a, Type b);
bool type_equal(Type a, Type b);
uint64_t type_hash(uint64_t seed, Type type);

/* As StableHLO writes it: `tensor<2x3xf32>`. */
void type_print(Text *text, Type type);
const char *type_string(Arena *arena, Type type);

#endif

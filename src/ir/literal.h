/* Constant tensors, and single elements in memory. */
#ifndef PLAIT_IR_LITERAL_H
#define PLAIT_IR_LITERAL_H

#include "ir/type.h"

/* Row-major and immutable. A splat stores one element for all. */
typedef struct Literal {
    Type type;
    bool splat;
    const void *data;
} Literal;

/* Wraps `data` without copying, as a splat if its elements all have the same bits. */
Literal literal_of(Type type, const void *data);

/* The element at a row-major position. */
const void *literal_at(const Literal *literal, int64_t position);

bool literal_equal(const Literal *a, const Literal *b);
uint64_t literal_hash(uint64_t seed, const Literal *literal);

/* Writes every element, type_bytes(literal->type) in all. */
void literal_expand(const Literal *literal, void *destination);

/* The stored bits of an element of at most 8 bytes. */
uint64_t load_bits(Element element, const void *source);
void store_bits(Element element, void *destination, uint64_t bits);

/* For bools and integers; a store wraps. */
int64_t load_integer(Element element, const void *source);
void store_integer(Element element, void *destination, int64_t value);

/* For real floats; a store rounds once, to nearest even. */
double load_float(Element element, const void *source);
void store_float(Element element, void *destination, double value);

#endif

/* The small functions, constants and types that generated C calls on.
 *
 * They are written once, in the .inc files of src/math/ and src/emit/, as C with placeholders:
 *
 *   tWxN         in a name, a type such as f32x8: t is f, i or u, W the width and N the lanes.
 *                Any of the three may be spelled out, and a scalar has no xN.
 *   WIDTH LANES  W and N as numbers
 *   EACH(a[K])   a[0], a[1] and so on, for each lane
 *
 * A name gets the most specific definition that fits its last type, and among equals the one for
 * the most capable instruction set. A definition starts in the first column and ends where its
 * braces close; comments and directives between definitions are passed over.
 *
 * A GPU has only scalars. A name that has no definition for scalars there takes the one for
 * vectors, as if of one lane. */
#ifndef PLAIT_EMIT_HELPERS_H
#define PLAIT_EMIT_HELPERS_H

#include "emit/emit.h"

typedef struct CType {
    char letter;
    int width;
    int lanes; /* 1 for a scalar */
} CType;

/* Fills in the placeholders. */
void helpers_expand(Text *text, const char *pattern, size_t length, CType type);

/* Adds to `source` the definition of each helper that `code` names, after those that it needs. */
void helpers_collect(KernelSource *source, Arena *arena, const char *code, const Target *target);

#endif

/* NumPy's .npy format. Both functions run under the guard of their arena. */
#ifndef PLAIT_READ_NPY_H
#define PLAIT_READ_NPY_H

#include "ir/type.h"

/* Dense, row-major and little-endian. */
typedef struct HostArray {
    Type type;
    void *data;
} HostArray;

/* Reads any version, order and byte order. NumPy stores the types that it lacks (bf16, 8-bit floats
 * and 4-bit integers) as plain bytes; those are taken as `expected`, if that is such a type and has
 * their size. */
Status read_npy(Arena *arena, const char *name, const void *bytes, size_t size, Element expected,
                HostArray *array, Error *error);

/* Appends the whole file. */
void write_npy(Text *file, HostArray array);

#endif

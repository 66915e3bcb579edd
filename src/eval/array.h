/* Dense row-major tensors, and strided views for moving their elements about. */
#ifndef PLAIT_EVAL_ARRAY_H
#define PLAIT_EVAL_ARRAY_H

#include "eval/scalar.h"
#include "eval/storage.h"

typedef struct Array {
    Type type;
    int size; /* of an element */
    char *data;
    Storage *storage;
} Array;

static inline Array array_in(Storage *storage, Type type)
{
    return (Array){type, element_bytes(type.element), storage->data, storage};
}

static inline char *array_at(Array array, int64_t position)
{
    return array.data + position * array.size;
}

/* These make temporaries; the last three give the array itself when it would not change. */
Array array_create(Heap *heap, Type type);
Array array_convert(Heap *heap, Array array, Element element);

/* Axis d of the result is axis order[d] of `array`. */
Array array_transpose(Heap *heap, Array array, const int64_t *order);

/* Undoes array_transpose(order), on anything laid out like its result. */
Array array_untranspose(Heap *heap, Array array, const int64_t *order);

void array_fill(Array array, const void *element);

/* An element of an integer array, for use as an index. Values far out of any range are pulled in,
 * staying out of range, so that sums of a few cannot overflow. */
int64_t array_index(Array array, int64_t position);

/* The type that array_transpose would give. */
Type type_transposed(Heap *heap, Type type, const int64_t *order);

/* Where the elements of a box lie in an array, counted in elements. */
typedef struct View {
    int64_t offset, strides[MAX_RANK];
} View;

View view_dense(Type type);

static inline int64_t view_position(const View *view, int rank, const int64_t *index)
{
    int64_t position = view->offset;
    for (int d = 0; d < rank; d++)
        position += index[d] * view->strides[d];
    return position;
}

/* Steps to the next index in row-major order; after the last, returns to zero and gives false. */
static inline bool next_index(int rank, const int64_t *dims, int64_t *index)
{
    for (int d = rank - 1; d >= 0; d--) {
        if (++index[d] < dims[d])
            return true;
        index[d] = 0;
    }
    return false;
}

/* Copies a box with the extents of `box`. */
void array_copy(Type box, Array target, const View *to, Array source, const View *from);

/* Fills all of `target`. */
void array_read(Array target, Array source, const View *from);

#endif

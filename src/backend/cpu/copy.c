#include "backend/cpu/copy.h"

#include "base/arith.h"

#include <string.h>

enum { BYTES_PER_CYCLE = 8, PIECE_BYTES = 1 << 14, CYCLES_PER_ITEM = 2 };

typedef struct DenseCopy {
    char *to;
    const char *from;
    int64_t bytes;
} DenseCopy;

static void copy_pieces(const void *context, int thread, int64_t begin, int64_t end)
{
    (void)thread;
    const DenseCopy *copy = context;
    int64_t first = begin * PIECE_BYTES, last = min_i64(end * PIECE_BYTES, copy->bytes);
    memcpy(copy->to + first, copy->from + first, (size_t)(last - first));
}

void copy_bytes(ThreadPool *pool, void *to, const void *from, int64_t bytes)
{
    if (!bytes || to == from)
        return;
    if (bytes <= PIECE_BYTES)
        memcpy(to, from, (size_t)bytes);
    else
        thread_pool_run(pool, ceil_div(bytes, PIECE_BYTES), bytes / BYTES_PER_CYCLE, copy_pieces,
                        &(DenseCopy){to, from, bytes});
}

/* An array of items, each a run of elements that is contiguous in the source. The axes are the
 * remaining dimensions, merged where they can be, innermost first. */
typedef struct StridedCopy {
    char *to;
    const char *from;
    int64_t item_bytes;
    int axis_count;
    int64_t extents[MAX_RANK], strides[MAX_RANK];
} StridedCopy;

static void find_axes(StridedCopy *copy, const HostArray *array)
{
    copy->item_bytes = element_bytes(array->type.element);
    for (int d = array->type.rank - 1; d >= 0; d--) {
        int64_t extent = array->type.dims[d], stride = array->byte_strides[d];
        int inner = copy->axis_count - 1;
        if (extent == 1)
            continue;
        if (inner < 0 && stride == copy->item_bytes) {
            copy->item_bytes *= extent;
        } else if (inner >= 0 && stride == copy->strides[inner] * copy->extents[inner]) {
            copy->extents[inner] *= extent;
        } else {
            copy->extents[copy->axis_count] = extent;
            copy->strides[copy->axis_count++] = stride;
        }
    }
}

bool is_row_major(const HostArray *array)
{
    StridedCopy copy = {0};
    if (array->byte_strides)
        find_axes(&copy, array);
    return !copy.axis_count;
}

static inline void gather_sized(char *to, const char *from, int64_t stride, int64_t count,
                                int64_t size)
{
    for (int64_t at = 0; at < count; at++)
        memcpy(to + at * size, from + at * stride, (size_t)size);
}

/* A constant size turns the memcpy into one move. */
static void gather(char *to, const char *from, int64_t stride, int64_t count, int64_t size)
{
    switch (size) {
    case 1: gather_sized(to, from, stride, count, 1); break;
    case 2: gather_sized(to, from, stride, count, 2); break;
    case 4: gather_sized(to, from, stride, count, 4); break;
    case 8: gather_sized(to, from, stride, count, 8); break;
    default: gather_sized(to, from, stride, count, size);
    }
}

static void copy_items(const void *context, int thread, int64_t begin, int64_t end)
{
    (void)thread;
    const StridedCopy *copy = context;
    for (int64_t item = begin, count; item < end; item += count) {
        int64_t offset = 0, rest = item;
        for (int axis = 0; axis < copy->axis_count; axis++) {
            offset += rest % copy->extents[axis] * copy->strides[axis];
            rest /= copy->extents[axis];
        }
        count = min_i64(copy->extents[0] - item % copy->extents[0], end - item);
        gather(copy->to + item * copy->item_bytes, copy->from + offset, copy->strides[0], count,
               copy->item_bytes);
    }
}

void copy_array(ThreadPool *pool, void *to, const HostArray *from)
{
    int64_t bytes = type_bytes(from->type);
    StridedCopy copy = {.to = to, .from = from->data};
    if (bytes && from->byte_strides)
        find_axes(&copy, from);
    if (!copy.axis_count) {
        copy_bytes(pool, to, from->data, bytes);
        return;
    }
    int64_t items = bytes / copy.item_bytes;
    thread_pool_run(pool, items, items * CYCLES_PER_ITEM + bytes / BYTES_PER_CYCLE, copy_items,
                    &copy);
}

Status pack_if_strided(ThreadPool *pool, const Allocator *allocator, const HostArray *array,
                       void **packed, Error *error)
{
    size_t bytes = (size_t)type_bytes(array->type);
    *packed = NULL;
    if (!bytes || is_row_major(array))
        return OK;
    *packed = allocate_aligned(allocator, bytes, BUFFER_ALIGNMENT);
    if (!*packed)
        return fail(error, ERR_NO_MEMORY, "out of host memory moving %zu bytes", bytes);
    copy_array(pool, *packed, array);
    return OK;
}

/* The layout and the numbers of DLPack 1.1, as far as Plait uses them. They are stated here so that
 * building needs no header, and the tests hold them to the real one and to NumPy. */
#ifndef PLAIT_API_DLPACK_ABI_H
#define PLAIT_API_DLPACK_ABI_H

#include <stdint.h>

enum { DLPACK_MAJOR = 1, DLPACK_MINOR = 1 };

enum { DLPACK_HOST = 1, DLPACK_PINNED_BY_CUDA = 3, DLPACK_PINNED_BY_ROCM = 11 };

enum { DLPACK_READ_ONLY = 1 << 0, DLPACK_IS_COPIED = 1 << 1 };

enum {
    DLPACK_SIGNED = 0,
    DLPACK_UNSIGNED = 1,
    DLPACK_FLOAT = 2,
    DLPACK_BFLOAT = 4,
    DLPACK_COMPLEX = 5,
    DLPACK_BOOL = 6,
    DLPACK_F8E3M4 = 7,
    DLPACK_F8E4M3 = 8,
    DLPACK_F8E4M3B11FNUZ = 9,
    DLPACK_F8E4M3FN = 10,
    DLPACK_F8E4M3FNUZ = 11,
    DLPACK_F8E5M2 = 12,
    DLPACK_F8E5M2FNUZ = 13,
    DLPACK_F8E8M0FNU = 14,
};

typedef struct DLManagedTensorVersioned DlpackTensor;

struct DLManagedTensorVersioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(DlpackTensor *self); /* may be NULL */
    uint64_t flags;
    /* The rest may be read only if `major` is ours. */
    void *data;
    int32_t device_kind, device_number;
    int32_t rank;
    uint8_t element_code, element_bits;
    uint16_t lanes;
    int64_t *dims;
    int64_t *strides; /* in elements; NULL for row-major */
    uint64_t byte_offset;
};

#endif

/* A vendor's library, as an algorithm that plans may take. A device that has one gives it to its
 * executor's cache. Any function may be called from any thread. */
#ifndef PLAIT_MATMUL_LIBRARY_H
#define PLAIT_MATMUL_LIBRARY_H

#include "matmul/descriptor.h"

/* The library's own value for an algorithm, never a place in some list. It means the same in any
 * process that has this version of the library and this hardware. */
typedef struct LibraryAlgorithm {
    uint64_t words[8];
    int64_t workspace_bytes;
} LibraryAlgorithm;

enum { WORKSPACE_ALIGNMENT = 256 };

/* Device addresses; NULL for what the plan does not have. No other call has this workspace. */
typedef struct MatmulCall {
    const void *left, *right, *bias, *addend;
    void *result, *workspace;
} MatmulCall;

typedef struct MatmulLibrary {
    const char *name; /* with its version */
    void *handle;     /* outlives the cache */

    /* Gives up to `*count` algorithms for a descriptor, the likeliest first, and sets
     * `*count`. It gives none where the generated kernel is as good. */
    Status (*propose)(void *handle, const MatmulDescriptor *descriptor,
                      LibraryAlgorithm *algorithms, int *count, Error *error);

    /* Makes what all calls of one plan share, such as matrix layouts. */
    Status (*prepare)(void *handle, const MatmulDescriptor *descriptor,
                      const LibraryAlgorithm *algorithm, void **prepared, Error *error);
    void (*discard)(void *handle, void *prepared);

    /* Ordered with the device's launches. Calls may overlap, so addresses go in storage of the
     * call's own and never into `prepared`. */
    Status (*multiply)(void *handle, const void *prepared, const MatmulCall *call, Error *error);
} MatmulLibrary;

#endif

/* Inside NCCL's double. */
#ifndef PLAIT_TESTS_CUDA_NCCL_DOUBLE_H
#define PLAIT_TESTS_CUDA_NCCL_DOUBLE_H

#include "double.h"

#include <nccl.h>

enum { MOST_RANKS = 16, MOST_CALLS = 512 };

typedef enum Kind { ALL_GATHER, ALL_REDUCE, REDUCE_SCATTER, BROADCAST, REDUCE, SEND, RECEIVE } Kind;

/* What all sides of a call must agree on. It starts each file. */
typedef struct Terms {
    long kind, count, type, operation, root;
} Terms;

typedef struct Call {
    Terms terms;
    const void *input;
    void *output;
    int peer;
    long number;
} Call;

typedef struct Group {
    ncclComm_t comm;
    bool is_published;
    int count;
    Call calls[MOST_CALLS];
} Group;

struct ncclComm {
    Object object;
    ncclUniqueId folder;
    int rank, size;
    bool is_blocking, is_joining, is_in_progress, is_finalized;
    int unfinished; /* groups that start with a collective */
    long collectives, sent[MOST_RANKS], received[MOST_RANKS];
    Group group;
    CUstream stream;
};

extern bool is_nccl_stalled;

/* nccl_moves.c */

const char *path_of(ncclComm_t comm, const char *kind, int rank, int peer, long number);
void publish(const char *path, Terms terms, const void *data, size_t bytes);
bool all_have(ncclComm_t comm, const char *kind, long number);
Work run_group;

#endif

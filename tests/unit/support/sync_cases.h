/* Small schedules whose verdicts have been worked out by counting writers and readers. */
#ifndef PLAIT_TESTS_SYNC_CASES_H
#define PLAIT_TESTS_SYNC_CASES_H

#include "support/hand_graph.h"

/* The verdict and the counts are of all reads of the tensors whose names start with `p`. */
typedef struct SyncCase {
    const char *name;
    void (*build)(plait_graph *graph, int variant);
    int variant;
    Verdict verdict;
    int foreign, reads;
    int barriers; /* within kernels */
} SyncCase;

extern const SyncCase sync_cases[];
extern const int sync_case_count;

/* P is [4, 1] and C is [4, 3], each merged onto thread.x. The variant is P's memory type. */
void build_merged_broadcast(plait_graph *graph, int variant);

#endif

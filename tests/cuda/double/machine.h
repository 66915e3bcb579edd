/* What a kernel that was compiled for the host shares with the double that runs it. It is both C
 * and C++, and includes nothing. */
#ifndef PLAIT_TESTS_CUDA_MACHINE_H
#define PLAIT_TESTS_CUDA_MACHINE_H

enum { MOST_PARAMETERS = 512 };

typedef struct Triple {
    unsigned x, y, z;
} Triple;

typedef struct Range {
    unsigned long start, bytes;
} Range;

typedef struct Machine {
    Triple thread, block, threads, blocks;
    unsigned char *shared_memory;
    /* An access within `region` must lie in one of `ranges`. */
    Range region, ranges[MOST_PARAMETERS + 1];
    int range_count;
    int (*barrier)(int line, int vote); /* gives whether any thread has voted */
    unsigned long long (*shuffle)(int line, unsigned mask, unsigned long long value, int distance);
    void (*sleep)(void);
    void (*fault)(const char *what);
} Machine;

typedef struct KernelRecord {
    const char *name;
    void (*call)(void *const *arguments);
    int parameter_count, most_threads, least_blocks;
} KernelRecord;

#endif

/* What this machine allows, for the roofline: prints the multiply-add rate in f32 and then, for
 * each size in bytes on the command line, how fast all cores can read an array of that size. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef __AVX512F__
enum { VECTOR_BYTES = 64 };
#elif defined __AVX__
enum { VECTOR_BYTES = 32 };
#else
enum { VECTOR_BYTES = 16 };
#endif

enum { CHAINS = 12, STEPS = 1 << 22, BYTES_PER_TRIAL = 1 << 29, TRIALS = 15, MOST_THREADS = 1024 };

typedef float Vector __attribute__((vector_size(VECTOR_BYTES)));

typedef struct Share {
    const Vector *data; /* NULL for arithmetic */
    long count, passes;
    volatile float sink;
    int core;
} Share;

static void *work(void *context)
{
    Share *share = context;
    /* Threads this short-lived might otherwise all stay on their parent's core. */
    cpu_set_t own;
    CPU_ZERO(&own);
    CPU_SET(share->core, &own);
    sched_setaffinity(0, sizeof own, &own);
    Vector sums[CHAINS], factor = (Vector){0} + share->sink;
#pragma GCC unroll 12
    for (int c = 0; c < CHAINS; c++)
        sums[c] = factor + (float)c;
    for (long step = 0; !share->data && step < STEPS; step++)
#pragma GCC unroll 12
        for (int c = 0; c < CHAINS; c++)
            sums[c] = sums[c] * factor + factor;
    for (long pass = 0; share->data && pass < share->passes; pass++)
        for (long at = 0; at < share->count; at += CHAINS)
#pragma GCC unroll 12
            for (int c = 0; c < CHAINS; c++)
                sums[c] += share->data[at + c];
#pragma GCC unroll 12
    for (int c = 0; c < CHAINS; c++)
        share->sink += sums[c][0] * 0;
    return NULL;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Each thread takes the next `share.count` vectors. */
static double best_seconds(const cpu_set_t *allowed, Share share)
{
    int threads = CPU_COUNT(allowed);
    static pthread_t ids[MOST_THREADS];
    static Share shares[MOST_THREADS];
    double best = 1e9;
    for (int trial = 0; trial < TRIALS; trial++) {
        double start = now();
        for (int t = 0, core = 0; t < threads; t++, core++) {
            while (!CPU_ISSET(core, allowed))
                core++;
            shares[t] = (Share){share.data ? share.data + t * share.count : NULL, share.count,
                                share.passes, 0.5F, core};
            if (pthread_create(&ids[t], NULL, work, &shares[t]))
                abort();
        }
        for (int t = 0; t < threads; t++)
            pthread_join(ids[t], NULL);
        double seconds = now() - start;
        best = seconds < best ? seconds : best;
    }
    return best;
}

int main(int argc, char **argv)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed))
        return 1;
    int threads = CPU_COUNT(&allowed);
    printf("%g\n",
           0.5 * VECTOR_BYTES * CHAINS * STEPS * threads / best_seconds(&allowed, (Share){0}));
    for (int at = 1; at < argc; at++) {
        long count = (strtol(argv[at], NULL, 10) / VECTOR_BYTES / threads / CHAINS + 1) * CHAINS;
        size_t bytes = (size_t)count * VECTOR_BYTES * (size_t)threads;
        Vector *data = aligned_alloc(VECTOR_BYTES, bytes);
        if (!data)
            return 1;
        long passes = BYTES_PER_TRIAL / (long)bytes + 1;
        Share share = {memset(data, 0x3c, bytes), count, passes, 0, 0};
        printf("%g\n", (double)bytes * (double)passes / best_seconds(&allowed, share));
        free(data);
    }
    return 0;
}

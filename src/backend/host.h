/* The host's threads, clock and floating-point mode, as the runtime and back ends need them. */
#ifndef PLAIT_BACKEND_HOST_H
#define PLAIT_BACKEND_HOST_H

#include "base/status.h"

#include <fenv.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The thread takes no asynchronous signal, which leaves those to the host's own threads. */
Status host_start_thread(pthread_t *thread, const char *name, void *(*body)(void *), void *context,
                         Error *error);

/* Monotonic. */
int64_t host_nanoseconds(void);

/* One turn of a loop that spins. */
static inline void host_pause(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* The cores that affinity and the cgroup quota allow. */
int host_core_count(void);

/* The same, for one of several processes that divide the host's cores; it may be 0. */
int host_core_share(int processes);

/* The tightest CPU quota, in whole cores, from the cgroup `group` up to the hierarchy mounted at
 * `root`; INT_MAX if there is none. */
int host_cgroup_cores(const char *root, const char *group);

/* Reads the start of a small file such as those of /proc, as a string; empty if it cannot. */
PRINTF_LIKE(3, 4) void host_read_line(char *line, size_t size, const char *path_format, ...);

typedef struct FloatMode {
    bool was_default;
    unsigned flags;
    fenv_t saved;
} FloatMode;

/* Between these the thread rounds to nearest, keeps subnormals and traps nothing. */
void float_mode_enter(FloatMode *mode);
void float_mode_leave(const FloatMode *mode);

#endif

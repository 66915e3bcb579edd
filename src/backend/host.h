/* The host's threads, clock and floating-point mode, as the runtime and back ends need them. */
#ifndef PLAIT_BACKEND_HOST_H
#define PLAIT_BACKEND_HOST_H

#include "base/status.h"

#include <fenv.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The thread has the default floating-point mode. It takes no asynchronous signal, which leaves
 * those to the host's own threads. */
Status host_start_thread(pthread_t *thread, const char *name, void *(*body)(void *), void *context,
                         Error *error);

/* A fork waits for every thread that is between these, so that the child finds no lock held and no
 * library half loaded. They may nest, and must not enclose the client's lock or a long wait. */
void host_defer_forks(void);
void host_allow_forks(void);

/* The forking thread's side of that, before and after. */
void host_begin_fork(void);
void host_end_fork(bool is_child);

/* ERR_NO_MEMORY for an error's number that tells of a shortage which may pass, else ERR_SYSTEM. */
Status host_status_of(int code);

/* After a failure: if the process is nearly out of address space or descriptors, puts that in front
 * of the message and fails with ERR_NO_MEMORY. */
Status host_check_resources(Error *error);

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

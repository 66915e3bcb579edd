#include "backend/host.h"

#include "base/arith.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

Status host_start_thread(pthread_t *thread, const char *name, void *(*body)(void *), void *context,
                         Error *error)
{
    sigset_t blocked, previous;
    sigfillset(&blocked);
    /* Faults must still reach the host's crash handler, and profilers must see the kernels. */
    const int open[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF};
    for (size_t at = 0; at < sizeof open / sizeof *open; at++)
        sigdelset(&blocked, open[at]);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    FloatMode mode;
    float_mode_enter(&mode);
    int code = pthread_create(thread, NULL, body, context);
    float_mode_leave(&mode);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (code)
        return fail(error, host_status_of(code), "cannot start a thread: %s", strerror(code));
    pthread_setname_np(*thread, name);
    return OK;
}

/* A fork concerns the whole process, so this cannot be a client's. */
static pthread_rwlock_t fork_gate = PTHREAD_RWLOCK_INITIALIZER;

void host_defer_forks(void)
{
    pthread_rwlock_rdlock(&fork_gate);
}

void host_allow_forks(void)
{
    pthread_rwlock_unlock(&fork_gate);
}

void host_begin_fork(void)
{
    pthread_rwlock_wrlock(&fork_gate);
}

void host_end_fork(bool is_child)
{
    if (is_child)
        pthread_rwlock_init(&fork_gate, NULL);
    else
        pthread_rwlock_unlock(&fork_gate);
}

Status host_status_of(int code)
{
    bool is_shortage = code == ENOMEM || code == EAGAIN || code == EMFILE || code == ENFILE;
    return is_shortage ? ERR_NO_MEMORY : ERR_SYSTEM;
}

Status host_check_resources(Error *error)
{
    enum { AMPLE_BYTES = 64 << 20 };
    void *room = mmap(NULL, AMPLE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED) {
        error_prefix(error, "out of memory: ");
        return error->status = ERR_NO_MEMORY;
    }
    munmap(room, AMPLE_BYTES);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        error_prefix(error, "out of file descriptors: ");
        return error->status = ERR_NO_MEMORY;
    }
    close(ends[0]);
    close(ends[1]);
    return OK;
}

int64_t host_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

void host_read_line(char *line, size_t size, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);
    line[0] = '\0';
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    line[max_i64(read(file, line, size - 1), 0)] = '\0';
    close(file);
}

/* An absent file, `max` and -1 all mean no limit. */
static int64_t quota_cores(const char *quota_text, const char *period_text)
{
    int64_t quota = strtoll(quota_text, NULL, 10), period = strtoll(period_text, NULL, 10);
    return quota > 0 && period > 0 ? ceil_div(quota, period) : INT_MAX;
}

int host_cgroup_cores(const char *root, const char *group)
{
    int64_t cores = INT_MAX;
    for (int length = (int)strcspn(group, "\n"); length >= 0; length--) {
        if (length && group[length] && !strchr("/\n", group[length]))
            continue;
        char quota[64], period[64];
        host_read_line(quota, sizeof quota, "%s%.*s/cpu.max", root, length, group);
        cores = min_i64(cores, quota_cores(quota, quota + strcspn(quota, " ")));
        host_read_line(quota, sizeof quota, "%s%.*s/cpu.cfs_quota_us", root, length, group);
        host_read_line(period, sizeof period, "%s%.*s/cpu.cfs_period_us", root, length, group);
        cores = min_i64(cores, quota_cores(quota, period));
    }
    return (int)cores;
}

static const char *text_after(const char *text, const char *marker)
{
    const char *found = strstr(text, marker);
    return found ? found + strlen(marker) : "";
}

int host_core_share(int processes)
{
    char groups[4096];
    host_read_line(groups, sizeof groups, "/proc/self/cgroup");
    int64_t cores = min_i64(sysconf(_SC_NPROCESSORS_ONLN),
                            host_cgroup_cores("/sys/fs/cgroup", text_after(groups, "0::")));
    cores = min_i64(cores,
                    host_cgroup_cores("/sys/fs/cgroup/cpu", text_after(groups, ":cpu,cpuacct:")));
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return (int)(cores / processes);
    return (int)min_i64(cores / processes, CPU_COUNT(&allowed));
}

int host_core_count(void)
{
    return (int)max_i64(host_core_share(1), 1);
}

/* Saving the whole environment costs more than a tiny program, so the usual case only reads the
 * control registers and, on leaving, puts back the exception flags. */
#if defined(__x86_64__)

enum { SSE_DEFAULT = 0x1f80, X87_DEFAULT = 0x37f, FLAG_BITS = 0x3f, X87_SHIFT = 16 };

/* The x87 has flags of its own, which arithmetic on long doubles raises. */
static unsigned read_flags(void)
{
    unsigned short x87;
    __asm__ volatile("fnstsw %0" : "=am"(x87));
    return __builtin_ia32_stmxcsr() | (x87 & (unsigned)FLAG_BITS) << X87_SHIFT;
}

static bool read_mode(unsigned *flags)
{
    unsigned short x87;
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    *flags = read_flags();
    return ((uint16_t)*flags & ~(unsigned)FLAG_BITS) == SSE_DEFAULT && x87 == X87_DEFAULT;
}

static void restore_flags(unsigned flags)
{
    unsigned changes = read_flags() ^ flags;
    if ((uint16_t)changes)
        __builtin_ia32_ldmxcsr((uint16_t)flags);
    if (changes >> X87_SHIFT) {
        struct {
            uint32_t control, status, rest[5];
        } x87;
        __asm__ volatile("fnstenv %0" : "=m"(x87));
        x87.status ^= changes >> X87_SHIFT;
        __asm__ volatile("fldenv %0" : : "m"(x87));
    }
}

#else

static bool read_mode(unsigned *flags)
{
    *flags = 0;
    return false;
}

static void restore_flags(unsigned flags)
{
    (void)flags;
}

#endif

void float_mode_enter(FloatMode *mode)
{
    mode->was_default = read_mode(&mode->flags);
    if (!mode->was_default) {
        fegetenv(&mode->saved);
        fesetenv(FE_DFL_ENV);
    }
}

void float_mode_leave(const FloatMode *mode)
{
    if (mode->was_default)
        restore_flags(mode->flags);
    else
        fesetenv(&mode->saved);
}

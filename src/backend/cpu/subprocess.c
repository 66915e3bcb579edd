/* Each process leads a group of its own, so that one signal reaches the assembler and the linker
 * too, and so that a Ctrl-C which the host chooses to survive does not fail its compile. */
#include "backend/cpu/subprocess.h"

#include "backend/host.h"
#include "base/cancel.h"
#include "base/text.h"
#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LIFELINE_DESCRIPTOR = 3, POLL_MILLISECONDS = 1, DYING_MILLISECONDS = 200 };

typedef struct Child {
    Subprocess given;
    const char *const *environment;
    pid_t id;     /* 0 unless running */
    int lifeline; /* the writing end of a pipe that the whole group holds open */
    int64_t deadline, traced_start;
} Child;

static const char *const *environment_for(Arena *arena, const char *folder)
{
    VEC(const char *) entries = {0};
    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, "TMPDIR=", strlen("TMPDIR=")) != 0)
            vec_push(arena, &entries, *entry);
    vec_push(arena, &entries, arena_printf(arena, "TMPDIR=%s", folder));
    vec_push(arena, &entries, NULL);
    return entries.items;
}

/* Gives 0 or an error's number. */
static int spawn(Child *child, int lifeline)
{
    /* The compiler waits for children of its own, so it must not inherit an ignored SIGCHLD. */
    sigset_t none, restored;
    sigemptyset(&none);
    sigemptyset(&restored);
    sigaddset(&restored, SIGCHLD);
    sigaddset(&restored, SIGPIPE);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &restored);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETPGROUP);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    int code = posix_spawn_file_actions_adddup2(&files, lifeline, LIFELINE_DESCRIPTOR);
    if (!code)
        code = posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!code)
        code = posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, child->given.log,
                                                O_WRONLY | O_CREAT, 0600);
    if (!code)
        code = posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    pid_t id = 0;
    if (!code)
        code = posix_spawn(&id, child->given.words[0], &files, &attributes,
                           (char *const *)child->given.words, (char *const *)child->environment);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    child->id = code ? 0 : id;
    return code;
}

/* The kernel then kills the group when the pipe's other end closes, as it does if the host dies. */
static void tie_to_host(int lifeline, pid_t group)
{
    if (fcntl(lifeline, F_SETOWN, -group) == 0 && fcntl(lifeline, F_SETSIG, SIGKILL) == 0)
        fcntl(lifeline, F_SETFL, O_ASYNC);
}

static Status start(Child *child, int patience_seconds, Error *error)
{
    int ends[2], code = pipe2(ends, O_CLOEXEC) == 0 ? 0 : errno;
    if (!code) {
        code = spawn(child, ends[0]);
        if (code)
            close(ends[1]);
        else
            tie_to_host(ends[0], child->id);
        close(ends[0]);
        child->lifeline = ends[1];
    }
    child->traced_start = trace_begin(child->given.tracer);
    child->deadline = host_nanoseconds() + patience_seconds * INT64_C(1000000000);
    if (!code)
        return OK;
    return fail(error, host_status_of(code), "cannot start the C compiler %s: %s",
                child->given.words[0], strerror(code));
}

static void forget(Child *child)
{
    trace_end(child->given.tracer, TRACK_C_COMPILER, child->traced_start, "C compiler", NULL, 0);
    close(child->lifeline);
    child->id = 0;
}

/* The pipe breaks once all of the group have died, and so can make no more files. */
static void stop(Child *child)
{
    kill(-child->id, SIGKILL);
    while (waitpid(child->id, NULL, 0) < 0 && errno == EINTR)
        continue;
    while (poll(&(struct pollfd){child->lifeline, 0, 0}, 1, DYING_MILLISECONDS) < 0 &&
           errno == EINTR)
        continue;
    forget(child);
}

static Status judge(const Subprocess *given, int outcome, Error *error)
{
    if (outcome == 0 && access(given->product, R_OK) == 0)
        return OK;
    char output[sizeof error->message];
    host_read_line(output, sizeof output, "%s", given->log);
    const char *program = given->words[0], *colon = output[0] ? ": " : "";
    if (WIFSIGNALED(outcome))
        return fail(error, ERR_SYSTEM, "the C compiler %s died of signal %d%s%s", program,
                    WTERMSIG(outcome), colon, output);
    if (outcome)
        return fail(error, ERR_SYSTEM, "the C compiler %s failed with status %d%s%s", program,
                    WEXITSTATUS(outcome), colon, output);
    return fail(error, ERR_SYSTEM, "the C compiler %s made no output%s%s", program, colon, output);
}

/* Forgets a process that has ended. If the host ignores SIGCHLD or reaps children itself, the exit
 * status is lost, and only the product tells how it went. */
static Status check_on(Child *child, int patience_seconds, Error *error)
{
    int outcome = 0;
    if (waitpid(child->id, &outcome, WNOHANG) != 0) {
        forget(child);
        return judge(&child->given, outcome, error);
    }
    if (host_nanoseconds() < child->deadline)
        return OK;
    return fail(error, ERR_SYSTEM,
                "the C compiler %s did not finish in %d s, and was killed; PLAIT_CC_TIMEOUT sets "
                "how long to wait",
                child->given.words[0], patience_seconds);
}

/* Polls, since no portable call waits for some of a process's children and not the host's. */
static Status supervise(Child *children, int count, int jobs, int patience_seconds,
                        Cancellation cancellation, Error *error)
{
    for (int started = 0, ended = 0; ended < count;) {
        if (is_cancelled(cancellation))
            return fail_cancelled(error);
        for (; started < count && started - ended < jobs; started++)
            TRY(start(&children[started], patience_seconds, error));
        poll(NULL, 0, POLL_MILLISECONDS);
        for (int at = 0; at < started; at++) {
            if (!children[at].id)
                continue;
            TRY(check_on(&children[at], patience_seconds, error));
            ended += !children[at].id;
        }
    }
    return OK;
}

Status subprocesses_run(Arena *arena, const Subprocess *all, int count, int jobs,
                        int patience_seconds, Error *error)
{
    Child *children = NEW_ARRAY(arena, Child, count);
    for (int at = 0; at < count; at++)
        children[at] = (Child){all[at], .environment = environment_for(arena, all[at].folder)};
    Status status =
        supervise(children, count, jobs, patience_seconds, arena_cancellation(arena), error);
    for (int at = 0; at < count; at++)
        if (children[at].id)
            stop(&children[at]);
    return status;
}

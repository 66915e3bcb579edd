#include "backend/cpu/c_compiler.h"

#include "backend/files.h"
#include "backend/host.h"
#include "emit/emit.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static bool is_program(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0;
}

static const char *find_program(Arena *arena, const char *name)
{
    if (strchr(name, '/'))
        return is_program(name) ? name : NULL;
    const char *folders = getenv("PATH");
    for (const char *at = folders ? folders : "/usr/bin:/bin"; *at; at += *at == ':') {
        int length = (int)strcspn(at, ":");
        const char *path = arena_printf(arena, "%.*s/%s", length, at, name);
        if (length && is_program(path))
            return path;
        at += length;
    }
    return NULL;
}

static const char *find_default(Arena *arena)
{
    static const char *const names[] = {"cc", "gcc", "clang"};
    const char *path = NULL;
    for (int at = 0; at < COUNT_OF(names) && !path; at++)
        path = find_program(arena, names[at]);
    return path;
}

/* The first word is the program's path, or NULL if it cannot be found. */
static void split_command(Arena *arena, const char *command, CCompiler *compiler)
{
    /* A whole command that names a file is a path with spaces in it. */
    const char *spaces = strchr(command, '/') && is_program(command) ? "" : " \t";
    const char *at = command + strspn(command, spaces);
    vec_push(arena, &compiler->words,
             find_program(arena, arena_string(arena, at, strcspn(at, spaces))));
    for (at += strcspn(at, spaces); *(at += strspn(at, spaces)); at += strcspn(at, spaces))
        vec_push(arena, &compiler->words, arena_string(arena, at, strcspn(at, spaces)));
}

/* Kernels borrow libm from the process, which saves the linker reading it. A host that loaded Plait
 * privately may have none in view. */
static bool process_has_libm(void)
{
    void *process = dlopen(NULL, RTLD_LAZY);
    bool found = process && dlsym(process, "fma");
    if (process)
        dlclose(process);
    return found;
}

static Digest digest_flags(Arena *arena, const CCompiler *compiler)
{
    Text text = {.arena = arena};
    text_printf(&text, "%s %d", PLAIT_VERSION_TEXT, compiler->links_libm);
    for (int at = 1; at < compiler->words.count; at++)
        text_printf(&text, "\n%s", compiler->words.items[at]);
    return digest_bytes(text.chars, text.length);
}

/* Asking for the version would cost a process, so the program's file stands for it. */
static Digest identify(Arena *arena, const char *program, Digest flags)
{
    struct stat file = {0};
    stat(program, &file);
    const char *text = arena_printf(arena, "%s %lld %lld %s", flags.hex, (long long)file.st_size,
                                    (long long)file.st_mtime, program);
    return digest_bytes(text, strlen(text));
}

/* These passes take a fifth of gcc's time, and find nothing in code that arrives optimized. Only
 * processors that run in order, as some ARM ones do, need their instructions scheduled. */
static void skip_idle_passes(Arena *arena, const Target *target, CCompiler *compiler)
{
    static const char *const flags[] = {"-fno-tree-bit-ccp", "-fno-tree-vrp", "-fno-tree-pta",
                                        "-fno-use-linker-plugin"};
    char path[PATH_MAX];
    if (!realpath(compiler->words.items[0], path) || !strstr(strrchr(path, '/'), "gcc"))
        return;
    for (int at = 0; at < COUNT_OF(flags); at++)
        vec_push(arena, &compiler->words, flags[at]);
    if (target->isa != ISA_NEON)
        vec_push(arena, &compiler->words, "-fno-schedule-insns2");
}

Status c_compiler_find(Arena *arena, const char *command, const Target *target, CCompiler *compiler,
                       Error *error)
{
    static const char *const output_flags[] = {"-fPIC", "-shared", "-nostdlib", "-pipe"};
    *compiler = (CCompiler){.links_libm = !process_has_libm(),
                            .patience_seconds = COMPILER_PATIENCE_SECONDS};
    if (command)
        split_command(arena, command, compiler);
    else
        vec_push(arena, &compiler->words, find_default(arena));
    for (const char *const *flag = emit_c_flags(target); *flag; flag++)
        vec_push(arena, &compiler->words, *flag);
    for (int at = 0; at < COUNT_OF(output_flags); at++)
        vec_push(arena, &compiler->words, output_flags[at]);
    compiler->flags = digest_flags(arena, compiler);
    const char *program = compiler->words.items[0];
    if (!program && command)
        return fail(error, ERR_SYSTEM, "PLAIT_CC: cannot find the C compiler '%s'", command);
    if (!program)
        return fail(error, ERR_SYSTEM,
                    "no C compiler: none of cc, gcc and clang is on the PATH, and PLAIT_CC names "
                    "no other");
    skip_idle_passes(arena, target, compiler);
    compiler->identity = identify(arena, program, compiler->flags);
    return OK;
}

typedef struct Process {
    VEC(const char *) words;
    const char *object, *log;
    pid_t id; /* 0 unless running */
    int64_t deadline;
    Tracer tracer;
    int64_t started; /* for the trace */
} Process;

static Process describe_process(Arena *arena, const CCompiler *compiler, const char *stem)
{
    Process process = {.object = arena_printf(arena, "%s.so", stem),
                       .log = arena_printf(arena, "%s.log", stem),
                       .tracer = compiler->tracer};
    FOR_EACH (word, compiler->words)
        vec_push(arena, &process.words, word);
    vec_push(arena, &process.words, "-o");
    vec_push(arena, &process.words, process.object);
    vec_push(arena, &process.words, arena_printf(arena, "%s.c", stem));
    if (compiler->links_libm)
        vec_push(arena, &process.words, "-lm");
    vec_push(arena, &process.words, NULL);
    return process;
}

static Status start(Process *process, int patience_seconds, Error *error)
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
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    int code = posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!code)
        code = posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, process->log,
                                                O_WRONLY | O_CREAT, 0600);
    if (!code)
        code = posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    pid_t id = 0;
    if (!code)
        code = posix_spawn(&id, process->words.items[0], &files, &attributes,
                           (char *const *)process->words.items, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    if (code)
        return fail(error, ERR_SYSTEM, "cannot start the C compiler %s: %s",
                    process->words.items[0], strerror(code));
    process->id = id;
    process->started = trace_begin(process->tracer);
    process->deadline = host_nanoseconds() + patience_seconds * INT64_C(1000000000);
    return OK;
}

static Status judge(const Process *process, int outcome, Error *error)
{
    if (outcome == 0 && access(process->object, R_OK) == 0)
        return OK;
    char output[sizeof error->message];
    host_read_line(output, sizeof output, "%s", process->log);
    const char *program = process->words.items[0];
    if (WIFSIGNALED(outcome))
        return fail(error, ERR_SYSTEM, "the C compiler %s died of signal %d: %s", program,
                    WTERMSIG(outcome), output);
    return fail(error, ERR_SYSTEM, "the C compiler %s %s: %s", program,
                outcome ? "failed" : "made no output", output);
}

/* Clears the id of a process that has ended. If the host ignores SIGCHLD or reaps children itself,
 * the exit status is lost, and only the output tells how it went. */
static Status check_on(Process *process, int patience_seconds, Error *error)
{
    int outcome = 0;
    if (waitpid(process->id, &outcome, WNOHANG) != 0) {
        process->id = 0;
        trace_end(process->tracer, TRACK_C_COMPILER, process->started, "C compiler", NULL, 0);
        return judge(process, outcome, error);
    }
    if (host_nanoseconds() < process->deadline)
        return OK;
    kill(process->id, SIGKILL);
    return fail(error, ERR_SYSTEM, "the C compiler %s did not finish in %d seconds",
                process->words.items[0], patience_seconds);
}

/* Polls, since no portable call waits for some of a process's children and not the host's. */
static Status supervise(Process *processes, int count, int jobs, int patience_seconds, Error *error)
{
    for (int started = 0, ended = 0; ended < count;) {
        for (; started < count && started - ended < jobs; started++)
            TRY(start(&processes[started], patience_seconds, error));
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        for (int at = 0; at < started; at++) {
            if (!processes[at].id)
                continue;
            TRY(check_on(&processes[at], patience_seconds, error));
            ended += !processes[at].id;
        }
    }
    return OK;
}

Status c_compiler_run(Arena *arena, const CCompiler *compiler, const char *const *stems, int count,
                      int jobs, Error *error)
{
    Process *processes = NEW_ARRAY(arena, Process, count);
    for (int at = 0; at < count; at++)
        processes[at] = describe_process(arena, compiler, stems[at]);
    Status status = supervise(processes, count, jobs, compiler->patience_seconds, error);
    /* After a failure the rest are left to finish, and so to remove their temporary files. */
    for (int at = 0; at < count; at++) {
        Error ignored;
        while (processes[at].id) {
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
            check_on(&processes[at], compiler->patience_seconds, &ignored);
        }
    }
    return status;
}

Status c_compiler_probe(Arena *arena, const CCompiler *compiler, const char *folder, Error *error)
{
    static const char source[] =
        "typedef float Floats __attribute__((vector_size(64)));\n"
        "typedef int Ints __attribute__((vector_size(64)));\n"
        "__attribute__((visibility(\"default\"))) void probe(Floats *x)\n"
        "{ *x = __builtin_convertvector(x[0] < x[1] * x[2], Floats) + (Floats)(Ints){1}; }\n";
    const char *stem = arena_printf(arena, "%s/probe", folder);
    const char *path = arena_printf(arena, "%s.c", stem);
    if (!write_new_file(path, source, sizeof source - 1))
        return fail(error, ERR_SYSTEM, "cannot write %s: %s", path, strerror(errno));
    CCompiler hurried = *compiler;
    hurried.patience_seconds = PROBE_PATIENCE_SECONDS;
    TRY(c_compiler_run(arena, &hurried, &stem, 1, 1, error));
    void *library = dlopen(arena_printf(arena, "%s.so", stem), RTLD_NOW | RTLD_LOCAL);
    Status status = library && dlsym(library, "probe")
                        ? OK
                        : fail(error, ERR_SYSTEM, "cannot load what the C compiler %s makes: %s",
                               compiler->words.items[0], dlerror());
    if (library)
        dlclose(library);
    return status;
}

#include "backend/cpu/c_compiler.h"

#include "backend/cpu/subprocess.h"
#include "backend/cpu/target.h"
#include "backend/files.h"
#include "backend/host.h"
#include "base/arith.h"
#include "emit/emit.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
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
    host_defer_forks();
    void *process = dlopen(NULL, RTLD_LAZY);
    bool found = process && dlsym(process, "fma");
    if (process)
        dlclose(process);
    host_allow_forks();
    return found;
}

/* Asking for a version would cost a process, so the program's file stands for it. */
static void describe_program(Text *text, const char *path)
{
    struct stat file;
    if (path && stat(path, &file) == 0)
        text_printf(text, "\n%lld %lld %s", (long long)file.st_size, (long long)file.st_mtime,
                    path);
}

void c_compiler_identify(Arena *arena, CCompiler *compiler, Digest features)
{
    const char *const *words = compiler->words.items;
    Text text = {.arena = arena};
    text_printf(&text, "%s %d", PLAIT_VERSION_TEXT, compiler->links_libm);
    for (int at = 1; at < compiler->common_count; at++)
        text_printf(&text, "\n%s %s", words[at], strstr(words[at], "=native") ? features.hex : "");
    compiler->flags = digest_bytes(text.chars, text.length);

    for (int at = compiler->common_count; at < compiler->words.count; at++)
        text_printf(&text, "\n%s", words[at]);
    /* A wrapper may hide -march=native, and one such as ccache has the real compiler after it. */
    text_printf(&text, "\n%s", features.hex);
    describe_program(&text, words[0]);
    for (int at = 1; at < compiler->words.count && words[at][0] != '-'; at++)
        describe_program(&text, find_program(arena, words[at]));
    compiler->identity = digest_bytes(text.chars, text.length);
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
    compiler->common_count = compiler->words.count;
    const char *program = compiler->words.items[0];
    if (program)
        skip_idle_passes(arena, target, compiler);
    c_compiler_identify(arena, compiler, cpu_features());
    if (!program && command)
        return fail(error, ERR_SYSTEM, "PLAIT_CC: cannot find the C compiler '%s'", command);
    if (!program)
        return fail(error, ERR_SYSTEM,
                    "no C compiler: none of cc, gcc and clang is on the PATH, and PLAIT_CC names "
                    "no other");
    return OK;
}

static Subprocess describe_process(Arena *arena, const CCompiler *compiler, const char *stem)
{
    Subprocess process = {.folder = arena_string(arena, stem, (size_t)(strrchr(stem, '/') - stem)),
                          .log = arena_printf(arena, "%s.log", stem),
                          .product = arena_printf(arena, "%s.so", stem),
                          .tracer = compiler->tracer};
    VEC(const char *) words = {0};
    FOR_EACH (word, compiler->words)
        vec_push(arena, &words, word);
    vec_push(arena, &words, "-o");
    vec_push(arena, &words, process.product);
    vec_push(arena, &words, arena_printf(arena, "%s.c", stem));
    if (compiler->links_libm)
        vec_push(arena, &words, "-lm");
    vec_push(arena, &words, NULL);
    process.words = words.items;
    return process;
}

Status c_compiler_run(Arena *arena, const CCompiler *compiler, const char *const *stems, int count,
                      int jobs, Error *error)
{
    Subprocess *processes = NEW_ARRAY(arena, Subprocess, count);
    for (int at = 0; at < count; at++)
        processes[at] = describe_process(arena, compiler, stems[at]);
    return subprocesses_run(arena, processes, count, jobs, compiler->patience_seconds, error);
}

void *shared_object_open(const char *path, const char *symbol, void **library, Error *error)
{
    host_defer_forks();
    *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *function = *library ? dlsym(*library, symbol) : NULL;
    if (!function) {
        const char *cause = dlerror();
        error_set(error, ERR_SYSTEM, "%s", cause ? cause : "out of memory");
    }
    if (!function && *library)
        dlclose(*library);
    host_allow_forks();
    return function;
}

void shared_object_close(void *library)
{
    host_defer_forks();
    dlclose(library);
    host_allow_forks();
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
    hurried.patience_seconds = (int)min_i64(compiler->patience_seconds, PROBE_PATIENCE_SECONDS);
    TRY(c_compiler_run(arena, &hurried, &stem, 1, 1, error));
    void *library;
    if (!shared_object_open(arena_printf(arena, "%s.so", stem), "probe", &library, error)) {
        error_prefix(error, "cannot load what the C compiler %s makes: ", compiler->words.items[0]);
        return ERR_SYSTEM;
    }
    shared_object_close(library);
    return OK;
}

/* NVRTC's double compiles the very same source for the host, with shim.hpp and g++. */
#include "double.h"

#include <ctype.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <nvrtc.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct File {
    char *bytes;
    size_t size;
} File;

struct _nvrtcProgram { /* NOLINT(bugprone-reserved-identifier): the tag is NVRTC's */
    Object object;
    char *source;
    int capability;
    File library, log;
};

void scratch_path(char *path, size_t size, const char *name)
{
    static atomic_int count;
    const char *folder = getenv("TMPDIR");
    snprintf(path, size, "%s/cuda-double-%d-%d-%s", folder ? folder : "/tmp", (int)getpid(),
             count++, name);
}

static File take_file(const char *path)
{
    FILE *file = fopen(path, "rb");
    size_t size = file && fseek(file, 0, SEEK_END) == 0 ? (size_t)ftell(file) : 0;
    File taken = {fresh(size + 1), size};
    if (file) {
        rewind(file);
        taken.size = fread(taken.bytes, 1, size, file);
        fclose(file);
    }
    unlink(path);
    return taken;
}

/* From asm("a.b %0, %1;" : "=f"(x) : "f"(y)); to ptx_a_b(x, y); gives the end of the former. */
static const char *write_instruction(FILE *file, const char *statement)
{
    const char *at = strchr(statement, '"') + 1, *end = strchr(at, '\n');
    fputs("ptx_", file);
    for (; *at != ' '; at++)
        fputc(isalnum(*at) ? *at : '_', file);
    for (char mark = '('; (at = strstr(at + 1, "\"(")) && at < end; mark = ',')
        fprintf(file, "%c%.*s", mark, (int)strcspn(at + 2, ")"), at + 2);
    fputs(");", file);
    return end;
}

/* `bounds` follows the parenthesis of a kernel's __launch_bounds__. */
static void write_record(FILE *file, const char *bounds)
{
    char *end;
    long threads = strtol(bounds, &end, 10), blocks = *end == ',' ? strtol(end + 1, &end, 10) : 1;
    const char *name = end + strspn(end, ") \n"), *last = strchr(name, ')');
    int length = (int)strcspn(name, "("), count = 0;
    fprintf(file, "static void call_%.*s(void *const *a) { find_shared_memory(); %.*s(", length,
            name, length, name);
    for (const char *at = name; at < last; at++)
        if (*at == '*') {
            fprintf(file, "%s(u8 *)a[%d]", count ? ", " : "", count);
            count++;
        }
    fprintf(
        file,
        "); }\nEXPORTED const KernelRecord record_%.*s = {\"%.*s\", call_%.*s, %d, %ld, %ld};\n",
        length, name, length, name, length, name, count, threads, blocks);
}

static void write_source(const char *path, const char *source)
{
    static const char marker[] = "__launch_bounds__(";
    FILE *file = fopen(path, "wx");
    RULE(file, "cannot write %s", path);
    const char *at = source;
    for (const char *next; (next = strstr(at, "asm(\"")); at = write_instruction(file, next))
        fwrite(at, 1, (size_t)(next - at), file);
    fputs(at, file);
    for (at = source; (at = strstr(at, marker));)
        write_record(file, at += strlen(marker));
    fclose(file);
}

static bool run_compiler(char *source, char *library, const char *log)
{
    /* clang-format off */
    char *const command[] = {
        "g++", "-std=c++17", "-O1", "-march=native", "-ffp-contract=off", "-fno-math-errno",
        "-fno-exceptions", "-fno-gnu-unique", "-fno-strict-aliasing", "-Werror=narrowing",
        "-Wno-builtin-declaration-mismatch", "-fsanitize=kernel-address,alignment,bounds",
        "--param=asan-instrumentation-with-call-threshold=0", "--param=asan-stack=0",
        "--param=asan-globals=0", "-fPIC", "-shared", "-Wl,-Bsymbolic", "-nodefaultlibs", "-pipe",
        "-include", SHIM_PATH, source, "-o", library, "-lm", "-lc", "-lgcc", NULL};
    /* clang-format on */
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log, O_WRONLY | O_CREAT | O_EXCL,
                                     0600);
    pid_t process;
    int status = posix_spawnp(&process, command[0], &actions, NULL, command, environ);
    RULE(status == 0, "the double of NVRTC needs g++");
    posix_spawn_file_actions_destroy(&actions);
    return waitpid(process, &status, 0) == process && status == 0;
}

#define REAL(name) ((__typeof__(name) *)dlsym(library, #name))

/* The real compiler is stricter than g++ in places, and only it knows the instructions. */
static void try_real_compiler(const char *source, int count, const char *const *options)
{
    static const char *const architectures[] = {"-arch=sm_80", "-arch=sm_90"};
    void *library = dlopen(REAL_NVRTC_PATH, RTLD_NOW | RTLD_LOCAL);
    const char *changed[16];
    RULE(library && count <= 16, "cannot call the real NVRTC");
    for (int target = 0; target < 2; target++) {
        for (int at = 0; at < count; at++)
            changed[at] = strstr(options[at], "=sm_") ? architectures[target] : options[at];
        nvrtcProgram program;
        size_t size = 0;
        REAL(nvrtcCreateProgram)(&program, source, "plait.cu", 0, NULL, NULL);
        nvrtcResult result = REAL(nvrtcCompileProgram)(program, count, changed);
        REAL(nvrtcGetProgramLogSize)(program, &size);
        char *log = fresh(size + 1);
        REAL(nvrtcGetProgramLog)(program, log);
        RULE(result == NVRTC_SUCCESS, "the real NVRTC refuses the source:\n%s", log);
        free(log);
        REAL(nvrtcDestroyProgram)(&program);
    }
}

nvrtcResult nvrtcVersion(int *major, int *minor)
{
    *major = CUDA_VERSION / 1000;
    *minor = 99; /* so that a kernel cache never mistakes these for real cubins */
    return NVRTC_SUCCESS;
}

const char *nvrtcGetErrorString(nvrtcResult result)
{
    return result == NVRTC_ERROR_COMPILATION ? "NVRTC_ERROR_COMPILATION" : "an injected failure";
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *name,
                               int header_count, const char *const *headers,
                               const char *const *header_names)
{
    ENTER();
    (void)name;
    RULE(!header_count && !headers && !header_names && !strstr(source, "#include"),
         "the source should need no header");
    *program = make_object("program", sizeof **program, 0);
    (*program)->source = strdup(source);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program)
{
    ENTER_SURELY();
    end_object(live(*program, "program"));
    free((*program)->source);
    free((*program)->library.bytes);
    free((*program)->log.bytes);
    *program = NULL;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char *const *options)
{
    {
        ENTER();
        static const char architecture[] = "--gpu-architecture=sm_";
        bool contracts = true;
        for (int at = 0; at < count; at++) {
            contracts &= strcmp(options[at], "--fmad=false") != 0;
            if (strncmp(options[at], architecture, strlen(architecture)) == 0)
                program->capability = (int)strtol(options[at] + strlen(architecture), NULL, 10);
        }
        RULE(program->capability, "there is no cubin without a real architecture");
        RULE(!contracts, "NVRTC would contract multiplies and adds as it liked");
    }
    if (setting("CUDA_DOUBLE_ALSO_REAL", 0))
        try_real_compiler(program->source, count, options);
    char source[PATH_MAX], library[PATH_MAX], log[PATH_MAX];
    scratch_path(source, sizeof source, "kernels.cpp");
    scratch_path(library, sizeof library, "kernels.so");
    scratch_path(log, sizeof log, "log");
    write_source(source, program->source);
    bool has_compiled = run_compiler(source, library, log);
    unlink(source);
    program->library = take_file(library);
    program->log = take_file(log);
    return has_compiled ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *size)
{
    *size = ((nvrtcProgram)live(program, "program"))->log.size + 1;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *log)
{
    memcpy(log, program->log.bytes ? program->log.bytes : "", program->log.size + 1);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *size)
{
    ENTER();
    *size = sizeof(HostImage) + ((nvrtcProgram)live(program, "program"))->library.size;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *cubin)
{
    ENTER();
    HostImage header = {HOST_IMAGE_MAGIC, program->capability, program->library.size};
    memcpy(cubin, &header, sizeof header);
    memcpy(cubin + sizeof header, program->library.bytes, program->library.size);
    return NVRTC_SUCCESS;
}

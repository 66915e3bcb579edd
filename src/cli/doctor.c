/* plait doctor: tries each thing that Plait relies on, and says how to mend what fails. Only a
 * fault in what the present settings would use is a problem. */
#include "backend/cpu/c_compiler.h"
#include "backend/disk_cache.h"
#include "backend/files.h"
#include "base/quote.h"
#include "cli/command.h"
#include "cli/trials.h"
#include "comm/mpi/library.h"
#include "runtime/client.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A folder that cannot be made, so that a trial really compiles and leaves nothing behind. */
#define NO_CACHE "/dev/null/cache"

typedef enum Verdict { FINE, UNUSED, WARNING, PROBLEM } Verdict;

typedef struct Doctor {
    Command *command;
    Arena *arena;
    const char *devices, *kind; /* those that the settings choose */
    const char *isa;            /* which is for that kind alone */
    Error notice;               /* the latest client's */
    bool is_quiet;              /* under mpirun, only the first process reports what is fine */
    int problems;
} Doctor;

static void print_line(Doctor *doctor, const char *verdict, const char *subject, const char *line)
{
    Text text = {.arena = doctor->arena};
    text_add_printable(&text, arena_string(doctor->arena, line, strcspn(line, "\n")));
    printf("%-9s%-13s%s\n", verdict, subject, text_string(&text));
}

/* `remedy` may be NULL, since many of the library's messages have their own. */
static void report(Doctor *doctor, Verdict verdict, const char *subject, const char *finding,
                   const char *remedy)
{
    static const char *const words[] = {"ok", "unused", "warning", "PROBLEM"};
    doctor->problems += verdict == PROBLEM;
    if (doctor->is_quiet && verdict != PROBLEM)
        return;
    print_line(doctor, words[verdict], subject, finding);
    if (remedy)
        print_line(doctor, "", "", remedy);
    fflush(stdout); /* in case a driver ends the process */
}

static void keep_notice(void *user, const char *message)
{
    error_set(user, ERR_SYSTEM, "%s", message);
}

/* With no `cache_folder` the client has the user's. */
static Status open_for_trial(Doctor *doctor, const char *devices, const char *cache_folder)
{
    bool takes_isa = strncmp(devices, doctor->kind, strlen(doctor->kind)) == 0;
    doctor->notice = (Error){0};
    return open_client_with(
        doctor->command,
        (plait_client_options){.devices = devices,
                               .engine = "compiled",
                               .cache_dir = cache_folder,
                               .isa = takes_isa ? doctor->isa : NULL,
                               .notice = keep_notice,
                               .notice_user = &doctor->notice,
                               .joins_processes = doctor->command->joins_processes});
}

static const char *failure_of(const Doctor *doctor)
{
    return doctor->command->error->message;
}

/* An empty value counts as none. */
static const char *variable(Doctor *doctor, const char *name)
{
    const char *value = getenv(name);
    return value && *value ? arena_printf(doctor->arena, "%s", value) : NULL;
}

static bool examine_settings(Doctor *doctor)
{
    Text given = {.arena = doctor->arena};
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, "PLAIT_", strlen("PLAIT_")) == 0)
            text_printf(&given, "%s%s", given.length ? " " : "", *entry);
    doctor->devices = doctor->command->device;
    doctor->devices = doctor->devices ? doctor->devices : variable(doctor, "PLAIT_DEVICES");
    doctor->devices = doctor->devices && *doctor->devices ? doctor->devices : "cpu";
    doctor->kind = arena_string(doctor->arena, doctor->devices, strcspn(doctor->devices, ":"));
    doctor->isa = variable(doctor, "PLAIT_ISA");

    /* The trials must not overwrite the user's trace or fill their dump. */
    unsetenv("PLAIT_TRACE");
    unsetenv("PLAIT_DUMP");
    bool are_valid =
        open_client_with(doctor->command, (plait_client_options){.devices = doctor->devices,
                                                                 .explains_only = 1}) == OK;
    unsetenv("PLAIT_ISA");
    if (are_valid)
        report(doctor, FINE, "settings", given.length ? text_string(&given) : "the defaults", NULL);
    else
        report(doctor, PROBLEM, "settings", failure_of(doctor), "Correct that, or unset it.");
    const char *engine = variable(doctor, "PLAIT_ENGINE");
    if (engine && strcmp(engine, "reference") == 0)
        report(doctor, WARNING, "settings", "PLAIT_ENGINE=reference makes every program slow",
               "Unset it, unless you are checking results.");
    return are_valid;
}

static const char *describe_device(Doctor *doctor)
{
    static const char *const isas[] = {"generic", "sse2", "avx2", "avx512", "neon"};
    const Client *client = (const Client *)doctor->command->client;
    Text text = {.arena = doctor->arena};
    client_describe_device(client, &text);
    /* The description is a cache's key too, and may end in a digest. */
    const char *last = strrchr(text_string(&text), ' ');
    if (last && strspn(last + 1, "0123456789abcdef") == sizeof(Digest) - 1)
        text.chars[text.length = (size_t)(last - text.chars)] = 0;
    Isa isa = client_compile_options(client)->target.isa;
    int threads = client_thread_count(client, client_topology(client)->first_device);
    if (isa < ISA_OPENCL)
        text_printf(&text, "; %s, %d thread%s", isas[isa], threads, threads == 1 ? "" : "s");
    return text_string(&text);
}

static Status try_kernels(Doctor *doctor, const char *subject, const char *maker)
{
    int64_t start = trace_clock();
    TRY(try_model(doctor->command));
    report(doctor, FINE, subject,
           arena_printf(doctor->arena, "%s; a small model compiled and ran right in %d ms", maker,
                        (int)((trace_clock() - start) / 1000000)),
           NULL);
    return OK;
}

static bool is_chosen(const Doctor *doctor, const char *kind)
{
    return strcmp(doctor->kind, kind) == 0;
}

/* These two give whether kernels work. */

static bool examine_cpu(Doctor *doctor)
{
    Verdict at_worst = is_chosen(doctor, "cpu") ? PROBLEM : UNUSED;
    if (open_for_trial(doctor, "cpu", NO_CACHE) != OK) {
        report(doctor, at_worst, "cpu", failure_of(doctor), NULL);
        return false;
    }
    report(doctor, FINE, "cpu", describe_device(doctor), NULL);
    CCompiler compiler;
    Error *error = doctor->command->error;
    const Target *target = &client_compile_options((Client *)doctor->command->client)->target;
    if (c_compiler_find(doctor->arena, variable(doctor, "PLAIT_CC"), target, &compiler, error) ==
            OK &&
        try_kernels(doctor, "C compiler", compiler.words.items[0]) == OK)
        return true;
    report(doctor, at_worst, "C compiler", failure_of(doctor),
           error->status == ERR_CHECK_FAILED
               ? "Take any flags out of PLAIT_CC, or set it to another compiler."
               : "Install gcc or clang, or set PLAIT_CC to one that works. Until then programs run "
                 "in a slow evaluator.");
    return false;
}

static bool examine_gpu(Doctor *doctor, const char *kind, const char *remedy)
{
    Verdict at_worst = is_chosen(doctor, kind) ? PROBLEM : UNUSED;
    if (open_for_trial(doctor, kind, NO_CACHE) != OK) {
        report(doctor, at_worst, kind, failure_of(doctor), at_worst == PROBLEM ? remedy : NULL);
        return false;
    }
    if (try_kernels(doctor, kind, describe_device(doctor)) != OK) {
        report(doctor, at_worst, kind, failure_of(doctor),
               "Update the device's driver, or use PLAIT_DEVICES=cpu.");
        return false;
    }
    if (doctor->notice.status != OK)
        report(doctor, WARNING, kind, doctor->notice.message, NULL);
    return true;
}

/* Counts a file with several names once. */
static int64_t bytes_under(const char *path)
{
    int64_t bytes = 0;
    DIR *folder = opendir(path);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        struct stat facts;
        if (fstatat(dirfd(folder), entry->d_name, &facts, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(facts.st_mode) && facts.st_nlink)
            bytes += facts.st_size / (int64_t)facts.st_nlink;
    }
    if (folder)
        closedir(folder);
    return bytes;
}

static const char *why_nothing_is_kept(Arena *arena, const char *root)
{
    if (!make_folders(root) || access(root, W_OK | X_OK) != 0)
        return arena_printf(arena, "cannot write to %s: %s", root, strerror(errno));
    if (!allows_code(root))
        return arena_printf(arena, "%s is on a file system that is mounted noexec", root);
    return arena_printf(
        arena, "a kernel did not come back from %s, which may be full, or lack hard links", root);
}

/* One client leaves kernels there, and the next must find them. */
static void examine_cache(Doctor *doctor)
{
    static const char remedy[] = "Set PLAIT_CACHE_DIR to a folder of your own. Until then each "
                                 "process compiles its kernels again.";
    Arena *arena = doctor->arena;
    Status status = OK;
    for (int turn = 0; turn < 2 && status == OK; turn++)
        if ((status = open_for_trial(doctor, doctor->kind, NULL)) == OK)
            status = try_model(doctor->command);
    if (status != OK) {
        report(doctor, PROBLEM, "cache", failure_of(doctor), "Delete the cache, which is safe.");
        return;
    }
    Client *client = (Client *)doctor->command->client;
    const char *root = client_cache_folder(client), *distrust = disk_cache_distrust(arena, root);
    if (!root) {
        report(doctor, PROBLEM, "cache", "there is none, since HOME is not set", remedy);
    } else if (distrust) {
        report(doctor, PROBLEM, "cache", distrust, NULL);
    } else if (client_device_statistics(client, 0).kernels_compiled) {
        report(doctor, PROBLEM, "cache", why_nothing_is_kept(arena, root), remedy);
    } else {
        DiskCache cache = disk_cache_open(arena, root);
        int64_t bytes = cache.folder ? bytes_under(cache.folder) : 0;
        disk_cache_close(&cache);
        report(doctor, FINE, "cache",
               arena_printf(arena, "%s keeps kernels; %d of %d MiB are in use", root,
                            (int)((bytes + (1 << 19)) >> 20), (int)(cache.limit_bytes >> 20)),
               NULL);
    }
}

static void examine_mpi(Doctor *doctor, bool is_launched)
{
    char version[OPEN_MPI_MAX_VERSION_STRING];
    if (mpi_library_version(version, doctor->command->error) == OK)
        report(doctor, FINE, "MPI", arena_string(doctor->arena, version, strcspn(version, ",")),
               NULL);
    else
        report(doctor, is_launched ? PROBLEM : UNUSED, "MPI", failure_of(doctor), NULL);
}

static void examine_collectives(Doctor *doctor, bool is_launched)
{
    Command *command = doctor->command;
    command->joins_processes = is_launched;
    Status status = open_for_trial(doctor, doctor->devices, NO_CACHE);
    if (status == OK && plait_device_count(command->client) == 1)
        return;
    if (status != OK || try_collective(command) != OK)
        report(doctor, PROBLEM, "collectives", failure_of(doctor),
               "Ask for no more devices than there are, and give every process the same settings.");
    else
        report(doctor, FINE, "collectives",
               arena_printf(doctor->arena, "a sum over %d %s devices is right",
                            plait_device_count(command->client), doctor->kind),
               NULL);
}

static void examine_all(Doctor *doctor)
{
    int process = 0;
    bool is_launched = comm_find_launcher(&process, &(int){0}, &(int){0});
    doctor->is_quiet = is_launched && process > 0;
    if (!doctor->is_quiet)
        printf("Plait %s\n", plait_version());
    if (!examine_settings(doctor))
        return;
    bool cpu_works = examine_cpu(doctor);
    bool opencl_works = examine_gpu(doctor, "opencl", NULL);
    bool cuda_works = examine_gpu(doctor, "cuda",
                                  "Install NVIDIA's driver and the CUDA toolkit, or name their "
                                  "folders in PLAIT_CUDA_PATH.");
    bool works = is_chosen(doctor, "cpu")      ? cpu_works
                 : is_chosen(doctor, "opencl") ? opencl_works
                                               : cuda_works;
    if (works)
        examine_cache(doctor);
    examine_mpi(doctor, is_launched);
    if (works)
        examine_collectives(doctor, is_launched);
}

Status command_doctor(Command *command)
{
    Doctor doctor = {.command = command, .arena = command->arena};
    examine_all(&doctor);
    if (doctor.problems)
        printf("%d problem%s\n", doctor.problems, doctor.problems == 1 ? "" : "s");
    else if (!doctor.is_quiet)
        puts("No problems");
    return doctor.problems ? fail(command->error, ERR_CHECK_FAILED, "%s", "") : OK;
}

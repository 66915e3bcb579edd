#include "runtime/settings.h"

#include "backend/host.h"
#include "base/arith.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_THREADS = 1024, DEFAULT_TIMEOUT_SECONDS = 600, MOST_TIMEOUT_SECONDS = 1000000000 };

static const Backend *const backends[] = {&cpu_backend, &opencl_backend, &cuda_backend};

static const char *const engine_names[] = {
    [ENGINE_AUTO] = "auto", [ENGINE_COMPILED] = "compiled", [ENGINE_REFERENCE] = "reference"};

/* An empty value counts as none. A set-user-ID host does not let its caller choose a compiler. */
static const char *option_or_variable(Arena *arena, const char *option, const char *variable)
{
    const char *value = option && *option ? option : secure_getenv(variable);
    return value && *value ? arena_string(arena, value, strlen(value)) : NULL;
}

/* Gives 0 unless the text is all digits, and from 1 to `most`. */
static int parse_count(const char *text, int most)
{
    long count = text[strspn(text, "0123456789")] ? 0 : strtol(text, NULL, 10);
    return count <= most ? (int)count : 0;
}

static Status parse_devices(const char *text, Settings *settings, Error *error)
{
    size_t length = strcspn(text, ":");
    for (int at = 0; at < COUNT_OF(backends); at++)
        if (strlen(backends[at]->name) == length && memcmp(backends[at]->name, text, length) == 0)
            settings->backend = backends[at];
    if (!settings->backend)
        return fail(error, ERR_UNSUPPORTED,
                    "PLAIT_DEVICES: there is no back end for '%s'; use cpu, opencl or cuda, with "
                    ":N for several",
                    text);
    settings->device_count = text[length] ? parse_count(text + length + 1, MOST_DEVICES) : 1;
    if (!settings->device_count)
        return fail(error, ERR_INVALID, "PLAIT_DEVICES: the count in '%s' must be from 1 to %d",
                    text, MOST_DEVICES);
    return OK;
}

static Status parse_engine(const char *text, Engine *engine, Error *error)
{
    for (int at = 0; at < COUNT_OF(engine_names); at++) {
        if (strcmp(text, engine_names[at]) == 0) {
            *engine = (Engine)at;
            return OK;
        }
    }
    return fail(error, ERR_INVALID, "PLAIT_ENGINE must be auto, compiled or reference, not '%s'",
                text);
}

static const char *default_cache_folder(Arena *arena)
{
    const char *caches = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
    if (caches && caches[0] == '/')
        return arena_printf(arena, "%s/plait", caches);
    return home && home[0] == '/' ? arena_printf(arena, "%s/.cache/plait", home) : NULL;
}

/* `*count` comes in as the default. */
static Status resolve_count(Arena *arena, int option, const char *variable, int most, int *count,
                            Error *error)
{
    const char *text =
        option_or_variable(arena, option ? arena_printf(arena, "%d", option) : NULL, variable);
    if (text && !(*count = parse_count(text, most)))
        return fail(error, ERR_INVALID, "%s must be from 1 to %d, not '%s'", variable, most, text);
    return OK;
}

/* A launcher may leave several processes on the same cores. */
static int share_of_cores(const ClientOptions *options, int cores)
{
    int process, count, on_host;
    if (options->process_count <= 1 || !comm_find_launcher(&process, &count, &on_host) ||
        on_host < 1)
        return cores;
    return host_core_share(on_host);
}

Status settings_resolve(Arena *arena, const ClientOptions *options, Settings *settings,
                        Error *error)
{
    *settings = (Settings){
        .cores = host_core_count(),
        .isa = option_or_variable(arena, options->isa, "PLAIT_ISA"),
        .compiler = option_or_variable(arena, options->compiler, "PLAIT_CC"),
        .cache_folder = option_or_variable(arena, options->cache_folder, "PLAIT_CACHE_DIR"),
        .dump_folder = option_or_variable(arena, options->dump_folder, "PLAIT_DUMP"),
        .trace_path = option_or_variable(arena, NULL, "PLAIT_TRACE"),
    };
    if (!settings->cache_folder)
        settings->cache_folder = default_cache_folder(arena);

    const char *devices = option_or_variable(arena, options->devices, "PLAIT_DEVICES");
    TRY(parse_devices(devices ? devices : "cpu", settings, error));
    const char *engine = option_or_variable(arena, options->engine, "PLAIT_ENGINE");
    TRY(parse_engine(engine ? engine : "auto", &settings->engine, error));

    const char *attention = option_or_variable(arena, NULL, "PLAIT_ATTENTION");
    settings->stores_scores = attention && strcmp(attention, "unfused") == 0;
    if (attention && !settings->stores_scores && strcmp(attention, "fused") != 0)
        return fail(error, ERR_INVALID, "PLAIT_ATTENTION must be fused or unfused, not '%s'",
                    attention);

    const char *autotune = option_or_variable(arena, NULL, "PLAIT_AUTOTUNE");
    settings->autotunes = autotune && strcmp(autotune, "1") == 0;
    if (autotune && !settings->autotunes && strcmp(autotune, "0") != 0)
        return fail(error, ERR_INVALID, "PLAIT_AUTOTUNE must be 0 or 1, not '%s'", autotune);

    settings->own_cores = share_of_cores(options, settings->cores);
    settings->threads = (int)max_i64(settings->own_cores, 1);
    settings->timeout_seconds = DEFAULT_TIMEOUT_SECONDS;
    TRY(resolve_count(arena, options->threads, "PLAIT_THREADS", MOST_THREADS, &settings->threads,
                      error));
    TRY(resolve_count(arena, 0, "PLAIT_CC_TIMEOUT", MOST_TIMEOUT_SECONDS,
                      &settings->compiler_seconds, error));
    return resolve_count(arena, options->timeout_seconds, "PLAIT_TIMEOUT", MOST_TIMEOUT_SECONDS,
                         &settings->timeout_seconds, error);
}

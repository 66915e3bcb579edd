/* A client's options, completed from the environment and checked. */
#ifndef PLAIT_RUNTIME_SETTINGS_H
#define PLAIT_RUNTIME_SETTINGS_H

#include "backend/backend.h"
#include "runtime/client.h"

typedef struct Settings {
    const Backend *backend;
    int device_count;
    int threads, cores;
    int own_cores; /* this process's share of its host's, which may be none */
    int timeout_seconds;
    int compiler_seconds; /* 0 for the default */
    Engine engine;
    bool stores_scores, autotunes;
    /* Each may be NULL. */
    const char *isa, *compiler, *cache_folder, *dump_folder, *trace_path;
} Settings;

/* Runs under the guard of `arena`, which receives the strings. */
Status settings_resolve(Arena *arena, const ClientOptions *options, Settings *settings,
                        Error *error);

#endif

/* A client: devices, each with its stream, threads, memory and kernels.
 *
 * Every function of the runtime may be called from any thread. Buffers, executables and events must
 * be given up before their client, and no handle may be used while it is being destroyed. */
#ifndef PLAIT_RUNTIME_CLIENT_H
#define PLAIT_RUNTIME_CLIENT_H

#include "base/cancel.h"
#include "comm/comm.h"
#include "compile/compile.h"
#include "ffi/ffi.h"

typedef struct Client Client;

enum { MOST_DEVICES = MOST_LOCAL_DEVICES }; /* in one process */

/* Hears of what a user should know though nothing has failed, once for each client. It is called
 * on the thread that compiles, with no lock held. */
typedef struct Notices {
    void (*receive)(void *user, const char *message); /* may be NULL */
    void *user;
} Notices;

/* A field that is NULL or 0 takes its value from the variable beside it. All are copied. */
typedef struct ClientOptions {
    const Allocator *allocator; /* NULL for the system's */
    const char *devices;        /* PLAIT_DEVICES: `cpu`, `opencl`, or either with `:N` */
    const char *engine;         /* PLAIT_ENGINE: `auto`, `compiled` or `reference` */
    int threads;                /* PLAIT_THREADS */
    const char *cache_folder;   /* PLAIT_CACHE_DIR */
    const char *compiler;       /* PLAIT_CC */
    const char *isa;            /* PLAIT_ISA */
    const char *dump_folder;    /* PLAIT_DUMP */
    int timeout_seconds;        /* PLAIT_TIMEOUT: how long a collective waits for a peer */
    /* With a count above 1, the client joins those of the other processes that mpirun started. */
    int process, process_count;
    HandlerRegistry handlers; /* for custom calls */
    void *owner;              /* the caller's own object, for client_owner */
    Notices notices;
    bool explains_only; /* a GPU is not opened, and need not be there */
    /* The child of a fork hears, from within the fork, that the unfinished events have failed. This
     * is for a front whose user waits only by callbacks. */
    bool calls_back_in_child;
} ClientOptions;

/* `options` may be NULL. */
Status client_create(const ClientOptions *options, Client **result, Error *error);

/* Cancels the work that is left, unless other processes may need it, and waits for it. Accepts
 * NULL. Not for an event's callback. */
void client_destroy(Client *client);

/* Makes the compiles and runs that are now in progress or queued fail, a run at its next step or
 * loop trip. Safe in a signal handler. */
void client_cancel(Client *client);

/* Devices are numbered from 0, across all processes. Buffers are only on this process's. */
int client_device_count(const Client *client);
const Topology *client_topology(const Client *client);
bool client_owns_device(const Client *client, int device);

/* Such as `cpu`. */
const char *client_device_kind(const Client *client, int device);

/* The model and driver of this process's first device, under the guard of the text's arena. */
void client_describe_device(const Client *client, Text *text);

/* Where kernels are kept, if it can be used; NULL if the settings name no folder. */
const char *client_cache_folder(const Client *client);

/* Whether the devices' memory is the host's. */
bool client_has_host_memory(const Client *client);

/* The threads that compute for one device of this process. */
int client_thread_count(const Client *client, int device);

/* Lets a front find its own state from a buffer, without wrapping each one. */
void *client_owner(const Client *client);

const Allocator *client_allocator(const Client *client);

/* What executable_compile passes to compile_module, with its first device's plans. */
const CompileOptions *client_compile_options(const Client *client);

/* For compiling that starts now, and that client_cancel is to stop. */
Cancellation client_compile_cancellation(const Client *client);

typedef struct DeviceStatistics {
    int64_t bytes_in_use, peak_bytes_in_use;
    int64_t bytes_pooled;        /* free, and kept for reuse */
    int64_t allocations;         /* those that the pool could not serve */
    int64_t kernels_loaded;      /* now */
    int64_t kernels_compiled;    /* ever, by the C compiler */
    int64_t kernels_from_disk;   /* ever, from the disk cache */
    int64_t matmul_plans_cached; /* now */
    int64_t matmul_plans_built;  /* ever */
} DeviceStatistics;

DeviceStatistics client_device_statistics(Client *client, int device);

#endif

/* Plait: compile StableHLO programs to fused kernels, and run them.
 *
 *     plait_client_create(NULL, &client, &error);
 *     plait_compile_file(client, "model.mlir", NULL, &executable, &error);
 *     plait_buffer_upload(client, 0, type, data, NULL, &argument, &error);
 *     plait_run(executable, &argument, 1, &result, 1, NULL, NULL, &error);
 *     plait_buffer_read(result, output, sizeof output, &error);
 *
 * Errors. A function that can fail returns a status, and describes a failure in its last parameter
 * unless that is NULL. On failure no handle is made. Any other function must be given a valid
 * handle. The library never prints, exits or aborts.
 *
 * Ownership. A handle that a function gives is the caller's, to be passed once to its _destroy
 * function, which accepts NULL. Handles may be destroyed in any order, even while queued work uses
 * them, except that a client goes after everything made from it. Pointers passed in are not kept
 * after the call unless its comment says so. A `const char *` that is returned is the library's,
 * and lives as long as the handle that it came from, or for ever if there was none.
 *
 * Threads. Any function may be called from any thread, on the same handles at once, so long as none
 * of them is being destroyed. Clients share nothing. These rules hold for every function whose
 * comment makes no exception.
 *
 * Compatibility. Functions and enumerators are only ever added, so take any status but PLAIT_OK for
 * a failure. A structure that starts with `size` only grows at its end: set `size` to its sizeof,
 * and leave zero in the fields that you do not want. The other structures never change. The header
 * is C99 and C++11; a callback must not throw or jump out. */
#ifndef PLAIT_H
#define PLAIT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define PLAIT_API __attribute__((visibility("default")))
#else
#define PLAIT_API
#endif

/* This header's version. The number of X.Y.Z is X * 1000000 + Y * 1000 + Z. */
#define PLAIT_VERSION "0.1.0"
#define PLAIT_VERSION_NUMBER 1000

/* The library's. It serves a program that was built with any header that is no newer. */
PLAIT_API const char *plait_version(void);
PLAIT_API int plait_version_number(void);

/* ---- Errors ---- */

typedef enum plait_status {
    PLAIT_OK = 0,
    PLAIT_INVALID = 1,     /* a malformed program, file or argument */
    PLAIT_UNSUPPORTED = 2, /* well formed, but beyond what Plait does */
    PLAIT_NO_MEMORY = 3,
    PLAIT_SYSTEM = 4,       /* a file, a thread or the C compiler failed */
    PLAIT_CHECK_FAILED = 5, /* a self-checking program found a wrong value */
    PLAIT_INTERNAL = 6,     /* a fault in Plait */
    PLAIT_CANCELLED = 7
} plait_status;

/* Such as "PLAIT_INVALID"; NULL if there is no such status. */
PLAIT_API const char *plait_status_name(plait_status status);

/* Written only on failure. The message is NUL-terminated, for people, and may change between
 * releases. */
typedef struct plait_error {
    plait_status status;
    char message[1020];
} plait_error;

/* ---- Types ---- */

/* Nothing is packed: a bool is a byte that holds 0 or 1, and a 4-bit integer is a byte's low half.
 * A token has no data. */
typedef enum plait_element {
    PLAIT_BOOL = 1,
    PLAIT_I4 = 2,
    PLAIT_I8 = 3,
    PLAIT_I16 = 4,
    PLAIT_I32 = 5,
    PLAIT_I64 = 6,
    PLAIT_U4 = 7,
    PLAIT_U8 = 8,
    PLAIT_U16 = 9,
    PLAIT_U32 = 10,
    PLAIT_U64 = 11,
    PLAIT_BF16 = 12,
    PLAIT_F16 = 13,
    PLAIT_F32 = 14,
    PLAIT_F64 = 15,
    PLAIT_C64 = 16,
    PLAIT_C128 = 17,
    PLAIT_F8E3M4 = 18,
    PLAIT_F8E4M3 = 19,
    PLAIT_F8E4M3FN = 20,
    PLAIT_F8E4M3FNUZ = 21,
    PLAIT_F8E4M3B11FNUZ = 22,
    PLAIT_F8E5M2 = 23,
    PLAIT_F8E5M2FNUZ = 24,
    PLAIT_F8E8M0FNU = 25,
    PLAIT_TOKEN = 26
} plait_element;

/* In a type that the library gives, `dims` lives as long as the handle that it came from. */
typedef struct plait_type {
    plait_element element;
    int rank;
    const int64_t *dims;
} plait_type;

/* As StableHLO writes it, such as "f32"; NULL if there is no such element type. */
PLAIT_API const char *plait_element_name(plait_element element);

/* The size of a dense array; -1 if the type is not valid. */
PLAIT_API int64_t plait_type_bytes(plait_type type);

/* ---- Clients ---- */

/* A set of devices, with their threads, memory and kernels. */
typedef struct plait_client plait_client;

/* Both are called from any thread, perhaps under a lock, and must not call Plait. */
typedef struct plait_allocator {
    /* Gives NULL on failure. `size` is not 0, and `alignment` is a power of two. */
    void *(*allocate)(void *user, size_t size, size_t alignment);
    void (*release)(void *user, void *memory);
    void *user;
} plait_allocator;

/* A field left NULL or 0 takes its value from the environment variable beside it. */
typedef struct plait_client_options {
    size_t size;
    const plait_allocator *allocator; /* the source of all heap memory; malloc by default */
    const char *devices;   /* PLAIT_DEVICES: "cpu" (default), "opencl" or "cuda"; or "cpu:N" */
    const char *engine;    /* PLAIT_ENGINE: "auto", "compiled" or "reference" */
    const char *cache_dir; /* PLAIT_CACHE_DIR: where compiled kernels are kept */
    const char *compiler;  /* PLAIT_CC: the C compiler's command */
    const char *isa;       /* PLAIT_ISA: an instruction set narrower than the host's */
    const char *dump_dir;  /* PLAIT_DUMP: receives the output of each pass */
    int64_t threads;       /* PLAIT_THREADS: the most threads that compute */
    /* Told once of what is no failure but matters: that there is no usable C compiler and programs
     * will be slow, or that a device rounds in its own way. `message` is valid only during the
     * call. */
    void (*notice)(void *user, const char *message);
    void *notice_user;
    /* If not 0, a GPU is not opened, and need not be there: its programs can be compiled and
     * explained, but not run. */
    int64_t explains_only;
    /* If not 0, the client waits for one in each of the other processes that mpirun has started,
     * and then has the devices of them all. */
    int64_t joins_processes;
    int64_t timeout_seconds; /* PLAIT_TIMEOUT: how long to wait for another device or process */
} plait_client_options;

/* `options` may be NULL. Its strings and its allocator are copied; what `allocator->user` and
 * `notice_user` point to must outlive the client. */
PLAIT_API plait_status plait_client_create(const plait_client_options *options,
                                           plait_client **client, plait_error *error);

/* Waits for unfinished work, which it cancels unless there are other processes. Not to be called
 * from an event's callback. */
PLAIT_API void plait_client_destroy(plait_client *client);

/* Makes the compiles and runs that are now in progress or queued end with PLAIT_CANCELLED, a run at
 * its next step. The client stays usable. Safe in a signal handler. */
PLAIT_API void plait_client_cancel(plait_client *client);

/* Devices are numbered from 0, process after process. */
PLAIT_API int plait_device_count(const plait_client *client);

/* The rank of this process, and that of a device's (-1 if there is no such device). Buffers, and
 * the arrays that plait_run takes, are only for the devices of this process. */
PLAIT_API int plait_process(const plait_client *client);
PLAIT_API int plait_device_process(const plait_client *client, int device);

/* Such as "cpu"; NULL if there is no such device. */
PLAIT_API const char *plait_device_kind(const plait_client *client, int device);

/* ---- Events ---- */

/* The end of queued work, with its error if it failed. */
typedef struct plait_event plait_event;

/* Whether the work has ended, well or not. Never blocks. */
PLAIT_API int plait_event_is_ready(const plait_event *event);

/* Blocks until the work has ended, and gives its status. The calling thread may do the work. */
PLAIT_API plait_status plait_event_wait(plait_event *event, plait_error *error);

/* `failure` is NULL on success, and valid only during the call. */
typedef void plait_callback(void *user, const plait_error *failure);

/* Calls back once: before returning if the event is ready, else on the thread that ends the work.
 * The event may be destroyed sooner. If this fails, it never calls back. */
PLAIT_API plait_status plait_event_on_ready(plait_event *event, plait_callback *callback,
                                            void *user, plait_error *error);

/* The work goes on regardless. */
PLAIT_API void plait_event_destroy(plait_event *event);

/* ---- Buffers ---- */

/* An immutable array on one device. It can be used before its contents are computed: the work
 * waits for them, and inherits the error if computing them failed. */
typedef struct plait_buffer plait_buffer;

/* Copies a host array before returning. `data` is the element at index zero. `byte_strides` has an
 * entry, of any sign, for each dimension, or is NULL for row-major order. */
PLAIT_API plait_status plait_buffer_upload(plait_client *client, int device, plait_type type,
                                           const void *data, const int64_t *byte_strides,
                                           plait_buffer **buffer, plait_error *error);

/* Waits for the contents and copies them out in row-major order. `size` must be their size. */
PLAIT_API plait_status plait_buffer_read(plait_buffer *buffer, void *destination, size_t size,
                                         plait_error *error);

/* The same without waiting: `destination` must stay valid until `*done` is ready. */
PLAIT_API plait_status plait_buffer_download(plait_buffer *buffer, void *destination, size_t size,
                                             plait_event **done, plait_error *error);

/* Queues a copy to `device`, which may be the buffer's own. */
PLAIT_API plait_status plait_buffer_copy(plait_buffer *buffer, int device, plait_buffer **copy,
                                         plait_error *error);

/* Waits for the contents and gives them in place, in row-major order. They stay valid and unchanged
 * until the matching plait_buffer_unmap or plait_buffer_destroy, even if the buffer is donated. */
PLAIT_API plait_status plait_buffer_map(plait_buffer *buffer, const void **data,
                                        plait_error *error);
PLAIT_API plait_status plait_buffer_unmap(plait_buffer *buffer, plait_error *error);

/* These never block, and still answer after donation. */
PLAIT_API plait_type plait_buffer_type(const plait_buffer *buffer);
PLAIT_API int plait_buffer_device(const plait_buffer *buffer);

/* A new handle on the event that the contents wait for. */
PLAIT_API plait_event *plait_buffer_ready_event(plait_buffer *buffer);

/* Whether a run has taken the buffer's memory. The handle must still be destroyed. */
PLAIT_API int plait_buffer_is_donated(plait_buffer *buffer);

/* Unmaps it too. The memory is reused once queued work has done with it. */
PLAIT_API void plait_buffer_destroy(plait_buffer *buffer);

/* ---- DLPack ---- */

/* From <dlpack/dlpack.h>, version 1.0 or later, which only those who look inside need. */
struct DLManagedTensorVersioned;

typedef enum plait_sharing {
    PLAIT_SHARE_OR_COPY = 0,
    PLAIT_SHARE = 1, /* or fail with PLAIT_UNSUPPORTED, and say why */
    PLAIT_COPY = 2
} plait_sharing;

/* Takes a tensor in the host's memory, with any strides. A CPU device can share that memory if it
 * is dense, row-major and on a 64-byte boundary. Nobody may then write to it until the deleter is
 * called; Plait never does, and a run that it is donated to works on a copy.
 *
 * On success Plait owns the tensor, and calls its deleter once: before returning if it has copied,
 * else when the buffer and all work on it are gone. That may be on any thread. The deleter may call
 * Plait, but must not wait for its work. On failure the tensor is still the caller's. */
PLAIT_API plait_status plait_buffer_from_dlpack(plait_client *client, int device,
                                                struct DLManagedTensorVersioned *tensor,
                                                plait_sharing sharing, plait_buffer **buffer,
                                                plait_error *error);

/* Waits for the contents and gives a row-major tensor in the host's memory. The caller calls its
 * deleter once, from any thread, before destroying the client. The tensor is unaffected if the
 * buffer is destroyed or donated. A CPU device can share its memory, and flags the tensor as
 * read-only. A copy is flagged as one, and may be written. */
PLAIT_API plait_status plait_buffer_to_dlpack(plait_buffer *buffer, plait_sharing sharing,
                                              struct DLManagedTensorVersioned **tensor,
                                              plait_error *error);

/* ---- Executables ---- */

/* The function `main` of a program, compiled and loaded on a list of devices. */
typedef struct plait_executable plait_executable;

typedef struct plait_compile_options {
    size_t size;
    const char *name;   /* of the program, in messages */
    const int *devices; /* by default, as many as the program needs, from 0 */
    size_t device_count;
} plait_compile_options;

/* Compiles StableHLO text or bytecode. `options` may be NULL. */
PLAIT_API plait_status plait_compile(plait_client *client, const void *program, size_t size,
                                     const plait_compile_options *options,
                                     plait_executable **executable, plait_error *error);
PLAIT_API plait_status plait_compile_file(plait_client *client, const char *path,
                                          const plait_compile_options *options,
                                          plait_executable **executable, plait_error *error);

/* Gives bytes, to be passed to plait_free, that this and every later release can load on any
 * machine. They hold the program and its options; kernels come back through the kernel cache. */
PLAIT_API plait_status plait_executable_save(const plait_executable *executable, void **bytes,
                                             size_t *size, plait_error *error);

/* `options` may be NULL. A name or devices in it take the place of the saved ones. */
PLAIT_API plait_status plait_executable_load(plait_client *client, const void *bytes, size_t size,
                                             const plait_compile_options *options,
                                             plait_executable **executable, plait_error *error);

/* Queued runs still finish. */
PLAIT_API void plait_executable_destroy(plait_executable *executable);

/* For each device. An index out of range gives a type whose element is 0. */
PLAIT_API int plait_argument_count(const plait_executable *executable);
PLAIT_API int plait_result_count(const plait_executable *executable);
PLAIT_API plait_type plait_argument_type(const plait_executable *executable, int index);
PLAIT_API plait_type plait_result_type(const plait_executable *executable, int index);

/* The device at a position in the executable's list; -1 past the last. */
PLAIT_API int plait_executable_device(const plait_executable *executable, int position);

#define PLAIT_MAX_RANK 32

/* One device's part of an argument or a result, by logical axis. Its buffer holds that part
 * densely, but with the axes in the order of the allocation domain, and has the type of that order.
 */
typedef struct plait_shard {
    plait_element element;
    int rank;
    int is_held; /* 0 on a device outside the mesh, whose buffer's contents mean nothing */
    int64_t global[PLAIT_MAX_RANK];                       /* the whole array's shape */
    int64_t start[PLAIT_MAX_RANK], shape[PLAIT_MAX_RANK]; /* the part's place in it */
    int64_t byte_strides[PLAIT_MAX_RANK];
} plait_shard;

/* `device` is the client's number for it, not its position in the executable's list. */
PLAIT_API plait_status plait_argument_shard(const plait_executable *executable, int index,
                                            int device, plait_shard *shard, plait_error *error);
PLAIT_API plait_status plait_result_shard(const plait_executable *executable, int index, int device,
                                          plait_shard *shard, plait_error *error);

/* Like plait_buffer_upload and plait_buffer_read, for an array that is one device's part, by
 * logical axis. They rearrange nothing: they fail unless its type and strides are the shard's. */
PLAIT_API plait_status plait_argument_upload(const plait_executable *executable, int index,
                                             int device, plait_type type, const void *data,
                                             const int64_t *byte_strides, plait_buffer **buffer,
                                             plait_error *error);
PLAIT_API plait_status plait_result_read(const plait_executable *executable, int index,
                                         plait_buffer *buffer, plait_type type, void *destination,
                                         const int64_t *byte_strides, plait_error *error);

/* Whether the program asks for the argument's memory (`tf.aliasing_output`, `jax.buffer_donor`). */
PLAIT_API int plait_argument_is_donated(const plait_executable *executable, int index);

/* Equal for the same program, engine, target, devices and version. Lives with the executable. */
PLAIT_API const char *plait_fingerprint(const plait_executable *executable);

typedef struct plait_run_options {
    size_t size;
    const int64_t *kept; /* the indices of arguments that must not be donated */
    size_t kept_count;
} plait_run_options;

/* Queues a run and gives its results at once; short work is finished on return. With several
 * devices, both arrays hold the first device's buffers, then the second's, and so on, and the
 * counts cover them all. The arrays must not overlap. `done` is NULL, or receives an event for each
 * device. `options` may be NULL.
 *
 * A failure here changes nothing. A failure while running is carried by the events and results. */
PLAIT_API plait_status plait_run(plait_executable *executable, plait_buffer *const *arguments,
                                 size_t argument_count, plait_buffer **results, size_t result_count,
                                 const plait_run_options *options, plait_event **done,
                                 plait_error *error);

/* ---- Export ---- */

typedef enum plait_weights_place {
    PLAIT_WEIGHTS_BY_SIZE = 0, /* in the source if there are 256 KiB or less */
    PLAIT_WEIGHTS_IN_SOURCE = 1,
    PLAIT_WEIGHTS_IN_FILE = 2
} plait_weights_place;

typedef struct plait_export_options {
    size_t size;
    const char *name; /* of the files, and the start of the names in them; "model" by default */
    const char *program_name; /* in messages */
    const char *isa; /* "generic", "sse2", "avx2", "avx512" or "neon"; by default the client's */
    int64_t weights; /* a plait_weights_place */
    /* One for each argument, in place of the program's own names. An entry may be NULL. */
    const char *const *argument_names;
    size_t argument_name_count;
} plait_export_options;

/* The contents of NAME.c, NAME.h and NAME.weights. Each pointer is to be passed to plait_free. */
typedef struct plait_exported {
    char *source, *header; /* NUL-terminated */
    void *weights;         /* NULL if there is no such file */
    size_t weights_size;
} plait_exported;

/* Turns a program for one device into C that needs nothing of Plait. The client's devices must be
 * CPUs. It needs no C compiler. `options` may be NULL. */
PLAIT_API plait_status plait_export(plait_client *client, const void *program, size_t size,
                                    const plait_export_options *options, plait_exported *files,
                                    plait_error *error);

/* ---- Seeing inside ---- */

typedef enum plait_explain_format {
    PLAIT_EXPLAIN_TEXT = 0,      /* counts, then each step with its operations and source lines */
    PLAIT_EXPLAIN_SCHEDULES = 1, /* the same, then each kernel's schedule */
    PLAIT_EXPLAIN_JSON = 2,
    PLAIT_EXPLAIN_SOURCE = 3, /* the generated kernels, as one source file */
    PLAIT_EXPLAIN_HTML = 4    /* one page that needs no other file, and no network */
} plait_explain_format;

/* Gives NUL-terminated text, to be passed to plait_free. */
PLAIT_API plait_status plait_explain(const plait_executable *executable,
                                     plait_explain_format format, char **text, plait_error *error);

/* One of the counts, by its key in the JSON, such as "kernels"; -1 if there is no such key. */
PLAIT_API int64_t plait_explain_count(const plait_executable *executable, const char *key);

/* Records the client's kernels, transfers and compiles, for Perfetto, until plait_trace_stop or
 * plait_client_destroy writes them to `path`. The file is created now. A trace in progress, such as
 * one that PLAIT_TRACE began, is stopped first. */
PLAIT_API plait_status plait_trace_start(plait_client *client, const char *path,
                                         plait_error *error);

/* Writes the work that has ended, without waiting for the rest. Does nothing if there is no trace.
 */
PLAIT_API plait_status plait_trace_stop(plait_client *client, plait_error *error);

/* Frees text or bytes that came from this client's executables or graphs. Accepts NULL memory. */
PLAIT_API void plait_free(plait_client *client, void *memory);

#ifdef __cplusplus
}
#endif

#include "plait_graph.h"

#endif

/* The runtime's objects, as its own files see them.
 *
 * One lock for each client guards all that changes: streams, pools, records, events and buffers. It
 * is held only for bookkeeping, never while computing, copying, compiling or calling back. The
 * functions declared here need it. */
#ifndef PLAIT_RUNTIME_STATE_H
#define PLAIT_RUNTIME_STATE_H

#include "runtime/buffer.h"
#include "runtime/interrupt.h"
#include "runtime/records.h"
#include "runtime/stream.h"

#include <stdatomic.h>
#include <unistd.h>

/* What a client keeps for one device. */
struct Executor {
    Client *client;
    int index, threads;
    Device *device;
    MatmulCache *matmuls; /* has a lock of its own */
    /* A run is cancelled once this differs from what it was when the run was queued. */
    atomic_uint cancellations;
    Pool pool;
    Stream stream;
    Sighting sighting;
    Tracer tracer;
};

typedef struct Listener {
    EventCallback *callback;
    void *user;
    struct Listener *next;
} Listener;

struct Event {
    Client *client;
    Executor *executor; /* whose stream has the work */
    atomic_bool is_ready;
    bool blocks_other_streams;
    int references;
    const Error *failure; /* fixed once ready */
    Listener *listeners;  /* the latest first */
};

struct Buffer {
    Executor *executor;
    Type type;
    PoolBlock *storage; /* NULL once the buffer is deleted and has no pins */
    Event *ready;
    int pins, label;
    int uses; /* zero, except while a run counts how often it is passed the buffer */
    bool is_deleted;
    int64_t dims[];
};

struct Client {
    void *owner;
    Allocator allocator;
    Arena *arena; /* for what is fixed at creation */
    const Backend *backend;
    CompileOptions compile_options;
    const char *cache_folder;
    HandlerRegistry handlers;
    Comm *comm;
    Executor *executors; /* for the devices of this process */
    int executor_count;
    bool explains_only; /* so a program may have more devices than there are */
    bool calls_back_in_child;
    Backend backend_in_child; /* of a fork, if the real one cannot go on there */
    Client *next_in_roster;
    /* Work expected to take no longer runs on the thread that submits it. */
    int64_t short_nanoseconds;
    atomic_uint compile_cancellations;
    atomic_int compiles; /* in progress */
    Notices notices;
    atomic_bool has_told_of_no_compiler;
    Trace *trace;
    struct TraceFile *_Atomic trace_file;
    _Atomic int64_t executables; /* ever loaded */

    pthread_mutex_t lock;
    pthread_cond_t progress; /* some job has ended */
    int sleepers;            /* on `progress` */
    Job *open_jobs;          /* those of all streams that are running and call back */
    int64_t runs;            /* ever submitted */
    Interrupt interrupt;
    Records records;
    HostLoan *loans_due;
    /* Always ready, and never freed: one has succeeded, and one tells of a deleted buffer. */
    Event succeeded, deleted;
};

static inline void client_lock(Client *client)
{
    pthread_mutex_lock(&client->lock);
}

/* Gives back the loans that are due, and gives up the lock meanwhile. */
void client_return_loans(Client *client);

static inline void client_unlock(Client *client)
{
    if (client->loans_due)
        client_return_loans(client);
    pthread_mutex_unlock(&client->lock);
}

/* These need no lock. The first two accept a device of any process, and one of this process. The
 * last gives NULL for any other than the latter. */
Status client_check_listed(const Client *client, int device, Error *error);
Status client_check_device(const Client *client, int device, Error *error);
Executor *client_executor(const Client *client, int device);

/* Sets up the client's two lasting events. */
void events_init(Client *client);

Status event_create(Executor *executor, Event **event, Error *error);
Event *event_share(Event *event);
void event_drop(Event *event);

/* Makes the event ready, with a copy of `failure` unless that is NULL, and drops one reference.
 * Gives up the lock while it calls back. */
void event_finish(Event *event, const Error *failure);

/* In the child of a fork, makes the event of work that was left unfinished fail. */
void event_abandon(Event *event);

#define DELETED_MESSAGE "the buffer has been deleted or donated"
#define fail_deleted(error) fail((error), ERR_INVALID, DELETED_MESSAGE)

/* A handle with a reference of its own to `storage` and to `ready`. */
Status buffer_create(Executor *executor, Type type, PoolBlock *storage, Event *ready,
                     Buffer **result, Error *error);
void buffer_mark_deleted(Buffer *buffer);
void buffer_free(Buffer *buffer);

#endif

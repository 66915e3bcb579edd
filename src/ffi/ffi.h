/* Calling foreign code, such as LAPACK or a Python function, through XLA's call frame. */
#ifndef PLAIT_FFI_FFI_H
#define PLAIT_FFI_FFI_H

#include "base/table.h"
#include "ffi/abi.h"
#include "ir/foreign.h"

typedef struct ForeignTarget {
    FfiHandler *execute;     /* NULL if there is no such target */
    FfiHandler *instantiate; /* may be NULL; runs once for each call site, to make its state */
    /* The handler is the host program's own code: it may use the client that runs it, and takes
     * 4-bit integers a byte each. */
    bool is_callback;
    const char *refusal; /* if set, why the target cannot be used */
} ForeignTarget;

typedef void StateDeleter(void *state);

/* Counts the runs that call back, so that the host program can wait for them before it ends. */
typedef struct CallbackRuns {
    _Atomic int64_t queued, ended;
} CallbackRuns;

/* Where a client finds handlers, which must outlive the executables that use them. Either function
 * may be NULL. They are called while a program is loaded, on that thread. */
typedef struct HandlerRegistry {
    void (*find_target)(void *user, const char *name, ForeignTarget *target); /* starts zeroed */
    StateDeleter *(*find_deleter)(void *user, int64_t type_id);
    void *user;
    CallbackRuns *callback_runs; /* may be NULL */
} HandlerRegistry;

typedef struct CallSite CallSite;

/* The foreign calls of one program, each with its handler. A zeroed one is empty. */
typedef struct CallSites {
    PointerMap by_node;
    VEC(CallSite *) all;
    bool has_callback;
} CallSites;

/* What a handler may ask about the run that calls it. */
typedef struct Caller {
    const Allocator *allocator;
    const HandlerRegistry *registry;
    int device;
    int threads; /* that may compute, this one included; 0 counts as 1 */
    int64_t run_id;
} Caller;

/* Adds the flattened foreign calls in `region`, or fails with the first that has no handler. Runs
 * under the guard of `arena`. Releasing is due after a failure too. */
Status call_sites_bind(Arena *arena, CallSites *sites, const Region *region, const Caller *caller,
                       Error *error);
void call_sites_release(const CallSites *sites);

/* `buffers` holds the call's operands, then its results. A result overlaps nothing else, except
 * that it may be the very operand that it aliases. Threads may share `sites`. */
Status call_foreign(const CallSites *sites, const Node *call, void *const *buffers,
                    const Caller *caller, Error *error);

#endif

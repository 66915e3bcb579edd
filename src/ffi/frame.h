/* What this folder's files share. */
#ifndef PLAIT_FFI_FRAME_H
#define PLAIT_FFI_FRAME_H

#include "ffi/ffi.h"

#include <semaphore.h>
#include <stdatomic.h>

/* What a handler keeps for one call site. */
typedef struct HandlerState {
    void *data; /* NULL if it keeps nothing */
    int64_t type_id;
    StateDeleter *deleter; /* NULL if its type was never registered */
} HandlerState;

struct FfiContext {
    const Caller *caller;
    FfiStage stage;
    HandlerState *state;
    /* The tasks that the handler has handed to other threads. */
    atomic_int tasks_started, tasks_running;
    sem_t task_ended;
};

/* services.c: runs a handler, and its tasks, to the end, and takes over its error. */
Status run_handler(FfiHandler *handler, FfiFrame *frame, Error *error);

/* attributes.c */
int ffi_element(Element element);
Status encode_attributes(Arena *arena, Attrs attrs, FfiDictionary *dictionary, Error *error);

#endif

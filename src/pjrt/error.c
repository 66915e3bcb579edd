/* Errors, and the events that carry them. */
#include "pjrt/plugin.h"

#include <stdarg.h>
#include <stdio.h>

struct PjrtError {
    const void *methods; /* always NULL, as in PjrtMemory */
    Error error;
};

/* Stands in for an error that could not be allocated. Nothing writes to it. */
static const PjrtError no_memory = {.error = {ERR_NO_MEMORY, "out of memory"}};

PjrtError *pjrt_error_from(const Error *error)
{
    PjrtError *copy = allocate_zeroed(&system_allocator, 1, sizeof *copy);
    if (!copy)
        return (PjrtError *)&no_memory;
    copy->error = *error;
    return copy;
}

PjrtError *pjrt_fail(Status status, const char *format, ...)
{
    Error error = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    return pjrt_error_from(&error);
}

PjrtError *pjrt_error_destroy(Command *record)
{
    if (record->self != &no_memory)
        deallocate(&system_allocator, record->self);
    return NULL;
}

PjrtError *pjrt_error_message(StringQuery *record)
{
    const PjrtError *self = record->self;
    record->answer = pjrt_string(self->error.message);
    return NULL;
}

static PjrtCode code_of(Status status)
{
    switch (status) {
    case ERR_INVALID: return CODE_INVALID_ARGUMENT;
    case ERR_UNSUPPORTED: return CODE_UNIMPLEMENTED;
    case ERR_NO_MEMORY: return CODE_RESOURCE_EXHAUSTED;
    case ERR_SYSTEM:
    case ERR_CHECK_FAILED: return CODE_FAILED_PRECONDITION;
    case ERR_CANCELLED: return CODE_CANCELLED;
    default: return CODE_INTERNAL;
    }
}

PjrtError *pjrt_error_code(IntQuery *record)
{
    const PjrtError *self = record->self;
    record->answer = (int)code_of(self->error.status);
    return NULL;
}

PjrtError *pjrt_event_destroy(Command *record)
{
    event_release(record->self);
    return NULL;
}

PjrtError *pjrt_event_is_ready(BoolQuery *record)
{
    record->answer = event_is_ready(record->self);
    return NULL;
}

PjrtError *pjrt_event_await(Command *record)
{
    Error error;
    return pjrt_outcome(event_wait(record->self, &error), &error);
}

static void call_back(void *user, const Error *failure)
{
    EventOnReady request = *(EventOnReady *)user;
    deallocate(&system_allocator, user);
    request.callback(failure ? pjrt_error_from(failure) : NULL, request.user);
}

PjrtError *pjrt_event_on_ready(EventOnReady *record)
{
    Error error;
    if (event_is_ready(record->event)) {
        record->callback(pjrt_outcome(event_wait(record->event, &error), &error), record->user);
        return NULL;
    }
    EventOnReady *request = allocate_zeroed(&system_allocator, 1, sizeof *request);
    if (!request)
        return (PjrtError *)&no_memory;
    *request = *record;
    if (event_on_ready(record->event, call_back, request, &error) == OK)
        return NULL;
    deallocate(&system_allocator, request);
    return pjrt_error_from(&error);
}

/* What a handler may ask of its caller. Errors and futures are made without a context, and so come
 * from the system's allocator. */
#include "ffi/frame.h"

#include "backend/host.h"

#include <errno.h>

struct FfiError {
    Error error;
    FfiCode code;
};

struct FfiFuture {
    sem_t is_done;
    FfiError *error;
};

/* Stands in for an error that could not be allocated. Nothing writes to it. */
static const FfiError no_memory = {{ERR_NO_MEMORY, "out of memory"}, FFI_RESOURCE_EXHAUSTED};

static Status status_of(FfiCode code)
{
    switch (code) {
    case FFI_CANCELLED: return ERR_CANCELLED;
    case FFI_INVALID_ARGUMENT: return ERR_INVALID;
    case FFI_RESOURCE_EXHAUSTED: return ERR_NO_MEMORY;
    case FFI_UNIMPLEMENTED: return ERR_UNSUPPORTED;
    default: return ERR_SYSTEM;
    }
}

static FfiError *new_error(FfiCode code, const char *message)
{
    FfiError *made = allocate_zeroed(&system_allocator, 1, sizeof *made);
    if (!made)
        return (FfiError *)&no_memory;
    error_set(&made->error, status_of(code), "%s", message ? message : "");
    made->code = code;
    return made;
}

static FfiError *create_error(FfiErrorCreate *record)
{
    return new_error(record->code, record->message);
}

static void get_details(FfiErrorUse *record)
{
    record->message = record->error->error.message;
    if (record->head.size >= FFI_SIZE(FfiErrorUse, code))
        record->code = record->error->code;
}

static void destroy_error(FfiErrorUse *record)
{
    if (record->error != &no_memory)
        deallocate(&system_allocator, record->error);
}

static FfiError *refuse_registration(FfiHead *record)
{
    (void)record;
    return new_error(FFI_UNIMPLEMENTED, "a running handler cannot register handlers or types");
}

static FfiError *refuse_stream(FfiHead *record)
{
    (void)record;
    return new_error(FFI_UNIMPLEMENTED, "handlers run on the host, which has no device stream");
}

static FfiError *refuse_user_data(FfiHead *record)
{
    (void)record;
    return new_error(FFI_UNIMPLEMENTED, "Plait's runs carry no user data");
}

static FfiError *set_state(FfiState *record)
{
    const FfiContext *context = record->context;
    if (context->stage != FFI_INSTANTIATE || context->state->data)
        return new_error(FFI_FAILED_PRECONDITION, "state can be set once, while instantiating");
    const HandlerRegistry *registry = context->caller->registry;
    *context->state = (HandlerState){record->state, *record->type_id, NULL};
    if (registry->find_deleter)
        context->state->deleter = registry->find_deleter(registry->user, *record->type_id);
    return NULL;
}

static FfiError *get_state(FfiState *record)
{
    const HandlerState *state = record->context->state;
    if (!state->data || state->type_id != *record->type_id)
        return new_error(FFI_FAILED_PRECONDITION, "the call has no state of that type");
    record->state = state->data;
    return NULL;
}

static FfiError *allocate(FfiAllocate *record)
{
    size_t alignment = record->alignment ? record->alignment : 1;
    if (alignment & (alignment - 1))
        return new_error(FFI_INVALID_ARGUMENT, "an alignment must be a power of two");
    record->data = allocate_aligned(record->context->caller->allocator, record->size, alignment);
    return record->data ? NULL : (FfiError *)&no_memory;
}

static FfiError *release(FfiFree *record)
{
    deallocate(record->context->caller->allocator, record->data);
    return NULL;
}

static void wait_on(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0 && errno == EINTR)
        continue;
}

static void *run_task(void *copy)
{
    FfiSchedule task = *(FfiSchedule *)copy;
    deallocate(task.context->caller->allocator, copy);
    task.task(task.data);
    task.context->tasks_running--;
    sem_post(&task.context->task_ended);
    return NULL;
}

static bool start_task(const FfiSchedule *task)
{
    const Allocator *allocator = task->context->caller->allocator;
    FfiSchedule *copy = allocate_zeroed(allocator, 1, sizeof *copy);
    if (!copy)
        return false;
    *copy = *task;
    pthread_t thread;
    if (host_start_thread(&thread, "plait-ffi", run_task, copy, &(Error){0}) != OK) {
        deallocate(allocator, copy);
        return false;
    }
    pthread_detach(thread);
    return true;
}

/* The device's workers serve only loops whose tasks are all known, and must never block, so a task
 * gets a thread of its own. Past the device's count it runs here, as the interface allows. */
static FfiError *schedule(FfiSchedule *record)
{
    FfiContext *context = record->context;
    context->tasks_started++;
    if (++context->tasks_running < context->caller->threads && start_task(record))
        return NULL;
    context->tasks_running--;
    record->task(record->data);
    sem_post(&context->task_ended);
    return NULL;
}

static FfiError *count_threads(FfiQuery *record)
{
    int threads = record->context->caller->threads;
    *record->thread_count = threads ? threads : 1;
    return NULL;
}

static FfiError *create_future(FfiFutureUse *record)
{
    record->future = allocate_zeroed(&system_allocator, 1, sizeof *record->future);
    if (!record->future)
        return (FfiError *)&no_memory;
    sem_init(&record->future->is_done, 0, 0);
    return NULL;
}

static FfiError *complete_future(FfiFutureUse *record)
{
    sem_post(&record->future->is_done);
    return NULL;
}

static FfiError *fail_future(FfiFutureUse *record)
{
    record->future->error = record->error;
    return complete_future(record);
}

static FfiError *await_future(FfiFuture *future)
{
    wait_on(&future->is_done);
    FfiError *error = future->error;
    sem_destroy(&future->is_done);
    deallocate(&system_allocator, future);
    return error;
}

static FfiError *get_run_id(FfiQuery *record)
{
    record->run_id = record->context->caller->run_id;
    return NULL;
}

static FfiError *get_device(FfiQuery *record)
{
    record->device = record->context->caller->device;
    return NULL;
}

static FfiError *find_no_extension(FfiFindExtension *record)
{
    record->extension = NULL;
    return NULL;
}

static FfiError *get_no_options(FfiQuery *record)
{
    static const FfiDictionary empty = {.head = FFI_HEAD(FfiDictionary, values)};
    record->options = &empty;
    return NULL;
}

static const FfiApi api = {
    .head = {sizeof api, NULL},
    .version = {{sizeof api.version, NULL}, FFI_MAJOR, FFI_MINOR},
    .create_error = create_error,
    .get_details = get_details,
    .destroy_error = destroy_error,
    .register_handler = refuse_registration,
    .get_stream = refuse_stream,
    .register_type = refuse_registration,
    .get_user_data = refuse_user_data,
    .set_state = set_state,
    .get_state = get_state,
    .allocate = allocate,
    .free = release,
    .schedule = schedule,
    .count_threads = count_threads,
    .create_future = create_future,
    .complete_future = complete_future,
    .fail_future = fail_future,
    .get_run_id = get_run_id,
    .get_device = get_device,
    .find_extension = find_no_extension,
    .get_options = get_no_options,
};

Status run_handler(FfiHandler *handler, FfiFrame *frame, Error *error)
{
    FfiContext *context = frame->context;
    sem_init(&context->task_ended, 0, 0);
    frame->api = &api;
    FfiError *failure = handler(frame);
    if (!failure && frame->future)
        failure = await_future(frame->future);
    for (int ended = 0; ended < context->tasks_started; ended++)
        wait_on(&context->task_ended);
    sem_destroy(&context->task_ended);
    if (!failure)
        return OK;
    *error = failure->error;
    destroy_error(&(FfiErrorUse){.error = failure});
    return error->status;
}

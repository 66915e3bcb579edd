/* Every reader of a buffer is queued on the stream of the buffer's device, so the order of one
 * stream is all that a run needs before it overwrites a donated argument. A job waits only for jobs
 * queued before it or with it, so streams cannot deadlock. */
#include "backend/host.h"
#include "runtime/state.h"

enum { MOST_QUEUED_JOBS = 256, MOST_QUEUED_BYTES = 256 << 20 };

static Status add_thread(Executor *executor, Error *error);

Status job_create(Executor *executor, const JobKind *kind, size_t details_size, int most_held,
                  Job **result, Error *error)
{
    if (!executor->stream.thread_count) /* after a fork */
        TRY(add_thread(executor, error));
    Records *records = &executor->client->records;
    size_t size = sizeof(Job) + 2 * (size_t)most_held * sizeof(void *) + details_size;
    Job *job = record_take(records, size);
    if (!job)
        return fail(error, ERR_NO_MEMORY, "out of memory queueing work");
    *job = (Job){.kind = kind, .executor = executor, .held = (PoolBlock **)(job + 1), .size = size};
    job->awaited = (Event **)(job->held + most_held);
    job->details = job->awaited + most_held;
    Status status = event_create(executor, &job->done, error);
    if (status == OK)
        *result = job;
    else
        record_give(records, job, size);
    return status;
}

void job_hold(Job *job, PoolBlock *storage)
{
    job->held[job->held_count++] = storage;
}

void job_await(Job *job, Event *event)
{
    bool is_repeat = job->awaited_count && job->awaited[job->awaited_count - 1] == event;
    if (is_repeat || (event_is_ready(event) && !event->failure))
        return;
    event->blocks_other_streams |= event->executor != job->executor;
    job->awaited[job->awaited_count++] = event_share(event);
}

/* Blocks go back in reverse, so that the next run of the program takes each for the same purpose.
 */
static void free_job(Job *job)
{
    for (int at = job->held_count - 1; at >= 0; at--)
        pool_block_release(job->held[at]);
    for (int at = 0; at < job->awaited_count; at++)
        event_drop(job->awaited[at]);
    record_give(&job->executor->client->records, job, job->size);
}

void job_discard(Job *job)
{
    event_drop(job->done);
    free_job(job);
}

static bool has_inputs(const Job *job)
{
    for (int at = 0; at < job->awaited_count; at++)
        if (!event_is_ready(job->awaited[at]))
            return false;
    return true;
}

bool job_could_start(const Job *job)
{
    return !job->executor->stream.head && has_inputs(job);
}

/* Half of the threads are kept for nested callbacks, which cannot wait their turn. */
static bool may_go_first(const Stream *stream, const Job *job)
{
    if (job == stream->head)
        return true;
    if (job->keeps_order ||
        (job->calls_back && !job->is_nested && stream->open_count >= MOST_STREAM_THREADS / 2))
        return false;
    const Job *earliest = stream->head;
    bool passes_no_meeting = job->meets_others && !job->is_nested;
    while (earliest->submitter != job->submitter &&
           !(passes_no_meeting && earliest->meets_others && !earliest->has_started))
        earliest = earliest->next;
    return earliest == job;
}

static Job *startable(const Stream *stream)
{
    Job *job = stream->is_running ? NULL : stream->head;
    for (; job; job = stream->open_count ? job->next : NULL)
        if (!job->has_started && may_go_first(stream, job) && has_inputs(job))
            break;
    return job;
}

bool is_in_callback(const Client *client)
{
    for (const Job *job = client->open_jobs; job; job = job->next_open)
        if (pthread_equal(job->thread, pthread_self()))
            return true;
    return false;
}

static Status perform(Job *const *jobs, int count, Error *error)
{
    for (Job *const *job = jobs; job < jobs + count; job++) {
        for (int at = 0; at < (*job)->awaited_count; at++) {
            if ((*job)->awaited[at]->failure) {
                *error = *(*job)->awaited[at]->failure;
                return error->status;
            }
        }
    }
    return jobs[0]->kind->perform(jobs, count, error);
}

static void wake_if_needed(Stream *stream)
{
    if (stream->is_stopping)
        pthread_cond_broadcast(&stream->has_work);
    else if (stream->head)
        pthread_cond_signal(&stream->has_work);
}

static void *serve(void *context);

static Status add_thread(Executor *executor, Error *error)
{
    Stream *stream = &executor->stream;
    if (stream->thread_count == MOST_STREAM_THREADS)
        return fail(error, ERR_UNSUPPORTED, "callbacks nest over %d deep", MOST_STREAM_THREADS - 1);
    TRY(host_start_thread(&stream->threads[stream->thread_count], "plait-stream", serve, executor,
                          error));
    stream->thread_count++;
    return OK;
}

/* Ending is due after a failure too. */
static Status begin_job(Job *job, Error *error)
{
    Client *client = job->executor->client;
    Stream *stream = &job->executor->stream;
    job->has_started = true;
    if (!job->calls_back) {
        stream->is_running = true;
        return OK;
    }
    job->thread = pthread_self();
    job->next_open = client->open_jobs;
    client->open_jobs = job;
    stream->open_count++;
    if (job->next)
        wake_if_needed(stream);
    bool has_spare = stream->thread_count > stream->open_count;
    return has_spare ? OK : add_thread(job->executor, error);
}

static void end_job(Job *job)
{
    Stream *stream = &job->executor->stream;
    if (job->calls_back) {
        Job **link = &job->executor->client->open_jobs;
        while (*link != job)
            link = &(*link)->next_open;
        *link = job->next_open;
        stream->open_count--;
    } else {
        stream->is_running = false;
    }
    Job *before = NULL;
    for (Job *other = stream->head; other != job; other = other->next)
        before = other;
    *(before ? &before->next : &stream->head) = job->next;
    if (stream->tail == job)
        stream->tail = before;
    stream->length--;
    stream->fresh_bytes -= job->fresh_bytes;
}

static void finish_job(Job *job, const Error *failure)
{
    Client *client = job->executor->client;
    Stream *stream = &job->executor->stream;
    end_job(job);
    Event *done = job->done;
    free_job(job);
    /* Those woken need the lock, and so will find the event ready. */
    wake_if_needed(stream);
    for (int at = 0; done->blocks_other_streams && at < client->executor_count; at++)
        wake_if_needed(&client->executors[at].stream);
    if (client->sleepers)
        pthread_cond_broadcast(&client->progress);
    event_finish(done, failure);
}

void stream_run(Job *const *jobs, int count)
{
    Client *client = jobs[0]->executor->client;
    Error error;
    Status status = OK;
    for (int at = 0; at < count; at++)
        if (begin_job(jobs[at], &error) != OK)
            status = error.status;
    client_unlock(client);
    if (status == OK)
        status = perform(jobs, count, &error);
    const Error *failure = status == OK ? NULL : &error;
    for (int at = 0; at < count && jobs[at]->kind->retire; at++)
        jobs[at]->kind->retire(jobs[at], failure);
    client_lock(client);
    for (int at = 0; at < count; at++)
        finish_job(jobs[at], failure);
    if (client->loans_due) /* this thread may go to sleep next */
        client_return_loans(client);
}

/* A callback must not meet the locks or the thread-local state of some caller who only waits. */
bool stream_advance(Executor *executor)
{
    Job *job = startable(&executor->stream);
    if (!job || job->calls_back)
        return false;
    stream_run(&job, 1);
    return true;
}

bool stream_add(Job *job)
{
    Stream *stream = &job->executor->stream;
    if (stream->head || job->calls_back) {
        job->submitter = gettid();
        job->is_nested = is_in_callback(job->executor->client);
    }
    *(stream->head ? &stream->tail->next : &stream->head) = job;
    stream->tail = job;
    stream->length++;
    stream->fresh_bytes += job->fresh_bytes;
    if (startable(stream) != job)
        return false;
    const Client *client = job->executor->client;
    if (job->nanoseconds <= client->short_nanoseconds && !job->calls_back)
        return true;
    pthread_cond_signal(&stream->has_work);
    return false;
}

void stream_help(Executor *executor)
{
    Client *client = executor->client;
    if (stream_advance(executor))
        return;
    client->sleepers++;
    pthread_cond_wait(&client->progress, &client->lock);
    client->sleepers--;
}

void stream_make_room(Executor *executor)
{
    const Stream *stream = &executor->stream;
    if (is_in_callback(executor->client))
        return;
    while (stream->length >= MOST_QUEUED_JOBS ||
           (stream->length > 1 && stream->fresh_bytes > MOST_QUEUED_BYTES))
        stream_help(executor);
}

static void *serve(void *context)
{
    Executor *executor = context;
    Stream *stream = &executor->stream;
    client_lock(executor->client);
    while (stream->head || !stream->is_stopping) {
        Job *job = startable(stream);
        if (job)
            stream_run(&job, 1);
        else
            pthread_cond_wait(&stream->has_work, &executor->client->lock);
    }
    client_unlock(executor->client);
    return NULL;
}

Status stream_start(Executor *executor, Error *error)
{
    Stream *stream = &executor->stream;
    pthread_cond_init(&stream->has_work, NULL);
    Status status = add_thread(executor, error);
    if (status != OK)
        pthread_cond_destroy(&stream->has_work);
    return status;
}

void stream_stop(Executor *executor)
{
    Stream *stream = &executor->stream;
    client_lock(executor->client);
    bool has_started = stream->thread_count > 0;
    stream->is_stopping = has_started;
    wake_if_needed(stream);
    for (int at = 0; at < stream->thread_count; at++) {
        client_unlock(executor->client);
        pthread_join(stream->threads[at], NULL);
        client_lock(executor->client);
    }
    stream->is_stopping = false; /* so that no other stream signals it again */
    client_unlock(executor->client);
    if (has_started)
        pthread_cond_destroy(&stream->has_work);
}

void stream_after_fork(Executor *executor)
{
    Job *unfinished = executor->stream.head;
    executor->stream = (Stream){0};
    pthread_cond_init(&executor->stream.has_work, NULL);
    for (const Job *job = unfinished; job; job = job->next)
        event_abandon(job->done);
}

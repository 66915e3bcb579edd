/* Every reader of a buffer is queued on the stream of the buffer's device, so the order of one
 * stream is all that a run needs before it overwrites a donated argument. A job waits only for jobs
 * queued before it, so streams cannot deadlock. */
#include "backend/host.h"
#include "runtime/state.h"

enum { MOST_QUEUED_JOBS = 256, MOST_QUEUED_BYTES = 256 << 20 };

Status job_create(Executor *executor, const JobKind *kind, size_t details_size, int most_held,
                  Job **result, Error *error)
{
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

/* The job at the head, if it can start. */
static Job *startable(const Stream *stream)
{
    Job *job = stream->is_running ? NULL : stream->head;
    for (int at = 0; job && at < job->awaited_count; at++)
        if (!event_is_ready(job->awaited[at]))
            return NULL;
    return job;
}

static Status perform(Job *job, Error *error)
{
    for (int at = 0; at < job->awaited_count; at++) {
        if (job->awaited[at]->failure) {
            *error = *job->awaited[at]->failure;
            return error->status;
        }
    }
    return job->kind->perform(job, error);
}

static void wake_if_needed(Stream *stream)
{
    if (stream->head || stream->is_stopping)
        pthread_cond_signal(&stream->has_work);
}

bool stream_advance(Executor *executor)
{
    Client *client = executor->client;
    Stream *stream = &executor->stream;
    Job *job = startable(stream);
    if (!job)
        return false;
    stream->is_running = true;
    client_unlock(client);
    Error error;
    Status status = perform(job, &error);
    if (job->kind->retire)
        job->kind->retire(job);
    client_lock(client);

    stream->is_running = false;
    stream->head = job->next;
    stream->length--;
    stream->fresh_bytes -= job->fresh_bytes;
    Event *done = job->done;
    free_job(job);
    /* Those woken need the lock, and so will find the event ready. */
    wake_if_needed(stream);
    for (int at = 0; done->blocks_other_streams && at < client->executor_count; at++)
        wake_if_needed(&client->executors[at].stream);
    if (client->sleepers)
        pthread_cond_broadcast(&client->progress);
    event_finish(done, status == OK ? NULL : &error);
    return true;
}

bool stream_add(Job *job)
{
    Stream *stream = &job->executor->stream;
    *(stream->head ? &stream->tail->next : &stream->head) = job;
    stream->tail = job;
    stream->length++;
    stream->fresh_bytes += job->fresh_bytes;
    if (startable(stream) != job)
        return false;
    const Client *client = job->executor->client;
    if (job->nanoseconds <= client->short_nanoseconds || client_is_forked(client))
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
    while (stream->length >= MOST_QUEUED_JOBS ||
           (stream->length > 1 && stream->fresh_bytes > MOST_QUEUED_BYTES))
        stream_help(executor);
}

static void *serve(void *context)
{
    Executor *executor = context;
    Stream *stream = &executor->stream;
    client_lock(executor->client);
    while (stream->head || !stream->is_stopping)
        if (!stream_advance(executor))
            pthread_cond_wait(&stream->has_work, &executor->client->lock);
    client_unlock(executor->client);
    return NULL;
}

Status stream_start(Executor *executor, Error *error)
{
    Stream *stream = &executor->stream;
    pthread_cond_init(&stream->has_work, NULL);
    Status status = host_start_thread(&stream->thread, "plait-stream", serve, executor, error);
    stream->has_thread = status == OK;
    if (!stream->has_thread)
        pthread_cond_destroy(&stream->has_work);
    return status;
}

void stream_stop(Executor *executor)
{
    Stream *stream = &executor->stream;
    if (!stream->has_thread)
        return;
    client_lock(executor->client);
    stream->is_stopping = true;
    pthread_cond_signal(&stream->has_work);
    client_unlock(executor->client);
    pthread_join(stream->thread, NULL);
    client_lock(executor->client);
    stream->is_stopping = false; /* so that no other stream signals it again */
    client_unlock(executor->client);
    pthread_cond_destroy(&stream->has_work);
}

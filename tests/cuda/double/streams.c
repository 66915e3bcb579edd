/* Streams, events, and graphs captured from streams. */
#include "double.h"

#include <pthread.h>
#include <stdalign.h>

typedef struct Entry {
    struct Entry *next;
    Work *work;
    size_t bytes;
    alignas(16) char details[];
} Entry;

typedef struct Queue {
    Entry *first, *last;
} Queue;

struct CUstream_st {
    Object object;
    Queue queue;
    long enqueued, finished;
    bool is_advancing, is_communicating;
    CUgraph capture;
    pthread_t capturer;
};

/* All of a stream's work up to some moment. */
typedef struct Mark {
    CUstream stream;
    long count;
} Mark;

struct CUevent_st {
    Object object;
    Mark mark;
    bool was_asked;
};

/* An executable graph is one of these too. */
struct CUgraph_st {
    Object object;
    Queue queue;
};

static _Thread_local int captures;
static bool is_held;

static void append(Queue *queue, Work *work, const void *details, size_t bytes)
{
    Entry *entry = fresh(sizeof *entry + bytes);
    *entry = (Entry){.work = work, .bytes = bytes};
    memcpy(entry->details, details, bytes);
    *(queue->first ? &queue->last->next : &queue->first) = entry;
    queue->last = entry;
}

static void drop_first(Queue *queue)
{
    Entry *entry = queue->first;
    queue->first = entry->next;
    free(entry);
}

void enqueue(CUstream stream, Work *work, const void *details, size_t bytes)
{
    live(stream, "stream");
    RULE(!stream->capture || pthread_equal(stream->capturer, pthread_self()),
         "another thread's work has been captured");
    RULE(stream->capture || !captures, "work has escaped a capture");
    append(stream->capture ? &stream->capture->queue : &stream->queue, work, details, bytes);
    stream->enqueued += !stream->capture;
}

void mark_communicating(CUstream stream)
{
    stream->is_communicating = true;
}

static bool advance(void *details)
{
    const Mark *mark = details;
    CUstream stream = mark->stream;
    if (!stream)
        return true;
    if (!stream->is_advancing) {
        stream->is_advancing = true;
        while (stream->finished < mark->count &&
               stream->queue.first->work(stream->queue.first->details)) {
            drop_first(&stream->queue);
            stream->finished++;
        }
        stream->is_advancing = false;
    }
    return stream->finished >= mark->count;
}

static Mark mark_of(CUstream stream)
{
    RULE(!stream->capture, "the stream is capturing");
    return (Mark){stream, stream->enqueued};
}

static bool advance_with_peers(Mark mark)
{
    RULE(!captures, "a thread that is capturing may not wait");
    if (advance(&mark))
        return true;
    for (Object *object = all_objects(); object; object = object->next)
        if (is_live(object, "stream") && ((CUstream)object)->is_communicating)
            advance(&(Mark){(CUstream)object, ((CUstream)object)->enqueued});
    return advance(&mark);
}

static void await(Mark mark)
{
    for (int tries = 0; !advance_with_peers(mark); tries++) {
        RULE(tries < 300000, "the wait would never end");
        pause_unlocked();
    }
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    ENTER();
    RULE(flags == CU_STREAM_NON_BLOCKING, "the stream would wait for the default stream");
    *stream = make_object("stream", sizeof **stream, current_device());
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream)
{
    ENTER_SURELY();
    await(mark_of(in_context(stream, "stream")));
    end_object(stream);
    return CUDA_SUCCESS;
}

/* A wait that fails has still waited, as when a kernel has faulted. */
CUresult cuStreamSynchronize(CUstream stream)
{
    __attribute__((cleanup(leave_call))) int injected = enter_call(__func__, true);
    await(mark_of(in_context(stream, "stream")));
    return injected;
}

void double_hold_streams(int holds)
{
    ENTER_SURELY();
    is_held = holds;
}

CUresult cuStreamQuery(CUstream stream)
{
    ENTER();
    Mark mark = mark_of(in_context(stream, "stream"));
    return !is_held && advance_with_peers(mark) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    ENTER();
    RULE(!flags, "the flags must be zero");
    live(event, "event");
    enqueue(in_context(stream, "stream"), advance, &event->mark, sizeof event->mark);
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    ENTER();
    (void)flags;
    *event = make_object("event", sizeof **event, current_device());
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event)
{
    ENTER_SURELY();
    end_object(in_context(event, "event"));
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    ENTER();
    in_context(event, "event");
    event->mark = mark_of(in_context(stream, "stream"));
    event->was_asked = false;
    return CUDA_SUCCESS;
}

/* The first answer is always no. */
CUresult cuEventQuery(CUevent event)
{
    ENTER();
    bool is_done = ((CUevent)live(event, "event"))->was_asked && advance_with_peers(event->mark);
    event->was_asked = true;
    return is_done ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event)
{
    ENTER();
    await(((CUevent)live(event, "event"))->mark);
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    ENTER();
    mark_of(in_context(stream, "stream"));
    RULE(mode != CU_STREAM_CAPTURE_MODE_GLOBAL, "this mode would hinder other threads");
    stream->capture = make_object("graph", sizeof *stream->capture, current_device());
    stream->capturer = pthread_self();
    captures++;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    ENTER_SURELY();
    in_context(stream, "stream");
    RULE(stream->capture && pthread_equal(stream->capturer, pthread_self()),
         "this thread is not capturing the stream");
    *graph = stream->capture;
    stream->capture = NULL;
    captures--;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags)
{
    ENTER();
    RULE(!flags, "the double knows no flags");
    in_context(graph, "graph");
    CUgraph copy = make_object("executable graph", sizeof *copy, current_device());
    for (const Entry *entry = graph->queue.first; entry; entry = entry->next)
        append(&copy->queue, entry->work, entry->details, entry->bytes);
    *executable = (CUgraphExec)copy;
    return CUDA_SUCCESS;
}

static CUresult destroy_graph(CUgraph graph)
{
    while (graph->queue.first)
        drop_first(&graph->queue);
    end_object(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    ENTER_SURELY();
    return destroy_graph(live(graph, "graph"));
}

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
    ENTER_SURELY();
    return destroy_graph(in_context(executable, "executable graph"));
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    ENTER();
    CUgraph graph = in_context(executable, "executable graph");
    for (const Entry *entry = graph->queue.first; entry; entry = entry->next)
        enqueue(in_context(stream, "stream"), entry->work, entry->details, entry->bytes);
    return CUDA_SUCCESS;
}

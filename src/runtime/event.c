#include "runtime/state.h"

static const Error deleted_failure = {ERR_INVALID, DELETED_MESSAGE};
static const Error unrecorded_failure = {ERR_NO_MEMORY, "out of memory reporting a failed run"};

void events_init(Client *client)
{
    client->succeeded = (Event){.client = client, .is_ready = true, .references = 1};
    client->deleted =
        (Event){.client = client, .is_ready = true, .references = 1, .failure = &deleted_failure};
}

Status event_create(Executor *executor, Event **event, Error *error)
{
    *event = record_take(&executor->client->records, sizeof(Event));
    if (!*event)
        return fail(error, ERR_NO_MEMORY, "out of memory making an event");
    **event = (Event){.client = executor->client, .executor = executor, .references = 1};
    return OK;
}

Event *event_share(Event *event)
{
    event->references++;
    return event;
}

void event_drop(Event *event)
{
    if (--event->references)
        return;
    Records *records = &event->client->records;
    if (event->failure && event->failure != &unrecorded_failure)
        record_give(records, (Error *)event->failure, sizeof(Error));
    record_give(records, event, sizeof *event);
}

static Listener *reversed(Listener *list)
{
    Listener *result = NULL;
    for (Listener *next; list; list = next) {
        next = list->next;
        list->next = result;
        result = list;
    }
    return result;
}

void event_finish(Event *event, const Error *failure)
{
    Client *client = event->client;
    if (failure) {
        Error *copy = record_take(&client->records, sizeof *copy);
        if (copy)
            *copy = *failure;
        event->failure = copy ? copy : &unrecorded_failure;
    }
    atomic_store_explicit(&event->is_ready, true, memory_order_release);
    for (Listener *listener = reversed(event->listeners), *next; listener; listener = next) {
        client_unlock(client);
        listener->callback(listener->user, event->failure);
        client_lock(client);
        next = listener->next;
        record_give(&client->records, listener, sizeof *listener);
    }
    event_drop(event);
}

/* The work's reference is never dropped, so neither is the failure. */
void event_abandon(Event *event)
{
    static const Error forked = {ERR_CANCELLED,
                                 "the process forked before this was computed, and only the parent "
                                 "has it; wait for results before forking"};
    event->failure = &forked;
    atomic_store(&event->is_ready, true);
    for (const Listener *listener = reversed(event->listeners);
         listener && event->client->calls_back_in_child; listener = listener->next)
        listener->callback(listener->user, &forked);
}

Client *event_client(const Event *event)
{
    return event->client;
}

bool event_is_ready(const Event *event)
{
    return atomic_load_explicit(&event->is_ready, memory_order_acquire);
}

Status event_wait(Event *event, Error *error)
{
    if (!event_is_ready(event)) {
        client_lock(event->client);
        while (!event_is_ready(event))
            stream_help(event->executor);
        client_unlock(event->client);
    }
    if (!event->failure)
        return OK;
    *error = *event->failure;
    return error->status;
}

Status event_on_ready(Event *event, EventCallback *callback, void *user, Error *error)
{
    Client *client = event->client;
    if (!event_is_ready(event)) {
        client_lock(client);
        bool is_pending = !event_is_ready(event);
        Listener *listener = is_pending ? record_take(&client->records, sizeof *listener) : NULL;
        if (listener) {
            *listener = (Listener){callback, user, event->listeners};
            event->listeners = listener;
        }
        client_unlock(client);
        if (is_pending)
            return listener ? OK : fail(error, ERR_NO_MEMORY, "out of memory adding a callback");
    }
    if (!event->failure) {
        callback(user, NULL);
        return OK;
    }
    Error failure = *event->failure; /* the callback may release the event */
    callback(user, &failure);
    return OK;
}

Event *event_retain(Event *event)
{
    client_lock(event->client);
    event_share(event);
    client_unlock(event->client);
    return event;
}

void event_release(Event *event)
{
    if (!event)
        return;
    Client *client = event->client;
    client_lock(client);
    event_drop(event);
    client_unlock(client);
}

/* The completion of queued work, and its error if it failed. Events are counted references. */
#ifndef PLAIT_RUNTIME_EVENT_H
#define PLAIT_RUNTIME_EVENT_H

#include "runtime/client.h"

typedef struct Event Event;

Client *event_client(const Event *event);

bool event_is_ready(const Event *event);

/* Blocks until the work has ended and gives its status. If no thread has begun that work, the
 * caller does it. */
Status event_wait(Event *event, Error *error);

/* `failure` is NULL on success, and valid only during the call. */
typedef void EventCallback(void *user, const Error *failure);

/* Calls back once: before returning if the event is ready, else on the thread that ends the work,
 * with no lock held. The event may be released before then, or by the callback. Fails only for want
 * of memory, and then never calls back. */
Status event_on_ready(Event *event, EventCallback *callback, void *user, Error *error);

/* Gives `event`, with one more reference. */
Event *event_retain(Event *event);

/* Accepts NULL. The work goes on regardless. */
void event_release(Event *event);

#endif

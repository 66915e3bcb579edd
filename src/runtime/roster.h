/* The clients of this process. A fork, a Ctrl-C and a profile concern them all, and name none. */
#ifndef PLAIT_RUNTIME_ROSTER_H
#define PLAIT_RUNTIME_ROSTER_H

#include "runtime/client.h"

/* A client that is on the roster is made fit for use in the child of each fork. Leaving accepts one
 * that never joined. */
Status roster_join(Client *client, Error *error);
void roster_leave(Client *client);

/* Visits each client, none of which can be destroyed meanwhile. True if any visit was. */
bool roster_visit(bool (*visit)(Client *client));
void roster_each(void (*visit)(Client *client, void *context), void *context);

#endif

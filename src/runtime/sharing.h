/* Memory that buffers share with the host program, in either direction. No run overwrites it. */
#ifndef PLAIT_RUNTIME_SHARING_H
#define PLAIT_RUNTIME_SHARING_H

#include "backend/backend.h"
#include "runtime/buffer.h"

/* Fails with ERR_UNSUPPORTED, and the reason, unless the client's devices can use the array where
 * it lies. */
Status buffer_can_borrow(const Client *client, const HostArray *array, Error *error);

/* A buffer on such an array, whose type has been checked. Unless this fails, `give_back` is called
 * once when nothing needs the array any more, on any thread and with no lock held. */
Status buffer_borrow(Client *client, int device, const HostArray *array,
                     void (*give_back)(void *context), void *context, Buffer **buffer,
                     Error *error);

/* A hold on a buffer's contents, which outlasts the buffer. */
typedef struct Lease {
    Client *client;
    struct PoolBlock *storage;
    void *address;
} Lease;

/* Waits for the contents. */
Status buffer_lease(Buffer *buffer, Lease *lease, Error *error);
void lease_end(Lease lease);

#endif

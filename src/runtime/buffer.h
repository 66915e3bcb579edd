/* A dense row-major array on one device. Its contents may still be on their way: whatever uses the
 * buffer waits for them, and inherits the error if producing them failed. */
#ifndef PLAIT_RUNTIME_BUFFER_H
#define PLAIT_RUNTIME_BUFFER_H

#include "runtime/client.h"
#include "runtime/event.h"

typedef struct Buffer Buffer;

/* Fails unless a buffer can have this type: a tensor within the limits, or a token. */
Status buffer_check_type(Type type, Error *error);

/* Copies a host array, which the caller may reuse on return; this never waits for queued work.
 * `data` is the element at index zero, at any alignment. `byte_strides` has an entry of any sign
 * for each dimension, or is NULL for row-major. The type is copied, and may be a token. */
Status buffer_upload(Client *client, int device, Type type, const void *data,
                     const int64_t *byte_strides, Buffer **buffer, Error *error);

/* Writes type_bytes of row-major data to `destination`, which must stay valid until `*done`, the
 * caller's to release, is ready. */
Status buffer_download(Buffer *buffer, void *destination, Event **done, Error *error);

/* The same, but complete on return. It waits for this buffer's contents, and for no later work. */
Status buffer_read(Buffer *buffer, void *destination, Error *error);

/* A copy on `device`, which may be the buffer's own. */
Status buffer_copy(Buffer *buffer, int device, Buffer **copy, Error *error);

/* These outlast deletion. The type's dimensions live as long as the handle. */
Type buffer_type(const Buffer *buffer);
int buffer_device(const Buffer *buffer);
Client *buffer_client(const Buffer *buffer);

/* A number of the front's own, at first 0. It is set before the handle is shared. */
int buffer_label(const Buffer *buffer);
void buffer_set_label(Buffer *buffer, int label);

/* The caller's to release. For a deleted buffer it is an event that has failed. */
Event *buffer_ready_event(Buffer *buffer);

/* Gives up the memory, once queued work and pins are done with it, and keeps the handle. */
void buffer_delete(Buffer *buffer);

/* True after buffer_delete, and after donation to a run. */
bool buffer_is_deleted(Buffer *buffer);

/* Deletes the buffer, drops its pins and frees the handle. Accepts NULL. */
void buffer_destroy(Buffer *buffer);

/* Whether the host can read the memory in place. */
bool buffer_is_on_host(const Buffer *buffer);

/* An external reference. Until the matching unpin the memory stays where it is, and unchanged once
 * ready, even if the buffer is deleted or donated (the run then works on a copy). */
Status buffer_pin(Buffer *buffer, Error *error);
Status buffer_unpin(Buffer *buffer, Error *error);

/* The device's address of a buffer that is pinned or not deleted. It does not wait: the contents
 * are there once the buffer is ready. */
Status buffer_address(Buffer *buffer, void **address, Error *error);

#endif

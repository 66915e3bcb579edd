#include "runtime/sharing.h"

#include "backend/cpu/copy.h"
#include "runtime/state.h"

Status buffer_can_borrow(const Client *client, const HostArray *array, Error *error)
{
    if (!client->backend->has_host_memory)
        return fail(error, ERR_UNSUPPORTED, "the %s device has memory of its own",
                    client->backend->name);
    if (!is_row_major(array))
        return fail(error, ERR_UNSUPPORTED, "the array is not dense and row-major");
    if ((uintptr_t)array->data % BUFFER_ALIGNMENT)
        return fail(error, ERR_UNSUPPORTED, "the array is not on a %d-byte boundary",
                    BUFFER_ALIGNMENT);
    return OK;
}

static Status create_on_loan(Executor *executor, Type type, const HostLoan *terms, Buffer **buffer,
                             Error *error)
{
    Client *client = executor->client;
    HostLoan *loan = record_take(&client->records, sizeof *loan);
    if (!loan)
        return fail(error, ERR_NO_MEMORY, "out of memory making a buffer");
    *loan = *terms;
    Status status = buffer_create(executor, type, &loan->block, &client->succeeded, buffer, error);
    if (status != OK)
        record_give(&client->records, loan, sizeof *loan);
    return status;
}

Status buffer_borrow(Client *client, int device, const HostArray *array,
                     void (*give_back)(void *context), void *context, Buffer **buffer, Error *error)
{
    TRY(client_check_device(client, device, error));
    HostLoan terms = {.block = {.memory.address = (void *)array->data, .outside_readers = 1},
                      .give_back = give_back,
                      .context = context,
                      .due = &client->loans_due};
    client_lock(client);
    Status status =
        create_on_loan(client_executor(client, device), array->type, &terms, buffer, error);
    client_unlock(client);
    return status;
}

void client_return_loans(Client *client)
{
    while (client->loans_due) {
        HostLoan loan = *client->loans_due;
        record_give(&client->records, client->loans_due, sizeof loan);
        client->loans_due = loan.next_due;
        pthread_mutex_unlock(&client->lock);
        loan.give_back(loan.context);
        pthread_mutex_lock(&client->lock);
    }
}

Status buffer_lease(Buffer *buffer, Lease *lease, Error *error)
{
    TRY(event_wait(buffer->ready, error));
    Client *client = buffer_client(buffer);
    client_lock(client);
    PoolBlock *storage = buffer->is_deleted ? NULL : pool_block_retain(buffer->storage);
    if (storage) {
        storage->outside_readers++;
        *lease = (Lease){client, storage, storage->memory.address};
    }
    client_unlock(client);
    return storage ? OK : fail_deleted(error);
}

void lease_end(Lease lease)
{
    client_lock(lease.client);
    lease.storage->outside_readers--;
    pool_block_release(lease.storage);
    client_unlock(lease.client);
}

#include "runtime/staging.h"

#include "base/arith.h"

#include <inttypes.h>

static int64_t bytes_of(const Interpreter *in, int slot)
{
    return in->program->slots.items[slot].bytes;
}

/* `host` is `in`, but for its addresses. A slot that the step names twice has one copy. */
static Status stage(const Interpreter *in, const Interpreter *host, const Step *step,
                    int input_count, char *room, HostWork *work)
{
    FOR_EACH (slot, step->slots)
        host->addresses[slot] = NULL;
    FOR_EACH (slot, step->slots) {
        if (host->addresses[slot])
            continue;
        host->addresses[slot] = room;
        if (slot_at < input_count)
            TRY(in->backend->read(in->device, room, in->addresses[slot], bytes_of(in, slot),
                                  in->error));
        room += round_up(bytes_of(in, slot), BUFFER_ALIGNMENT);
    }
    /* A callback with no operands must still come after the work before it. */
    TRY(backend_finish(in->backend, in->device, in->error));
    TRY(work(host, step));
    for (int at = input_count; at < step->slots.count; at++) {
        int slot = step->slots.items[at];
        Type bytes = {.element = ELEMENT_U8, .rank = 1, .dims = &(int64_t){bytes_of(in, slot)}};
        TRY(in->backend->write(in->device, in->addresses[slot],
                               &(HostArray){.type = bytes, .data = host->addresses[slot]},
                               in->error));
    }
    return OK;
}

Status staged_on_host(const Interpreter *in, const Step *step, int input_count, HostWork *work)
{
    int64_t table_bytes =
        round_up((in->program->slots.count + 1) * (int64_t)sizeof(void *), BUFFER_ALIGNMENT);
    int64_t bytes = table_bytes;
    FOR_EACH (slot, step->slots)
        bytes += round_up(bytes_of(in, slot), BUFFER_ALIGNMENT);
    char *block = allocate_aligned(in->caller.allocator, (size_t)bytes, BUFFER_ALIGNMENT);
    if (!block)
        return fail(in->error, ERR_NO_MEMORY,
                    "out of host memory copying %" PRId64 " bytes from a device", bytes);
    Interpreter host = *in;
    host.addresses = (void **)block;
    Status status = stage(in, &host, step, input_count, block + table_bytes, work);
    deallocate(in->caller.allocator, block);
    return status;
}

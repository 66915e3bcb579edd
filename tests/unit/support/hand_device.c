#include "support/hand_device.h"

#include "backend/backend.h"
#include "support/unit.h"

#include <stdlib.h>
#include <string.h>

enum { AMPLE_SHARED_BYTES = 32 << 10 };

HandKernel *hand_gpu_kernel(Arena *arena, Grid grid)
{
    HandKernel *hand = hand_kernel(arena, 1);
    hand->kernel.grid = grid;
    for (int axis = 0; axis < 3; axis++) {
        hand->kernel.block[axis] = index_variable(&hand->pool, 0, grid.blocks[axis] - 1, NULL);
        hand->kernel.thread[axis] = index_variable(&hand->pool, 0, grid.threads[axis] - 1, NULL);
    }
    return hand;
}

const Index *hand_position(HandKernel *hand)
{
    const Kernel *kernel = &hand->kernel;
    return index_scale_add(&hand->pool, kernel->block[0], kernel->grid.threads[0],
                           kernel->thread[0]);
}

HandDevice *hand_device(Arena *arena, const char *isa)
{
    HandDevice *hand = NEW(arena, HandDevice);
    Error error;
    hand->arena = arena;
    const char *kind = getenv("PLAIT_DEVICES");
    hand->backend = kind && strcmp(kind, "cuda") == 0 ? &cuda_backend : &opencl_backend;
    assert_ok(hand->backend->find_target(isa, &hand->target, &error), error);
    DeviceOptions options = {.allocator = &system_allocator,
                             .target = hand->target,
                             .cache_folder = getenv("PLAIT_CACHE_DIR")};
    assert_ok(hand->backend->open(&options, &hand->device, &error), error);
    return hand;
}

void hand_close(HandDevice *hand)
{
    hand->backend->unload(hand->device, hand->code, hand->kernels.count);
    hand->backend->close(hand->device);
}

void hand_load_kernels(HandDevice *hand, Sources sources)
{
    FOR_EACH (source, sources)
        vec_push(hand->arena, &hand->kernels,
                 (ProgramKernel){.source = *source, .shared_bytes = AMPLE_SHARED_BYTES});
    hand->code = NEW_ARRAY(hand->arena, LoadedKernel *, sources.count);
    Error error;
    assert_ok(hand->backend->load(hand->device, hand->kernels.items, sources.count, hand->code,
                                  (Cancellation){0}, &error),
              error);
}

/* Each argument lies at an offset, as temporaries do. */
void hand_launch(HandDevice *hand, int kernel, Grid grid, const HandArray *arguments)
{
    const Backend *backend = hand->backend;
    ProgramKernel *launched = &hand->kernels.items[kernel];
    int count = launched->source.argument_count;
    Memory *blocks = NEW_ARRAY(hand->arena, Memory, count);
    void **addresses = NEW_ARRAY(hand->arena, void *, count);
    Error error;
    for (int at = 0; at < count; at++) {
        int64_t bytes = arguments[at].bytes;
        blocks[at] = backend->allocate(hand->device, at * BUFFER_ALIGNMENT + bytes);
        assert_non_null(blocks[at].address);
        addresses[at] = (char *)blocks[at].address + at * BUFFER_ALIGNMENT;
        HostArray array = {.type = type_tensor(hand->arena, ELEMENT_U8, 1, &bytes),
                           .data = arguments[at].data};
        assert_ok(backend->write(hand->device, addresses[at], &array, &error), error);
    }
    launched->grid = grid;
    Launch launch = {.code = hand->code[kernel], .kernel = launched, .arguments = addresses};
    assert_ok(backend->launch(hand->device, &launch, &error), error);
    for (int at = 0; at < count; at++) {
        assert_ok(backend->read(hand->device, arguments[at].data, addresses[at],
                                arguments[at].bytes, &error),
                  error);
        backend->release(hand->device, blocks[at]);
    }
}

#include "plan/packing.h"

#include "base/arith.h"
#include "emit/emit.h"
#include "lower/builder.h"

#include <stdlib.h>

enum { MOST_THREADS = 128 };

typedef struct Moved {
    LaunchArgument argument;
    int number;
    int64_t offset;
    bool is_written;
} Moved;

typedef VEC(Moved) MovedList;

static int largest_first(const void *left, const void *right)
{
    const Moved *a = left, *b = right;
    if (a->argument.bytes != b->argument.bytes)
        return a->argument.bytes < b->argument.bytes ? 1 : -1;
    return a->number - b->number;
}

static int64_t count_of(const Moved *moved)
{
    return moved->argument.bytes / element_bytes(moved->argument.tensor->element);
}

static const KernelBuffer *add_buffer(Arena *arena, Kernel *kernel, KernelBuffer buffer)
{
    vec_push(arena, &kernel->buffers, COPY_ARRAY(arena, &buffer, 1));
    return vec_last(kernel->buffers);
}

/* Each thread copies one element of every argument that is long enough. */
static Launch copy_launch(Arena *arena, const Target *target, LaunchArgument pack, MovedList list,
                          bool unpacks)
{
    IndexPool pool = {.arena = arena};
    int64_t threads = min_i64(MOST_THREADS, target->gpu.threads[0]), longest = 1;
    FOR_EACH (moved, list)
        longest = max_i64(longest, count_of(&moved));
    Launch launch = {.kernel = {.lanes = 1,
                                .task_count = 1,
                                .grid = {{ceil_div(longest, threads), 1, 1}, {threads, 1, 1}}}};
    Kernel *kernel = &launch.kernel;
    kernel->block[0] = index_variable(&pool, 0, kernel->grid.blocks[0] - 1, NULL);
    kernel->thread[0] = index_variable(&pool, 0, threads - 1, NULL);
    const Index *own = index_scale_add(&pool, kernel->block[0], threads, kernel->thread[0]);
    KernelBuilder builder;
    builder_start(&builder, arena, &pool, kernel);
    vec_push(arena, &launch.arguments, pack);
    FOR_EACH (moved, list) {
        Element element = moved.argument.tensor->element;
        const KernelBuffer *places[] = {
            add_buffer(arena, kernel, (KernelBuffer){element, unpacks, .argument = moved_at + 1}),
            add_buffer(arena, kernel, (KernelBuffer){element, !unpacks, .offset = moved.offset})};
        vec_push(arena, &launch.arguments, moved.argument);
        Instr access = {
            .kind = INSTR_LOAD,
            .element = element,
            .buffer = places[unpacks],
            .index = own,
            .mask = instr_test(&builder, index_affine(&pool, own, -1, count_of(&moved) - 1))};
        access.args[0] = instr_in_place(&builder, access);
        access.kind = INSTR_STORE;
        access.buffer = places[!unpacks];
        instr_in_place(&builder, access);
    }
    return launch;
}

static Launches copy_launches(Arena *arena, const Target *target, LaunchArgument pack,
                              MovedList list, bool unpacks)
{
    Launches launches = {0};
    MovedList batch = {0};
    FOR_EACH (moved, list) {
        if (!unpacks || moved.is_written)
            vec_push(arena, &batch, moved);
        if (batch.count == MOST_GPU_ARGUMENTS - 1 || (batch.count && moved_at + 1 == list.count)) {
            vec_push(arena, &launches, copy_launch(arena, target, pack, batch, unpacks));
            batch.count = 0;
        }
    }
    return launches;
}

Packing pack_arguments(Arena *arena, Launch *launch, const Target *target)
{
    enum { DIRECT = MOST_GPU_ARGUMENTS - 1 };
    int count = launch->arguments.count;
    if (!target_is_gpu(target) || count <= MOST_GPU_ARGUMENTS)
        return (Packing){0};
    Moved *all = NEW_ARRAY(arena, Moved, count);
    FOR_EACH (argument, launch->arguments)
        all[argument_at] = (Moved){.argument = argument, .number = argument_at};
    qsort(all, (size_t)count, sizeof *all, largest_first);

    int *ranks = NEW_ARRAY(arena, int, count);
    int64_t bytes = 0;
    for (int rank = 0; rank < count; rank++) {
        ranks[all[rank].number] = rank;
        launch->arguments.items[rank] = all[rank].argument;
        all[rank].offset = bytes;
        bytes += rank < DIRECT ? 0 : round_up(all[rank].argument.bytes, BUFFER_ALIGNMENT);
    }
    FOR_EACH (buffer, launch->kernel.buffers) {
        if (buffer->space != SPACE_ARGUMENT)
            continue;
        int rank = ranks[buffer->argument];
        all[rank].is_written |= buffer->is_written;
        buffer->argument = (int)min_i64(rank, DIRECT);
        buffer->offset += all[rank].offset;
    }
    LaunchArgument pack = {tensor_create(arena, ELEMENT_U8, bytes), bytes};
    launch->arguments.items[DIRECT] = pack;
    launch->arguments.count = DIRECT + 1;
    MovedList moved = {all + DIRECT, count - DIRECT, count - DIRECT};
    return (Packing){copy_launches(arena, target, pack, moved, false),
                     copy_launches(arena, target, pack, moved, true)};
}

/* Generated kernels under the sanitizers. */
#include "base/arith.h"
#include "kernel/kernel.h"
#include "runtime/state.h"
#include "support/trials/trial.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* A launch is given no context of the caller's. */
static Backend fenced_backend;
static const Program *fenced_program;

bool has_sanitizers(void)
{
    return dlsym(RTLD_DEFAULT, "__asan_init");
}

const char *kernel_compiler(Arena *arena)
{
    const char *command = getenv("PLAIT_CC");
    if (!has_sanitizers())
        return command;
    unsetenv("LD_PRELOAD"); /* the compiler itself would be stopped for its leaks */
    return arena_printf(
        arena, "%s -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all",
        command ? command : "cc");
}

typedef struct Copy {
    int64_t bytes;
    void *memory;
    bool is_own; /* an argument that is passed twice has one copy */
} Copy;

/* A kernel touches the same elements in each step that launches it, so the smallest slot counts. */
static int measure(Steps steps, const ProgramKernel *kernel, Copy **copies, int count)
{
    FOR_EACH (step, steps) {
        FOR_EACH (body, step.bodies)
            count = measure(body, kernel, copies, count);
        if (step.kind != STEP_LAUNCH || &fenced_program->kernels.items[step.kernel] != kernel)
            continue;
        if (!*copies && !(*copies = calloc((size_t)step.slots.count + 1, sizeof **copies)))
            abort();
        FOR_EACH (slot, step.slots) {
            int64_t *known = &(*copies)[slot_at].bytes,
                    bytes = fenced_program->slots.items[slot].bytes;
            *known = count ? min_i64(*known, bytes) : bytes;
        }
        count = step.slots.count;
    }
    return count;
}

static void *exact_allocation(int64_t bytes)
{
    void *memory;
    if (posix_memalign(&memory, BUFFER_ALIGNMENT, (size_t)bytes) != 0)
        abort();
    return memory;
}

static void make_copy(Copy *copies, int count, void *const *originals, int index)
{
    Copy *own = &copies[index];
    for (int at = index; at < count; at++)
        if (originals[at] == originals[index])
            own->bytes = max_i64(own->bytes, copies[at].bytes);
    own->is_own = true;
    own->memory = exact_allocation(own->bytes);
    memcpy(own->memory, originals[index], (size_t)own->bytes);
    for (int at = index; at < count; at++)
        if (originals[at] == originals[index])
            copies[at].memory = own->memory;
}

static Status launch_fenced(Device *device, const Launch *launch, Error *error)
{
    Copy *copies = NULL;
    int count = measure(fenced_program->steps, launch->kernel, &copies, 0);
    int extra = launch->kernel->is_unbounded ? 2 : 0;
    void **arguments = exact_allocation((count + extra) * (int64_t)sizeof(void *));
    for (int at = 0; at < count + extra; at++) {
        if (at < count && !copies[at].memory)
            make_copy(copies, count, launch->arguments, at);
        arguments[at] = at < count ? copies[at].memory : launch->arguments[at];
    }
    ProgramKernel on_one_thread = *launch->kernel;
    on_one_thread.work = 0;
    Launch fenced = {launch->code, &on_one_thread, arguments,
                     exact_allocation(on_one_thread.scratch_bytes), 0};
    Status status = cpu_backend.launch(device, &fenced, error);
    for (int at = 0; at < count; at++) {
        if (!copies[at].is_own)
            continue;
        /* Another device may be reading what is unchanged. */
        if (memcmp(launch->arguments[at], copies[at].memory, (size_t)copies[at].bytes) != 0)
            memcpy(launch->arguments[at], copies[at].memory, (size_t)copies[at].bytes);
        free(copies[at].memory);
    }
    free(fenced.scratch);
    free(arguments);
    free(copies);
    return status;
}

void fence_launches(Client *client, const Program *program)
{
    fenced_program = program;
    if (client->backend != &cpu_backend)
        return;
    fenced_backend = cpu_backend;
    fenced_backend.launch = launch_fenced;
    fenced_backend.launch_abreast = NULL;
    client->backend = &fenced_backend;
}

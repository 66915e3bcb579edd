/* A compiled program, loaded on a list of devices. */
#ifndef PLAIT_RUNTIME_EXECUTABLE_H
#define PLAIT_RUNTIME_EXECUTABLE_H

#include "explain/explain.h"
#include "runtime/buffer.h"
#include "runtime/recipe.h"

typedef struct Executable Executable;

/* Reads the program, compiles `main` and loads it. Keeps a copy of the recipe. */
Status executable_build(Client *client, const Recipe *recipe, Executable **executable,
                        Error *error);

/* The same, for a recipe with no options. */
Status executable_compile(Client *client, const char *name, const void *bytes, size_t size,
                          DeviceList devices, Executable **executable, Error *error);

/* The last of those steps, for a caller that took the others with client_allocator and
 * client_compile_options. `source` names the program's content. Takes over the arena of the
 * program's module, which must have no parent and no guard in force, even on failure. */
Status executable_load(Client *client, const Program *program, Digest source, DeviceList devices,
                       Executable **executable, Error *error);

/* Gives `executable`, with one more reference. */
Executable *executable_retain(Executable *executable);

/* Accepts NULL. Queued runs still finish. */
void executable_release(Executable *executable);

/* These live as long as the executable. The program has the arguments' and results' types. */
const Program *executable_program(const Executable *executable);
DeviceList executable_devices(const Executable *executable);
DeviceList executable_own_devices(const Executable *executable); /* those of this process */
Client *executable_client(const Executable *executable);

/* Empty for an executable that came straight from executable_load. */
const Recipe *executable_recipe(const Executable *executable);

/* Hexadecimal; equal for equal source, engine, target, devices and version of Plait. */
const char *executable_fingerprint(const Executable *executable);

/* Counts and memory statistics, for one device. */
const Report *executable_report(const Executable *executable);

/* NUL-terminated text, to be freed with deallocate(client_allocator(client), *text). */
Status executable_explain(const Executable *executable, ExplainFormat format, char **text,
                          Error *error);

/* One device's part in a run. */
typedef struct DeviceRun {
    Buffer *const *arguments;
    Buffer **results; /* receives a new buffer for each of the program's results */
    Event **done;     /* receives an event to release; may be NULL */
} DeviceRun;

typedef struct RunOptions {
    int argument_count;
    /* The arguments that the caller keeps even if the program asks for their memory. */
    const int64_t *kept;
    int kept_count;
} RunOptions;

/* Queues the program on each device of this process; `runs` has an entry for each, in the list's
 * order. A program for one device runs by itself on each. Those of a program for several work
 * together, and a failure on one ends the run on all.
 *
 * Arguments that the program marks as donated are deleted, unless kept. If one is kept, pinned or
 * passed twice, the program gets a copy. Wrong arguments and lack of memory for the results fail
 * here and change nothing; a later failure is carried by the event and by every result. This blocks
 * while a device's queue is very long. */
Status executable_run(Executable *executable, const DeviceRun *runs, RunOptions options,
                      Error *error);

#endif

/* Timing what the runtime does, for a trace or for a step timer. */
#ifndef PLAIT_RUNTIME_OBSERVE_H
#define PLAIT_RUNTIME_OBSERVE_H

#include "runtime/executable.h"
#include "trace/trace.h"

/* It lasts as long as the client. */
Trace *client_trace(const Client *client);

/* Starts a trace that goes to `path`, or with NULL none. Either way the trace that was going to a
 * file is written first. Destroying the client writes it too. */
Status client_trace_to(Client *client, const char *path, Error *error);

/* The same as a NULL path, but a failure becomes a notice. */
void client_save_trace(Client *client);

/* Hears of each step that ends, loops and branches after their insides. `place` is the device's in
 * the executable's list. Different devices call from different threads. */
typedef struct StepTimer {
    void (*report)(void *user, int place, const Step *step, int64_t nanoseconds);
    void *user;
} StepTimer;

/* Only while the executable is not running. A timer with no function takes the last one away. */
void executable_time_steps(Executable *executable, StepTimer timer);

/* For the runtime's own files. Those that take a `start` from trace_begin end a span. */

typedef struct Interpreter Interpreter;
typedef struct Placement Placement;

/* Performs the step and times it. A GPU is waited for, or the time would be that of enqueueing. */
Status observe_step(const Interpreter *in, const Step *step,
                    Status (*perform)(const Interpreter *in, const Step *step));

void observe_run(const Executable *executable, const Placement *placement, int64_t id,
                 int64_t start);
void observe_collective(const Executable *executable, const Placement *placement, int number,
                        int64_t start);
void observe_compile(Tracer tracer, const Executable *executable, int64_t start);

#endif

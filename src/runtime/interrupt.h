/* What Ctrl-C does to all clients of the process. None of these is for a signal handler.
 *
 * A training loop that is interrupted wants to save its parameters, and they are the results of
 * runs that are still queued. So, unlike client_cancel, an interrupt lets the runs before it go on
 * for as long as they keep their usual pace. */
#ifndef PLAIT_RUNTIME_INTERRUPT_H
#define PLAIT_RUNTIME_INTERRUPT_H

#include <stdbool.h>
#include <stdint.h>

/* Cancels the compiles in progress, and starts to watch the runs that have been queued so far. If
 * some are being watched already, it cancels them all instead. */
void interrupt_begin(void);

/* Cancels a watched run that has taken twice as long as its program last did, and 0.4 s more. It is
 * to be called every few milliseconds until it gives false: none is left. */
bool interrupt_pursue(void);

/* Cancels the compiles in progress, and waits up to 0.7 s for their processes and files to go. */
void interrupt_compiles(void);

/* A client's and a device's own state, under the client's lock. */

typedef struct Interrupt {
    int64_t last_run; /* that is watched, or 0 */
    bool has_cancelled;
} Interrupt;

typedef struct Sighting {
    int64_t run, since;
} Sighting;

#endif

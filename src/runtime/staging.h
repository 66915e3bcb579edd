/* Steps that only the host can perform, on a device whose memory is its own. */
#ifndef PLAIT_RUNTIME_STAGING_H
#define PLAIT_RUNTIME_STAGING_H

#include "runtime/interpret.h"

typedef Status HostWork(const Interpreter *interpreter, const Step *step);

Status staged_on_host(const Interpreter *interpreter, const Step *step, int input_count,
                      HostWork *work);

/* Runs `work` with the step's slots in host memory. It reads the first `input_count` of them, and
 * writes the rest. */
static inline Status on_host(const Interpreter *interpreter, const Step *step, int input_count,
                             HostWork *work)
{
    return interpreter->backend->has_host_memory
               ? work(interpreter, step)
               : staged_on_host(interpreter, step, input_count, work);
}

#endif

/* Runs lowered launches thread by thread, and watches every access. It knows the kernel IR and
 * nothing of schedules. A CPU's task is a block of one thread. */
#ifndef PLAIT_TESTS_MACHINE_H
#define PLAIT_TESTS_MACHINE_H

#include "lower/lower.h"

/* `memory` maps the value of each input and output to its bytes. Gives NULL, or says what went
 * wrong first: a race, an access out of bounds or misaligned, or a barrier that some threads miss.
 */
const char *machine_run(Arena *arena, Launches launches, const PointerMap *memory);

/* Gives a variable's value. */
typedef int64_t VariableValue(const void *context, const Index *variable);

int64_t evaluate_index(const Index *index, VariableValue *value, const void *context);

#endif

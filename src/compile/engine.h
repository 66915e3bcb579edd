/* What is left to the evaluator. */
#ifndef PLAIT_COMPILE_ENGINE_H
#define PLAIT_COMPILE_ENGINE_H

#include "plan/program.h"

/* Whether evaluating `function` takes so little that starting the C compiler could never pay. */
bool is_tiny(const Function *function);

/* Refuses, by name, any operation that the evaluator lacks, in every function but `compiled`.
 * Foreign calls are looked up later, when the program is loaded. */
Status check_evaluable(const Program *program, const Function *compiled, Error *error);

#endif

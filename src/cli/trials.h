/* Small programs with known answers, for `plait doctor`. Each is compiled and run on the command's
 * client, and a wrong answer is ERR_CHECK_FAILED. */
#ifndef PLAIT_CLI_TRIALS_H
#define PLAIT_CLI_TRIALS_H

#include "cli/command.h"

/* A product, a transcendental function and a reduction, with a NaN that must survive them. */
Status try_model(Command *command);

/* A sum over all of the client's devices. */
Status try_collective(Command *command);

#endif

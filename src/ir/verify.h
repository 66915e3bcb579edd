#ifndef PLAIT_IR_VERIFY_H
#define PLAIT_IR_VERIFY_H

#include "ir/graph.h"

/* Checks every constraint that later code relies on: limits, definition before use, the kinds and
 * ranges of attributes, each operation's type rule, and that calls resolve and do not recurse.
 * Runs under the guard of the module's arena. */
Status verify_module(const Module *module, Error *error);

/* For any function, with its calls inlined. Values are counted at each definition and each use, and
 * a tuple with all of its members. */
enum { MAX_OPERATIONS = 1 << 20, MAX_VALUES = 1 << 23 };

/* The same, and those limits, which passes are free to exceed. */
Status verify_input(const Module *module, Error *error);

#endif

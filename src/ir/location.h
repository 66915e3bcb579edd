/* Where an operation comes from. */
#ifndef PLAIT_IR_LOCATION_H
#define PLAIT_IR_LOCATION_H

#include "base/vec.h"

#include <stdbool.h>

/* The source line if the program carries one, else the place in the program's text. It is the
 * innermost frame of a call stack. All that it points to lives as long as the module. */
typedef struct Location {
    const char *file; /* NULL when unknown */
    int line, column;
    bool is_in_text;
    const char *function; /* that holds the line, or NULL */
    /* JAX's named scopes and then its primitive, with slashes between; or an argument's name. */
    const char *name;
    const struct Location *caller;
    /* The call of the function that the operation was in. Stacks and scopes go on from there. */
    const struct Location *inlined_at;
} Location;

/* What MLIR's `name(inner)` and `callsite(callee at caller)` come to. */
Location location_named(const char *name, Location inner);
Location location_called(Arena *arena, Location callee, Location caller);

enum { DEEPEST_STACK = 32 };

/* Innermost first. Places in the text are left out if it has any source line. */
typedef struct CallStack {
    const Location *items[DEEPEST_STACK];
    int count;
} CallStack;

CallStack location_stack(const Location *location);

/* Whether the frame is in an installed Python package, such as Flax. */
bool is_library_frame(const Location *frame);

/* The innermost frame that is not; the innermost of all if there is none. */
const Location *user_frame(const Location *location);

#endif

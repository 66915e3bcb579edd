/* Where in the user's program an operation or a buffer comes from. Names are left as they are. */
#ifndef PLAIT_EXPLAIN_SOURCES_H
#define PLAIT_EXPLAIN_SOURCES_H

#include "plan/program.h"

/* Without the frames that called the traced function, which every operation has. */
CallStack traced_stack(const Location *location);

/* The user's line that calls that of user_frame, or NULL. */
const Location *user_caller(const Location *location);

/* JAX's named scopes and transformations, such as `transpose(jvp(block))/mlp`; "" for none. */
const char *scope_of(Arena *arena, const Location *location);

const char *base_name(const char *file);

/* Such as `add`. */
const char *short_op_name(Op op);

/* Such as `the add at model.py:12 (from line 40)`. */
const char *describe_node(Arena *arena, const Node *node);

/* Such as `f32[8,128]`. */
const char *describe_type(Arena *arena, Type type);

/* Of an argument's or a result's slot, such as `params['w']`; NULL if it has none. */
const char *slot_name(const Program *program, const Slot *slot);

#endif

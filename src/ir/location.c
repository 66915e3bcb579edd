#include "ir/location.h"

#include <string.h>

/* JAX wraps a frame in its function's name, a stack in its scopes, and that in `primitive:`. */
Location location_named(const char *name, Location inner)
{
    if (inner.file && !inner.function && !inner.caller)
        inner.function = name;
    else if (!inner.name)
        inner.name = name;
    return inner;
}

Location location_called(Arena *arena, Location callee, Location caller)
{
    if (!callee.file || !caller.file)
        return callee.file ? callee : caller;
    /* The callee may be a stack itself, whose frames others share. */
    Location *outermost = &callee;
    for (int depth = 1; outermost->caller; depth++) {
        if (depth == DEEPEST_STACK)
            return callee;
        Location *copy = COPY_ARRAY(arena, outermost->caller, 1);
        outermost->caller = copy;
        outermost = copy;
    }
    outermost->caller = COPY_ARRAY(arena, &caller, 1);
    return callee;
}

static bool is_on_stack(const CallStack *stack, const Location *frame)
{
    FOR_EACH (known, *stack)
        if (known->line == frame->line && known->column == frame->column &&
            strcmp(known->file, frame->file) == 0)
            return true;
    return false;
}

/* JAX repeats frames in the stacks of loops and of inner functions, so each is listed once. */
CallStack location_stack(const Location *location)
{
    CallStack stack = {.count = 0};
    int left = 2 * DEEPEST_STACK;
    for (const Location *part = location; part && left-- > 0; part = part->inlined_at)
        for (const Location *frame = part; frame && left-- > 0; frame = frame->caller)
            if (frame->file && stack.count < DEEPEST_STACK && !is_on_stack(&stack, frame))
                stack.items[stack.count++] = frame;
    int kept = 0;
    FOR_EACH (frame, stack)
        if (!frame->is_in_text)
            stack.items[kept++] = frame;
    stack.count = kept ? kept : stack.count;
    return stack;
}

bool is_library_frame(const Location *frame)
{
    return strstr(frame->file, "/site-packages/") || strstr(frame->file, "/dist-packages/");
}

const Location *user_frame(const Location *location)
{
    CallStack stack = location_stack(location);
    FOR_EACH (frame, stack)
        if (!is_library_frame(frame))
            return frame;
    return stack.count ? stack.items[0] : location;
}

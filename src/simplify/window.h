/* Inside the simplifier: sliding windows, as a pad and a view of every window. */
#ifndef PLAIT_SIMPLIFY_WINDOW_H
#define PLAIT_SIMPLIFY_WINDOW_H

#include "ir/build.h"

/* Each list has an entry for every axis of the operand. */
typedef struct Window {
    Dims sizes, strides, dilations, low, high, interior;
} Window;

/* From entry `at` of the node's attributes, or with a negative one, an axis that does not slide. */
void add_window_axis(Window *window, int64_t size, const Node *node, int at, Key base,
                     Key dilations);

/* Whether the padded operand and the view of its windows are within the limits on types. */
bool window_is_expressible(const Window *window, Dims shape);

Value *windows_of(Builder *b, const Window *window, Value *x, Value *padding);

#endif

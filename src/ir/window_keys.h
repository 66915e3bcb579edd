/* A gather's and a scatter's dimension numbers are the same thing under two sets of names. */
#ifndef PLAIT_IR_WINDOW_KEYS_H
#define PLAIT_IR_WINDOW_KEYS_H

#include "ir/attr.h"

typedef struct WindowKeys {
    Key window, collapsed, operand_batching, indices_batching, index_map;
} WindowKeys;

extern const WindowKeys gather_keys, scatter_keys;

#endif

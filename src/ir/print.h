/* The graph as StableHLO text that read_text accepts. */
#ifndef PLAIT_IR_PRINT_H
#define PLAIT_IR_PRINT_H

#include "ir/graph.h"

typedef struct PrintOptions {
    bool locations;
    bool elide_large_constants; /* for people; the result no longer reads back */
} PrintOptions;

void print_module(Text *text, const Module *module, PrintOptions options);

#endif

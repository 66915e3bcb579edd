/* The explanation for programs, and for the page. docs/explain.md describes it. */
#ifndef PLAIT_EXPLAIN_JSON_H
#define PLAIT_EXPLAIN_JSON_H

#include "base/table.h"
#include "explain/flow.h"

/* It may stand inside an HTML script element. */
void explain_as_json(Text *text, const Program *program);

/* Stacks share their outer frames. */
typedef struct Frame {
    const Location *location;
    int caller, number;
} Frame;

typedef struct JsonWriter {
    Text *text;
    Flow flow;
    int next;               /* the number of the next step */
    const Routine *routine; /* that is being written, or NULL */
    const int *ticks;       /* of the stage runs still to be written */
    VEC(Frame) frames;
    Table known_frames;
} JsonWriter;

/* A member that follows another; nothing if `string` is NULL. */
void json_member(Text *text, const char *key, const char *string);

void json_steps(JsonWriter *writer, const Steps *steps, int indent);

#endif

/* A schedule written by hand, as plain data: names for a function's tensors, and commands on them.
 * It travels with the program as the module attribute `plait.schedule`, a list of lines that
 * docs/scheduling.md describes. */
#ifndef PLAIT_MANUAL_SCRIPT_H
#define PLAIT_MANUAL_SCRIPT_H

#include "schedule/schedule.h"

typedef enum Origin { ORIGIN_INPUT, ORIGIN_RESULT, ORIGIN_ADDED } Origin;

/* Inputs stand in the order of main's parameters, results in that of its operations, and added
 * tensors last, in that of the commands that add them. A tensor's id is its place in the list. */
typedef struct Entry {
    const char *name;
    Origin origin;
    Value *value; /* an operation's first result; NULL for an added tensor */
    Type type;
} Entry;

typedef enum Verb {
#define VERB(id, ...) VERB_##id,
#include "manual/verbs.def"
#undef VERB
    VERB_COUNT
} Verb;

typedef struct Command {
    Verb verb;
    IntVec tensors; /* the first is the one that it acts on */
    Ints numbers;
    int choice; /* a Parallel or a MemoryType */
} Command;

typedef struct Script {
    VEC(Entry) entries;
    VEC(Command) commands;
} Script;

const char *verb_name(Verb verb);

/* The id of the tensor with that name, or -1. */
int script_find(const Script *script, const char *name);

/* Whether a further tensor could be called `name`. */
Status script_check_name(const Script *script, const char *name, Error *error);

bool module_has_script(const Module *module);

/* The attribute that holds the script. */
Attr script_write(Arena *arena, const Script *script);

/* Matches the entries with `main`. It leaves the commands' meaning to be checked when they run. */
Status script_read(Arena *arena, const Module *module, Script *script, Error *error);

#endif

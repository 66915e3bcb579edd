/* The first half of the pass: where each operation runs, and the tasks that they make up. */
#ifndef PLAIT_PIPELINE_TASKS_H
#define PLAIT_PIPELINE_TASKS_H

#include "pipeline/pipeline.h"
#include "shard/mesh.h"

typedef struct Task Task;

/* A region's tasks, in the order that they run. */
typedef struct Tasks {
    const Region *region;
    Task **items;
    int count, capacity;
} Tasks;

/* One stage run; or operations that stood between stages; or a loop or a case around stages. */
struct Task {
    const char *stage; /* NULL unless it is a stage run */
    const Mesh *home;
    Location location;
    VEC(const Node *) nodes;
    Values inputs, outputs;
    const Node *control;
    VEC(Tasks) regions;
    bool is_closed;
};

/* What is known of one value of the graph. */
typedef struct Fact {
    const Mesh *home; /* of a parameter, or a result of a loop or case too */
    const Mesh *wanted;
    int recipe_depth; /* not 0 if it is so cheap that each task makes its own */
    Task *maker;
    const Task *last_taker; /* while inputs are being listed */
    int takers;             /* the tasks and results that have yet to take it */
    const Node *donee;      /* the stage call that it is donated to */
    struct Copy *copies;
} Fact;

typedef struct Pipeliner {
    Module *module;
    Function *entry;
    const PipelineOptions *options;
    Arena *scratch;
    Error *error;
    Fleet fleet;
    const Mesh *everywhere;
    PointerMap homes; /* by node */
    Fact *facts;      /* by value id */
    Table compiled;   /* routines, by their text */
    Routines routines;
    int copy_count;
} Pipeliner;

static inline Fact *fact_of(const Pipeliner *p, const Value *value)
{
    return &p->facts[value->id];
}

/* marks.c */

/* Counts the devices, checks every mark, and leaves `main` with no call but those of stages. */
Status read_marks(Pipeliner *p);

/* A list of integers, written as an array or as a dense tensor; empty if it is neither. */
Ints marked_numbers(Arena *arena, Attrs attrs, const char *name);

/* The home that checked attributes give, or NULL. */
const Mesh *marked_home(Pipeliner *p, Attrs attrs);
const char *marked_stage(const Node *node);
bool is_stage_call(const Node *node);

/* Whether `node` is a loop or a case that has stages inside it. */
bool spans_stages(const Node *node);

/* Makes the copy of a marked node an ordinary one. */
void erase_marks(Arena *arena, Node *node);

static inline Attrs attrs_at(const Attrs *each, int at)
{
    return each ? each[at] : (Attrs){0};
}

/* homes.c: gives a home to every argument, and to each node but recipes and constants. */
void choose_homes(Pipeliner *p);

/* A constant that is kept as it is on each device that needs it. */
bool is_stored_constant(const Value *value);

/* tasks.c */
Status cut_tasks(Pipeliner *p, Tasks *tasks);

/* routines.c */

/* How a task's values are to lie, in Shardy's notation; NULL leaves one to propagation. */
typedef struct Terms {
    const char **inputs;
    bool *donates;
    const char *output; /* if it has just one */
} Terms;

/* Gives the number of the routine that does the task, compiling it unless there is one. */
Status routine_for(Pipeliner *p, const Task *task, Terms terms, int *routine);

/* How a value lies on `home` if it has these attributes of an argument or result. */
Status read_sharding(Pipeliner *p, Attrs attrs, Type type, const Mesh *home, ShardedType *sharded);

#endif

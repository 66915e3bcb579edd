/* The second half of the pass: tasks as runs of routines and transfers, and those as steps. */
#ifndef PLAIT_PIPELINE_ACTIONS_H
#define PLAIT_PIPELINE_ACTIONS_H

#include "pipeline/routes.h"
#include "pipeline/tasks.h"
#include "plan/memory.h"

typedef struct Agenda Agenda;

/* A value, on one home and in one sharding. */
typedef struct Copy {
    Layout layout;
    const Literal *literal; /* of a constant */
    Agenda *agenda;         /* that makes it */
    int number;
    /* Positions among the agenda's actions, or -1. */
    int maker, first_reader;
    bool is_open;  /* an argument whose sharding is for its first reader to choose */
    bool is_owned; /* its last reader may overwrite it */
    bool is_sent;
    const char *first_stage; /* to read it, or what is transferred from it */
    struct Copy *original;   /* that it is transferred from */
    struct Copy *next;       /* of the same value */

    Allocation *memory;
    struct Flight *flight; /* that is still bringing it */
} Copy;

typedef VEC(Copy *) Copies;

typedef enum ActionKind { ACTION_RUN, ACTION_TRANSFER, ACTION_WHILE, ACTION_CASE } ActionKind;

/* A loop's first inputs start its outputs, and a case's first is its index. After those comes all
 * that their agendas read from outside. */
typedef struct Action {
    ActionKind kind;
    const Mesh *home; /* of its outputs; a loop's or case's is all devices */
    Location location;
    Copies inputs, outputs;
    int routine;
    int follows; /* the position of an action that it waits for, or -1 */
    VEC(Agenda *) agendas;
} Action;

/* What a region does, in the order of its tasks. */
struct Agenda {
    Agenda *outer;
    Copies parameters, results, captures;
    VEC(const Mesh *) result_homes; /* of main: a result's copy may be on more devices */
    VEC(Action) actions;
};

/* copies.c */

Copy *add_copy(Pipeliner *p, Agenda *agenda, Layout layout);
void define_copy(const Pipeliner *p, const Value *value, Copy *copy);

/* Appends the action, which becomes the maker of its outputs. */
void add_action(const Pipeliner *p, Agenda *agenda, Action action);

/* Records that the agenda reads the copy, which may come from an agenda around it. */
void capture(const Pipeliner *p, Agenda *agenda, Copy *copy);

/* A copy that the home's devices can read as it is, or NULL. */
Copy *copy_at_hand(Pipeliner *p, Agenda *agenda, const Value *value, const Mesh *home);

/* The copy that was made first; NULL for a value that each home makes for itself. */
Copy *original_copy(const Pipeliner *p, const Value *value);

/* Gives a copy that lies as wanted, made if need be from `source`, which may be NULL. */
Status bring(Pipeliner *p, Agenda *agenda, const Value *value, Copy *source, Layout wanted,
             Location location, Copy **copy);

/* Runs the routine, and gives its outputs. */
Copies add_run(Pipeliner *p, Agenda *agenda, int routine, Copies inputs, Location location);

/* actions.c: compiles the tasks. The agenda's parameters and results are those of `main`. */
Status list_actions(Pipeliner *p, const Tasks *tasks, const Program *program, Agenda *agenda);

/* timetable.c */

/* Positions of actions: one, or the transfers of a batch. */
typedef VEC(IntVec) Timetable;

/* Merges the agenda's transfers, and orders its actions for all devices at once. */
Status make_timetable(Pipeliner *p, const Agenda *agenda, Timetable *timetable);

/* link.c: moves the routines' slots, kernels, plans, collectives and functions into the program. */
void link_routines(Pipeliner *p, Program *program);

/* steps.c: the program's own steps, whose slots are still to be made from the allocations. */
Status write_steps(Pipeliner *p, const Agenda *agenda, Program *program, Allocations *allocations);

/* transfers.c: adds the batch to the program's collectives, and gives the devices that take part.
 */
const Mesh *add_transfer(Pipeliner *p, Program *program, Copies inputs, Copies outputs,
                         Location location);

bool homes_meet(const Mesh *a, const Mesh *b);

#endif

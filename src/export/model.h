/* Inside src/export/: a program on its way to being a file. */
#ifndef PLAIT_EXPORT_MODEL_H
#define PLAIT_EXPORT_MODEL_H

#include "export/export.h"

/* An argument or a result. */
typedef struct Port {
    Type type;
    const char *name;       /* the user's: any bytes */
    const char *enumerator; /* unique, and safe as an identifier */
    int alignment;
    int replaces; /* the argument whose address a result may have, or -1 */
} Port;

typedef VEC(Port) Ports;

/* As text/launch.inc has them. */
typedef enum Home { HOME_ARGUMENT, HOME_RESULT, HOME_WORKSPACE, HOME_WEIGHTS, HOME_SOURCE } Home;

typedef struct ModelSlot {
    const char *name;
    Home home;
    int64_t bytes, offset;
    int number;             /* of a port, or of a constant in the source */
    const Literal *literal; /* of a constant */
} ModelSlot;

typedef struct ModelKernel {
    const char *name, *remark;
    const char *function; /* its parameters and its body */
    int64_t task_count, work;
    bool is_launched; /* the test of a counted loop is not */
} ModelKernel;

typedef struct Move {
    int to, from;
} Move;

typedef struct Model {
    Arena *arena;
    const Program *program;
    const char *name;           /* of its files */
    const char *prefix, *macro; /* that start its functions and its constants */
    Ports arguments, results;
    /* Each starts with the program's own. */
    VEC(ModelSlot) slots;
    VEC(ModelKernel) kernels;
    VEC(Move) first_moves, last_moves; /* before and after the program's steps */
    VEC(const Literal *) constants;    /* those in the source */
    bool transforms[2];                /* whether it has Fourier transforms in f32, and in f64 */
    int64_t temporary_bytes, scratch_bytes, weights_bytes;
    int most_operands; /* of the launches that run at one time */
    uint64_t checksum;
} Model;

/* refuse.c */

Status refuse_pipelines(const Module *module, Error *error);
Status refuse_what_needs_plait(const Program *program, Error *error);

/* names.c */

Status name_model(Model *model, const ExportOptions *options, Error *error);

/* Letters and digits, with one underscore for each run of other bytes between them. */
const char *identifier_from(Arena *arena, const char *name, bool is_upper);

/* Any bytes, such that they cannot end a comment or a line; and the same as a string literal. */
void add_remark(Text *text, const char *name);
void add_string_literal(Text *text, const char *name);

/* slots.c */

void place_slots(Model *model);

/* Gives the number of a new slot. */
int add_temporary(Model *model, int64_t bytes);

/* The parts of the workspace. */
int64_t table_bytes(const Model *model);
int64_t thread_bytes(const Model *model);
int64_t workspace_bytes(const Model *model);

/* constants.c */

/* Gives the weights file, or NULL. */
const void *place_constants(Model *model, WeightsPlace place);
void print_constants(Text *text, const Model *model);

/* fft.c */

typedef struct ModelLaunch {
    int kernel;
    IntVec slots;
} ModelLaunch;

typedef VEC(ModelLaunch) ModelLaunches;

/* Adds the kernels of a step that evaluates a Fourier transform. */
ModelLaunches plan_transform(Model *model, const Step *step);
void print_transforms(Text *text, const Model *model);

/* steps.c */

/* Adds the model's kernels, and gives the body of the function that launches them. */
const char *print_steps(Model *model);

/* header.c and source.c */

void print_header(Text *text, const Model *model);
void print_source(Text *text, const Model *model, const char *steps);

typedef struct IsaFacts {
    const char *title;
    const char *architecture, *macro; /* that it needs, and that a compiler for that defines */
    const char *features;             /* beyond the architecture's own, for a target attribute */
} IsaFacts;

const IsaFacts *isa_facts(Isa isa);

#endif

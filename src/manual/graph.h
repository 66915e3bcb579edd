/* A graph that is being built and scheduled by hand: a module, and a script for it. */
#ifndef PLAIT_MANUAL_GRAPH_H
#define PLAIT_MANUAL_GRAPH_H

#include "ir/build.h"
#include "lower/lower.h"
#include "manual/manual.h"

typedef struct Graph {
    Arena *arena;
    const Allocator *allocator;
    Target target;
    Builder builder; /* adds to main */
    Script script;
    Attrs marks; /* of the stage that is being built: its devices, then its name */
    bool has_placed_inputs;
    /* For each change to the schedule, the commands and the tensors that there were before it. */
    VEC(struct Mark) history;
    Arena *scratch; /* lasts for one graph_edit */
    Error *error;   /* of that edit */
} Graph;

/* Gives NULL when out of memory. The allocator must outlive the graph. */
Graph *graph_create(const Allocator *allocator, const Target *target);
void graph_destroy(Graph *graph);

/* Everything below runs inside this, which puts the graph back as it was if `work` fails. */
Status graph_edit(Graph *graph, Status (*work)(Graph *graph, void *context), void *context,
                  Error *error);

/* Fills an empty graph with the simplified `main` of StableHLO text or bytecode. */
Status graph_read(Graph *graph, const void *program, size_t size);

/* Fails once scheduling has begun. */
Status graph_require_open(Graph *graph);

/* Verifies and names what the builder has added, and gives the id of the last tensor. */
Status graph_finish_values(Graph *graph, int *id);

/* stages.c: what is added from now on belongs to that stage, or with no name, to none. */
Status graph_begin_stage(Graph *graph, const char *name, Ints devices);
void graph_mark_additions(Graph *graph, int first_input, int first_node);

/* Raises the number of devices that the module says it runs on. */
void require_devices(Module *module, int64_t count);
/* Names it `stem`, with a number after if that is taken. */
void graph_add_entry(Graph *graph, const char *stem, Entry entry);

Status graph_rename(Graph *graph, int id, const char *name);

/* Copies the command. A tensor that it adds is the script's last. A lending with no borrowers
 * is to all that can take it, and an inlining keeps the tensor's loops where they will do. */
Status graph_command(Graph *graph, Command command);

/* Inlines each of `tensors`, or with none, every tensor, as deep as it can go without reordering
 * any read before its write, and without repeating a reduction. */
Status graph_inline_most(Graph *graph, IntVec tensors);

/* Takes back the last graph_command or graph_inline_most. */
Status graph_undo(Graph *graph);

/* The tensors as the script leaves them, in `arena`. */
Status graph_replay(Graph *graph, Arena *arena, Manual **manual);

/* The result lives until the edit ends. */
Status graph_lower(Graph *graph, Lowered *lowered);

typedef enum Listing { LISTING_TENSORS, LISTING_LOOPS, LISTING_READS, LISTING_PROGRAM } Listing;

Status graph_print(Graph *graph, Listing listing, Text *text);

/* The id of the tensor that a lowered stage does some of the work of. */
int graph_tensor_of(const Graph *graph, const Stage *stage);

#endif

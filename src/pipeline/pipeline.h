/* Programs whose parts run on different devices. docs/pipelines.md has the text form.
 *
 * The graph is cut into tasks, each on one list of devices, its home. A task is compiled like any
 * other sharded program, into a routine, which equal tasks share. Transfers take values from home
 * to home. All of it is linked into one host program, of which each device does its own steps. */
#ifndef PLAIT_PIPELINE_PIPELINE_H
#define PLAIT_PIPELINE_PIPELINE_H

#include "plan/collectives.h"

/* Whether any operation, argument or result says which devices it is on, or the module has a byte
 * cap for transfers. */
bool is_pipeline(const Module *module);

/* The first such operation, at any depth, or NULL. */
const Node *first_placed_node(const Region *region);

typedef struct PipelineOptions {
    const Target *target;
    Processes processes;
    int replicas, partitions; /* 0 for what the module says */
    /* Compiles a module for `home`, which is some of a program's `device_count` devices. */
    Status (*compile)(const void *context, Module *module, const Mesh *home, int device_count,
                      const Program **program);
    const void *context;
} PipelineOptions;

/* Runs under the guard of the module's arena, and rewrites the module. */
Status compile_pipeline(Module *module, const PipelineOptions *options, Program **program,
                        Error *error);

/* Takes a module that the shard pass has left for devices 0 and up, and makes its collectives and
 * its `partition_id` those of the home's devices in a program on `device_count`. */
void move_to_home(Module *module, const Mesh *home, int device_count);

#endif

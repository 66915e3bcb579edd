/* Running a global program on several devices, from whole arrays to whole arrays. */
#ifndef PLAIT_TESTS_SHARDED_RUN_H
#define PLAIT_TESTS_SHARDED_RUN_H

#include "support/runtime_rig.h"

/* Lets a long sweep be asked for. */
uint64_t number_from_environment(const char *name, uint64_t absent);

/* Of the text, on as many of the client's first devices as it asks for. */
Executable *compile_text(Client *client, const char *text);

/* Runs on `shards[device][argument]`, and gives the results likewise. */
void ***run_shards(Arena *arena, Executable *executable, void **const *shards);

/* The part of a whole array that one device holds. */
void *shard_of(Arena *arena, const ShardedType *type, int device, const char *whole);

/* Cuts each argument as the program asks, and joins each result. The devices that hold the same
 * part of a result must hold the same bytes. */
void **run_whole(Arena *arena, Executable *executable, void *const *arguments);

/* How many collectives of one kind, or of any for OP_COUNT, the program has outside its loops. */
int count_collectives(const Executable *executable, Op op);

#endif

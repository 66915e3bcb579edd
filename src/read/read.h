/* Programs in, graphs out. All of these run under the guard of `arena`, keep no pointer into their
 * input, and use `name` (the file's) in messages. */
#ifndef PLAIT_READ_READ_H
#define PLAIT_READ_READ_H

#include "ir/graph.h"

/* Reads any form and verifies the result. */
Status read_module(Arena *arena, const char *name, const void *bytes, size_t size, Module **module,
                   Error *error);

/* StableHLO text, pretty or generic. The result is not verified. */
Status read_text(Arena *arena, const char *name, const char *text, size_t size, Module **module,
                 Error *error);

/* MLIR bytecode that holds VHLO. The result is not verified. */
bool is_bytecode(const void *bytes, size_t size);
Status read_bytecode(Arena *arena, const char *name, const void *bytes, size_t size,
                     Module **module, Error *error);

/* A serialized jax.export.Exported, with the arguments of its function. Not verified either. */
bool is_jax_export(const void *bytes, size_t size);
Status read_jax_export(Arena *arena, const char *name, const void *bytes, size_t size,
                       Module **module, Error *error);

#endif

/* What all dialects do with printed functions. */
#ifndef PLAIT_EMIT_SOURCE_H
#define PLAIT_EMIT_SOURCE_H

#include "emit/emit.h"

/* Names a function after all that decides its behaviour: its text on both sides of the name, the
 * helpers that `source` already has, and `context`, such as flags. */
void source_seal(KernelSource *source, Arena *arena, const char *context, const char *before_name,
                 const char *after_name);

/* Each distinct helper; and those followed by each distinct kernel. */
void source_join_helpers(Text *text, const KernelSource *const *kernels, int count);
void source_join(Text *text, const KernelSource *const *kernels, int count);

#endif

#ifndef PLAIT_BACKEND_CPU_TARGET_H
#define PLAIT_BACKEND_CPU_TARGET_H

#include "base/hash.h"
#include "base/status.h"
#include "base/text.h"
#include "ir/target.h"

/* Describes the host. `isa` is NULL for its best instruction set, or the name of another that it
 * can run: `generic`, `sse2`, `avx2`, `avx512` or `neon`. */
Status cpu_find_target(const char *isa, Target *target, Error *error);

/* The same for any instruction set, whether or not the host can run it. */
Status cpu_name_target(const char *isa, Target *target, Error *error);

/* The processor's maker and model, as the system reports them. */
void cpu_write_model(Text *text);

/* Stands for all of the processor's extensions, those that Plait does not ask for included. */
Digest cpu_features(void);

#endif

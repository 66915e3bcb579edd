/* The private folder that holds the C compiler's files for the length of one load. */
#ifndef PLAIT_BACKEND_CPU_WORKSHOP_H
#define PLAIT_BACKEND_CPU_WORKSHOP_H

#include "base/arena.h"

#include <stdbool.h>

/* Makes it in the first fit place of TMPDIR, /tmp, `cache_root` (which may be NULL) and /dev/shm.
 * If it `sweeps`, it also removes any that killed processes left there over a day ago. Runs under
 * the guard of `arena`; the caller is to call remove_folder. */
Status workshop_make(Arena *arena, const char *cache_root, bool sweeps, const char **workshop,
                     Error *error);

#endif

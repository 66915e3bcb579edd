/* A compiled program as C source and a header that need nothing of Plait. See docs/export.md.
 * Everything here runs under the guard of the module's arena, which owns the outcome. */
#ifndef PLAIT_EXPORT_EXPORT_H
#define PLAIT_EXPORT_EXPORT_H

#include "compile/compile.h"

typedef enum WeightsPlace { WEIGHTS_BY_SIZE, WEIGHTS_IN_SOURCE, WEIGHTS_IN_FILE } WeightsPlace;

typedef struct ExportOptions {
    const char *name; /* of the files, without a suffix */
    WeightsPlace weights;
    /* In place of the names that the program gives its arguments, unless NULL. */
    const char *const *argument_names;
    size_t argument_name_count;
} ExportOptions;

typedef struct Export {
    Text source, header;
    const void *weights; /* NULL if the source holds every constant */
    size_t weights_size;
} Export;

/* Compiles a verified module for a CPU, which rewrites it, and prints the outcome. */
Status export_module(Module *module, CompileOptions compile, const ExportOptions *options,
                     Export *result, Error *error);

#endif

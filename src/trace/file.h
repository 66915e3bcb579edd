/* A trace on its way to a file, in the Trace Event Format: JSON that Perfetto opens. */
#ifndef PLAIT_TRACE_FILE_H
#define PLAIT_TRACE_FILE_H

#include "trace/trace.h"

typedef struct TraceFile TraceFile;

/* Creates the file and listens to the trace. If `number` is above 0 it goes before the suffix, as
 * in trace.1.json, and if another client is writing that file the next number is taken. */
Status trace_file_open(const Allocator *allocator, Trace *trace, const char *path, int number,
                       TraceFile **file, Error *error);

/* Writes what has been recorded, and frees `file` even if that fails. Accepts NULL. In the child of
 * a fork it writes nothing, since the file is the parent's. */
Status trace_file_close(TraceFile *file, Error *error);

#endif

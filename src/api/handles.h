/* Between plait.h and the runtime. A public handle is the runtime's object under another name. */
#ifndef PLAIT_API_HANDLES_H
#define PLAIT_API_HANDLES_H

#include "plait.h"
#include "runtime/executable.h"

/* Gives `status`, after copying the cause of a failure to `error` unless that is NULL. */
plait_status api_finish(Status status, const Error *cause, plait_error *error);

/* Fails with PLAIT_INVALID. */
PRINTF_LIKE(2, 3) void api_refuse(plait_error *error, const char *format, ...);
#define refuse(error, ...) (api_refuse((error), __VA_ARGS__), PLAIT_INVALID)

/* Returns from a public function, whose last parameter is `error`, if `pointer` is NULL. */
#define REQUIRE(pointer)                                                                           \
    do {                                                                                           \
        if (!(pointer))                                                                            \
            return refuse(error, "%s: %s is NULL", __func__, #pointer);                            \
    } while (0)

/* Copies the caller's options, which begin with their size and may be NULL, to a structure of
 * `known_size`. Fields that the caller lacks read as zero; those that we lack must be zero. */
Status api_read_options(const void *given, void *known, size_t known_size, Error *error);

plait_type api_type(Type type);
Status api_read_type(plait_type given, Type *type, Error *error);

#endif

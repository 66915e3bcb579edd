/* How every fallible function reports: a status as its result, a message in the caller's Error. */
#ifndef PLAIT_BASE_STATUS_H
#define PLAIT_BASE_STATUS_H

typedef enum Status {
    OK,
    ERR_INVALID,     /* a malformed program, file or argument */
    ERR_UNSUPPORTED, /* well formed, but beyond what Plait does */
    ERR_NO_MEMORY,
    ERR_SYSTEM,       /* a file, a thread or the C compiler failed */
    ERR_CHECK_FAILED, /* a self-checking program found a wrong value */
    ERR_INTERNAL,     /* a fault in Plait */
    ERR_CANCELLED,    /* the caller stopped a run */
    ERR_NO_COMPILER,  /* no kernel at all can be compiled, and the evaluator should take over */
} Status;

/* Fixed in size, so that running out of memory can be reported too. */
typedef struct Error {
    Status status;
    char message[1020];
} Error;

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

void error_set(Error *error, Status status, const char *format, ...) PRINTF_LIKE(3, 4);

/* Puts context in front of the message that `error` already holds. */
void error_prefix(Error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Records the failure and yields `status`; a macro so that analysers see that it is not OK. */
#define fail(error, status, ...) (error_set((error), (status), __VA_ARGS__), (status))

#define TRY(call)                                                                                  \
    do {                                                                                           \
        Status tried_ = (call);                                                                    \
        if (tried_ != OK)                                                                          \
            return tried_;                                                                         \
    } while (0)

#endif

/* The binary interface of XLA's foreign function interface, version 0.5. A test compares every
 * field with the header that jaxlib ships. Fields after a blank line are the callee's to fill. */
#ifndef PLAIT_FFI_ABI_H
#define PLAIT_FFI_ABI_H

#include <stddef.h>
#include <stdint.h>

/* The interface leaves these opaque. */
typedef struct FfiContext FfiContext;
typedef struct FfiError FfiError;
typedef struct FfiFuture FfiFuture;

/* Opens most records. The size stops at the last field that it covers, without padding. */
typedef struct FfiHead {
    size_t size;
    const void *extensions;
} FfiHead;

#define FFI_SIZE(Record, last) (offsetof(Record, last) + sizeof(((Record *)0)->last))
#define FFI_HEAD(Record, last)                                                                     \
    {                                                                                              \
        FFI_SIZE(Record, last), NULL                                                               \
    }

enum { FFI_MAJOR = 0, FFI_MINOR = 5 };

typedef enum FfiCode {
    FFI_CANCELLED = 1,
    FFI_INVALID_ARGUMENT = 3,
    FFI_RESOURCE_EXHAUSTED = 8,
    FFI_FAILED_PRECONDITION = 9,
    FFI_UNIMPLEMENTED = 12,
} FfiCode;

typedef enum FfiStage { FFI_INSTANTIATE = 0, FFI_EXECUTE = 3 } FfiStage;

/* What an entry of a list points to. Arguments and results are always buffers. */
typedef enum FfiKind {
    FFI_BUFFER = 1,
    FFI_ARRAY = 1,
    FFI_DICTIONARY = 2,
    FFI_SCALAR = 3,
    FFI_STRING = 4,
} FfiKind;

typedef struct FfiString {
    const char *chars;
    size_t length;
} FfiString;

typedef struct FfiScalar {
    int element;
    const void *value;
} FfiScalar;

typedef struct FfiArray {
    int element;
    size_t count;
    const void *data;
} FfiArray;

typedef struct FfiBuffer {
    FfiHead head;
    int element;
    void *data;
    int64_t rank;
    const int64_t *dims;
} FfiBuffer;

typedef struct FfiBuffers {
    FfiHead head;
    int64_t count;
    const FfiKind *kinds;
    FfiBuffer *const *items;
} FfiBuffers;

/* In order of name. */
typedef struct FfiDictionary {
    FfiHead head;
    int64_t count;
    const FfiKind *kinds;
    const FfiString *const *names;
    const void *const *values;
} FfiDictionary;

typedef struct FfiFrame {
    FfiHead head; /* whose size does not cover `future` */
    const struct FfiApi *api;
    FfiContext *context;
    FfiStage stage;
    FfiBuffers arguments, results;
    FfiDictionary attributes;

    FfiFuture *future; /* if the work goes on after the handler returns */
} FfiFrame;

/* Like most of the services, it gives NULL on success, and else an error that the caller owns. */
typedef FfiError *FfiHandler(FfiFrame *frame);

/* The records of the services that a handler may ask for. */

typedef struct FfiErrorCreate {
    FfiHead head;
    const char *message;
    FfiCode code;
} FfiErrorCreate;

typedef struct FfiErrorUse {
    FfiHead head;
    FfiError *error;

    const char *message; /* only when the details are asked for */
    FfiCode code;        /* likewise, and only if the size covers it, which it did not in 0.3 */
} FfiErrorUse;

typedef struct FfiState {
    FfiHead head;
    FfiContext *context;
    FfiStage stage;
    const int64_t *type_id;
    void *state;
} FfiState;

typedef struct FfiAllocate {
    FfiHead head;
    FfiContext *context;
    size_t size, alignment;

    void *data;
} FfiAllocate;

typedef struct FfiFree {
    FfiHead head;
    FfiContext *context;
    size_t size;
    void *data;
} FfiFree;

typedef struct FfiSchedule {
    FfiHead head;
    FfiContext *context;
    void (*task)(void *data);
    void *data;
} FfiSchedule;

typedef struct FfiFutureUse {
    FfiHead head;
    FfiFuture *future;
    FfiError *error; /* only when the future fails, and then handed over */
} FfiFutureUse;

typedef struct FfiQuery {
    FfiHead head;
    FfiContext *context;

    union {
        int64_t *thread_count; /* the caller's, to write through */
        int64_t run_id;
        int32_t device;
        const FfiDictionary *options;
    };
} FfiQuery;

typedef struct FfiFindExtension {
    FfiHead head;
    FfiContext *context;
    int64_t type;

    const void *extension;
} FfiFindExtension;

typedef struct FfiApi {
    FfiHead head;
    struct {
        FfiHead head;
        int major, minor;
    } version;
    const void *internal;
    FfiError *(*create_error)(FfiErrorCreate *record);
    void (*get_details)(FfiErrorUse *record);
    void (*destroy_error)(FfiErrorUse *record);
    FfiError *(*register_handler)(FfiHead *record);
    FfiError *(*get_stream)(FfiHead *record);
    FfiError *(*register_type)(FfiHead *record);
    FfiError *(*get_user_data)(FfiHead *record);
    FfiError *(*set_state)(FfiState *record);
    FfiError *(*get_state)(FfiState *record);
    FfiError *(*allocate)(FfiAllocate *record);
    FfiError *(*free)(FfiFree *record);
    FfiError *(*schedule)(FfiSchedule *record);
    FfiError *(*count_threads)(FfiQuery *record);
    FfiError *(*create_future)(FfiFutureUse *record);
    FfiError *(*complete_future)(FfiFutureUse *record);
    FfiError *(*fail_future)(FfiFutureUse *record);
    FfiError *(*get_run_id)(FfiQuery *record);
    FfiError *(*get_device)(FfiQuery *record);
    FfiError *(*find_extension)(FfiFindExtension *record);
    FfiError *(*get_options)(FfiQuery *record);
} FfiApi;

#endif

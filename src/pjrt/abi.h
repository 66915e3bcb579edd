/* The binary interface of PJRT 0.112, as far as Plait uses it.
 *
 * Every call takes one record, which opens with its own size. A later version may append fields,
 * so a record may be longer than it is here. Fields after a blank line are the plugin's to fill. */
#ifndef PLAIT_PJRT_ABI_H
#define PLAIT_PJRT_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The interface leaves these opaque. Buffers and events are the runtime's own. */
typedef struct Buffer Buffer;
typedef struct Event Event;
typedef struct PjrtClient PjrtClient;
typedef struct PjrtDevice PjrtDevice;
typedef struct PjrtError PjrtError;
typedef struct PjrtExecutable PjrtExecutable;
typedef struct PjrtLayout PjrtLayout;
typedef struct PjrtMemory PjrtMemory;
typedef struct PjrtProfiler PjrtProfiler;

/* Checks where a record's last field ends, and names that size, which has no tail padding. */
#define RECORD_ENDS(Record, last, size)                                                            \
    enum { SIZE_OF_##Record = (size) };                                                            \
    _Static_assert(offsetof(Record, last) + sizeof(((Record *)0)->last) == (size), #Record)

typedef enum PjrtCode {
    CODE_CANCELLED = 1,
    CODE_INVALID_ARGUMENT = 3,
    CODE_RESOURCE_EXHAUSTED = 8,
    CODE_FAILED_PRECONDITION = 9,
    CODE_UNIMPLEMENTED = 12,
    CODE_INTERNAL = 13,
} PjrtCode;

typedef struct PjrtExtension {
    size_t size;
    enum { EXTENSION_PROFILER = 1, EXTENSION_LAYOUTS = 4, EXTENSION_SHARDINGS = 19 } type;
    const struct PjrtExtension *next;
} PjrtExtension;

typedef struct Head {
    size_t size;
    const PjrtExtension *extensions;
} Head;
RECORD_ENDS(Head, extensions, 16);

/* Gives NULL on success. */
typedef PjrtError *PjrtFunction(void *record);

enum { SLOT_COUNT = 138 };

typedef struct PjrtApi {
    Head head;
    struct {
        Head head;
        int major, minor;
    } version;
    PjrtFunction *slots[SLOT_COUNT];
} PjrtApi;
RECORD_ENDS(PjrtApi, slots, 40 + 8 * SLOT_COUNT);

__attribute__((visibility("default"))) const PjrtApi *GetPjrtApi(void);

/* Values that records hold. Strings need no NUL. */

typedef struct String {
    const char *chars;
    size_t length;
} String;

typedef struct Int64List {
    const int64_t *items;
    size_t count;
} Int64List;

/* The caller keeps `owner` while it reads what came with it, and then calls `release`. */
typedef struct Loan {
    void *owner;
    void (*release)(void *owner);
} Loan;

typedef struct NamedValue {
    Head head;
    String name;
    enum { VALUE_STRING, VALUE_INT64, VALUE_INT64_LIST } kind;
    union {
        const char *chars;
        int64_t integer;
        const int64_t *integers;
    };
    size_t count;
} NamedValue;
RECORD_ENDS(NamedValue, count, 56);

typedef struct OptionalCount {
    int64_t value;
    bool is_set;
} OptionalCount;

typedef struct LayoutRecord {
    Head head, inner_head;
    Int64List minor_to_major; /* or byte strides */
    const int64_t *tile_dims;
    const size_t *tile_ranks;
    size_t tile_count;
    enum { LAYOUT_ORDERED, LAYOUT_STRIDED } kind;
} LayoutRecord;
RECORD_ENDS(LayoutRecord, kind, 76);

typedef struct ProgramRecord {
    Head head;
    String code, format;
} ProgramRecord;
RECORD_ENDS(ProgramRecord, format, 48);

/* Most calls name one object, and may ask it one thing. */

typedef struct Command {
    Head head;
    void *self;
} Command;
RECORD_ENDS(Command, self, 24);

#define QUERY(Record, Answer, size)                                                                \
    typedef struct Record {                                                                        \
        Head head;                                                                                 \
        void *self;                                                                                \
        Answer answer;                                                                             \
    } Record; /* NOLINT(bugprone-macro-parentheses): a declarator */                               \
    RECORD_ENDS(Record, answer, size)

typedef struct List {
    const void *items;
    size_t count;
} List;

typedef struct CountedList {
    size_t count;
    const void *items;
} CountedList;

typedef struct Strings {
    size_t count;
    const char *const *chars;
    const size_t *lengths;
} Strings;

typedef struct LentList {
    List list;
    Loan loan;
} LentList;

QUERY(BoolQuery, bool, 25);
QUERY(IntQuery, int, 28);
QUERY(SizeQuery, size_t, 32);
QUERY(PointerQuery, void *, 32);
QUERY(StringQuery, String, 40);
QUERY(ListQuery, List, 40);
QUERY(CountedListQuery, CountedList, 40);
QUERY(StringsQuery, Strings, 48);
QUERY(LentListQuery, LentList, 56);

/* The other calls. */

typedef struct PluginAttributes {
    Head head;

    List attributes;
} PluginAttributes;
RECORD_ENDS(PluginAttributes, attributes, 32);

typedef struct EventOnReady {
    Head head;
    Event *event;
    void (*callback)(PjrtError *error, void *user); /* takes over the error */
    void *user;
} EventOnReady;
RECORD_ENDS(EventOnReady, user, 40);

typedef struct ClientCreate {
    Head head;
    const NamedValue *options;
    size_t option_count;
    void *key_value_callbacks[4];

    PjrtClient *client;
} ClientCreate;
RECORD_ENDS(ClientCreate, client, 72);

typedef struct LookupDevice {
    Head head;
    PjrtClient *client;
    int id;

    PjrtDevice *device;
} LookupDevice;
RECORD_ENDS(LookupDevice, device, 40);

typedef struct DeviceMemoryStats {
    Head head;
    PjrtDevice *device;

    int64_t bytes_in_use;
    OptionalCount peak_bytes_in_use, allocations, unreported[6];
    int64_t pool_bytes;
    bool pool_bytes_is_set;
} DeviceMemoryStats;
RECORD_ENDS(DeviceMemoryStats, pool_bytes_is_set, 169);

typedef struct BufferFromHost {
    Head head;
    PjrtClient *client;
    const void *data;
    int element;
    Int64List dims, byte_strides;
    int semantics;
    PjrtDevice *device; /* when `memory` is NULL */
    PjrtMemory *memory;
    const LayoutRecord *layout;

    Event *done_with_data;
    Buffer *buffer;
} BufferFromHost;
RECORD_ENDS(BufferFromHost, buffer, 120);

typedef struct BufferToHost {
    Head head;
    Buffer *buffer;
    const LayoutRecord *layout;
    void *destination; /* NULL asks for `size` */
    size_t size;

    Event *done;
} BufferToHost;
RECORD_ENDS(BufferToHost, done, 56);

typedef struct BufferCopy {
    Head head;
    Buffer *buffer;
    const void *target; /* a device or a memory */

    Buffer *copy;
} BufferCopy;
RECORD_ENDS(BufferCopy, copy, 40);

typedef struct ClientCompile {
    Head head;
    PjrtClient *client;
    const ProgramRecord *program;
    String options;

    PjrtExecutable *executable;
} ClientCompile;
RECORD_ENDS(ClientCompile, executable, 56);

typedef struct Deserialize {
    Head head;
    PjrtClient *client;
    String bytes;
    PjrtExecutable *executable; /* the plugin's to fill */
    String options;             /* may be empty */
} Deserialize;
RECORD_ENDS(Deserialize, options, 64);

typedef struct CompiledMemoryStats {
    Head head;
    PjrtExecutable *executable;

    int64_t code_bytes, argument_bytes, result_bytes, aliased_bytes, temporary_bytes;
    int64_t on_host[5];
    int64_t peak_bytes;
} CompiledMemoryStats;
RECORD_ENDS(CompiledMemoryStats, peak_bytes, 112);

typedef struct ExecuteOptions {
    Head head;
    void *sends, *receives;
    size_t send_count, receive_count;
    int launch_id;
    Int64List kept; /* arguments that must not be donated */
} ExecuteOptions;
RECORD_ENDS(ExecuteOptions, kept, 72);

/* The caller owns the arrays, which have an entry for each device. */
typedef struct Execute {
    Head head;
    PjrtExecutable *executable;
    const ExecuteOptions *options;
    Buffer *const *const *arguments;
    size_t device_count, argument_count;
    Buffer **const *results;
    Event **done;       /* may be NULL */
    PjrtDevice *device; /* the one device to run on, or NULL for the executable's */
} Execute;
RECORD_ENDS(Execute, device, 80);

typedef struct DefaultLayout {
    Head head;
    const void *client_or_topology;
    int element;
    Int64List dims;

    const PjrtLayout *layout;
} DefaultLayout;
RECORD_ENDS(DefaultLayout, layout, 56);

/* Extensions. */

typedef struct LayoutsExtension {
    PjrtExtension base;
    PjrtError *(*destroy)(Head *record);
    PjrtError *(*serialize)(LentListQuery *record);
    PjrtError *(*client_default)(DefaultLayout *record);
    PjrtError *(*of_buffer)(PointerQuery *record);
    PjrtError *(*topology_default)(DefaultLayout *record);
    PjrtError *(*of_results)(CountedListQuery *record);
    PjrtError *(*of_arguments)(CountedListQuery *record);
} LayoutsExtension;
RECORD_ENDS(LayoutsExtension, of_arguments, 80);

typedef struct ShardingsExtension {
    PjrtExtension base;
    PjrtError *(*of_arguments)(StringsQuery *record);
    PjrtError *(*of_results)(StringsQuery *record);
} ShardingsExtension;
RECORD_ENDS(ShardingsExtension, of_results, 40);

/* The profiler's records have no extensions, and XLA leaves their sizes unset. Those about errors
 * are laid out like PJRT's own. */

typedef struct ProfilerCreate {
    size_t size;
    String options;

    PjrtProfiler *profiler;
} ProfilerCreate;

typedef struct ProfilerCommand {
    size_t size;
    PjrtProfiler *profiler;
} ProfilerCommand;

typedef struct ProfilerCollect {
    size_t size;
    PjrtProfiler *profiler;
    char *bytes;

    size_t byte_count;
} ProfilerCollect;

typedef struct ProfilerCalls {
    Head head;
    PjrtError *(*error_destroy)(Command *record);
    PjrtError *(*error_message)(StringQuery *record);
    PjrtError *(*error_code)(IntQuery *record);
    PjrtError *(*create)(ProfilerCreate *record);
    PjrtError *(*destroy)(ProfilerCommand *record);
    PjrtError *(*start)(ProfilerCommand *record);
    PjrtError *(*stop)(ProfilerCommand *record);
    PjrtError *(*collect)(ProfilerCollect *record);
    /* For profiling without pause, which Plait lacks. They are there in case the size is not read.
     */
    PjrtFunction *later_calls[3];
} ProfilerCalls;
RECORD_ENDS(ProfilerCalls, collect, 80);

typedef struct ProfilerExtension {
    PjrtExtension base;
    const ProfilerCalls *calls;
    int64_t unused;
} ProfilerExtension;
RECORD_ENDS(ProfilerExtension, unused, 40);

#endif

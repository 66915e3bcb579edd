/* Short uses of plait.h and PJRT that between them reach all of both. The tests of robustness run
 * each under some hardship, and expect the outcome of a calm run. */
#ifndef PLAIT_TESTS_ERRANDS_H
#define PLAIT_TESTS_ERRANDS_H

#include "base/hash.h"
#include "plait.h"
#include "support/unit.h"

#include <stdbool.h>

typedef struct Errand Errand;

/* What an errand starts from. Any number of threads may run errands on one. */
typedef struct Setting {
    const Errand *errand;
    plait_client *client;
    struct PjrtClient *plugin;    /* in place of that, for PJRT's errands */
    plait_executable *executable; /* of the program, if the errand asks for it */
    const char *folder;           /* for its files */
    const char *program;
    size_t size;
} Setting;

typedef struct Outcome {
    uint64_t digest; /* of all that was computed or written */
    plait_error error;
} Outcome;

/* It gives up all that it makes, whether or not it fails, and does no arithmetic on floats. */
typedef plait_status Work(const Setting *setting, Outcome *outcome);

struct Errand {
    const char *name;
    Work *work;
    const char *path; /* of the program, from tests/unit/; may be NULL */
    const char *engine, *devices;
    enum { GIVEN_CLIENT, GIVEN_EXECUTABLE, GIVEN_PLUGIN } given;
};

/* Ends with one that has no name. */
extern const Errand errands[];

/* These fail the test if anything goes wrong. */
const Errand *errand_named(const char *name);
Setting setting_open(const Errand *errand, const char *folder);
void setting_close(Setting *setting);
uint64_t errand_run(const Setting *setting);

/* For the errands' own files. */

#define NOTE(outcome, bytes, size)                                                                 \
    ((outcome)->digest = hash_bytes((outcome)->digest, (bytes), (size)))

/* Floats from a half to one. */
void fill_with_floats(uint32_t *bits, size_t count);

Work plugin_create, plugin_compile_and_run, plugin_profile;
struct PjrtClient *plugin_open(void);
void plugin_close(struct PjrtClient *plugin);

#endif

/* A record is a text file: a key, which says what the choice holds for, and then the algorithm's
 * knobs. It is named by the key's digest. One that does not match or parse is tuned again. */
#include "runtime/tune.h"

#include "backend/files.h"
#include "backend/host.h"
#include "matmul/knobs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The number is the version of the records, and changes with the descriptor or the knobs. */
#define FORMAT "matmul-plans-1"

enum { MOST_RECORD_BYTES = 4096, MOST_PROPOSALS = 8 };

typedef struct Tuner {
    MatmulTuner public;
    Executor *executor;
    const char *folder, *hardware;
} Tuner;

typedef struct Tuning {
    Arena *arena;
    const Tuner *tuner;
    const MatmulDescriptor *descriptor;
    MatmulAlgorithm *best;
    Trial trial;
    Error *error;
} Tuning;

static Text write_key(const Tuning *t)
{
    const MatmulLibrary *library = t->trial.context->library;
    Text key = {.arena = t->arena};
    text_printf(&key, FORMAT "\nplait %s\nlibrary %s\nhardware %s\ndescriptor", PLAIT_VERSION_TEXT,
                library ? library->name : "none", t->tuner->hardware);
    MatmulKey fields = matmul_key(t->descriptor);
    for (int at = 0; at < MATMUL_KEY_WORDS; at++)
        text_printf(&key, " %" PRId64, fields.words[at]);
    text_add(&key, "\n");
    return key;
}

static bool recall(const Tuning *t, const char *path, const Text *key)
{
    char *record = NEW_ARRAY(t->arena, char, MOST_RECORD_BYTES);
    host_read_line(record, MOST_RECORD_BYTES, "%s", path);
    MatmulAlgorithm stored;
    if (strncmp(record, key->chars, key->length) != 0 ||
        !matmul_algorithm_read(record + key->length, t->descriptor, t->trial.context, &stored))
        return false;
    *t->best = stored;
    return true;
}

/* A reader sees a whole record or none. A folder that cannot be written only costs time. */
static void store(const Tuning *t, const char *path, Text *record)
{
    matmul_algorithm_write(record, &t->trial.context->target, t->best);
    char *staged = arena_printf(t->arena, "%s.XXXXXX", path);
    int file = make_folders(t->tuner->folder) ? mkostemp(staged, O_CLOEXEC) : -1;
    if (file < 0)
        return;
    bool is_written = write_all(file, record->chars, record->length);
    if (close(file) != 0 || !is_written || rename(staged, path) != 0)
        unlink(staged);
}

static Status challenge(const Tuning *t, const MatmulAlgorithm *challenger)
{
    bool wins;
    TRY(trial_race(&t->trial, t->best, challenger, &wins, t->error));
    if (wins) /* once may be luck */
        TRY(trial_race(&t->trial, t->best, challenger, &wins, t->error));
    if (wins)
        *t->best = *challenger;
    return OK;
}

/* One pass of hill climbing over the generated kernel; then the library's algorithms challenge it.
 */
static Status search(Tuning *t)
{
    const MatmulContext *context = t->trial.context;
    TRY(trial_begin(&t->trial, t->arena, t->descriptor, t->error));
    t->best->uses_library = false;
    for (int move = 0; move < matmul_move_count(); move++) {
        MatmulAlgorithm challenger = *t->best;
        if (matmul_move(t->descriptor, &context->target, move, &challenger))
            TRY(challenge(t, &challenger));
    }
    if (!matmul_library_applies(context, t->descriptor))
        return OK;
    LibraryAlgorithm proposals[MOST_PROPOSALS];
    int count = MOST_PROPOSALS;
    TRY(context->library->propose(context->library->handle, t->descriptor, proposals, &count,
                                  t->error));
    for (int at = 0; at < count; at++) {
        MatmulAlgorithm challenger = *t->best;
        challenger.uses_library = true;
        challenger.library = proposals[at];
        TRY(challenge(t, &challenger));
    }
    return OK;
}

static Status recall_or_search(void *context)
{
    Tuning *t = context;
    if (!t->tuner->folder)
        return search(t);
    Text key = write_key(t);
    const char *path = arena_printf(t->arena, "%s/%s.txt", t->tuner->folder,
                                    digest_bytes(key.chars, key.length).hex);
    if (recall(t, path, &key))
        return OK;
    TRY(search(t));
    store(t, path, &key);
    return OK;
}

static Status tune(const MatmulContext *context, const MatmulDescriptor *descriptor,
                   MatmulAlgorithm *algorithm, Error *error)
{
    const Tuner *tuner = (const Tuner *)context->tuner;
    Tuning tuning = {
        .arena = arena_create(&tuner->executor->client->allocator),
        .tuner = tuner,
        .descriptor = descriptor,
        .best = algorithm,
        .trial = {.executor = tuner->executor,
                  .context = context,
                  .cancellation = client_compile_cancellation(tuner->executor->client)},
        .error = error};
    if (!tuning.arena)
        return fail(error, ERR_NO_MEMORY, "out of memory tuning a matmul");
    Status status = arena_guard(tuning.arena, error, recall_or_search, &tuning);
    trial_end(&tuning.trial);
    arena_destroy(tuning.arena);
    return status;
}

const MatmulTuner *tuner_create(Arena *arena, Executor *executor, const char *cache_folder)
{
    const Client *client = executor->client;
    const Target *target = &client->compile_options.target;
    Text hardware = {.arena = arena};
    client->backend->describe(executor->device, &hardware);
    text_printf(&hardware, "; isa %d; caches %" PRId64 " %" PRId64 " %" PRId64 "; threads %d",
                (int)target->isa, target->l1_bytes, target->l2_bytes, target->l3_bytes,
                executor->threads);
    Tuner *tuner = NEW(arena, Tuner);
    *tuner = (Tuner){{tune},
                     executor,
                     cache_folder ? arena_printf(arena, "%s/" FORMAT, cache_folder) : NULL,
                     text_string(&hardware)};
    return &tuner->public;
}

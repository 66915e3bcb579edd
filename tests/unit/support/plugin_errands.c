/* The errands that go through PJRT, as jaxlib would. */
#include "pjrt/plugin.h"
#include "support/errands.h"

#include <semaphore.h>
#include <stdio.h>

enum { DEVICES = 2, RESULTS = 2, MOST_WORDS = 64, PJRT_F32 = 11 };

/* Takes over a failure, and keeps the first. */
static bool succeeds(PjrtError *failure, Outcome *outcome)
{
    if (failure && outcome->error.status == PLAIT_OK) {
        StringQuery message = {.self = failure};
        IntQuery code = {.self = failure};
        pjrt_error_message(&message);
        pjrt_error_code(&code);
        outcome->error.status =
            code.answer == CODE_RESOURCE_EXHAUSTED ? PLAIT_NO_MEMORY : PLAIT_INTERNAL;
        snprintf(outcome->error.message, sizeof outcome->error.message, "%s", message.answer.chars);
    }
    if (failure)
        pjrt_error_destroy(&(Command){.self = failure});
    return !failure;
}

/* Makes the call unless an earlier one has failed. */
#define THEN(call) (outcome->error.status == PLAIT_OK && succeeds((call), outcome))

PjrtClient *plugin_open(void)
{
    ClientCreate create = {0};
    Outcome outcome = {0};
    if (!succeeds(pjrt_client_create(&create), &outcome))
        fail_msg("%s", outcome.error.message);
    return create.client;
}

void plugin_close(PjrtClient *plugin)
{
    pjrt_client_destroy(&(Command){.self = plugin});
}

plait_status plugin_create(const Setting *setting, Outcome *outcome)
{
    (void)setting;
    ClientCreate create = {0};
    if (THEN(pjrt_client_create(&create)))
        plugin_close(create.client);
    return outcome->error.status;
}

typedef struct Notice {
    sem_t came;
    PjrtError *failure;
} Notice;

static void take_notice(PjrtError *failure, void *user)
{
    Notice *notice = user;
    notice->failure = failure;
    sem_post(&notice->came);
}

static void note_contents(Buffer *buffer, Outcome *outcome)
{
    uint32_t words[MOST_WORDS] = {0};
    BufferToHost download = {.buffer = buffer, .destination = words, .size = sizeof words};
    if (!THEN(pjrt_buffer_to_host(&download)))
        return;
    Notice notice;
    sem_init(&notice.came, 0, 0);
    if (THEN(pjrt_event_on_ready(
            &(EventOnReady){.event = download.done, .callback = take_notice, .user = &notice}))) {
        sem_wait(&notice.came);
        succeeds(notice.failure, outcome);
    }
    succeeds(pjrt_event_await(&(Command){.self = download.done}), outcome);
    pjrt_event_destroy(&(Command){.self = download.done});
    sem_destroy(&notice.came);
    NOTE(outcome, words, sizeof words);
}

static void note_run(PjrtClient *client, PjrtExecutable *executable, Outcome *outcome)
{
    uint32_t floats[MOST_WORDS];
    fill_with_floats(floats, MOST_WORDS);
    if (!executable)
        fail_msg("a call succeeded, yet gave no executable");
    Type type = executable_program(executable->runtime)->arguments.items[0].type;
    size_t devices = executable->devices.count;
    Buffer *arguments[DEVICES] = {NULL}, *results[DEVICES][RESULTS] = {{NULL}};
    for (size_t at = 0; at < devices; at++) {
        BufferFromHost upload = {.client = client,
                                 .device = client->devices[at],
                                 .data = floats + at,
                                 .element = PJRT_F32,
                                 .dims = {type.dims, (size_t)type.rank}};
        if (!THEN(pjrt_buffer_from_host(&upload)))
            break;
        pjrt_event_destroy(&(Command){.self = upload.done_with_data});
        arguments[at] = upload.buffer;
    }
    Execute execute = {.executable = executable,
                       .options = &(ExecuteOptions){0},
                       .arguments = (Buffer *const *[]){&arguments[0], &arguments[1]},
                       .device_count = devices,
                       .argument_count = 1,
                       .results = (Buffer * *[]){results[0], results[1]}};
    (void)THEN(pjrt_execute(&execute));
    for (size_t at = 0; at < devices; at++) {
        for (int result = 0; result < RESULTS; result++) {
            BufferCopy copy = {.buffer = results[at][result], .target = client->devices[0]};
            if (THEN(pjrt_buffer_copy_to_device(&copy)))
                note_contents(copy.copy, outcome);
            pjrt_buffer_destroy(&(Command){.self = copy.copy});
            pjrt_buffer_destroy(&(Command){.self = copy.buffer});
        }
        pjrt_buffer_destroy(&(Command){.self = arguments[at]});
    }
}

plait_status plugin_compile_and_run(const Setting *setting, Outcome *outcome)
{
    ProgramRecord program = {.code = {setting->program, setting->size}, .format = {"mlir", 4}};
    ClientCompile compile = {.client = setting->plugin, .program = &program};
    Deserialize load = {.client = setting->plugin};
    (void)THEN(pjrt_client_compile(&compile));
    LentListQuery saved = {.self = compile.executable};
    if (THEN(pjrt_executable_serialize(&saved))) {
        load.bytes = (String){saved.answer.list.items, saved.answer.list.count};
        (void)THEN(pjrt_executable_deserialize(&load));
        saved.answer.loan.release(saved.answer.loan.owner);
    }
    CountedListQuery analysis = {.self = load.executable};
    if (THEN(pjrt_executable_cost_analysis(&analysis))) {
        NOTE(outcome, &analysis.answer.count, sizeof analysis.answer.count);
        note_run(setting->plugin, load.executable, outcome);
    }
    pjrt_executable_release(&(Command){.self = compile.executable});
    pjrt_executable_release(&(Command){.self = load.executable});
    return outcome->error.status;
}

plait_status plugin_profile(const Setting *setting, Outcome *outcome)
{
    const ProfilerCalls *calls = pjrt_profiler_extension.calls;
    ProfilerCreate create = {0};
    if (!THEN(calls->create(&create)))
        return outcome->error.status;
    ProfilerCommand command = {.profiler = create.profiler};
    /* Another thread may be taking the only profile that there can be. */
    succeeds(calls->start(&command), &(Outcome){0});
    plugin_compile_and_run(setting, outcome);
    (void)THEN(calls->stop(&command));
    (void)THEN(calls->collect(&(ProfilerCollect){.profiler = create.profiler}));
    succeeds(calls->destroy(&command), outcome);
    return outcome->error.status;
}

/* Many threads on one client. `make sanitize` runs this under ThreadSanitizer. */
#include "runtime/interrupt.h"
#include "support/errands.h"
#include "support/host_rig.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 4, ROUNDS = 4 };

typedef struct Crowd {
    Setting setting;
    uint64_t expected;
    bool is_disturbed;
    pthread_barrier_t start;
    atomic_int wrong, working;
} Crowd;

static void *run_errands(void *context)
{
    Crowd *crowd = context;
    pthread_barrier_wait(&crowd->start);
    for (int round = 0; round < ROUNDS; round++) {
        Outcome outcome = {0};
        plait_status status = crowd->setting.errand->work(&crowd->setting, &outcome);
        if (status == PLAIT_OK ? outcome.digest == crowd->expected
                               : crowd->is_disturbed && strstr(outcome.error.message, "cancelled"))
            continue;
        print_error("%s: status %d: %s\n", crowd->setting.errand->name, status,
                    outcome.error.message);
        crowd->wrong++;
    }
    crowd->working--;
    return NULL;
}

static void disturb(const Crowd *crowd)
{
    for (int turn = 0; crowd->working; turn++) {
        if (turn % 2 && crowd->setting.client)
            plait_client_cancel(crowd->setting.client);
        else
            interrupt_begin();
        interrupt_pursue();
        pause_briefly();
    }
}

static void crowd_each_errand(Arena *arena, bool is_disturbed)
{
    const char *folder = scratch_folder(arena);
    for (const Errand *errand = errands; errand->name; errand++) {
        Crowd crowd = {setting_open(errand, folder), .is_disturbed = is_disturbed,
                       .working = THREADS};
        crowd.expected = errand_run(&crowd.setting);
        setting_close(&crowd.setting);
        crowd.setting = setting_open(errand, folder);
        pthread_barrier_init(&crowd.start, NULL, THREADS);
        pthread_t threads[THREADS];
        for (int at = 0; at < THREADS; at++)
            assert_int_equal(pthread_create(&threads[at], NULL, run_errands, &crowd), 0);
        if (is_disturbed)
            disturb(&crowd);
        for (int at = 0; at < THREADS; at++)
            pthread_join(threads[at], NULL);
        pthread_barrier_destroy(&crowd.start);
        assert_int_equal(crowd.wrong, 0);
        assert_true(errand_run(&crowd.setting) == crowd.expected);
        setting_close(&crowd.setting);
    }
    remove_tree(folder);
}

static void threads_agree_with_one_alone(Arena *arena)
{
    crowd_each_errand(arena, false);
}

static void cancellations_may_come_at_any_time(Arena *arena)
{
    crowd_each_errand(arena, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(threads_agree_with_one_alone),
        arena_test(cancellations_may_come_at_any_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Recording: its lanes, its bounds, its files, and what it leaves when memory runs out. */
#include "backend/files.h"
#include "plait.h"
#include "runtime/observe.h"
#include "support/runtime_rig.h"
#include "trace/recorder.h"

#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

static const char negation[] = "module @\"a\\22b\\0A</c>\\FF\" {\n"
                               "  func.func @main(%x: tensor<3xi32>) -> tensor<3xi32> {\n"
                               "    %y = stablehlo.negate %x : tensor<3xi32>\n"
                               "    return %y : tensor<3xi32>\n  }\n}\n";

static Tracer listen_to_new_trace(int64_t *since)
{
    Error error;
    Tracer tracer = {.device = 4};
    assert_ok(trace_create(&system_allocator, "cpu", 4, 1, &tracer.trace, &error), error);
    assert_int_equal(trace_begin(tracer), 0);
    assert_ok(trace_listen(tracer.trace, since, &error), error);
    return tracer;
}

/* Later than every earlier reading, however coarse the clock. */
static int64_t tick(void)
{
    int64_t before = trace_clock(), now;
    while ((now = trace_clock()) == before)
        ;
    return now;
}

static void end(Tracer tracer, Track track, int64_t start, const char *name)
{
    tick();
    trace_end(tracer, track, start, name, NULL, 0);
}

static const char *spell_lanes(Arena *arena, Timeline timeline)
{
    Text text = {.arena = arena};
    FOR_EACH (lane, timeline.devices.items->lanes) {
        text_printf(&text, "%s:", lane.name);
        FOR_EACH (span, lane.spans)
            text_printf(&text, " %s", span->label->label.name);
        text_add(&text, "; ");
    }
    return text_string(&text);
}

static void *upload_inside(void *tracer)
{
    end(*(Tracer *)tracer, TRACK_TRANSFERS, tick(), "other");
    return NULL;
}

static void spans_share_a_lane_only_if_one_thread_nests_them(Arena *arena)
{
    int64_t since;
    Tracer tracer = listen_to_new_trace(&since);
    int64_t outer = tick();
    end(tracer, TRACK_RUNS, tick(), "first");
    end(tracer, TRACK_RUNS, tick(), "second");
    end(tracer, TRACK_COLLECTIVES, tick(), "short");
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, upload_inside, &tracer), 0);
    pthread_join(thread, NULL);
    int64_t late = tick();
    end(tracer, TRACK_RUNS, outer, "outer");
    end(tracer, TRACK_RUNS, late, "straddling");
    end(tracer, TRACK_COLLECTIVES, outer, "long");
    end(tracer, TRACK_TRANSFERS, outer, "own");
    assert_string_equal(spell_lanes(arena, trace_timeline(arena, tracer.trace, since, tick())),
                        "runs: outer first second; runs 2: straddling; collectives: long; "
                        "collectives 2: short; transfers: own; transfers 2: other; ");
    assert_string_equal(spell_lanes(arena, trace_timeline(arena, tracer.trace, late, tick())),
                        "runs: straddling; ");
    trace_destroy(tracer.trace);
}

static void *fill_half(void *tracer)
{
    for (int at = 0; at <= MOST_SPANS / 2; at++)
        trace_end(*(Tracer *)tracer, TRACK_RUNS, trace_begin(*(Tracer *)tracer), "x", NULL, 0);
    return NULL;
}

static Label long_label(Arena *arena, const void *unused)
{
    (void)unused;
    return (Label){.name = arena_printf(arena, "%*s", 1 << 20, ""), .category = "run"};
}

static void assert_cut_short_at(Arena *arena, Tracer tracer, int64_t since, int expected)
{
    assert_false(is_tracing(tracer));
    Timeline timeline = trace_timeline(arena, tracer.trace, since, tick());
    assert_true(timeline.is_cut_short);
    int count = 0;
    FOR_EACH (lane, timeline.devices.items->lanes)
        count += lane.spans.count;
    assert_string_equal(vec_last(timeline.devices.items->lanes).name, "missing");
    assert_int_equal(count, expected + 1);
}

static void a_full_trace_stops_and_says_so_and_the_next_starts_empty(Arena *arena)
{
    int64_t since;
    Tracer tracer = listen_to_new_trace(&since);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, fill_half, &tracer), 0);
    fill_half(&tracer);
    pthread_join(thread, NULL);
    assert_cut_short_at(arena, tracer, since, MOST_SPANS);

    Error error;
    trace_leave(tracer.trace);
    assert_ok(trace_listen(tracer.trace, &since, &error), error);
    for (int serial = 0; serial < 20; serial++)
        trace_subject(tracer, TRACK_RUNS, tick(), (Subject){arena, serial, long_label, NULL}, 0);
    assert_cut_short_at(arena, tracer, since, MOST_LABEL_BYTES >> 20);
    trace_destroy(tracer.trace);
}

static const char *contents_of(Arena *arena, const char *path)
{
    struct stat file;
    assert_int_equal(stat(path, &file), 0);
    char *text = NEW_ARRAY(arena, char, file.st_size + 1);
    assert_true(read_file_start(path, text, (size_t)file.st_size));
    return text;
}

static int occurrences(const char *text, const char *words)
{
    int count = 0;
    for (; (text = strstr(text, words)); text++)
        count++;
    return count;
}

static Executable *compile_negation(Client *client)
{
    Executable *executable;
    Error error;
    assert_ok(executable_compile(client, "negation", negation, strlen(negation), (DeviceList){0},
                                 &executable, &error),
              error);
    return executable;
}

static void negate(Executable *executable)
{
    Buffer *argument = upload_ints(executable_client(executable), 0, INTS(1, 2, 3));
    Buffer *result = run_for_result(executable, &argument, 1);
    assert_ints(result, INTS(-1, -2, -3));
    buffer_destroy(result);
    buffer_destroy(argument);
}

static void a_file_has_what_came_between_its_start_and_stop(Arena *arena)
{
    const char *folder = scratch_folder(arena), *path = arena_printf(arena, "%s/t.json", folder);
    Client *client = open_client((ClientOptions){.devices = "cpu", .engine = "auto"});
    Client *rival = open_client((ClientOptions){.devices = "cpu"});
    Executable *executable = compile_negation(client);
    negate(executable);
    assert_int_equal(plait_trace_start((plait_client *)client, path, NULL), PLAIT_OK);
    assert_int_equal(plait_trace_start((plait_client *)rival, path, NULL), PLAIT_OK);
    negate(executable);
    negate(executable);
    executable_release(executable); /* the trace must have its own copies of the names */
    assert_int_equal(plait_trace_stop((plait_client *)client, NULL), PLAIT_OK);
    assert_int_equal(plait_trace_stop((plait_client *)client, NULL), PLAIT_OK);
    client_destroy(client);
    client_destroy(rival);

    const char *text = contents_of(arena, path);
    assert_int_equal(occurrences(text, "\"name\":\"run a\\\"b\\n\\u003c/c>\\ufffd\""), 2);
    assert_int_equal(occurrences(text, "\"upload\",\"cat\":\"transfer\",\"args\":{\"bytes\":12}"),
                     2);
    assert_int_equal(occurrences(text, "\"name\":\"download\""), 2);
    assert_int_equal(occurrences(text, "\"cat\":\"compile\""), 0);
    text = contents_of(arena, arena_printf(arena, "%s/t.1.json", folder));
    assert_int_equal(occurrences(text, "\"ph\":\"X\""), 0);
    assert_int_equal(occurrences(text, "\"complete\":true"), 1);
    remove_tree(folder);
}

static void a_repeated_run_allocates_nothing_while_it_is_traced(Arena *arena)
{
    (void)arena;
    WatchedAllocator watched;
    watch_allocator(&watched);
    Client *client = open_client(
        (ClientOptions){.allocator = &watched.allocator, .devices = "cpu", .engine = "auto"});
    Executable *executable = compile_negation(client);
    Error error;
    assert_ok(client_trace_to(client, "/dev/null", &error), error);
    negate(executable);
    long before = watched.requests;
    for (int run = 0; run < 100; run++)
        negate(executable);
    assert_int_equal(watched.requests, before);
    executable_release(executable);
    client_destroy(client);
    assert_int_equal(watched.live, 0);
}

/* The program itself is warm, so each failure is the trace's. */
static void any_allocation_may_fail_and_the_run_goes_on(Arena *arena)
{
    const char *folder = scratch_folder(arena), *path = arena_printf(arena, "%s/t.json", folder);
    WatchedAllocator watched;
    watch_allocator(&watched);
    Client *client = open_client(
        (ClientOptions){.allocator = &watched.allocator, .devices = "cpu", .engine = "auto"});
    Executable *executable = compile_negation(client);
    negate(executable);
    long live = watched.live;
    int refused = 0, cut_short = 0;
    for (long nth = 1; watched.requests >= watched.fail_at; nth++) {
        watched.fail_at = watched.requests + nth;
        Error error;
        Status status = client_trace_to(client, path, &error);
        negate(executable);
        status = status == OK ? client_trace_to(client, NULL, &error) : status;
        assert_true(status == OK || status == ERR_NO_MEMORY);
        assert_int_equal(watched.live, live);
        refused += status != OK;
        if (status == OK && watched.requests >= watched.fail_at) {
            assert_int_equal(occurrences(contents_of(arena, path), "\"complete\":false"), 1);
            cut_short++;
        }
    }
    assert_true(refused && cut_short);
    watched.fail_at = 0;
    executable_release(executable);
    client_destroy(client);
    remove_tree(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(spans_share_a_lane_only_if_one_thread_nests_them),
        arena_test(a_full_trace_stops_and_says_so_and_the_next_starts_empty),
        arena_test(a_file_has_what_came_between_its_start_and_stop),
        arena_test(a_repeated_run_allocates_nothing_while_it_is_traced),
        arena_test(any_allocation_may_fail_and_the_run_goes_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

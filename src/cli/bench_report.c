/* The command never sets a locale, so printf's decimal point is a point. */
#include "base/arith.h"
#include "base/quote.h"
#include "cli/bench.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { JSON_VERSION = 1 };

typedef struct Figure {
    char chars[40];
} Figure;

/* Three significant digits, or as many as there are before the point. */
static Figure figure(double value, const char *unit)
{
    Figure text;
    int decimals = value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    snprintf(text.chars, sizeof text.chars, "%.*f%s", decimals, value, unit);
    return text;
}

static Figure duration(int64_t nanoseconds)
{
    double time = (double)nanoseconds;
    return time >= 999.5e6   ? figure(time / 1e9, " s")
           : time >= 999.5e3 ? figure(time / 1e6, " ms")
                             : figure(time / 1e3, " us");
}

/* An amount for each nanosecond is that many thousand millions for each second. */
static double rate(double amount, int64_t nanoseconds)
{
    return amount / (double)max_i64(nanoseconds, 1);
}

static Figure shown_rate(double amount, int64_t nanoseconds)
{
    return isnan(amount) ? (Figure){"?"}
           : amount == 0 ? (Figure){"-"}
                         : figure(rate(amount, nanoseconds), "");
}

static const char *printable(Arena *arena, const char *string)
{
    Text text = {.arena = arena};
    text_add_printable(&text, string);
    return text_string(&text);
}

static void print_heading(Arena *arena, const Measurement *m)
{
    printf("%s on %d %s device%s", printable(arena, m->program), m->devices, m->device_kind,
           m->devices == 1 ? "" : "s");
    if (m->threads)
        printf(" of %d thread%s", m->threads, m->threads == 1 ? "" : "s");
    printf("%s\n", m->has_generated_inputs ? ", with generated inputs" : "");
    printf("compile  %s\n", duration(m->compile_nanoseconds).chars);
    printf("run      %s, the median of %d; at best %s\n", duration(m->median_nanoseconds).chars,
           m->runs, duration(m->best_nanoseconds).chars);
}

void print_measurement(Arena *arena, const Measurement *measurement)
{
    print_heading(arena, measurement);
    if (!measurement->rows.count)
        return;
    int64_t total = 0;
    int width = (int)strlen("step");
    FOR_EACH (row, measurement->rows) {
        total += row.tally.nanoseconds;
        width = (int)max_i64(width, (int64_t)strlen(printable(arena, row.names.name)));
    }
    printf("\n%-*s %7s %9s %5s %7s %8s  %s\n", width, "step", "calls", "time", "share", "GB/s",
           "GFLOP/s", "source");
    FOR_EACH (row, measurement->rows) {
        int64_t time = row.tally.nanoseconds;
        printf("%-*s %7" PRId64 " %9s %4.0f%% %7s %8s%s%s\n", width,
               printable(arena, row.names.name), row.tally.calls, duration(time).chars,
               100 * rate((double)time, total), shown_rate(row.tally.work.bytes, time).chars,
               shown_rate(row.tally.work.flops, time).chars, *row.names.lines ? "  " : "",
               printable(arena, row.names.short_lines));
    }
    printf("%-*s %7s %9s\n", width, "all steps", "", duration(total).chars);
}

static void print_string(Arena *arena, const char *key, const char *value)
{
    Text text = {.arena = arena};
    text_add_json(&text, value);
    printf("\"%s\": %s, ", key, text_string(&text));
}

static void print_amount(const char *key, const char *rate_key, double amount, int64_t nanoseconds)
{
    if (isfinite(amount))
        printf(", \"%s\": %.0f, \"%s\": %.6g", key, amount, rate_key, rate(amount, nanoseconds));
    else
        printf(", \"%s\": null, \"%s\": null", key, rate_key);
}

void print_measurement_json(Arena *arena, const Measurement *measurement)
{
    const Measurement *m = measurement;
    printf("{\"version\": %d, ", JSON_VERSION);
    print_string(arena, "program", m->program);
    print_string(arena, "device_kind", m->device_kind);
    printf("\"devices\": %d, \"threads\": %d, \"generated_inputs\": %s,\n", m->devices, m->threads,
           m->has_generated_inputs ? "true" : "false");
    printf(" \"compile_ns\": %" PRId64 ", \"runs\": %d, \"median_ns\": %" PRId64
           ", \"best_ns\": %" PRId64 ", \"stepwise_runs\": %d,\n \"steps\": [",
           m->compile_nanoseconds, m->runs, m->median_nanoseconds, m->best_nanoseconds,
           m->stepwise_runs);
    FOR_EACH (row, m->rows) {
        printf("%s\n  {", row_at ? "," : "");
        print_string(arena, "kind", row.names.kind);
        print_string(arena, "name", row.names.name);
        if (row.kernel >= 0)
            printf("\"kernel\": %d, ", row.kernel);
        print_string(arena, "operations", row.names.operations);
        print_string(arena, "source", row.names.lines);
        printf("\"calls\": %" PRId64 ", \"ns\": %" PRId64, row.tally.calls, row.tally.nanoseconds);
        print_amount("bytes", "gb_per_s", row.tally.work.bytes, row.tally.nanoseconds);
        print_amount("flops", "gflop_per_s", row.tally.work.flops, row.tally.nanoseconds);
        printf("}");
    }
    printf("]}\n");
}

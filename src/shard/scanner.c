#include "shard/syntax.h"

#include "base/arith.h"

#include <inttypes.h>
#include <string.h>

void scan_fail(Scanner *s, const char *format, ...)
{
    if (s->problem)
        return;
    Text text = {.arena = s->scratch};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    s->problem = text_string(&text);
}

bool scan_accept(Scanner *s, const char *token)
{
    s->at += strspn(s->at, " \t\r\n");
    if (s->problem || strncmp(s->at, token, strlen(token)) != 0)
        return false;
    s->at += strlen(token);
    return true;
}

void scan_expect(Scanner *s, const char *token)
{
    if (!scan_accept(s, token))
        scan_fail(s, "expected `%s` at `%.20s`", token, s->at);
}

bool scan_item(Scanner *s, int index, const char *closer)
{
    if (scan_accept(s, closer))
        return false;
    if (index)
        scan_expect(s, ",");
    return !s->problem;
}

int scan_integer(Scanner *s, int low)
{
    scan_accept(s, "");
    const char *start = s->at;
    int64_t value = 0;
    for (; *s->at >= '0' && *s->at <= '9'; s->at++)
        value = min_i64(value * 10 + (*s->at - '0'), INT32_MAX);
    if (s->at == start || value < low || value > MAX_DEVICES)
        scan_fail(s, "expected a number from %d to %d at `%.20s`", low, MAX_DEVICES, start);
    return s->problem ? low : (int)value;
}

IntVec scan_integers(Scanner *s, int low, const char *closer)
{
    IntVec list = {0};
    while (scan_item(s, list.count, closer))
        vec_push(s->scratch, &list, scan_integer(s, low));
    return list;
}

void check_devices(Scanner *s, IntVec devices, int64_t count)
{
    int partitions = s->fleet->partitions;
    if (count > partitions)
        scan_fail(s, "it needs %" PRId64 " devices, and the program has %d", count, partitions);
    if (!devices.count)
        return;
    if (devices.count != count)
        scan_fail(s, "it lists %d devices for %" PRId64 " places", devices.count, count);
    bool *is_listed = NEW_ARRAY(s->scratch, bool, partitions);
    FOR_EACH (device, devices) {
        if (device >= partitions)
            scan_fail(s, "it names device %d, and the program has %d", device, partitions);
        else if (is_listed[device])
            scan_fail(s, "it lists device %d twice", device);
        else
            is_listed[device] = true;
    }
}

/* Drops the lines that set a name which nothing reads, since exported source must draw no warning.
 * It works on the text, because printing itself leaves operands unused: a constant mask, or a
 * scalar whose splat is spelled out. Every such line is free of effects. */
#include "emit/c/dialect.h"

#include <stdlib.h>
#include <string.h>

typedef struct Line {
    const char *start, *end;
    const char *reads; /* where the names that it reads begin */
    int *target;       /* how often the name that it sets is read; NULL if it sets none */
    bool is_dropped;
} Line;

/* Of the values v0, v1 and so on, and the buffers b0, b1 and so on. */
typedef struct Readers {
    int *values, *buffers;
} Readers;

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static int *readers_of(Readers readers, const char *word)
{
    bool is_name = (*word == 'v' || *word == 'b') && is_digit(word[1]);
    char before = word[-1];
    if (!is_name || is_digit(before) || before == '_' || before == '.' ||
        (before >= 'a' && before <= 'z') || (before >= 'A' && before <= 'Z'))
        return NULL;
    return (*word == 'v' ? readers.values : readers.buffers) + strtol(word + 1, NULL, 10);
}

/* One that sets a name has only a type before it, if anything. */
static Line read_line(Readers readers, const char *start)
{
    Line line = {.start = start, .end = strchr(start, '\n') + 1, .reads = start + 1};
    const char *mark = start + strcspn(start, "=([\n");
    if (*mark != '=')
        return line;
    const char *name = mark - 2;
    while (is_digit(*name))
        name--;
    line.target = readers_of(readers, name);
    line.reads = line.target ? mark : line.reads;
    return line;
}

static void count_reads(Readers readers, const Line *line, int change)
{
    for (const char *at = line->reads; at < line->end; at++) {
        int *count = readers_of(readers, at);
        if (count)
            *count += change;
    }
}

const char *c_without_unused(const CPrinter *p, const char *function)
{
    Arena *arena = p->base.arena;
    Readers readers = {NEW_ARRAY(arena, int, p->base.name_count),
                       NEW_ARRAY(arena, int, p->base.kernel->buffers.count)};
    VEC(Line) lines = {0};
    for (const char *at = function; *at; at = vec_last(lines).end) {
        vec_push(arena, &lines, read_line(readers, at));
        count_reads(readers, &vec_last(lines), 1);
    }
    /* Only a variable is read before it is set, so a second round is rare. */
    for (bool has_dropped = true; has_dropped;) {
        has_dropped = false;
        for (int at = lines.count - 1; at >= 0; at--) {
            Line *line = &lines.items[at];
            if (line->is_dropped || !line->target || *line->target)
                continue;
            count_reads(readers, line, -1);
            has_dropped = line->is_dropped = true;
        }
    }
    Text text = {.arena = arena};
    FOR_EACH (line, lines)
        if (!line.is_dropped)
            text_append(&text, line.start, (size_t)(line.end - line.start));
    return text_string(&text);
}

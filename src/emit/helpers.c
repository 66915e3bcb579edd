#include "emit/helpers.h"

#include "base/table.h"

#include <stdlib.h>
#include <string.h>

#include "helper_texts.inc"

typedef struct Span {
    const char *start;
    size_t length;
} Span;

typedef struct Entry {
    Span name, definition;
} Entry;

typedef struct Collector {
    Arena *scratch, *arena;
    KernelSource *source;
    Table definitions, seen;
    bool has_only_scalars;
} Collector;

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_word_part(char c)
{
    return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static Span word_at(const char *start)
{
    Span word = {start, 0};
    while (is_word_part(start[word.length]))
        word.length++;
    return word;
}

static bool is_word(Span word, const char *spelling)
{
    return word.length == strlen(spelling) && memcmp(word.start, spelling, word.length) == 0;
}

static void expand_name(Text *text, Span word, CType type)
{
    for (const char *at = word.start; at < word.start + word.length; at++) {
        if (at[1] == 'W' && strchr("fiut", *at) && (at == word.start || at[-1] == '_')) {
            text_printf(text, "%c%d", *at == 't' ? type.letter : *at, type.width);
            at++;
        } else if (at[0] == 'x' && at[1] == 'N') {
            if (type.lanes > 1)
                text_printf(text, "x%d", type.lanes);
            at++;
        } else {
            text_append(text, at, 1);
        }
    }
}

/* From the parenthesis at `open` to its partner, both included. */
static Span parenthesized(const char *open)
{
    Span span = {open, 1};
    for (int depth = 1; depth; span.length++)
        depth += (open[span.length] == '(') - (open[span.length] == ')');
    return span;
}

static void expand(Text *text, Span pattern, CType type, int lane)
{
    for (const char *at = pattern.start; at < pattern.start + pattern.length;) {
        Span word = word_at(at);
        if (!word.length) {
            text_append(text, at++, 1);
        } else if (is_word(word, "EACH")) {
            Span group = parenthesized(at + word.length);
            for (int k = 0; k < type.lanes; k++) {
                text_add(text, k ? ", " : "");
                expand(text, (Span){group.start + 1, group.length - 2}, type, k);
            }
            at += group.length;
        } else if (is_word(word, "K")) {
            text_printf(text, "%d", lane);
        } else if (is_word(word, "LANES")) {
            text_printf(text, "%d", type.lanes);
        } else if (is_word(word, "WIDTH")) {
            text_printf(text, "%d", type.width);
        } else {
            expand_name(text, word, type);
        }
        at += word.length;
    }
}

void helpers_expand(Text *text, const char *pattern, size_t length, CType type)
{
    expand(text, (Span){pattern, length}, type, 0);
}

static bool has_name(const void *entry, const void *key)
{
    const Span *name = &((const Entry *)entry)->name, *wanted = key;
    return name->length == wanted->length && memcmp(name->start, wanted->start, name->length) == 0;
}

static const Entry *find(const Table *table, Span name)
{
    return table_find(table, hash_bytes(0, name.start, name.length), has_name, &name);
}

/* Says whether the name was new. */
static bool add(Arena *arena, Table *table, Entry entry)
{
    if (find(table, entry.name))
        return false;
    uint64_t hash = hash_bytes(0, entry.name.start, entry.name.length);
    table_add(arena, table, hash, COPY_ARRAY(arena, &entry, 1));
    return true;
}

/* The last word before the parameters, attributes, extent or value. */
static Span defined_name(const char *definition)
{
    Span name = {definition, 0};
    for (const char *at = definition; !strchr("([=;", *at);) {
        Span word = word_at(at);
        if (word.length && !is_word(word, "__attribute__"))
            name = word;
        at += word.length ? word.length : 1;
    }
    return name;
}

static void read_definitions(Collector *collector, const char *text)
{
    for (const char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
        if (!is_word_part(*line))
            continue;
        while (!strchr(";{}", end[-1]))
            end = strchr(end + 1, '\n');
        if (end[-1] == '{')
            end = strchr(strstr(end, "\n}") + 1, '\n');
        Span definition = {line, (size_t)(end + 1 - line)};
        add(collector->scratch, &collector->definitions, (Entry){defined_name(line), definition});
    }
}

/* The last part of `name` that spells a type, such as the f32x8 of exp_f32x8; empty if none. */
static Span find_type(Span name, CType *type)
{
    for (size_t at = name.length; at-- > 0;) {
        const char *start = name.start + at;
        if ((at && start[-1] != '_') || !strchr("fiu", *start) || !is_digit(start[1]))
            continue;
        char *end;
        *type = (CType){*start, (int)strtol(start + 1, &end, 10), 1};
        if (*end == 'x')
            type->lanes = (int)strtol(end + 1, &end, 10);
        return (Span){start, (size_t)(end - start)};
    }
    return (Span){name.start, 0};
}

static const Entry *find_definition(Collector *collector, Span name, CType *type)
{
    Span spelled = find_type(name, type);
    const Entry *entry = find(&collector->definitions, name);
    int attempts = collector->has_only_scalars ? 6 : 3;
    for (int attempt = 0; !entry && spelled.length && attempt < attempts; attempt++) {
        int vagueness = attempt % 3;
        Text key = {.arena = collector->scratch};
        size_t before = (size_t)(spelled.start - name.start);
        text_append(&key, name.start, before);
        if (vagueness == 0)
            text_printf(&key, "%c%d", type->letter, type->width);
        else
            text_printf(&key, "%cW", vagueness == 1 ? type->letter : 't');
        text_add(&key, type->lanes > 1 || attempt >= 3 ? "xN" : "");
        text_append(&key, spelled.start + spelled.length, name.length - before - spelled.length);
        entry = find(&collector->definitions, (Span){key.chars, key.length});
    }
    return entry;
}

static void collect(Collector *collector, const char *code);

static void define(Collector *collector, Span name)
{
    CType type = {0};
    const Entry *entry = find_definition(collector, name, &type);
    if (!entry)
        return;
    Text text = {.arena = collector->scratch};
    expand(&text, entry->definition, type, 0);
    collect(collector, text_string(&text));
    vec_push(collector->arena, &collector->source->helpers,
             arena_string(collector->arena, text_string(&text), text.length));
}

static void collect(Collector *collector, const char *code)
{
    for (const char *at = code; *at;) {
        if (*at == '"') /* assembly names no helper */
            at = strchr(at + 1, '"');
        Span word = word_at(at);
        bool is_local = word.length && (is_digit(at[0]) || (at[0] == 'v' && is_digit(at[1])));
        if (word.length && !is_local &&
            add(collector->scratch, &collector->seen, (Entry){.name = word}))
            define(collector, word);
        at += word.length ? word.length : 1;
    }
}

void helpers_collect(KernelSource *source, Arena *arena, const char *code, const Target *target)
{
    Isa isa = target->isa;
    bool has_avx2 = isa == ISA_AVX2 || isa == ISA_AVX512;
    const char *const texts[] = {
        isa == ISA_OPENCL ? opencl_text : "",
        isa == ISA_CUDA ? cuda_text : "",
        target_is_gpu(target) ? scalars_text : "",
        isa == ISA_AVX512 ? avx512_text : "",
        has_avx2 ? avx2_text : "",
        has_avx2 || isa == ISA_SSE2 ? sse2_text : "",
        isa == ISA_NEON ? neon_text : "",
        target->has_fma ? fused_text : unfused_text,
        types_text,
        memory_text,
        integers_text,
        packed_text,
        floats_text,
        narrow_floats_text,
        primitives_text,
        fitted_text,
        exponential_text,
        logarithm_text,
        trigonometric_text,
    };
    Collector collector = {.scratch = arena_child(arena),
                           .arena = arena,
                           .source = source,
                           .has_only_scalars = target_is_gpu(target)};
    for (int t = 0; t < COUNT_OF(texts); t++)
        read_definitions(&collector, texts[t]);
    collect(&collector, code);
    arena_destroy(collector.scratch);
}

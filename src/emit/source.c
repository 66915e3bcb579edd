#include "emit/source.h"

#include "emit/gpu/gpu.h"

#include <string.h>

void source_seal(KernelSource *source, Arena *arena, const char *context, const char *before_name,
                 const char *after_name)
{
    Text whole = {.arena = arena_child(arena)};
    text_add(&whole, context);
    FOR_EACH (helper, source->helpers)
        text_add(&whole, helper);
    text_printf(&whole, "%s%s", before_name, after_name);
    source->digest = digest_bytes(whole.chars, whole.length);
    source->symbol = arena_printf(arena, "kernel_%s", source->digest.hex);
    source->code = arena_printf(arena, "%s%s%s", before_name, source->symbol, after_name);
    arena_destroy(whole.arena);
}

static bool is_same_text(const void *entry, const void *key)
{
    return strcmp(entry, key) == 0;
}

static void add_once(Text *text, Table *printed, const char *before, const char *definition)
{
    uint64_t hash = hash_bytes(0, definition, strlen(definition));
    if (table_find(printed, hash, is_same_text, definition))
        return;
    table_add(text->arena, printed, hash, (void *)definition);
    text_add(text, before);
    text_add(text, definition);
}

void source_join_helpers(Text *text, const KernelSource *const *kernels, int count)
{
    Table printed = {0};
    for (int k = 0; k < count; k++)
        FOR_EACH (helper, kernels[k]->helpers)
            add_once(text, &printed, "", helper);
}

void source_join(Text *text, const KernelSource *const *kernels, int count)
{
    source_join_helpers(text, kernels, count);
    Table printed = {0};
    for (int k = 0; k < count; k++)
        add_once(text, &printed, "\n", kernels[k]->code);
}

KernelSource emit_kernel(Arena *arena, const Kernel *kernel, const Target *target)
{
    return (target_is_gpu(target) ? emit_gpu_kernel : emit_c_kernel)(arena, kernel, target);
}

void emit_unit(Text *text, const KernelSource *const *kernels, int count, const Target *target)
{
    (target_is_gpu(target) ? emit_gpu_unit : emit_c_unit)(text, kernels, count, target);
}

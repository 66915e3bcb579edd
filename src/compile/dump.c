#include "compile/dump.h"

#include "ir/print.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

static int64_t microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

Dump dump_start(Arena *arena, const char *folder, const Module *module)
{
    if (!folder)
        return (Dump){0};
    Text text = {.arena = arena};
    describe_graph(&text, module);
    char *stem =
        arena_printf(arena, "%.64s-%.8s", module->name, digest_bytes(text.chars, text.length).hex);
    for (char *slash; (slash = strchr(stem, '/'));)
        *slash = '_';
    return (Dump){arena, folder, stem, microseconds()};
}

Text dump_heading(const Dump *dump, const char *pass)
{
    Text text = {.arena = dump->arena};
    text_printf(&text, "// %s took %" PRId64 " us\n", pass, microseconds() - dump->pass_started);
    return text;
}

Status dump_write(Dump *dump, int number, const char *pass, const Text *text, Error *error)
{
    const char *path =
        arena_printf(dump->arena, "%s/%s.%d.%s.txt", dump->folder, dump->stem, number, pass);
    FILE *file = mkdir(dump->folder, 0777) == 0 || errno == EEXIST ? fopen(path, "w") : NULL;
    bool is_written = file && fwrite(text->chars, 1, text->length, file) == text->length;
    if ((file && fclose(file) != 0) || !is_written)
        return fail(error, ERR_SYSTEM, "cannot write the dump %s: %s", path, strerror(errno));
    dump->pass_started = microseconds();
    return OK;
}

void describe_graph(Text *text, const Module *module)
{
    print_module(text, module, (PrintOptions){.elide_large_constants = true});
}

static void describe_values(Text *text, Values values)
{
    FOR_EACH (value, values) {
        text_printf(text, "%s#%d ", value_at ? ", " : "", value->id);
        type_print(text, value->type);
    }
}

static void describe_units(Text *text, const Partition *partition, int indent)
{
    static const char *const kinds[] = {"kernel",    "constant", "alias", "control",
                                        "reference", "sort",     "linalg"};
    FOR_EACH (unit, partition->units) {
        text_printf(text, "%*s%s %s (", indent, "", kinds[unit.kind], op_name(unit.node->op));
        describe_values(text, unit.inputs);
        text_add(text, ") -> (");
        describe_values(text, unit.outputs);
        text_add(text, ")\n");
        FOR_EACH (inner, unit.partitions) {
            text_printf(text, "%*sregion %d\n", indent + 2, "", inner_at);
            describe_units(text, inner, indent + 4);
        }
    }
}

void describe_partition(Text *text, const Partition *partition)
{
    describe_units(text, partition, 0);
}

void describe_kernels(Text *text, const Program *program)
{
    FOR_EACH (kernel, program->kernels)
        text_printf(text, "\n/* kernel %d: %s\n%s*/\n%s", kernel_at, kernel.scheduler,
                    kernel.schedule, kernel.source.code);
}

static void describe_block(Text *text, Steps steps, int indent)
{
    static const char *const kinds[] = {"launch", "matmul", "copy",  "evaluate",
                                        "while",  "case",   "start", "wait"};
    FOR_EACH (step, steps) {
        text_printf(text, "%*s%s", indent, "", kinds[step.kind]);
        if (step.kind == STEP_LAUNCH)
            text_printf(text, " kernel %d", step.kernel);
        FOR_EACH (slot, step.slots)
            text_printf(text, " s%d", slot);
        text_add(text, "\n");
        FOR_EACH (body, step.bodies) {
            text_printf(text, "%*sbody %d\n", indent + 2, "", body_at);
            describe_block(text, body, indent + 4);
        }
    }
}

void describe_steps(Text *text, const Program *program)
{
    static const char *const kinds[] = {"argument", "result", "constant", "temporary"};
    FOR_EACH (slot, program->slots)
        text_printf(text, "s%d: %" PRId64 " bytes, %s %d at %" PRId64 "\n", slot_at, slot.bytes,
                    kinds[slot.kind], slot.index, slot.offset);
    describe_block(text, program->steps, 0);
}

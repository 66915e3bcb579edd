#include "schedule/schedule.h"

#include <inttypes.h>

const char *parallel_name(Parallel parallel)
{
    static const char *const names[PARALLEL_COUNT] = {
        "serial",    "unroll",    "vector",    "task",      "block.x",  "block.y",  "block.z",
        "thread.x",  "thread.y",  "thread.z",  "device.x",  "device.y", "device.z", "device.3",
        "device.4",  "device.5",  "device.6",  "device.7",  "device.8", "device.9", "device.10",
        "device.11", "device.12", "device.13", "device.14", "device.15"};
    return names[parallel];
}

const char *memory_name(MemoryType memory)
{
    static const char *const names[] = {"narrowest", "local", "shared", "global"};
    return names[memory];
}

const char *stage_name(const Schedule *schedule, const Stage *stage)
{
    return stage->name ? stage->name
                       : arena_printf(schedule->arena, "t%d", schedule_position(schedule, stage));
}

void loop_print(Text *text, Loop loop)
{
    static const char *const kinds[] = {"", "r", "b"};
    if (loop.parallel != PARALLEL_SERIAL)
        text_printf(text, "%s ", parallel_name(loop.parallel));
    text_printf(text, "%s%" PRId64, kinds[loop.kind], loop.axis->extent);
}

const char *loop_name(const Schedule *schedule, const Stage *stage, Loop loop)
{
    Text text = {.arena = schedule->arena};
    text_printf(&text, "loop %d (", stage_find(stage, loop.axis) - 1);
    loop_print(&text, loop);
    const char *separator = ", from axis ";
    FOR_EACH (root, stage->definition.axes) {
        if (!stage_axis_derives_from(stage, loop.axis, root))
            continue;
        text_printf(&text, "%s%d", separator, root_at);
        separator = " and ";
    }
    text_add(&text, ")");
    return text_string(&text);
}

void stage_print(Text *text, const Schedule *schedule, const Stage *stage)
{
    static const char *const kinds[] = {"map", "reduce", "update"};
    if (stage->name)
        text_printf(text, "%s = ", stage->name);
    text_printf(text, "%-6s ", kinds[stage->definition.kind]);
    bool has_private = false;
    FOR_EACH (result, stage->definition.results) {
        text_printf(text, "%s%s ", element_name(result->element), result->value ? " out" : "");
        has_private |= !result->value;
    }
    if (has_private && stage->memory > MEMORY_LOCAL)
        text_printf(text, "%s ", memory_name(stage->memory));
    text_add(text, "[");
    const char *separator = "";
    FOR_EACH (loop, stage->loops) {
        if (loop.axis != schedule->unit) {
            text_add(text, separator);
            text_add(text, loop.axis == stage->skipped ? "if " : "");
            loop_print(text, loop);
            separator = ", ";
        }
        if (loop_at + 1 == stage->inlined) {
            text_add(text, *separator ? " |" : "|");
            separator = " ";
        }
    }
    text_add(text, "]\n");
}

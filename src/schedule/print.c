#include "schedule/schedule.h"

#include <inttypes.h>

static void print_loop(Text *text, Loop loop)
{
    static const char *const parallels[] = {"",          "unroll ",  "vector ",  "task ",
                                            "block.x ",  "block.y ", "block.z ", "thread.x ",
                                            "thread.y ", "thread.z "};
    static const char *const kinds[] = {"", "r", "b"};
    text_printf(text, "%s%s%" PRId64, parallels[loop.parallel], kinds[loop.kind],
                loop.axis->extent);
}

void stage_print(Text *text, const Schedule *schedule, const Stage *stage)
{
    static const char *const kinds[] = {"map", "reduce", "update"};
    text_printf(text, "%-6s ", kinds[stage->definition.kind]);
    FOR_EACH (result, stage->definition.results)
        text_printf(text, "%s%s ", element_name(result->element), result->value ? " out" : "");
    text_add(text, "[");
    const char *separator = "";
    FOR_EACH (loop, stage->loops) {
        if (loop.axis != schedule->unit) {
            text_add(text, separator);
            print_loop(text, loop);
            separator = ", ";
        }
        if (loop_at + 1 == stage->inlined) {
            text_add(text, *separator ? " |" : "|");
            separator = " ";
        }
    }
    text_add(text, "]\n");
}

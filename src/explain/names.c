#include "explain/names.h"

#include "explain/summary.h"

#include <string.h>

enum { MOST_LINES_NAMED = 8 };

const char *name_collective(Arena *arena, const Program *program, int number)
{
    const Collective *collective = &program->collectives.items[number];
    return arena_printf(arena, "collective %d: %s over %s", number,
                        collective_name(collective->kind), transport_name(collective->transport));
}

static const char *title_of(Arena *arena, const Program *program, const Step *step,
                            const StepSummary *summary)
{
    switch (step->kind) {
    case STEP_LAUNCH:
        return arena_printf(arena, "kernel %d: %s", step->kernel,
                            program->kernels.items[step->kernel].scheduler);
    case STEP_START:
    case STEP_WAIT:
        return arena_printf(arena, "%s %s", summary->kind,
                            name_collective(arena, program, step->collective));
    case STEP_RUN: {
        const char *stage = program->pipeline->routines.items[step->routine].stage;
        return stage ? arena_printf(arena, "routine %d, stage `%s`", step->routine, stage)
                     : arena_printf(arena, "routine %d, between stages", step->routine);
    }
    case STEP_EVALUATE:
        if (summary->targets.count == 1 && summary->operations.count == 1)
            return arena_printf(arena, "evaluate: calls %s", summary->targets.items[0]);
        return summary->kind;
    default: return summary->kind;
    }
}

static const char *list_operations(Arena *arena, const StepSummary *summary)
{
    Text text = {.arena = arena};
    FOR_EACH (entry, summary->operations) {
        const char *name = op_name(entry.op), *dot = strchr(name, '.');
        text_printf(&text, "%s%s", entry_at ? ", " : "", dot ? dot + 1 : name);
        if (entry.count > 1)
            text_printf(&text, " x%d", entry.count);
    }
    return text_string(&text);
}

static const char *list_lines(Arena *arena, const StepSummary *summary, bool with_folders)
{
    Text text = {.arena = arena};
    const char *file = NULL;
    FOR_EACH (place, summary->lines) {
        if (place_at == MOST_LINES_NAMED) {
            text_printf(&text, " and %d more", summary->lines.count - place_at);
            break;
        }
        text_add(&text, file ? ", " : "");
        const char *slash = with_folders ? NULL : strrchr(place.file, '/');
        if (!file || strcmp(file, place.file) != 0)
            text_printf(&text, "%s:", slash ? slash + 1 : place.file);
        text_printf(&text, "%d", place.line);
        file = place.file;
    }
    return text_string(&text);
}

StepNames name_step(Arena *arena, const Program *program, const Step *step)
{
    StepSummary summary = summarize_step(arena, step);
    return (StepNames){summary.kind, title_of(arena, program, step, &summary),
                       step->bodies.count ? "" : list_operations(arena, &summary),
                       list_lines(arena, &summary, true), list_lines(arena, &summary, false)};
}

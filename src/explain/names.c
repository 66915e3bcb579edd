#include "explain/names.h"

#include "explain/summary.h"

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

StepNames name_step(Arena *arena, const Program *program, const Step *step)
{
    StepSummary summary = summarize_step(arena, step);
    return (StepNames){summary.kind, title_of(arena, program, step, &summary),
                       step->bodies.count ? "" : list_operations(arena, &summary),
                       list_lines(arena, summary.lines, true),
                       list_lines(arena, summary.lines, false)};
}

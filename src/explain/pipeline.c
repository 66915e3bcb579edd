/* Plays a pipeline's steps with a clock for each device, on which a stage run takes one tick. */
#include "explain/pipeline.h"

#include "base/arith.h"

typedef struct Player {
    const Program *program;
    Report *report;
    int64_t *clocks; /* by device */
    int64_t *starts; /* by collective: when its last member started it */
} Player;

static int64_t latest_on(const Player *player, const Mesh *home)
{
    int64_t latest = 0;
    for (int at = 0; at < home->size; at++)
        latest = max_i64(latest, player->clocks[home->devices[at]]);
    return latest;
}

static void wait_until(const Player *player, const Mesh *home, int64_t time)
{
    for (int at = 0; at < home->size; at++)
        player->clocks[home->devices[at]] = max_i64(player->clocks[home->devices[at]], time);
    player->report->critical_path = max_i64(player->report->critical_path, time);
}

/* A loop's body counts once, and so does each branch. */
static void play(const Player *player, Steps steps)
{
    const Program *program = player->program;
    FOR_EACH (step, steps) {
        if (step.kind == STEP_START) {
            player->report->transfers++;
            player->report->transfers_unmerged +=
                program->collectives.items[step.collective].part_count;
            player->starts[step.collective] = latest_on(player, step.home);
        } else if (step.kind == STEP_WAIT) {
            wait_until(player, step.home, player->starts[step.collective]);
        } else if (step.kind != STEP_RUN) {
            FOR_EACH (body, step.bodies)
                play(player, body);
        } else if (program->pipeline->routines.items[step.routine].stage) {
            player->report->stage_runs++;
            wait_until(player, step.home, latest_on(player, step.home) + 1);
        }
    }
}

void count_stages(Arena *arena, const Program *program, Report *report)
{
    Player player = {program, report, NEW_ARRAY(arena, int64_t, program_device_count(program)),
                     NEW_ARRAY(arena, int64_t, program->collectives.count)};
    play(&player, program->steps);
}

void write_devices(Text *text, const Mesh *home)
{
    for (int at = 0; at < home->size; at++)
        text_printf(text, "%s%d", at ? ", " : "[", home->devices[at]);
    text_add(text, "]");
}

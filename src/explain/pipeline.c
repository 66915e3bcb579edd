/* Plays a pipeline's steps with a clock for each device, on which a stage run takes one tick. */
#include "explain/pipeline.h"

#include "base/arith.h"
#include "base/quote.h"

typedef struct Player {
    const Program *program;
    Report *report;
    int64_t *clocks; /* by device */
    int64_t *starts; /* by collective: when its last member started it */
    Arena *arena;
    IntVec ticks;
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
static void play(Player *player, Steps steps)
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
            vec_push(player->arena, &player->ticks, (int)latest_on(player, step.home));
            wait_until(player, step.home, latest_on(player, step.home) + 1);
        }
    }
}

IntVec count_stages(Arena *arena, const Program *program, Report *report)
{
    Player player = {program, report, NEW_ARRAY(arena, int64_t, program_device_count(program)),
                     NEW_ARRAY(arena, int64_t, program->collectives.count), .arena = arena};
    play(&player, program->steps);
    return player.ticks;
}

void write_devices(Text *text, const Mesh *home)
{
    for (int at = 0; at < home->size; at++)
        text_printf(text, "%s%d", at ? ", " : "[", home->devices[at]);
    text_add(text, "]");
}

/* Each device that holds some of the value, and which part of each axis that is. */
static void write_place(Text *text, const ShardedType *type, const char *stage)
{
    const Mesh *mesh = type->sharding.mesh;
    text_add(text, "{\"devices\": ");
    write_devices(text, mesh);
    text_add(text, ", \"parts\": [");
    for (int at = 0; at < mesh->size; at++) {
        text_add(text, at ? ", [" : "[");
        for (int d = 0; d < type->global.rank; d++)
            text_printf(text, "%s%d", d ? ", " : "",
                        sharding_part_on(&type->sharding, d, mesh->devices[at]));
        text_add(text, "]");
    }
    text_add(text, "], \"stage\": ");
    text_add_json(text, stage);
    text_add(text, "}");
}

void explain_places(Text *text, const Program *program)
{
    text_add(text, "{\"arguments\": [");
    FOR_EACH (type, program->distribution.arguments) {
        text_add(text, type_at ? ", " : "");
        write_place(text, &type, program->pipeline->first_stages.items[type_at]);
    }
    text_add(text, "], \"results\": [");
    FOR_EACH (type, program->distribution.results) {
        text_add(text, type_at ? ", " : "");
        write_place(text, &type, NULL);
    }
    text_add(text, "]}");
}

/* The steps in JSON, each with what it reads and writes and where it comes from. */
#include "base/hash.h"
#include "base/quote.h"
#include "explain/json.h"
#include "explain/pipeline.h"
#include "explain/reasons.h"
#include "explain/sources.h"
#include "explain/summary.h"

#include <inttypes.h>
#include <string.h>

void json_member(Text *text, const char *key, const char *string)
{
    if (!string)
        return;
    text_printf(text, ", \"%s\": ", key);
    text_add_json(text, string);
}

static bool is_same_frame(const void *entry, const void *key)
{
    const Frame *a = entry, *b = key;
    return a->caller == b->caller && a->location->line == b->location->line &&
           strcmp(a->location->file, b->location->file) == 0;
}

/* The number of the stack's innermost frame, or -1. */
static int number_frames(JsonWriter *writer, const Location *location)
{
    Arena *arena = writer->text->arena;
    CallStack stack = traced_stack(location);
    int caller = -1;
    for (int at = stack.count - 1; at >= 0; at--) {
        Frame frame = {stack.items[at], caller, writer->frames.count};
        uint64_t hash = hash_word((uint64_t)caller, (uint64_t)frame.location->line);
        const Frame *known = table_find(&writer->known_frames, hash, is_same_frame, &frame);
        if (!known) {
            vec_push(arena, &writer->frames, frame);
            table_add(arena, &writer->known_frames, hash, COPY_ARRAY(arena, &frame, 1));
        }
        caller = known ? known->number : frame.number;
    }
    return caller;
}

/* The operations of a step that have one stack and one scope. */
typedef struct Site {
    int frame;
    const char *scope;
    Text operations;
    bool has[OP_COUNT];
} Site;

static bool is_same_site(const void *entry, const void *key)
{
    const Site *a = entry, *b = key;
    return a->frame == b->frame && strcmp(a->scope, b->scope) == 0;
}

static void write_sites(JsonWriter *writer, Arena *scratch, const Step *step)
{
    VEC(Site *) sites = {0};
    Table known = {0};
    FOR_EACH (node, step->nodes) {
        if (node->op == OP_CONSTANT)
            continue;
        Site key = {.frame = number_frames(writer, &node->location),
                    .scope = scope_of(scratch, &node->location),
                    .operations.arena = scratch};
        uint64_t hash = hash_bytes((uint64_t)key.frame, key.scope, strlen(key.scope));
        Site *site = table_find(&known, hash, is_same_site, &key);
        if (!site) {
            site = COPY_ARRAY(scratch, &key, 1);
            table_add(scratch, &known, hash, site);
            vec_push(scratch, &sites, site);
        }
        if (!site->has[node->op])
            text_printf(&site->operations, "%s\"%s\"", site->operations.length ? ", " : "",
                        op_name(node->op));
        site->has[node->op] = true;
    }
    Text *text = writer->text;
    text_add(text, ", \"sites\": [");
    FOR_EACH (site, sites) {
        text_printf(text, "%s{\"operations\": [%s]", site_at ? ", " : "",
                    text_string(&site->operations));
        if (site->frame >= 0)
            text_printf(text, ", \"frame\": %d", site->frame);
        json_member(text, "scope", *site->scope ? site->scope : NULL);
        text_add(text, "}");
    }
    text_add(text, "]");
}

static void write_summary(Text *text, const StepSummary *summary)
{
    text_add(text, ", \"operations\": {");
    FOR_EACH (entry, summary->operations)
        text_printf(text, "%s\"%s\": %d", entry_at ? ", " : "", op_name(entry.op), entry.count);
    text_add(text, "}, \"lines\": [");
    FOR_EACH (place, summary->lines) {
        text_add(text, place_at ? ", {\"file\": " : "{\"file\": ");
        text_add_json(text, place.file);
        text_printf(text, ", \"line\": %d}", place.line);
    }
    text_add(text, "]");
    FOR_EACH (target, summary->targets) {
        text_add(text, target_at ? ", " : ", \"calls\": [");
        text_add_json(text, target);
    }
    text_add(text, summary->targets.count ? "]" : "");
}

static const char *holding_of(const Slot *slot)
{
    static const char *const kinds[] = {[SLOT_ARGUMENT] = "argument",
                                        [SLOT_RESULT] = "result",
                                        [SLOT_CONSTANT] = "constant",
                                        [SLOT_TEMPORARY] = "temporary"};
    return kinds[slot->is_lodger ? SLOT_TEMPORARY : slot->kind];
}

static void write_buffer(JsonWriter *writer, Arena *scratch, const Access *access)
{
    Text *text = writer->text;
    const Program *program = writer->flow.program;
    const Routine *routine = writer->routine;
    const Slot *slot = routine ? &routine->program->slots.items[access->slot - routine->first_slot]
                               : &program->slots.items[access->slot];
    text_printf(text, "{\"buffer\": %d, \"bytes\": %" PRId64, access->slot, slot->bytes);
    json_member(text, "in", holding_of(slot));
    if (slot->kind == SLOT_ARGUMENT || (slot->kind == SLOT_RESULT && !slot->is_lodger))
        text_printf(text, ", \"index\": %d", slot->index);
    json_member(text, "name", routine ? NULL : slot_name(program, slot));
    json_member(text, "type", access->type ? describe_type(scratch, *access->type) : NULL);
    if (!access->node || access->node->op == OP_CONSTANT)
        return;
    json_member(text, "operation", op_name(access->node->op));
    int frame = number_frames(writer, &access->node->location);
    if (frame >= 0)
        text_printf(text, ", \"frame\": %d", frame);
}

static void write_accesses(JsonWriter *writer, Arena *scratch, const FlowStep *entry)
{
    Text *text = writer->text;
    text_add(text, ", \"reads\": [");
    FOR_EACH (read, entry->reads) {
        text_add(text, read_at ? ", " : "");
        write_buffer(writer, scratch, &read);
        if (read.from >= 0)
            text_printf(text, ", \"from\": %d", read.from);
        Reason reason = reason_for(scratch, &writer->flow, entry->step, &read);
        json_member(text, "reason", reason.kind ? reason.kind->key : NULL);
        json_member(text, "not_fused", reason.not_fused);
        json_member(text, "not_recomputed", reason.not_recomputed);
        text_add(text, "}");
    }
    text_add(text, "], \"writes\": [");
    FOR_EACH (write, entry->writes) {
        text_add(text, write_at ? ", " : "");
        write_buffer(writer, scratch, &write);
        text_add(text, "}");
    }
    text_add(text, "]");
}

static void write_grid(Text *text, const ProgramKernel *kernel)
{
    const int64_t *extents[] = {kernel->grid.blocks, kernel->grid.threads};
    for (int at = 0; at < 2; at++)
        text_printf(text, ", \"%s\": [%" PRId64 ", %" PRId64 ", %" PRId64 "]",
                    at ? "threads" : "blocks", extents[at][0], extents[at][1], extents[at][2]);
    text_printf(text, ", \"shared_bytes\": %" PRId64 ", \"barriers\": %d", kernel->shared_bytes,
                kernel->source.barrier_count);
}

static void write_launch(Text *text, const Program *program, const Step *step)
{
    const ProgramKernel *kernel = &program->kernels.items[step->kernel];
    text_printf(text, ", \"kernel\": %d", step->kernel);
    json_member(text, "symbol", kernel->source.symbol);
    json_member(text, "scheduler", kernel->scheduler);
    text_printf(text, ", \"tasks\": %" PRId64 ", \"scratch_bytes\": %" PRId64 ", \"matmul\": %s",
                kernel->task_count, kernel->scratch_bytes, step->plan ? "true" : "false");
    if (step->part_count > 1)
        text_printf(text, ", \"part\": %d, \"parts\": %d", step->part, step->part_count);
    if (step->abreast > 1)
        text_printf(text, ", \"side_by_side\": %d", step->abreast);
    if (target_is_gpu(&program->target))
        write_grid(text, kernel);
    FOR_EACH (reason, kernel->barriers) {
        text_add(text, reason_at ? ", " : ", \"barrier_reasons\": [");
        text_add_json(text, reason);
    }
    text_add(text, kernel->barriers.count ? "]" : "");
}

static void write_collective(Text *text, const Program *program, const Step *step)
{
    const Collective *collective = &program->collectives.items[step->collective];
    text_printf(text,
                ", \"collective\": %d, \"name\": \"%s\", \"backend\": \"%s\", \"teams\": %d, "
                "\"team_size\": %d, \"chunk_bytes\": %" PRId64,
                step->collective, collective_name(collective->kind),
                transport_name(collective->transport), collective->team_count,
                collective->team_size, collective_chunk_bytes(collective));
    if (step->kind == STEP_START) {
        text_add(text, ", \"members\": [");
        for (int at = 0; at < collective->team_count * collective->team_size; at++)
            text_printf(text, "%s%d", at ? ", " : "", collective->members[at]);
        text_add(text, "]");
    }
    if (collective->kind != COLLECTIVE_TRANSFER)
        return;
    text_printf(text, ", \"arrays\": %d, \"to\": ", collective->part_count);
    write_devices(text, program->slots.items[vec_last(step->slots)].home);
}

/* What only steps of its kind have. */
static void write_particulars(JsonWriter *writer, const Step *step)
{
    Text *text = writer->text;
    const Program *program = writer->flow.program;
    if (step->kind == STEP_LAUNCH)
        write_launch(text, program, step);
    if (step->kind == STEP_START || step->kind == STEP_WAIT)
        write_collective(text, program, step);
    if (step->kind == STEP_EVALUATE && step_communications(step))
        json_member(text, "backend", transport_name(program->transport));
    if (step->kind == STEP_COPY)
        text_printf(text, ", \"bytes\": %" PRId64,
                    program->slots.items[step->slots.items[0]].bytes);
    int64_t trips = step->loop ? step->loop->trips : step->trips;
    if (trips > 0)
        text_printf(text, ", \"trips\": %" PRId64, trips);
    if (step->kind == STEP_RUN) {
        text_printf(text, ", \"routine\": %d", step->routine);
        if (program->pipeline->routines.items[step->routine].stage)
            text_printf(text, ", \"tick\": %d", *writer->ticks++);
    }
    json_member(text, "copy_reason", copy_reason(step));
    json_member(text, "host_reason", host_reason(program, step));
    if (step->home) {
        text_add(text, ", \"devices\": ");
        write_devices(text, step->home);
    }
}

static void write_step(JsonWriter *writer, int number)
{
    const FlowStep *entry = &writer->flow.steps.items[number];
    Arena *scratch = arena_child(writer->text->arena);
    StepSummary summary = summarize_step(scratch, entry->step);
    text_printf(writer->text, "{\"kind\": \"%s\", \"id\": %d", summary.kind, number);
    write_particulars(writer, entry->step);
    write_summary(writer->text, &summary);
    write_sites(writer, scratch, entry->step);
    write_accesses(writer, scratch, entry);
    arena_destroy(scratch);
}

void json_steps(JsonWriter *writer, const Steps *steps, int indent)
{
    Text *text = writer->text;
    text_add(text, "[");
    FOR_EACH (step, *steps) {
        text_printf(text, "%s\n%*s", step_at ? "," : "", indent, "");
        write_step(writer, writer->next++);
        if (step.kind == STEP_RUN)
            step.bodies.count = 0;
        FOR_EACH (body, step.bodies) {
            text_add(text, body_at ? ", " : ", \"bodies\": [");
            json_steps(writer, &body, indent + 2);
        }
        text_add(text, step.bodies.count ? "]}" : "}");
    }
    text_add(text, "]");
}

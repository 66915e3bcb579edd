/* The host program as the statements of one C function, in the terms of text/launch.inc. */
#include "export/model.h"

#include "base/arith.h"
#include "explain/summary.h"

#include <inttypes.h>
#include <string.h>

enum { LINE_WIDTH = 100, MOST_SHOWN = 6 };

typedef struct Script {
    Model *model;
    Text text;
    int depth;
    int operands; /* of the launches that are queued */
} Script;

PRINTF_LIKE(2, 3) static void line(Script *script, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_printf(&script->text, "%*s", 4 * script->depth, "");
    text_vprintf(&script->text, format, arguments);
    text_add(&script->text, "\n");
    va_end(arguments);
}

static const char *name_of(const Script *script, int slot)
{
    return script->model->slots.items[slot].name;
}

/* Without folders, which would tell of the machine that it came from. */
static void add_place(Text *text, Location place, const char *previous_file)
{
    const char *slash = strrchr(place.file, '/');
    if (!previous_file || strcmp(previous_file, place.file) != 0) {
        add_remark(text, slash ? slash + 1 : place.file);
        text_add(text, ":");
    }
    text_printf(text, "%d", place.line);
}

static void print_origin(Script *script, const Step *step)
{
    Arena *scratch = arena_child(script->model->arena);
    StepSummary summary = summarize_step(scratch, step);
    Text text = {.arena = scratch};
    for (int at = 0; at < summary.lines.count && at < MOST_SHOWN; at++) {
        text_add(&text, at ? ", " : "");
        add_place(&text, summary.lines.items[at], at ? summary.lines.items[at - 1].file : NULL);
    }
    text_add(&text, summary.lines.count > MOST_SHOWN ? ", ...: " : text.length ? ": " : "");
    for (int at = 0; at < summary.operations.count && at < MOST_SHOWN; at++) {
        const char *name = op_name(summary.operations.items[at].op), *dot = strchr(name, '.');
        text_printf(&text, "%s%s", at ? ", " : "", dot ? dot + 1 : name);
    }
    if (summary.operations.count)
        line(script, "/* %s%s */", text_string(&text),
             summary.operations.count > MOST_SHOWN ? ", ..." : "");
    arena_destroy(scratch);
}

static void print_launch(Script *script, int kernel, IntVec slots, bool is_last)
{
    Model *model = script->model;
    Text *text = &script->text;
    model->kernels.items[kernel].is_launched = true;
    size_t start = text->length;
    text_printf(text, "%*s%s(%s", 4 * script->depth, "", is_last ? "LAUNCH" : "BESIDE_NEXT",
                model->kernels.items[kernel].name);
    FOR_EACH (slot, slots) {
        const char *name = name_of(script, slot);
        text_add(text, ",");
        if (text->length - start + strlen(name) + strlen(" );") > LINE_WIDTH) {
            start = text->length + 1;
            text_printf(text, "\n%*s", 4 * script->depth + 3, "");
        }
        text_printf(text, " %s", name);
    }
    text_add(text, ");\n");
    script->operands += slots.count + 2;
    model->most_operands = (int)max_i64(model->most_operands, script->operands);
    script->operands = is_last ? 0 : script->operands;
}

static void print_copy(Script *script, int to, int from)
{
    line(script, "copy(run, %s, %s);", name_of(script, to), name_of(script, from));
}

static void print_body(Script *script, Steps steps);

/* The last exchange, after an odd number of trips, also brings each value back to its first slot.
 */
static void print_exchanges(Script *script, const Step *loop, bool is_last)
{
    for (int at = 1; at < loop->slots.count; at += 2) {
        const int *pair = &loop->slots.items[at];
        if (is_last)
            print_copy(script, pair[1], pair[0]);
        line(script, "exchange(run, %s, %s);", name_of(script, pair[0]), name_of(script, pair[1]));
    }
}

static void print_trip(Script *script, const Step *loop)
{
    print_body(script, loop->bodies.items[1]);
    script->depth++;
    print_exchanges(script, loop, false);
    script->depth--;
    line(script, "}");
}

static void print_counted_loop(Script *script, const Step *loop)
{
    int depth = script->depth;
    line(script, "for (int64_t trip%d = 0; trip%d < %" PRId64 " && goes_on(run); trip%d++) {",
         depth, depth, loop->trips, depth);
    print_trip(script, loop);
    if (loop->trips % 2)
        print_exchanges(script, loop, true);
}

static void print_loop(Script *script, const Step *loop)
{
    int depth = script->depth;
    line(script, "for (int is_odd%d = 0;; is_odd%d = !is_odd%d) {", depth, depth, depth);
    print_body(script, loop->bodies.items[0]);
    line(script, "    if (!holds(run, %s)) {", name_of(script, loop->slots.items[0]));
    if (loop->slots.count > 1) {
        line(script, "        if (!is_odd%d)", depth);
        line(script, "            break;");
    }
    script->depth += 2;
    print_exchanges(script, loop, true);
    line(script, "break;");
    script->depth = depth;
    line(script, "    }");
    print_trip(script, loop);
}

static void print_case(Script *script, const Step *step)
{
    line(script, "switch (number_in(run, %s)) {", name_of(script, step->slots.items[0]));
    FOR_EACH (body, step->bodies) {
        if (body_at + 1 < step->bodies.count)
            line(script, "case %d:", body_at);
        else
            line(script, "default:");
        print_body(script, body);
        line(script, "    break;");
    }
    line(script, "}");
}

/* What is not refused either is a transform or gives no data. */
static void print_evaluation(Script *script, const Step *step)
{
    const Node *node = step->nodes.items[0];
    if (node->op != OP_FFT || !type_count(node_result(node, 0)->type))
        return;
    ModelLaunches launches = plan_transform(script->model, step);
    FOR_EACH (launch, launches)
        print_launch(script, launch.kernel, launch.slots, true);
}

static void print_body(Script *script, Steps steps)
{
    script->depth++;
    int beside = 0;
    FOR_EACH (step, steps) {
        print_origin(script, &step);
        beside = step.abreast > 1 ? step.abreast - 1 : beside - (beside > 0);
        switch (step.kind) {
        case STEP_LAUNCH: print_launch(script, step.kernel, step.slots, !beside); break;
        case STEP_COPY: print_copy(script, step.slots.items[1], step.slots.items[0]); break;
        case STEP_WHILE: (step.trips ? print_counted_loop : print_loop)(script, &step); break;
        case STEP_CASE: print_case(script, &step); break;
        default:
            ENSURE(script->model->arena, step.kind == STEP_EVALUATE);
            print_evaluation(script, &step);
        }
    }
    script->depth--;
}

static void print_moves(Script *script, const char *remark, const Move *moves, int count)
{
    script->depth++;
    if (count)
        line(script, "/* %s */", remark);
    for (int at = 0; at < count; at++)
        print_copy(script, moves[at].to, moves[at].from);
    script->depth--;
}

const char *print_steps(Model *model)
{
    Arena *arena = model->arena;
    FOR_EACH (kernel, model->program->kernels) {
        const char *symbol = kernel.source.symbol;
        const char *name = arena_printf(arena, "%s_%d",
                                        identifier_from(arena, kernel.scheduler, false), kernel_at);
        vec_push(arena, &model->kernels,
                 (ModelKernel){name, kernel.schedule,
                               strstr(kernel.source.code, symbol) + strlen(symbol),
                               kernel.task_count, .work = kernel.work});
        model->scratch_bytes = max_i64(model->scratch_bytes, kernel.scratch_bytes);
    }
    Script script = {.model = model, .text.arena = arena};
    print_moves(&script, "Donated arguments; nothing moves if a result has their address.",
                model->first_moves.items, model->first_moves.count);
    print_body(&script, model->program->steps);
    print_moves(&script, "Results that were made in another's place.", model->last_moves.items,
                model->last_moves.count);
    return text_string(&script.text);
}

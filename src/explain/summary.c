#include "explain/summary.h"

#include "base/table.h"
#include "explain/sources.h"
#include "ir/foreign.h"
#include "simplify/simplify.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_LINES_LISTED = 8 };

static const char *const kind_names[] = {
    [STEP_LAUNCH] = "launch",     [STEP_MATMUL] = "matmul", [STEP_COPY] = "copy",
    [STEP_EVALUATE] = "evaluate", [STEP_WHILE] = "while",   [STEP_CASE] = "case",
    [STEP_START] = "start",       [STEP_WAIT] = "wait",     [STEP_RUN] = "run"};

static bool is_same_line(const void *entry, const void *key)
{
    const Location *a = entry, *b = key;
    return a->line == b->line && strcmp(a->file, b->file) == 0;
}

static void add_line(Arena *arena, Table *seen, Lines *lines, const Location *line)
{
    if (!line || !line->file)
        return;
    uint64_t hash = hash_word(0, (uint64_t)line->line);
    if (table_find(seen, hash, is_same_line, line))
        return;
    table_add(arena, seen, hash, (void *)line);
    vec_push(arena, lines, *line);
}

static int compare_lines(const void *left, const void *right)
{
    const Location *a = left, *b = right;
    int order = strcmp(a->file, b->file);
    return order ? order : a->line - b->line;
}

static void sort_lines(Lines lines)
{
    if (lines.count)
        qsort(lines.items, (size_t)lines.count, sizeof *lines.items, compare_lines);
}

static bool is_same_scope(const void *entry, const void *key)
{
    return strcmp(entry, key) == 0;
}

static void add_origins(Arena *arena, StepSummary *summary, const Step *step)
{
    Table lines = {0}, scopes = {0};
    FOR_EACH (node, step->nodes)
        if (node->op != OP_CONSTANT)
            add_line(arena, &lines, &summary->lines, user_frame(&node->location));
    FOR_EACH (node, step->nodes) {
        if (node->op == OP_CONSTANT)
            continue;
        add_line(arena, &lines, &summary->callers, user_caller(&node->location));
        const char *scope = scope_of(arena, &node->location);
        uint64_t hash = hash_bytes(0, scope, strlen(scope));
        if (*scope && !table_find(&scopes, hash, is_same_scope, scope)) {
            table_add(arena, &scopes, hash, (void *)scope);
            vec_push(arena, &summary->scopes, scope);
        }
    }
}

StepSummary summarize_step(Arena *arena, const Step *step)
{
    StepSummary summary = {.kind = kind_names[step->kind]};
    int places[OP_COUNT] = {0}; /* one more than the position in summary.operations */
    FOR_EACH (node, step->nodes) {
        if (node->op == OP_CONSTANT)
            continue;
        if (!places[node->op]) {
            vec_push(arena, &summary.operations, (OpCount){.op = node->op});
            places[node->op] = summary.operations.count;
        }
        summary.operations.items[places[node->op] - 1].count++;
        if (node->op == OP_CUSTOM_CALL)
            vec_push(arena, &summary.targets, node_string(node, KEY_CALL_TARGET_NAME));
    }
    add_origins(arena, &summary, step);
    sort_lines(summary.lines);
    sort_lines(summary.callers);
    return summary;
}

const char *list_operations(Arena *arena, const StepSummary *summary)
{
    Text list = {.arena = arena};
    FOR_EACH (entry, summary->operations) {
        text_printf(&list, "%s%s", entry_at ? ", " : "", short_op_name(entry.op));
        if (entry.count > 1)
            text_printf(&list, " x%d", entry.count);
        if (entry.op == OP_CUSTOM_CALL)
            FOR_EACH (target, summary->targets)
                text_printf(&list, " `%s`", target);
    }
    return text_string(&list);
}

const char *list_lines(Arena *arena, Lines lines, bool with_folders)
{
    Text list = {.arena = arena};
    const char *file = NULL;
    FOR_EACH (place, lines) {
        if (place_at == MOST_LINES_LISTED) {
            text_printf(&list, " and %d more", lines.count - place_at);
            break;
        }
        text_add(&list, file ? ", " : "");
        if (!file || strcmp(file, place.file) != 0)
            text_printf(&list, "%s:", with_folders ? place.file : base_name(place.file));
        text_printf(&list, "%d", place.line);
        file = place.file;
    }
    return text_string(&list);
}

const char *host_reason(const Program *program, const Step *step)
{
    if (step->kind != STEP_EVALUATE || !target_is_gpu(&program->target))
        return NULL;
    if (program->is_reference)
        return "the reference engine was asked for";
    if (step->function == module_function(program->module, "main"))
        return "the program is too small to be worth compiling";
    const Node *node = step->nodes.items[0];
    if (is_foreign_call(node))
        return "the handler is host code";
    if (node->op == OP_CUSTOM_CALL)
        return "it checks a result";
    if (!target_has_f64(&program->target) && (uses_f64(node) || is_worked_out_in_f64(node->op)))
        return "the device has no f64";
    return "there is no kernel for this operation";
}

#include "explain/summary.h"

#include "base/table.h"
#include "ir/foreign.h"
#include "simplify/simplify.h"

#include <string.h>

static const char *const kind_names[] = {
    [STEP_LAUNCH] = "launch",     [STEP_MATMUL] = "matmul", [STEP_COPY] = "copy",
    [STEP_EVALUATE] = "evaluate", [STEP_WHILE] = "while",   [STEP_CASE] = "case",
    [STEP_START] = "start",       [STEP_WAIT] = "wait",     [STEP_RUN] = "run"};

static bool is_same_line(const void *entry, const void *key)
{
    const Location *a = entry, *b = key;
    return a->line == b->line && strcmp(a->file, b->file) == 0;
}

StepSummary summarize_step(Arena *arena, const Step *step)
{
    StepSummary summary = {.kind = kind_names[step->kind]};
    int places[OP_COUNT] = {0}; /* one more than the position in summary.operations */
    Table seen = {0};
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
        uint64_t hash = hash_word(0, (uint64_t)node->location.line);
        if (node->location.file && !table_find(&seen, hash, is_same_line, &node->location)) {
            table_add(arena, &seen, hash, (void *)&node->location);
            vec_push(arena, &summary.lines, node->location);
        }
    }
    return summary;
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

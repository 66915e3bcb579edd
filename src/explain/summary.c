#include "explain/summary.h"

#include "base/table.h"

#include <string.h>

static const char *const kind_names[] = {
    [STEP_LAUNCH] = "launch",     [STEP_MATMUL] = "matmul", [STEP_COPY] = "copy",
    [STEP_EVALUATE] = "evaluate", [STEP_WHILE] = "while",   [STEP_CASE] = "case"};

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

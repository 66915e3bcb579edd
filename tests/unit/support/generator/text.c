/* Statements as text. What a statement uses is found by reading its text for names. */
#include "support/generator/builder.h"

#include <stdlib.h>
#include <string.h>

Type type_of(Builder *builder, Element element, List dims)
{
    return type_tensor(builder->arena, element, dims.count, dims.at);
}

Tensor *new_tensor(Builder *builder, Type type, Facts facts)
{
    Tensor *tensor = NEW(builder->arena, Tensor);
    *tensor = (Tensor){builder->graph->tensors.count, type, .facts = facts_in(type.element, facts)};
    vec_push(builder->arena, &builder->graph->tensors, tensor);
    return tensor;
}

Tensors tensors_of(Builder *builder, Tensor *const *items)
{
    Tensors tensors = {0};
    for (; *items; items++)
        vec_push(builder->arena, &tensors, *items);
    return tensors;
}

static const char *joined(Arena *arena, Tensors tensors, bool with_names, bool with_types)
{
    Text text = {.arena = arena};
    FOR_EACH (tensor, tensors) {
        text_add(&text, text.length ? ", " : "");
        if (with_names)
            text_printf(&text, "%%v%d%s", tensor->id, with_types ? ": " : "");
        if (with_types)
            type_print(&text, tensor->type);
    }
    return text_string(&text);
}

const char *parameters_text(Arena *arena, Tensors tensors)
{
    return joined(arena, tensors, true, true);
}

const char *types_text(Arena *arena, Tensors tensors)
{
    return joined(arena, tensors, false, true);
}

void emit_many(Builder *builder, const char *op, Tensors operands, const char *details,
               Tensors results)
{
    Arena *arena = builder->arena;
    Statement *statement = NEW(arena, Statement);
    statement->results = results;
    statement->text =
        FORMAT(builder, "%*s%s = \"%s%s\"(%s) %s%s: (%s) -> (%s)\n", 2 * builder->depth + 2, "",
               joined(arena, results, true, false), strchr(op, '.') ? "" : "stablehlo.", op,
               joined(arena, operands, true, false), details, *details ? " " : "",
               types_text(arena, operands), types_text(arena, results));
    FOR_EACH (result, results)
        result->statement = statement;
    vec_push(arena, builder->statements, statement);
}

Tensor *emit(Builder *builder, const char *op, Tensors operands, const char *details, Type type,
             Facts facts)
{
    Tensor *result = new_tensor(builder, type, facts);
    emit_many(builder, op, operands, details, TENSORS(builder, result));
    return result;
}

const char *list_text(Builder *builder, List list)
{
    Text text = {.arena = builder->arena};
    for (int at = 0; at < list.count; at++)
        text_printf(&text, "%s%" PRId64, at ? ", " : "", list.at[at]);
    return text_string(&text);
}

const char *array_text(Builder *builder, List list)
{
    return FORMAT(builder, "array<i64%s%s>", list.count ? ": " : "", list_text(builder, list));
}

const char *padding_text(Builder *builder, List lows_and_highs)
{
    Text rows = {.arena = builder->arena};
    for (int at = 0; at < lows_and_highs.count; at += 2)
        text_printf(&rows, "%s[%" PRId64 ", %" PRId64 "]", at ? ", " : "", lows_and_highs.at[at],
                    lows_and_highs.at[at + 1]);
    return FORMAT(builder, "dense<[%s]> : tensor<%dx2xi64>", text_string(&rows),
                  lows_and_highs.count / 2);
}

static void mark_names(const char *text, bool *needed)
{
    for (const char *name = strstr(text, "%v"); name; name = strstr(name + 1, "%v"))
        needed[strtol(name + 2, NULL, 10)] = true;
}

static bool is_needed(const Statement *statement, const bool *needed)
{
    FOR_EACH (result, statement->results)
        if (needed[result->id])
            return !statement->is_cut;
    return false;
}

const char *block_text(const RandomGraph *graph, Statements statements, const char *terminator,
                       Tensors results, bool *needed)
{
    FOR_EACH (result, results)
        needed[result->id] = true;
    for (int at = statements.count - 1; at >= 0; at--)
        if (is_needed(statements.items[at], needed))
            mark_names(statements.items[at]->text, needed);
    Text text = {.arena = graph->arena};
    FOR_EACH (statement, statements)
        if (is_needed(statement, needed))
            text_add(&text, statement->text);
    text_printf(&text, "  %s %s : %s\n", terminator, joined(graph->arena, results, true, false),
                types_text(graph->arena, results));
    return text_string(&text);
}

/* Donation has two spellings: one names an output of the same type, and one leaves it open. */
static void add_donation(Text *text, const Tensor *tensor, Tensors outputs, bool *is_aliased)
{
    for (int at = 0; at < outputs.count; at++) {
        if (is_aliased[at] || !type_equal(outputs.items[at]->type, tensor->type))
            continue;
        is_aliased[at] = true;
        text_printf(text, " {tf.aliasing_output = %d : i32}", at);
        return;
    }
    text_add(text, " {jax.buffer_donor = true}");
}

RandomProgram random_program(const RandomGraph *graph)
{
    Arena *arena = graph->arena;
    RandomProgram program = {0};
    bool *needed = NEW_ARRAY(arena, bool, graph->tensors.count);
    bool *is_aliased = NEW_ARRAY(arena, bool, graph->outputs.count);
    const char *body = block_text(graph, graph->statements, "func.return", graph->outputs, needed);
    FOR_EACH (statement, graph->statements)
        if (is_needed(statement, needed))
            vec_push(arena, &program.statements, statement);
    Text text = {.arena = arena};
    if (graph->replicas > 1)
        text_printf(&text, "module attributes {mhlo.num_replicas = %d : i32} {\n", graph->replicas);
    text_add(&text, "func.func public @main(");
    FOR_EACH (tensor, graph->tensors) {
        bool is_cut = tensor->statement && tensor->statement->is_cut;
        if (!needed[tensor->id] || !(tensor->is_argument || is_cut))
            continue;
        text_printf(&text, "%s%%v%d: ", program.arguments.count ? ", " : "", tensor->id);
        type_print(&text, tensor->type);
        if (tensor->is_donated)
            add_donation(&text, tensor, graph->outputs, is_aliased);
        vec_push(arena, &program.arguments, tensor);
    }
    text_printf(&text, ") -> (%s) {\n%s}\n", types_text(arena, graph->outputs), body);
    for (int at = graph->functions.count - 1; at >= 0; at--)
        if (strstr(text_string(&text), arena_printf(arena, "@f%d}", at)))
            text_add(&text, graph->functions.items[at]);
    text_add(&text, graph->replicas > 1 ? "}\n" : "");
    program.text = text_string(&text);
    return program;
}

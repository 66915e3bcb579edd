/* Loops, branches and calls, with random steps inside them. */
#include "support/generator/builder.h"

enum { MOST_DEPTH = 2 };

typedef struct Scope {
    Statements statements, *outer;
    int first_id, visible_count;
} Scope;

static void open_scope(Builder *builder, Scope *scope)
{
    *scope = (Scope){.outer = builder->statements,
                     .first_id = builder->graph->tensors.count,
                     .visible_count = builder->visible.count};
    builder->statements = &scope->statements;
    builder->depth++;
}

/* Gives the scope's text. `captures` receives what it uses from outside. */
static const char *close_scope(Builder *builder, const Scope *scope, const char *terminator,
                               Tensors results, Tensors *captures)
{
    bool *needed = NEW_ARRAY(builder->arena, bool, builder->graph->tensors.count);
    const char *text = block_text(builder->graph, scope->statements, terminator, results, needed);
    FOR_EACH (tensor, builder->graph->tensors)
        if (needed[tensor->id] && (tensor->id < scope->first_id || tensor->is_argument))
            vec_push(builder->arena, captures, tensor);
    builder->statements = scope->outer;
    builder->visible.count = scope->visible_count;
    builder->depth--;
    return text;
}

static const char *close_region(Builder *builder, const Scope *scope, Tensors parameters,
                                Tensors results)
{
    const char *label =
        parameters.count
            ? FORMAT(builder, " ^bb0(%s):", parameters_text(builder->arena, parameters))
            : "";
    return FORMAT(builder, "{%s\n%s  }", label,
                  close_scope(builder, scope, "stablehlo.return", results, &(Tensors){0}));
}

static Tensors tensors_like(Builder *builder, Tensors models)
{
    Tensors tensors = {0};
    FOR_EACH (model, models)
        vec_push(builder->arena, &tensors, new_tensor(builder, model->type, model->facts));
    return tensors;
}

static void publish_from(Builder *builder, Tensors tensors, int first)
{
    for (int at = first; at < tensors.count; at++)
        publish(builder, tensors.items[at]);
}

static Tensor *scalar(Builder *builder, int value)
{
    return splat(builder, ELEMENT_I32, (List){0}, value);
}

static const char *loop_condition(Builder *builder, Tensors carries)
{
    Scope scope;
    Tensor *limit = one_in(builder, 3) ? indices(builder, ELEMENT_I32, (List){0}, 2) : NULL;
    open_scope(builder, &scope);
    Tensors parameters = tensors_like(builder, carries);
    Tensor *most = scalar(builder, (int)between(builder, 0, builder->is_large ? 2 : 5));
    limit = limit ? binary(builder, "minimum", limit, most) : most;
    Tensor *goes_on = compared(builder, "LT", parameters.items[0], limit);
    return close_region(builder, &scope, parameters, TENSORS(builder, goes_on));
}

static Tensor *fit_to_carry(Builder *builder, Tensor *tensor)
{
    return builder->is_wild ? tensor : tamed(builder, tensor);
}

static Tensor *next_carry(Builder *builder, Tensor *carry, Tensor *counter)
{
    Element element = carry->type.element;
    int choice = below(builder, 8);
    if (choice == 0)
        return carry;
    if (choice == 1)
        return rearranged(builder, carry);
    if (choice == 2)
        return fit_to_carry(builder, operand(builder, element, dims_of(carry)));
    List dims = choice < 6 ? part_of(builder, carry) : dims_of(carry);
    Tensor *fresh = fit_to_carry(builder, operand(builder, element, dims));
    if (choice >= 6) {
        Tensor *old = choice == 6 ? carry : rearranged(builder, carry);
        return fit_to_carry(builder, combined(builder, old, fresh));
    }
    if (choice < 5) {
        Tensor *old = dynamic_slice(builder, carry, dims, choice == 3 ? counter : NULL);
        fresh = fit_to_carry(builder, combined(builder, old, fresh));
    }
    return dynamic_update(builder, carry, fresh, counter);
}

static const char *loop_body(Builder *builder, Tensors carries)
{
    Scope scope;
    open_scope(builder, &scope);
    Tensors parameters = tensors_like(builder, carries);
    Tensor *counter = parameters.items[0];
    publish_from(builder, parameters, 0);
    if (one_in(builder, 2)) { /* what a scan reads */
        Tensor *source = pick(builder);
        publish(builder, dynamic_slice(builder, source, part_of(builder, source), counter));
    }
    add_steps(builder, below(builder, 3));
    Tensors next = TENSORS(builder, binary(builder, "add", counter, scalar(builder, 1)));
    for (int at = 1; at < carries.count; at++) {
        vec_push(builder->arena, &next, next_carry(builder, parameters.items[at], counter));
        Tensor **pair = &next.items[at - 1];
        if (at > 1 && type_equal(pair[0]->type, pair[1]->type) && one_in(builder, 2)) {
            Tensor *earlier = one_in(builder, 2) ? pair[0] : parameters.items[at - 1];
            pair[0] = one_in(builder, 2) ? pair[1] : parameters.items[at];
            pair[1] = earlier;
        }
    }
    return close_region(builder, &scope, parameters, next);
}

/* Carry 0 counts. Every carry stays tame or wild, so what is known of it holds on each trip. */
void step_while(Builder *builder)
{
    if (builder->depth >= MOST_DEPTH)
        return;
    Tensors starts = TENSORS(builder, scalar(builder, 0));
    for (int left = 1 + below(builder, 3); left > 0; left--) {
        Tensor *start = fit_to_carry(builder, pick_exact(builder));
        vec_push(builder->arena, &starts, start);
        if (one_in(builder, 3))
            vec_push(builder->arena, &starts,
                     fit_to_carry(builder, operand(builder, start->type.element, dims_of(start))));
    }
    Tensors results = tensors_like(builder, starts);
    FOR_EACH (result, results)
        result->facts =
            facts_in(result->type.element, exactly(result->type.element == ELEMENT_BOOL ? 1
                                                   : builder->is_wild && result_at      ? INFINITY
                                                                                   : TAME_BOUND));
    const char *condition = loop_condition(builder, results), *body = loop_body(builder, results);
    emit_many(builder, "while", starts, FORMAT(builder, "(%s, %s)", condition, body), results);
    publish_from(builder, results, 1);
}

void step_case(Builder *builder)
{
    if (builder->depth >= MOST_DEPTH)
        return;
    bool is_if = one_in(builder, 4);
    int count = is_if ? 2 : 1 + below(builder, 3);
    Tensor *selector = is_if ? operand(builder, ELEMENT_BOOL, (List){0})
                             : indices(builder, ELEMENT_I32, (List){0}, count - 1);
    Tensors models = TENSORS(builder, pick(builder));
    if (one_in(builder, 2))
        vec_push(builder->arena, &models, pick(builder));
    Tensors results = tensors_like(builder, models);
    Text branches = {.arena = builder->arena};
    for (int branch = 0; branch < count; branch++) {
        Scope scope;
        open_scope(builder, &scope);
        add_steps(builder, below(builder, 3));
        Tensors returned = {0};
        for (int at = 0; at < models.count; at++) {
            Tensor *x = models.items[at];
            if (!one_in(builder, 4))
                x = combined(builder, x, operand(builder, x->type.element, dims_of(x)));
            x = is_worth_checking(builder, x) ? x : models.items[at];
            results.items[at]->facts = either(results.items[at]->facts, x->facts);
            vec_push(builder->arena, &returned, x);
        }
        text_printf(&branches, "%s%s", branch ? ", " : "(",
                    close_region(builder, &scope, (Tensors){0}, returned));
    }
    text_add(&branches, ")");
    emit_many(builder, is_if ? "if" : "case", TENSORS(builder, selector), text_string(&branches),
              results);
    publish_from(builder, results, 0);
}

/* What the body uses from outside becomes its parameters, under the same names. */
void step_call(Builder *builder)
{
    if (builder->depth >= MOST_DEPTH)
        return;
    Arena *arena = builder->arena;
    Scope scope;
    open_scope(builder, &scope);
    add_steps(builder, 1 + below(builder, 3));
    Tensors returned = TENSORS(builder, vec_last(builder->visible)), captures = {0};
    if (one_in(builder, 2))
        vec_push(arena, &returned, pick(builder));
    const char *body = close_scope(builder, &scope, "func.return", returned, &captures);
    int number = builder->graph->functions.count;
    vec_push(arena, &builder->graph->functions,
             FORMAT(builder, "func.func private @f%d(%s) -> (%s) {\n%s}\n", number,
                    parameters_text(arena, captures), types_text(arena, returned), body));
    for (int calls = 1 + one_in(builder, 3); calls > 0; calls--) {
        Tensors results = tensors_like(builder, returned);
        if (builder->is_broad && one_in(builder, 4))
            emit_many(builder, "composite", captures,
                      FORMAT(builder, "{name = \"random.part\", decomposition = @f%d}", number),
                      results);
        else
            emit_many(builder, "func.call", captures, FORMAT(builder, "{callee = @f%d}", number),
                      results);
        publish_from(builder, results, 0);
        for (int at = 0; at < captures.count; at++) /* other data for the next call */
            if (captures.items[at]->is_public)
                captures.items[at] = rearranged(builder, captures.items[at]);
    }
}

static Tensor *through_tuple(Builder *builder, Tensor *x)
{
    Tensor *token =
        emit(builder, "create_token", (Tensors){0}, "", type_scalar(ELEMENT_TOKEN), exactly(0));
    token = emit(builder, "after_all", TENSORS(builder, token, token), "", token->type, exactly(0));
    Tensor *other = pick(builder);
    const Type members[] = {other->type, x->type, token->type};
    Type type = {ELEMENT_TUPLE, .member_count = 3,
                 .members = COPY_ARRAY(builder->arena, members, 3)};
    Tensor *tuple = emit(builder, "tuple", TENSORS(builder, other, x, token), "", type, exactly(0));
    return emit(builder, "get_tuple_element", TENSORS(builder, tuple), "{index = 1 : i32}", x->type,
                x->facts);
}

/* Operations that give their operands back. */
void step_pass_through(Builder *builder)
{
    Tensor *x = pick(builder);
    int choice = below(builder, 4);
    if (choice == 0) {
        publish(builder, through_tuple(builder, x));
    } else if (choice == 1) {
        publish(builder,
                emit(builder, "custom_call", TENSORS(builder, x),
                     "{call_target_name = \"annotate_device_placement\"}", x->type, x->facts));
    } else {
        Tensors operands = TENSORS(builder, x, pick(builder)),
                results = tensors_like(builder, operands);
        emit_many(builder, "optimization_barrier", operands, "", results);
        publish_from(builder, results, 0);
    }
}

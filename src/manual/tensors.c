/* A function's tensors before any command, and questions about who reads whom. */
#include "manual/manual.h"

#include "fuse/operation.h"

#include <string.h>

void give_results(Manual *manual, ManualTensor *tensor, Exprs values)
{
    Stage *stage = tensor->stage;
    stage->definition.results = (Tensors){0};
    FOR_EACH (value, values) {
        const Tensor *result =
            tensor_create(manual->arena, value->element, axes_product(stage->logical));
        vec_push(manual->arena, &stage->definition.results, result);
        map_set(manual->arena, &manual->owners, result, tensor);
    }
}

static void define_given(Manual *manual, ManualTensor *tensor, Values values)
{
    Type type = values.items[0]->type;
    Definition definition = {0};
    for (int d = 0; d < type.rank; d++)
        vec_push(manual->arena, &definition.axes,
                 axis_create(manual->pool, type.dims[d] ? type.dims[d] : 1));
    FOR_EACH (value, values) {
        Tensor stored = {
            .element = value->type.element, .count = type_count(value->type), .value = value};
        vec_push(manual->arena, &definition.results, COPY_ARRAY(manual->arena, &stored, 1));
        map_set(manual->arena, &manual->owners, vec_last(definition.results), tensor);
    }
    tensor->stage = stage_create(manual->schedule, definition);
    tensor->is_given = true;
}

typedef struct Definer {
    Manual *manual;
    Fuser *fuser;
} Definer;

/* A reduction's result may be held in a wider type than its value has. */
static const Expr *read_result(void *context, const Tensor *tensor, const Index *position)
{
    const Definer *definer = context;
    ExprPool *pool = definer->manual->pool;
    const Value *value = tensor->value;
    Tensors results = definer->manual->by_value[value->id]->stage->definition.results;
    const Tensor *held = results.items[value->node ? value->index : 0];
    return expr_convert(pool, tensor->element, expr_read(pool, held, position));
}

static void define_operation(Definer *definer, ManualTensor *tensor, const Node *node)
{
    Manual *manual = definer->manual;
    Definition definition = operation_define(definer->fuser, node);
    definition_rewrite(&(Rewriter){.pool = manual->pool, .context = definer, .read = read_result},
                       &definition);
    tensor->stage = stage_create(manual->schedule, definition);
    give_results(manual, tensor, definition.values);
    tensor->is_substituted = node->op == OP_CONSTANT || node->op == OP_BROADCAST_IN_DIM;
}

static void define_tensor(Definer *definer, ManualTensor *tensor, Value *value)
{
    Manual *manual = definer->manual;
    const Node *node = value->node;
    bool is_computed = node && operation_has_definition(definer->fuser, node);
    bool is_array = element_is(value->type.element, CLASS_TENSOR) && type_count(value->type);
    if (!manual->opaque && !is_computed &&
        (!is_array || (node && !operation_is_stored(definer->fuser, node))))
        manual->opaque = tensor;
    if (is_computed)
        define_operation(definer, tensor, node);
    else
        define_given(manual, tensor, node ? node->results : (Values){&value, 1, 1});
    for (int at = 0; node && at < node->operands.count; at++)
        connect_operand(manual, tensor, node, at, manual->by_value[node_operand(node, at)->id]);
    tensor->operation = node ? strchr(op_name(node->op), '.') + 1 : "input";
    tensor->stage->name = tensor->name;
    vec_push(manual->arena, &manual->order, tensor);
}

static void note_output(Manual *manual, ManualTensor *tensor, Value *value)
{
    FOR_EACH (known, tensor->outputs)
        if (known == value)
            return;
    vec_push(manual->arena, &tensor->outputs, value);
    tensor->is_substituted = false;
}

void manual_define(Manual *manual, const Module *module)
{
    const Region *body = module_function(module, "main")->body;
    Definer definer = {manual, operations_start(manual->pool, module, manual->schedule->target)};
    manual->by_value = NEW_ARRAY(manual->arena, ManualTensor *, module->value_count);
    FOR_EACH (entry, manual->script->entries) {
        if (entry.origin == ORIGIN_ADDED)
            break;
        ManualTensor *tensor = manual->by_value[entry.value->id] = NEW(manual->arena, ManualTensor);
        *tensor = (ManualTensor){.id = entry_at, .name = entry.name};
        vec_push(manual->arena, &manual->tensors, tensor);
        if (entry.value->node)
            FOR_EACH (result, entry.value->node->results)
                manual->by_value[result->id] = tensor;
    }
    FOR_EACH (parameter, body->parameters)
        define_tensor(&definer, manual->by_value[parameter->id], parameter);
    FOR_EACH (node, body->nodes)
        define_tensor(&definer, manual->by_value[node_result(node, 0)->id], node_result(node, 0));
    FOR_EACH (result, body->results)
        note_output(manual, manual->by_value[result->id], result);
}

bool is_promoted(const ManualTensor *tensor)
{
    FOR_EACH (loop, tensor->stage->loops)
        if (loop_at >= FIRST_LOOP && loop.kind == LOOP_BROADCAST)
            return true;
    return tensor->gained.count;
}

bool is_interface(const Manual *manual, const ManualTensor *tensor)
{
    return tensor->outputs.count ||
           manual->script->entries.items[tensor->id].origin == ORIGIN_INPUT;
}

static void mark_producers(const Manual *manual, bool *marks, bool only_substituted)
{
    for (int t = manual->order.count - 1; t >= 0; t--) {
        const ManualTensor *reader = manual->order.items[t];
        FOR_EACH (edge, reader->edges)
            marks[edge.producer->id] |=
                marks[reader->id] && (edge.producer->is_substituted || !only_substituted);
    }
}

bool *find_live(const Manual *manual)
{
    bool *marks = NEW_ARRAY(manual->arena, bool, manual->tensors.count);
    FOR_EACH (tensor, manual->tensors)
        marks[tensor_at] = tensor->outputs.count;
    mark_producers(manual, marks, false);
    return marks;
}

void mark_substituted(const Manual *manual, bool *marks)
{
    mark_producers(manual, marks, true);
}

ManualTensor *first_reader(const Manual *manual, const ManualTensor *tensor)
{
    const bool *is_live = find_live(manual);
    bool *carries = NEW_ARRAY(manual->arena, bool, manual->tensors.count);
    carries[tensor->id] = true;
    FOR_EACH (reader, manual->order) {
        FOR_EACH (edge, reader->edges)
            carries[reader->id] |= carries[edge.producer->id] && is_live[reader->id];
        if (carries[reader->id] && reader != tensor && !reader->is_substituted)
            return reader;
    }
    return NULL;
}

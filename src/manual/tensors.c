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

static void define_given(Manual *manual, ManualTensor *tensor, const Value *value)
{
    Type type = value->type;
    Definition definition = {0};
    for (int d = 0; d < type.rank; d++)
        vec_push(manual->arena, &definition.axes, axis_create(manual->pool, type.dims[d]));
    Tensor stored = {.element = type.element, .count = type_count(type), .value = value};
    vec_push(manual->arena, &definition.results, COPY_ARRAY(manual->arena, &stored, 1));
    map_set(manual->arena, &manual->owners, definition.results.items[0], tensor);
    tensor->stage = stage_create(manual->schedule, definition);
    tensor->is_given = true;
}

typedef struct Definer {
    Manual *manual;
    Fuser *fuser;
    ManualTensor **by_value;
} Definer;

/* A reduction's result may be held in a wider type than its value has. */
static const Expr *read_result(void *context, const Tensor *tensor, const Index *position)
{
    const Definer *definer = context;
    ExprPool *pool = definer->manual->pool;
    const Value *value = tensor->value;
    Tensors results = definer->by_value[value->id]->stage->definition.results;
    const Tensor *held = results.items[value->node ? value->index : 0];
    return expr_convert(pool, tensor->element, expr_read(pool, held, position));
}

static Status define_operation(Definer *definer, ManualTensor *tensor, const Node *node)
{
    Manual *manual = definer->manual;
    if (!operation_has_definition(definer->fuser, node))
        return fail(manual->error, ERR_UNSUPPORTED,
                    "%s cannot be scheduled by hand: it is a %s that gives %s", tensor->name,
                    op_name(node->op), type_string(manual->arena, node_result(node, 0)->type));
    Definition definition = operation_define(definer->fuser, node);
    definition_rewrite(&(Rewriter){.pool = manual->pool, .context = definer, .read = read_result},
                       &definition);
    tensor->stage = stage_create(manual->schedule, definition);
    give_results(manual, tensor, definition.values);
    FOR_EACH (operand, node->operands)
        connect_operand(manual, tensor, node, operand_at, definer->by_value[operand->id]);
    tensor->is_substituted = node->op == OP_CONSTANT || node->op == OP_BROADCAST_IN_DIM;
    return OK;
}

static Status define_tensor(Definer *definer, ManualTensor *tensor, const Value *value)
{
    const Node *node = value->node;
    if (!element_is(value->type.element, CLASS_TENSOR) || !type_count(value->type))
        return fail(definer->manual->error, ERR_UNSUPPORTED,
                    "%s cannot be scheduled by hand: it has no elements", tensor->name);
    tensor->operation = node ? strchr(op_name(node->op), '.') + 1 : "input";
    if (node && !operation_is_stored(definer->fuser, node))
        TRY(define_operation(definer, tensor, node));
    else
        define_given(definer->manual, tensor, value);
    tensor->stage->name = tensor->name;
    vec_push(definer->manual->arena, &definer->manual->order, tensor);
    return OK;
}

static void note_output(Manual *manual, ManualTensor *tensor, Value *value)
{
    FOR_EACH (known, tensor->outputs)
        if (known == value)
            return;
    vec_push(manual->arena, &tensor->outputs, value);
    tensor->is_substituted = false;
}

Status manual_define(Manual *manual, const Module *module)
{
    const Region *body = module_function(module, "main")->body;
    Definer definer = {manual, operations_start(manual->pool, module, manual->schedule->target),
                       NEW_ARRAY(manual->arena, ManualTensor *, module->value_count)};
    FOR_EACH (entry, manual->script->entries) {
        if (entry.origin == ORIGIN_ADDED)
            break;
        ManualTensor *tensor = definer.by_value[entry.value->id] = NEW(manual->arena, ManualTensor);
        *tensor = (ManualTensor){.id = entry_at, .name = entry.name};
        vec_push(manual->arena, &manual->tensors, tensor);
        if (entry.value->node)
            FOR_EACH (result, entry.value->node->results)
                definer.by_value[result->id] = tensor;
    }
    FOR_EACH (parameter, body->parameters)
        TRY(define_tensor(&definer, definer.by_value[parameter->id], parameter));
    FOR_EACH (node, body->nodes)
        TRY(define_tensor(&definer, definer.by_value[node_result(node, 0)->id],
                          node_result(node, 0)));
    FOR_EACH (result, body->results)
        note_output(manual, definer.by_value[result->id], result);
    return OK;
}

bool is_promoted(const ManualTensor *tensor)
{
    FOR_EACH (loop, tensor->stage->loops)
        if (loop_at >= FIRST_LOOP && loop.kind == LOOP_BROADCAST)
            return true;
    return tensor->gained.count;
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

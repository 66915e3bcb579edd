/* The steps of the pass, and the program's signature. */
#include "ir/annotate.h"
#include "shard/global.h"

#include <inttypes.h>
#include <string.h>

#define REPLICAS "mhlo.num_replicas"
#define PARTITIONS "mhlo.num_partitions"

static int64_t device_count(const Module *module, const char *name, int given)
{
    const Attr *attr = attrs_named(module->attrs, name);
    return given ? given : attr && attr->kind == ATTR_INT ? attr->integer : 1;
}

static void set_device_count(Module *module, const char *name, int count)
{
    const Attr *old = attrs_named(module->attrs, name);
    Attr attr = {KEY_OTHER, name, ATTR_INT, ELEMENT_I32, .integer = count};
    if (old)
        module->attrs.items[old - module->attrs.items] = attr;
    else if (count > 1)
        vec_push(module->arena, &module->attrs, attr);
}

static Status count_devices(Global *g, Distribution *distribution)
{
    int64_t replicas = device_count(g->module, REPLICAS, distribution->replicas);
    int64_t partitions = device_count(g->module, PARTITIONS, distribution->partitions);
    if (replicas < 1 || partitions < 1 || replicas > MAX_DEVICES / partitions)
        return fail(g->error, ERR_UNSUPPORTED,
                    "the program asks for %" PRId64 " replicas of %" PRId64
                    " partitions, and can have from 1 to %d devices in all",
                    replicas, partitions, MAX_DEVICES);
    g->fleet.replicas = distribution->replicas = (int)replicas;
    g->fleet.partitions = distribution->partitions = (int)partitions;
    set_device_count(g->module, REPLICAS, 1);
    set_device_count(g->module, PARTITIONS, fleet_size(&g->fleet));
    return OK;
}

/* Whether the digits from `first` on begin with all of a named axis; gives its length, or 0. */
static int whole_axis_at(const Mesh *mesh, Digits digits, int first)
{
    int digit = digits.items[first];
    if (digit && !has_digit(mesh->axis_ends, digit - 1))
        return 0;
    for (int at = first; at < digits.count && digits.items[at] == digit; at++, digit++)
        if (has_digit(mesh->axis_ends, digit))
            return at + 1 - first;
    return 0;
}

/* What propagation added to an argument or a result is kept only as far as a caller can name it:
 * whole axes of the mesh, and no padding. */
static void keep_nameable(Annotation *annotation, const Annotation *given, Type global)
{
    Sharding *sharding = &annotation->sharding;
    for (int d = 0; d < global.rank; d++) {
        Digits all = sharding_on(sharding, d), kept = sharding_on(&given->sharding, d);
        while (kept.count < all.count) {
            Digits more = all;
            more.count = kept.count + whole_axis_at(sharding->mesh, all, kept.count);
            if (more.count == kept.count || global.dims[d] % digits_product(sharding->mesh, more))
                break;
            kept = more;
        }
        sharding_set(sharding, d, kept);
    }
}

static const Attr *axis_order_at(const Attrs *each, int at)
{
    return each ? attrs_named(each[at], AXIS_ORDER_ATTRIBUTE) : NULL;
}

static Status read_order(Global *g, const Attr *attr, ShardedType *type)
{
    type->order = dims_range(0, type->global.rank);
    bool is_valid = !attr || (attr->kind == ATTR_INTS && attr->ints.count == type->order.count);
    for (int d = 0; attr && is_valid && d < type->order.count; d++) {
        type->order.items[d] = attr->ints.items[d];
        is_valid = ints_find(attr->ints, d) >= 0;
    }
    return is_valid
               ? OK
               : fail(g->error, ERR_INVALID, "%s must be an array that names each of %d axes once",
                      AXIS_ORDER_ATTRIBUTE, type->order.count);
}

static Status describe_value(Global *g, const Value *value, const Attr *order, ShardedType *type)
{
    *type = (ShardedType){value->type, .local = value->type};
    TRY(read_order(g, order, type));
    if (!g->annotations)
        return OK;
    keep_nameable(g->annotations[value->id], map_get(&g->given, value), value->type);
    if (!is_replicated(sharding_of(g, value)))
        type->sharding = *sharding_of(g, value);
    Dims shape = sharding_local_shape(&type->sharding, value->type);
    type->local.dims = COPY_ARRAY(g->module->arena, shape.items, shape.count);
    for (int d = 0; d < shape.count; d++)
        if (value->type.dims[d] % sharding_parts(&type->sharding, d))
            return fail(g->error, ERR_INVALID, "axis %d of %s cannot be cut into %d equal parts", d,
                        type_string(g->scratch, value->type), sharding_parts(&type->sharding, d));
    return OK;
}

static Status describe_values(Global *g, Values values, const Attrs *each, const char *what,
                              ShardedTypes *types)
{
    FOR_EACH (value, values) {
        ShardedType type;
        Status status = describe_value(g, value, axis_order_at(each, value_at), &type);
        if (status != OK) {
            error_prefix(g->error, "%s %d of main: ", what, value_at);
            return status;
        }
        vec_push(g->module->arena, types, type);
    }
    return OK;
}

static Status describe_signature(Global *g, Distribution *distribution)
{
    const Function *entry = g->entry;
    TRY(describe_values(g, entry->body->parameters, entry->parameter_attrs, "argument",
                        &distribution->arguments));
    return describe_values(g, entry->body->results, entry->result_attrs, "result",
                           &distribution->results);
}

static bool has_axis_order(const Attrs *each, Values values)
{
    for (int at = 0; at < values.count; at++)
        if (axis_order_at(each, at))
            return true;
    return false;
}

static Status run_steps(Global *g, Distribution *distribution)
{
    const Function *entry = g->entry;
    TRY(count_devices(g, distribution));
    if (fleet_size(&g->fleet) == 1 &&
        !has_axis_order(entry->parameter_attrs, entry->body->parameters) &&
        !has_axis_order(entry->result_attrs, entry->body->results) &&
        strip_annotations(g->module, g->scratch))
        return describe_signature(g, distribution);
    TRY(splice_program(g));
    propagate_shardings(g);
    TRY(describe_signature(g, distribution));
    return partition_program(g, distribution);
}

Status shard_module(Module *module, Distribution *distribution, Error *error)
{
    Function *entry = module_function(module, "main");
    if (!entry)
        return fail(error, ERR_INVALID, "the program has no function named main");
    Global g = {
        module, entry, {.arena = module->arena}, arena_child(module->arena), .error = error};
    Status status = run_steps(&g, distribution);
    arena_destroy(g.scratch);
    return status;
}

#include "ir/build.h"
#include "ir/products.h"
#include "simplify/passes.h"

static bool is_run(Dims axes)
{
    FOR_EACH (axis, axes)
        if (axis != axes.items[0] + axis_at)
            return false;
    return true;
}

static bool holds(Dims axes, int64_t wanted)
{
    FOR_EACH (axis, axes)
        if (axis == wanted)
            return true;
    return false;
}

/* Gives the places that `axes` take. */
static Dims append(Dims *order, Dims axes)
{
    FOR_EACH (axis, axes)
        dims_push(order, axis);
    return dims_range(order->count - axes.count, axes.count);
}

/* The innermost axis stays so if it can, which keeps the copy from being a true transpose. */
static bool arrange_side(Builder *b, DotSide *side)
{
    Dims free_axes = dot_free_axes(side), order = {0};
    int innermost = side->value->type.rank - 1;
    if (is_run(side->batch) && is_run(side->contracting) && is_run(free_axes) &&
        !holds(side->batch, innermost))
        return false;
    side->batch = append(&order, side->batch);
    if (!holds(free_axes, innermost))
        append(&order, free_axes);
    side->contracting = append(&order, side->contracting);
    if (holds(free_axes, innermost))
        append(&order, free_axes);
    side->value = build_transpose(b, side->value, order);
    return true;
}

/* `dot` itself becomes a view of the new product, so that its users need no change. */
static void arrange(Builder *b, Node *dot)
{
    DotSide sides[] = {dot_side(dot, 0), dot_side(dot, 1)};
    if (!dot_free_axes(&sides[0]).count || !dot_free_axes(&sides[1]).count)
        return;
    b->location = dot->location;
    bool changes_left = arrange_side(b, &sides[0]), changes_right = arrange_side(b, &sides[1]);
    if (!changes_left && !changes_right)
        return;
    Value *product =
        build_dot(b, &sides[0], &sides[1], node_result(dot, 0)->type.element, dot_precision(dot));
    dot->op = OP_RESHAPE;
    dot->operands = (Values){COPY_ARRAY(b->module->arena, &product, 1), 1, 1};
    dot->attrs = (Attrs){0};
}

static void arrange_region(Module *module, Region *region, const Target *target)
{
    Region source = *region;
    Builder b = {.module = module, .region = region};
    region->nodes = (Region){0}.nodes;
    FOR_EACH (node, source.nodes) {
        if (is_control_flow(node))
            FOR_EACH (inner, node->regions)
                arrange_region(module, inner, target);
        if (node->op == OP_DOT_GENERAL && dot_suits_library(node, target))
            arrange(&b, node);
        build_node(&b, node);
    }
}

void arrange_for_library(Module *module, const Target *target)
{
    Function *entry = module_function(module, "main");
    if (entry && target->gpu.least_library_volume)
        arrange_region(module, entry->body, target);
}

#include "ir/products.h"

Ints dot_precision(const Node *node)
{
    static const int64_t highest[] = {PRECISION_HIGHEST, PRECISION_HIGHEST};
    /* Text has an algorithm as one attribute, and bytecode as several. */
    bool has_algorithm =
        attrs_named(node->attrs, "algorithm") || attrs_named(node->attrs, "lhs_component_count");
    return has_algorithm ? (Ints){highest, COUNT_OF(highest)}
                         : node_ints(node, KEY_PRECISION_CONFIG);
}

bool dot_suits_library(const Node *node, const Target *target)
{
    Type left = node_operand(node, 0)->type;
    Ints contracting = node_ints(node, KEY_LHS_CONTRACTING_DIMENSIONS);
    double volume = (double)type_count(node_result(node, 0)->type);
    FOR_EACH (axis, contracting)
        volume *= (double)left.dims[axis];
    return target->gpu.least_library_volume && volume >= (double)target->gpu.least_library_volume &&
           element_is(left.element, CLASS_FLOAT) && element_bits(left.element) >= 16;
}

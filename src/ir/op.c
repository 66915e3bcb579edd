#include "ir/op.h"

#include "ir/type.h"

#include <string.h>

static const OpInfo ops[] = {
#define OP(id, name, operand_count, classes, traits) {name, operand_count, classes, traits},
#include "ir/ops.def"
#undef OP
};

const OpInfo *op_info(Op op)
{
    return &ops[op];
}

const char *op_name(Op op)
{
    return ops[op].name;
}

bool op_has(Op op, unsigned traits)
{
    return ops[op].traits & traits;
}

Op op_named(const char *name, size_t length)
{
    Op op = 0;
    while (op < OP_COUNT &&
           (strlen(ops[op].name) != length || memcmp(ops[op].name, name, length) != 0))
        op++;
    return op;
}

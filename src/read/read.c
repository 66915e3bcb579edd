#include "read/read.h"

#include "ir/verify.h"

#include <string.h>

/* The plugin asks jaxlib for a version of StableHLO that has no fma, so it comes as a call. */
static void restore_newer_operations(const Region *region)
{
    FOR_EACH (node, region->nodes) {
        const Attr *target =
            node->op == OP_CUSTOM_CALL ? attrs_find(node->attrs, KEY_CALL_TARGET_NAME) : NULL;
        if (target && target->kind == ATTR_STRING &&
            strcmp(target->string.chars, op_name(OP_FMA)) == 0) {
            node->op = OP_FMA;
            node->attrs.count = 0;
        }
        FOR_EACH (inner, node->regions)
            restore_newer_operations(inner);
    }
}

bool is_bytecode(const void *bytes, size_t size)
{
    return size >= 4 && memcmp(bytes, "ML\xEFR", 4) == 0;
}

Status read_module(Arena *arena, const char *name, const void *bytes, size_t size, Module **module,
                   Error *error)
{
    if (is_bytecode(bytes, size))
        TRY(read_bytecode(arena, name, bytes, size, module, error));
    else if (is_jax_export(bytes, size))
        TRY(read_jax_export(arena, name, bytes, size, module, error));
    else
        TRY(read_text(arena, name, bytes, size, module, error));
    FOR_EACH (function, (*module)->functions)
        restore_newer_operations(function->body);
    return verify_input(*module, error);
}

#include "read/read.h"

#include "ir/verify.h"

#include <string.h>

Status read_module(Arena *arena, const char *name, const void *bytes, size_t size, Module **module,
                   Error *error)
{
    if (size >= 4 && memcmp(bytes, "ML\xEFR", 4) == 0)
        TRY(read_bytecode(arena, name, bytes, size, module, error));
    else
        TRY(read_text(arena, name, bytes, size, module, error));
    return verify_module(*module, error);
}

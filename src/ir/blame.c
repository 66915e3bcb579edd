/* Naming an operation in an error message, without allocating. */
#include "ir/graph.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MOST_TYPES_SHOWN = 4 };

typedef struct Line {
    char chars[600];
} Line;

PRINTF_LIKE(2, 3) static void add(Line *line, const char *format, ...)
{
    size_t used = strlen(line->chars);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line->chars + used, sizeof line->chars - used, format, arguments);
    va_end(arguments);
}

static void add_type(Line *line, Type type)
{
    bool is_tensor = element_is(type.element, CLASS_TENSOR);
    add(line, "%s", is_tensor ? "tensor<" : "");
    for (int d = 0; d < type.rank; d++)
        add(line, "%" PRId64 "x", type.dims[d]);
    add(line, "%s%s", element_name(type.element), is_tensor ? ">" : "");
}

static void add_types(Line *line, Values values)
{
    add(line, "(");
    for (int at = 0; at < values.count && at < MOST_TYPES_SHOWN; at++) {
        add(line, "%s", at ? ", " : "");
        add_type(line, values.items[at]->type);
    }
    if (values.count > MOST_TYPES_SHOWN)
        add(line, ", and %d more", values.count - MOST_TYPES_SHOWN);
    add(line, ")");
}

void error_blame(Error *error, const Node *node)
{
    Line line = {{0}};
    const Location *where = user_frame(&node->location);
    if (where->file)
        add(&line, "%s:%d:%d: ", where->file, where->line, where->column);
    add(&line, "%s ", op_name(node->op));
    add_types(&line, node->operands);
    add(&line, " -> ");
    add_types(&line, node->results);
    error_prefix(error, "%s: ", line.chars);
}

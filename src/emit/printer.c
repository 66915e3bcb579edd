#include "emit/printer.h"

#include <stdarg.h>

Printer printer_start(Arena *arena, const Kernel *kernel, const Dialect *dialect)
{
    return (Printer){.arena = arena,
                     .kernel = kernel,
                     .dialect = dialect,
                     .text = {.arena = arena},
                     .depth = 1,
                     .names = NEW_ARRAY(arena, const char *, kernel->instr_count)};
}

void printer_line(Printer *printer, const char *format, ...)
{
    for (int level = 0; level < printer->depth; level++)
        text_add(&printer->text, "    ");
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&printer->text, format, arguments);
    va_end(arguments);
    text_add(&printer->text, "\n");
}

static const char *new_name(Printer *printer, char letter)
{
    return arena_printf(printer->arena, "%c%d", letter, printer->name_count++);
}

const char *printer_declare(Printer *printer, const char *type, const char *value)
{
    const char *name = new_name(printer, 'v');
    printer_line(printer, "%s %s = %s;", type, name, value);
    return name;
}

const char *printer_name(const Printer *printer, const Instr *value)
{
    ENSURE(printer->arena, value && printer->names[value->id]);
    return printer->names[value->id];
}

const char *printer_buffer(const Printer *printer, const KernelBuffer *buffer)
{
    int at = 0;
    while (at < printer->kernel->buffers.count && printer->kernel->buffers.items[at] != buffer)
        at++;
    ENSURE(printer->arena, at < printer->kernel->buffers.count);
    return arena_printf(printer->arena, "b%d", at);
}

static void name_variable(void *context, Text *text, const Index *variable)
{
    const Printer *printer = context;
    const Instr *source = variable->source;
    ENSURE(printer->arena, source ? !source->is_vector : variable == printer->kernel->task);
    if (source && source->kind != INSTR_LOOP && source->element != ELEMENT_I64)
        text_printf(text, "(%s)", printer->dialect->index_type);
    text_add(text, source ? printer_name(printer, source) : "task");
}

const char *printer_index(Printer *printer, const Index *index)
{
    Text text = {.arena = printer->arena};
    index_print(&text, index, name_variable, printer);
    return text_string(&text);
}

static void print_nested(Printer *printer, Block block)
{
    printer->depth++;
    printer_block(printer, block);
    printer->depth--;
}

static void print_loop(Printer *printer, const Instr *loop)
{
    const char *counter = printer->names[loop->id] = new_name(printer, 'n');
    printer_line(printer, "for (%s %s = %s; %s < %s; %s++) {", printer->dialect->index_type,
                 counter, printer_index(printer, loop->index), counter,
                 printer_index(printer, loop->end), counter);
    print_nested(printer, loop->body);
    printer_line(printer, "}");
}

static void print_branch(Printer *printer, const Instr *branch)
{
    printer_line(printer, "if (%s) {", printer_name(printer, branch->args[0]));
    print_nested(printer, branch->body);
    if (branch->otherwise.count) {
        printer_line(printer, "} else {");
        print_nested(printer, branch->otherwise);
    }
    printer_line(printer, "}");
}

static void print_value(Printer *printer, const Instr *instr, const char *value)
{
    const char *type = printer->dialect->type(printer, instr);
    printer->names[instr->id] = printer_declare(printer, type, value);
}

void printer_block(Printer *printer, Block block)
{
    const Dialect *dialect = printer->dialect;
    FOR_EACH (instr, block) {
        ENSURE(printer->arena, instr->id < printer->kernel->instr_count);
        switch (instr->kind) {
        case INSTR_LOOP: print_loop(printer, instr); break;
        case INSTR_IF: print_branch(printer, instr); break;
        case INSTR_BREAK: printer_line(printer, "break;"); break;
        case INSTR_STORE: dialect->store(printer, instr); break;
        case INSTR_VARIABLE: print_value(printer, instr, dialect->zero(printer, instr)); break;
        case INSTR_GET: print_value(printer, instr, printer_name(printer, instr->args[0])); break;
        case INSTR_SET:
            printer_line(printer, "%s = %s;", printer_name(printer, instr->args[0]),
                         printer_name(printer, instr->args[1]));
            break;
        default: print_value(printer, instr, dialect->expression(printer, instr));
        }
    }
    /* What a block defines is out of sight after it. */
    FOR_EACH (instr, block)
        printer->names[instr->id] = NULL;
}

#include "emit/printer.h"

#include <math.h>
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

static double reach(const Index *index)
{
    return fmax(1, fmax(fabs((double)index->min), fabs((double)index->max)));
}

/* Whether each step of working it out does. */
static bool fits_32_bits(const Index *index)
{
    double total = fabs((double)index->constant);
    for (int t = 0; t < index->term_count; t++) {
        if (!fits_32_bits(index->terms[t].atom))
            return false;
        total += fabs((double)index->terms[t].factor) * reach(index->terms[t].atom);
    }
    return fmax(total, reach(index)) <= INT32_MAX && (!index->left || fits_32_bits(index->left)) &&
           (!index->right || fits_32_bits(index->right));
}

int printer_index_width(const Printer *printer, const Index *index)
{
    return printer->dialect->has_narrow_indices && fits_32_bits(index) ? 32 : 64;
}

static int counter_width(const Printer *printer, const Instr *loop)
{
    return printer_index_width(printer, loop->index) == 32 ? printer_index_width(printer, loop->end)
                                                           : 64;
}

static const char *launch_variable(const Printer *printer, const Index *variable)
{
    const Kernel *kernel = printer->kernel;
    for (int axis = 0; axis < 3; axis++)
        if (variable == kernel->block[axis] || variable == kernel->thread[axis])
            return arena_printf(printer->arena, "%s_%c",
                                variable == kernel->block[axis] ? "block" : "thread", "xyz"[axis]);
    ENSURE(printer->arena, variable == kernel->task);
    return "task";
}

typedef struct Naming {
    const Printer *printer;
    int width;
} Naming;

static void name_variable(void *context, Text *text, const Index *variable)
{
    const Naming *naming = context;
    const Printer *printer = naming->printer;
    const Instr *source = variable->source;
    ENSURE(printer->arena, !source || !source->is_vector);
    int width = variable == printer->kernel->task ? 64 : 32;
    if (source && source->kind == INSTR_LOOP)
        width = counter_width(printer, source);
    else if (source)
        width = element_is(source->element, CLASS_SIGNED)
                    ? 8 * scalar_register_bytes(source->element)
                    : 0;
    if (width != naming->width)
        text_printf(text, "(i%d)", naming->width);
    text_add(text, source ? printer_name(printer, source) : launch_variable(printer, variable));
}

const char *printer_index(Printer *printer, const Index *index)
{
    Text text = {.arena = printer->arena};
    Naming naming = {printer, printer_index_width(printer, index)};
    index_print(&text, index, naming.width == 32 ? "_i32" : "_i64", name_variable, &naming);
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
    printer_line(printer, "for (i%d %s = %s; %s < %s; %s++) {", counter_width(printer, loop),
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
        case INSTR_PREFETCH:
            if (dialect->prefetch)
                dialect->prefetch(printer, instr);
            break;
        case INSTR_BARRIER:
            ENSURE(printer->arena, dialect->barrier);
            dialect->barrier(printer, instr);
            break;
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

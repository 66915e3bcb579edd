/* Operations are printed in the generic form, with their attributes flat as in keys.def. Values are
 * numbered afresh in each function, so equal graphs give equal text. */
#include "ir/print.h"

#include "ir/print_attr.h"

#include <string.h>

typedef struct Printer {
    Text *text;
    PrintOptions options;
    int *numbers; /* by value id, counted from 1; 0 until defined */
    int defined, indent;
} Printer;

static void start_line(Printer *printer)
{
    text_printf(printer->text, "\n%*s", 2 * printer->indent, "");
}

static void print_use(Printer *printer, const Value *value)
{
    /* A dump of a broken graph should show what is broken. */
    if (printer->numbers[value->id])
        text_printf(printer->text, "%%%d", printer->numbers[value->id] - 1);
    else
        text_printf(printer->text, "%%undefined%d", value->id);
}

static void print_definition(Printer *printer, const Value *value)
{
    printer->numbers[value->id] = ++printer->defined;
    print_use(printer, value);
}

static void print_type_of(Printer *printer, const Value *value)
{
    type_print(printer->text, value->type);
}

static void print_parameter(Printer *printer, const Value *value)
{
    print_definition(printer, value);
    text_add(printer->text, ": ");
    print_type_of(printer, value);
}

static void print_attrs_if_any(Printer *printer, const char *lead, Attrs attrs)
{
    if (!attrs.count)
        return;
    text_add(printer->text, lead);
    print_attrs(printer->text, attrs, printer->options.elide_large_constants);
}

typedef void ValuePrinter(Printer *printer, const Value *value);

/* `attrs` is NULL, or has a set for each value. */
static void print_each(Printer *printer, ValuePrinter *print, Values values, const Attrs *attrs)
{
    for (int at = 0; at < values.count; at++) {
        text_add(printer->text, at ? ", " : "");
        print(printer, values.items[at]);
        if (attrs)
            print_attrs_if_any(printer, " ", attrs[at]);
    }
}

static void print_group(Printer *printer, ValuePrinter *print, Values values, const Attrs *attrs)
{
    text_add(printer->text, "(");
    print_each(printer, print, values, attrs);
    text_add(printer->text, ")");
}

static void print_result_types(Printer *printer, Values results, const Attrs *attrs)
{
    text_add(printer->text, " -> ");
    if (results.count == 1 && !attrs)
        print_type_of(printer, results.items[0]);
    else
        print_group(printer, print_type_of, results, attrs);
}

static void print_location(Printer *printer, Location location)
{
    if (!printer->options.locations || !location.file)
        return;
    text_add(printer->text, " loc(");
    print_string(printer->text, location.file, strlen(location.file));
    text_printf(printer->text, ":%d:%d)", location.line, location.column);
}

static void print_body(Printer *printer, const Region *region, const char *terminator);

static void print_regions(Printer *printer, const Node *node)
{
    for (int at = 0; at < node->regions.count; at++) {
        const Region *region = node->regions.items[at];
        text_add(printer->text, at ? ", {" : " ({");
        if (region->parameters.count) {
            start_line(printer);
            text_add(printer->text, "^bb0");
            print_group(printer, print_parameter, region->parameters, NULL);
            text_add(printer->text, ":");
        }
        print_body(printer, region, "stablehlo.return");
    }
    text_add(printer->text, node->regions.count ? ")" : "");
}

static bool is_plain_constant(const Node *node)
{
    const Attr *value = attrs_find(node->attrs, KEY_VALUE);
    return node->op == OP_CONSTANT && value && node->attrs.count == 1 && node->results.count == 1 &&
           type_equal(value->literal.type, node_result(node, 0)->type);
}

static void print_node(Printer *printer, const Node *node)
{
    Text *text = printer->text;
    start_line(printer);
    print_each(printer, print_definition, node->results, NULL);
    text_add(text, node->results.count ? " = " : "");
    if (is_plain_constant(node)) {
        text_printf(text, "%s ", op_name(node->op));
        print_literal(text, &node->attrs.items[0].literal, printer->options.elide_large_constants);
    } else {
        text_printf(text, "\"%s\"", op_name(node->op));
        print_group(printer, print_use, node->operands, NULL);
        print_regions(printer, node);
        print_attrs_if_any(printer, " ", node->attrs);
        text_add(text, " : ");
        print_group(printer, print_type_of, node->operands, NULL);
        print_result_types(printer, node->results, NULL);
    }
    print_location(printer, node->location);
}

/* From the first operation to the closing brace. */
static void print_body(Printer *printer, const Region *region, const char *terminator)
{
    printer->indent++;
    FOR_EACH (node, region->nodes)
        print_node(printer, node);
    start_line(printer);
    text_add(printer->text, terminator);
    if (region->results.count) {
        text_add(printer->text, " ");
        print_each(printer, print_use, region->results, NULL);
        text_add(printer->text, " : ");
        print_each(printer, print_type_of, region->results, NULL);
    }
    printer->indent--;
    start_line(printer);
    text_add(printer->text, "}");
}

static void print_function(Printer *printer, const Function *function)
{
    printer->defined = 0;
    start_line(printer);
    text_printf(printer->text, "func.func %s @", function->is_public ? "public" : "private");
    print_name(printer->text, function->name);
    print_group(printer, print_parameter, function->body->parameters, function->parameter_attrs);
    if (function->body->results.count)
        print_result_types(printer, function->body->results, function->result_attrs);
    text_add(printer->text, " {");
    print_body(printer, function->body, "return");
    print_location(printer, function->location);
}

void print_module(Text *text, const Module *module, PrintOptions options)
{
    Arena *scratch = arena_child(text->arena);
    Printer printer = {text, options, NEW_ARRAY(scratch, int, module->value_count), .indent = 1};
    text_add(text, "module @");
    print_name(text, module->name);
    print_attrs_if_any(&printer, " attributes ", module->attrs);
    text_add(text, " {");
    FOR_EACH (function, module->functions)
        print_function(&printer, function);
    text_add(text, "\n}\n");
    arena_destroy(scratch);
}

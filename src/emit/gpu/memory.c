#include "emit/gpu/gpu.h"

#include <inttypes.h>

/* Every element lies in memory as unsigned bits. An output may take the place of an input of
 * another type, and a compiler would assume that pointers to the two types never meet. */
static CType stored_type(Element element, int width)
{
    return (CType){'u', 8 * element_bytes(element), width ? width : 1};
}

static const char *pointer_type(GpuPrinter *p, const KernelBuffer *buffer, const char *pointee)
{
    bool is_constant = buffer->space == SPACE_ARGUMENT && !buffer->is_written;
    return arena_printf(p->c.base.arena, "%s%s%s *", p->language->spaces[buffer->space],
                        is_constant ? "const " : "", pointee);
}

void gpu_declare_buffer(GpuPrinter *p, const KernelBuffer *buffer)
{
    Printer *printer = &p->c.base;
    const char *type = c_type_name(&p->c, stored_type(buffer->element, 0));
    const char *name = printer_buffer(printer, buffer);
    /* An array of its own is what a compiler can keep in registers. */
    if (buffer->space == SPACE_SCRATCH) {
        printer_line(printer, "%s %s[%" PRId64 "] %s;", type, name,
                     buffer->bytes / element_bytes(buffer->element), p->language->aligned);
        return;
    }
    const char *start = buffer->space == SPACE_SHARED
                            ? "shared"
                            : p->language->argument(printer->arena, buffer->argument);
    if (buffer->offset)
        start = arena_printf(printer->arena, "%s + %" PRId64, start, buffer->offset);
    const char *pointer = pointer_type(p, buffer, type);
    printer_line(printer, "%s%s = (%s)(%s);", pointer, name, pointer, start);
}

const char *gpu_wide_type(GpuPrinter *p, const Instr *access)
{
    CType type = stored_type(access->buffer->element, access->width);
    ENSURE(p->c.base.arena, type.lanes > 1 && type.lanes * type.width <= 8 * WIDEST_ACCESS);
    return p->language->wide_type(p->c.base.arena, type);
}

/* What the access touches, as an lvalue. */
static const char *place(GpuPrinter *p, const Instr *access)
{
    Printer *printer = &p->c.base;
    const char *first =
        arena_printf(printer->arena, "%s[%s]", printer_buffer(printer, access->buffer),
                     printer_index(printer, access->index));
    if (!access->width)
        return first;
    return arena_printf(printer->arena, "*(%s)&%s",
                        pointer_type(p, access->buffer, gpu_wide_type(p, access)), first);
}

static CValue from_stored(GpuPrinter *p, const char *text, Element element)
{
    CValue bits = {stored_type(element, 0), text};
    if (element == ELEMENT_F16 && !p->c.exposes_halves)
        return c_map(&p->c, bits, 'f', 32, "load_half_u16($0)");
    return c_decode(&p->c, bits.type.width < 32 ? c_cast(&p->c, bits, 'u', 32) : bits, element);
}

static const char *to_stored(GpuPrinter *p, const Instr *store, const Instr *value)
{
    ENSURE(p->c.base.arena, value->element == store->buffer->element);
    CValue held = c_value(&p->c, value);
    if (value->element == ELEMENT_F16 && !p->c.exposes_halves)
        return c_map(&p->c, held, 'u', 16, "store_half_f32($0)").text;
    CValue bits = c_encode(&p->c, held, value->element);
    return c_cast(&p->c, bits, 'u', stored_type(value->element, 0).width).text;
}

/* From `parts`, or with none, of zeros. */
static const char *wide_value(GpuPrinter *p, const Instr *access, const Instr *const *parts)
{
    Text lanes = {.arena = p->c.base.arena};
    for (int k = 0; k < access->width; k++)
        text_printf(&lanes, "%s%s", k ? ", " : "", parts ? to_stored(p, access, parts[k]) : "0");
    CType type = stored_type(access->buffer->element, access->width);
    return p->language->wide_value(p->c.base.arena, type, text_string(&lanes));
}

const char *gpu_load(GpuPrinter *p, const Instr *load)
{
    ENSURE(p->c.base.arena, load->element == load->buffer->element);
    const char *stored = place(p, load);
    if (load->mask)
        stored = arena_printf(p->c.base.arena, "%s ? %s : %s", c_value(&p->c, load->mask).text,
                              stored, load->width ? wide_value(p, load, NULL) : "0");
    return load->width ? stored : from_stored(p, stored, load->element).text;
}

const char *gpu_extract(GpuPrinter *p, const Instr *extract)
{
    Printer *printer = &p->c.base;
    const Instr *load = extract->args[0];
    ENSURE(printer->arena, load->kind == INSTR_LOAD && extract->bits < (uint64_t)load->width);
    const char *lane =
        p->language->wide_lane(printer->arena, printer_name(printer, load), (int)extract->bits);
    return from_stored(p, lane, load->element).text;
}

void gpu_store(GpuPrinter *p, const Instr *store)
{
    Printer *printer = &p->c.base;
    const char *value =
        store->width ? wide_value(p, store, store->parts) : to_stored(p, store, store->args[0]);
    if (store->mask)
        printer_line(printer, "if (%s)", c_value(&p->c, store->mask).text);
    printer_line(printer, "%s%s = %s;", store->mask ? "    " : "", place(p, store), value);
}

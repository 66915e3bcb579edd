/* Whole kernels and files in the GPU dialect. */
#include "emit/gpu/gpu.h"

#include "emit/source.h"

static GpuPrinter *gpu_printer(Printer *printer)
{
    return (GpuPrinter *)printer;
}

static const GpuLanguage *language_of(Arena *arena, const Target *target)
{
    ENSURE(arena, target_is_gpu(target));
    return target->isa == ISA_CUDA ? &cuda_language : &opencl_language;
}

static const char *type_of(Printer *printer, const Instr *value)
{
    GpuPrinter *p = gpu_printer(printer);
    ENSURE(printer->arena, !value->is_vector);
    return value->kind == INSTR_LOAD && value->width
               ? gpu_wide_type(p, value)
               : c_type_name(&p->c, c_type(&p->c, value->element, false));
}

static const char *zero_of(Printer *printer, const Instr *variable)
{
    (void)printer, (void)variable;
    return "0";
}

static CValue index_value(CPrinter *p, const Instr *instr)
{
    CValue value = {{'i', printer_index_width(&p->base, instr->index), 1},
                    printer_index(&p->base, instr->index)};
    return instr->kind == INSTR_TEST ? c_compare(p, value, ">=", (CValue){.text = "0"})
                                     : c_normalize(p, value, instr->element);
}

static const char *expression_of(Printer *printer, const Instr *instr)
{
    GpuPrinter *p = gpu_printer(printer);
    switch (instr->kind) {
    case INSTR_CONSTANT: return c_constant(&p->c, instr->element, instr->bits).text;
    case INSTR_INDEX:
    case INSTR_TEST: return index_value(&p->c, instr).text;
    case INSTR_APPLY: return c_apply(&p->c, instr).text;
    case INSTR_EXTRACT: return gpu_extract(p, instr);
    case INSTR_EXCHANGE:
        ENSURE(printer->arena, p->language->exchange);
        return p->language->exchange(printer->arena, &printer->kernel->grid,
                                     printer_name(printer, instr->args[0]), (int)instr->bits);
    default: ENSURE(printer->arena, instr->kind == INSTR_LOAD); return gpu_load(p, instr);
    }
}

static void print_store(Printer *printer, const Instr *store)
{
    gpu_store(gpu_printer(printer), store);
}

static void print_barrier(Printer *printer, const Instr *barrier)
{
    GpuPrinter *p = gpu_printer(printer);
    printer_line(printer, "%s;", p->language->barrier(printer->arena, (unsigned)barrier->bits));
    p->barrier_count++;
}

static const Dialect gpu_dialect = {.has_narrow_indices = true,
                                    .type = type_of,
                                    .zero = zero_of,
                                    .expression = expression_of,
                                    .store = print_store,
                                    .barrier = print_barrier};

/* The masks change nothing, but tell the compiler that the numbers are not negative. */
static void declare_position(GpuPrinter *p)
{
    const Kernel *kernel = p->c.base.kernel;
    for (int axis = 0; axis < 3; axis++) {
        ENSURE(p->c.base.arena, kernel->grid.blocks[axis] <= INT32_MAX);
        if (kernel->block[axis] && !index_is_constant(kernel->block[axis]))
            printer_line(&p->c.base, "const i32 block_%c = (i32)%s & 0x7fffffff;", "xyz"[axis],
                         p -> language -> block[axis]);
        if (kernel->thread[axis] && !index_is_constant(kernel->thread[axis]))
            printer_line(&p->c.base, "const i32 thread_%c = (i32)%s & 0xffff;", "xyz"[axis],
                         p -> language -> thread[axis]);
    }
}

static int count_arguments(const Kernel *kernel)
{
    int count = 0;
    FOR_EACH (buffer, kernel->buffers)
        if (buffer->space == SPACE_ARGUMENT && buffer->argument >= count)
            count = buffer->argument + 1;
    return count;
}

/* Everything after the function's name. */
static const char *print_function(GpuPrinter *p, int argument_count)
{
    Printer *printer = &p->c.base;
    const Kernel *kernel = printer->kernel;
    text_printf(&printer->text, "(%s)\n{\n",
                p->language->parameters(printer->arena, argument_count));
    if (kernel->shared_bytes)
        printer_line(printer, "%s",
                     p->language->shared_memory(printer->arena, kernel->shared_bytes));
    declare_position(p);
    FOR_EACH (buffer, kernel->buffers)
        gpu_declare_buffer(p, buffer);
    printer_block(printer, kernel->body);
    text_add(&printer->text, "}\n");
    return text_string(&printer->text);
}

KernelSource emit_gpu_kernel(Arena *arena, const Kernel *kernel, const Target *target)
{
    Arena *scratch = arena_child(arena);
    GpuPrinter p = {.c = {.base = printer_start(scratch, kernel, &gpu_dialect),
                          .has_scalar_helpers = true,
                          .exposes_halves = c_exposes_halves(kernel->body)},
                    .language = language_of(arena, target)};
    KernelSource source = {.argument_count = count_arguments(kernel),
                           .is_cooperative = waits_for_grid(kernel->body)};
    ENSURE(arena, source.argument_count <= MOST_GPU_ARGUMENTS);
    const char *function = print_function(&p, source.argument_count);
    source.barrier_count = p.barrier_count;
    helpers_collect(&source, arena, function, target);
    Text prelude = {.arena = scratch};
    p.language->prelude(&prelude, target);
    source_seal(&source, arena, text_string(&prelude), p.language->heading(scratch, kernel, target),
                function);
    arena_destroy(scratch);
    return source;
}

void emit_gpu_unit(Text *text, const KernelSource *const *kernels, int count, const Target *target)
{
    language_of(text->arena, target)->prelude(text, target);
    source_join(text, kernels, count);
}

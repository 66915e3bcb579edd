/* Prints the structure of a kernel: names, blocks, loops, branches and variables. These read the
 * same in every language of the C family; a dialect supplies the rest. */
#ifndef PLAIT_EMIT_PRINTER_H
#define PLAIT_EMIT_PRINTER_H

#include "kernel/kernel.h"

typedef struct Printer Printer;

/* Those that give text may first print lines of their own. */
typedef struct Dialect {
    bool has_narrow_indices; /* 32 bits where the bounds allow, and not always 64 */
    const char *(*type)(Printer *printer, const Instr *value);
    const char *(*zero)(Printer *printer, const Instr *variable);
    /* For the kinds from INSTR_CONSTANT to INSTR_LOAD. */
    const char *(*expression)(Printer *printer, const Instr *value);
    void (*store)(Printer *printer, const Instr *store);
    void (*prefetch)(Printer *printer, const Instr *prefetch); /* may be NULL */
    void (*barrier)(Printer *printer, const Instr *barrier);   /* NULL if there are none */
} Dialect;

struct Printer {
    Arena *arena;
    const Kernel *kernel;
    const Dialect *dialect;
    Text text;
    int depth;
    /* By Instr.id. Names count up in print order, so that equal kernels print equally. */
    const char **names;
    int name_count;
};

Printer printer_start(Arena *arena, const Kernel *kernel, const Dialect *dialect);
void printer_block(Printer *printer, Block block);
void printer_line(Printer *printer, const char *format, ...) PRINTF_LIKE(2, 3);

/* Declares a new variable that holds `value`, and gives its name. */
const char *printer_declare(Printer *printer, const char *type, const char *value);

const char *printer_name(const Printer *printer, const Instr *value);
const char *printer_buffer(const Printer *printer, const KernelBuffer *buffer);

/* An index that does not vary by lane, and the width of the signed integer that it then is. */
const char *printer_index(Printer *printer, const Index *index);
int printer_index_width(const Printer *printer, const Index *index);

#endif

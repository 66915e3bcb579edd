/* Ctrl-C, which PJRT has no call for. These are between the plugin and its Python package alone. */
#include "runtime/interrupt.h"
#include "base/cancel.h"
#include "pjrt/plugin.h"
#include "plait.h"

/* jaxlib serializes a program on a thread of its own, and goes on to send it after a Ctrl-C. */
typedef enum NextCompile { NOT_EXPECTED, EXPECTED, ABANDONED } NextCompile;
static _Atomic NextCompile next_compile;

PLAIT_API void plait_plugin_expect_compile(int is_expected);
PLAIT_API void plait_plugin_interrupt_begin(void);
PLAIT_API int plait_plugin_interrupt_pursue(void);
PLAIT_API void plait_plugin_interrupt_compiles(void);

void plait_plugin_expect_compile(int is_expected)
{
    next_compile = is_expected ? EXPECTED : NOT_EXPECTED;
}

Status pjrt_admit_compile(Error *error)
{
    return atomic_exchange(&next_compile, NOT_EXPECTED) == ABANDONED ? fail_cancelled(error) : OK;
}

void plait_plugin_interrupt_begin(void)
{
    interrupt_begin();
}

int plait_plugin_interrupt_pursue(void)
{
    return interrupt_pursue();
}

void plait_plugin_interrupt_compiles(void)
{
    atomic_compare_exchange_strong(&next_compile, &(NextCompile){EXPECTED}, ABANDONED);
    interrupt_compiles();
}

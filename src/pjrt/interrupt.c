/* Ctrl-C, which PJRT has no call for. These are between the plugin and its Python package alone. */
#include "runtime/interrupt.h"
#include "plait.h"

PLAIT_API void plait_plugin_interrupt_begin(void);
PLAIT_API int plait_plugin_interrupt_pursue(void);
PLAIT_API void plait_plugin_interrupt_compiles(void);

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
    interrupt_compiles();
}

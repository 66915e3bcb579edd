/* For tests of Plait as a guest: child processes, stand-ins for the C compiler, and what a process
 * can see of itself. These fail the test if anything goes wrong. */
#ifndef PLAIT_TESTS_HOST_RIG_H
#define PLAIT_TESTS_HOST_RIG_H

#include "support/runtime_rig.h"

#include <sys/types.h>

#define NO_CACHE "/dev/null/unusable"

/* Only a fault makes anything wait this long. */
enum { PATIENCE_SECONDS = 120 };

/* Sleeps until the condition holds. */
#define await(condition)                                                                           \
    for (int waited_ = 0; !(condition); pause_briefly())                                           \
        if (++waited_ > 1000 * PATIENCE_SECONDS)                                                   \
    fail_msg("still waiting for %s", #condition)
void pause_briefly(void);

/* Forks. In the child a failed assertion aborts, as does a hang; it is to end with _exit(0). */
pid_t start_child(void);

/* Gives the status as waitpid does. */
int await_child(pid_t child);

/* Whether a process exists, and is more than a zombie. */
bool is_alive(pid_t process);

/* Writes an executable shell script called `name`, and gives its path. */
const char *write_script(Arena *arena, const char *folder, const char *name, const char *commands);

/* A compiler that, like a real one, has a child and a temporary file. It never ends. */
const char *write_hanging_compiler(Arena *arena, const char *folder);

/* Waits until that compiler has started, and gives its child. */
pid_t await_hanging_compiler(const char *folder);

/* What is in a folder, such as /proc/self/fd. */
int count_entries(const char *folder);

/* Kernel k stores k, for at most five. */
Program *sketch_numbers(Client *client, int count);
void assert_numbers(Executable *executable, int count);

/* Runs those kernels in a new client, and tells how many it had to compile. */
int64_t compiled_for(ClientOptions options, int count);

#endif

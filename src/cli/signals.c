#include "cli/signals.h"

#include "backend/host.h"
#include "base/vec.h"
#include "runtime/interrupt.h"

#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static sem_t has_come;
static atomic_int received;

static void receive(int number)
{
    received = number;
    sem_post(&has_come);
}

static void *clean_up_and_die(void *unused)
{
    while (sem_wait(&has_come) != 0)
        continue;
    interrupt_compiles();
    /* This thread takes the signal itself, since another might not do so before the exit. */
    int number = received;
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    _exit(128 + number); /* the first process of a container is immune */
    return unused;
}

void clean_up_on_signals(void)
{
    static const int numbers[] = {SIGINT, SIGHUP, SIGTERM};
    sem_init(&has_come, 0, 0);
    pthread_t thread;
    if (host_start_thread(&thread, "plait-signals", clean_up_and_die, NULL, &(Error){0}) != OK)
        return;
    pthread_detach(thread);
    for (int at = 0; at < COUNT_OF(numbers); at++) {
        struct sigaction inherited, action = {.sa_handler = receive, .sa_flags = SA_RESTART};
        /* nohup and a shell's background jobs ask for some to be ignored. */
        if (sigaction(numbers[at], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaction(numbers[at], &action, NULL);
    }
}

void yield_to_signal(void)
{
    while (received)
        pause();
}

/* The command line, and the exit status. */
#include "cli/command.h"
#include "cli/signals.h"
#include "comm/comm.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>

enum { EXIT_DONE, EXIT_FAILED, EXIT_BAD_INPUT };

static const char usage[] =
    "Usage: plait run FILE [INPUT.npy | INPUTS.npz]... [-o OUT.npz | -o OUT.npy]\n"
    "       plait check FILE...\n"
    "       plait explain FILE [--json | --schedules | --html] [-o OUT] [--emit DIR]\n"
    "       plait bench FILE [INPUT.npy | INPUTS.npz]... [--json] [--runs N]\n"
    "       plait doctor\n"
    "       plait export FILE -o NAME.c [--isa NAME] [--weights source | --weights file]\n"
    "\n"
    "FILE is a StableHLO program, as text or bytecode, or what jax.export has serialized.\n"
    "\n"
    "  run      Run main, and print or save its results.\n"
    "  check    Run self-checking programs, and name each one that fails.\n"
    "  explain  Show what the compiler makes of a program.\n"
    "  bench    Time main and each of its kernels, on these inputs or generated ones.\n"
    "  doctor   Try the C compiler, the devices, the libraries and the cache.\n"
    "  export   Write a program as C that needs only libm: NAME.c, NAME.h, perhaps NAME.weights.\n"
    "\n"
    "A sharded program takes and gives whole arrays. Under mpirun it runs on the devices of all\n"
    "processes, and the first of them writes the output.\n"
    "\n"
    "  -o, --output PATH  Save the report, or the results: in a .npz file as arr_0 and so on.\n"
    "      --json         Give the report as JSON.\n"
    "      --schedules    Add each kernel's schedule to the report.\n"
    "      --html         Give the report as a page for a browser.\n"
    "      --emit DIR     Write the kernels' source into DIR.\n"
    "      --runs N       Time this many runs, not as many as fit in a second.\n"
    "      --trace PATH   With run or bench, write a trace for Perfetto.\n"
    "      --isa NAME     Export for generic, sse2, avx2, avx512 or neon, not for this processor.\n"
    "      --weights WHERE  Put the constants in the source or in a file, whatever their size.\n"
    "      --device NAME  Use this device, not the one in PLAIT_DEVICES.\n"
    "  -h, --help         Show this help.\n"
    "      --version      Show the version.\n"
    "\n"
    "Exit status: 0 success, 1 a failed check or run, 2 bad input or usage.\n";

static const struct option options[] = {
    {"output", required_argument, NULL, 'o'},
    {"json", no_argument, NULL, 'j'},
    {"schedules", no_argument, NULL, 's'},
    {"emit", required_argument, NULL, 'e'},
    {"device", required_argument, NULL, 'd'},
    {"help", no_argument, NULL, 'h'},
    {"runs", required_argument, NULL, 'r'},
    {"trace", required_argument, NULL, 't'},
    {"version", no_argument, NULL, 'v'},
    {"html", no_argument, NULL, 'H'},
    {"isa", required_argument, NULL, 'I'},
    {"weights", required_argument, NULL, 'W'},
    {0},
};

typedef struct Subcommand {
    const char *name;
    const char *accepts; /* the letters of its options */
    Status (*run)(Command *command);
} Subcommand;

static const Subcommand subcommands[] = {
    {"run", "dot", command_run},
    {"bench", "djrt", command_bench},
    {"doctor", "d", command_doctor},
    {"check", "d", command_check},
    {"explain", "djseHo", command_explain},
    {"export", "doIW", command_export},
};

typedef struct Invocation {
    Command command;
    const Subcommand *subcommand;
    bool given[128]; /* by an option's letter */
} Invocation;

static Status parse_options(int count, char **words, Invocation *invocation)
{
    Command *command = &invocation->command;
    opterr = 0;
    for (int letter; (letter = getopt_long(count, words, ":ho:", options, NULL)) != -1;) {
        switch (letter) {
        case ':': return fail(command->error, ERR_INVALID, "%s needs a value", words[optind - 1]);
        case '?':
            if (optopt && strncmp(words[optind - 1], "--", 2) != 0)
                return fail(command->error, ERR_INVALID, "there is no option -%c", optopt);
            return fail(command->error, ERR_INVALID, "there is no option %s", words[optind - 1]);
        case 'o': command->output = optarg; break;
        case 'e': command->emit_folder = optarg; break;
        case 'I': command->isa = optarg; break;
        case 'W': command->weights = optarg; break;
        case 'd': command->device = optarg; break;
        case 'r': command->runs = optarg; break;
        case 't': command->trace = optarg; break;
        case 'j': command->json = true; break;
        case 's': command->schedules = true; break;
        case 'H': command->html = true; break;
        default: break;
        }
        invocation->given[letter] = true;
    }
    return OK;
}

static Status choose_subcommand(int count, char **words, Invocation *invocation)
{
    Command *command = &invocation->command;
    if (!count)
        return fail(command->error, ERR_INVALID, "name a command, such as run");
    for (int at = 0; at < COUNT_OF(subcommands); at++)
        if (strcmp(words[0], subcommands[at].name) == 0)
            invocation->subcommand = &subcommands[at];
    if (!invocation->subcommand)
        return fail(command->error, ERR_INVALID, "there is no command %s", words[0]);
    for (const struct option *option = options; option->name; option++)
        if (invocation->given[option->val] && !strchr(invocation->subcommand->accepts, option->val))
            return fail(command->error, ERR_INVALID, "%s does not take --%s", words[0],
                        option->name);
    bool takes_files = invocation->subcommand->run != command_doctor;
    if (count > 1 && !takes_files)
        return fail(command->error, ERR_INVALID, "%s takes no file", words[0]);
    if (count == 1 && takes_files)
        return fail(command->error, ERR_INVALID, "%s needs a file", words[0]);
    command->files = words + 1;
    command->file_count = count - 1;
    return OK;
}

static Status run_subcommand(void *context)
{
    Invocation *invocation = context;
    Command *command = &invocation->command;
    if (invocation->subcommand->run == command_doctor) /* which expects clients to fail */
        return command_doctor(command);
    command->explains_only = invocation->subcommand->run == command_explain ||
                             invocation->subcommand->run == command_export;
    command->joins_processes = invocation->subcommand->run != command_check &&
                               invocation->subcommand->run != command_export &&
                               comm_find_launcher(&(int){0}, &(int){0}, &(int){0});
    TRY(open_client(command, command->device));
    plait_error failure;
    if (command->trace)
        TRY(adopt_failure(plait_trace_start(command->client, command->trace, &failure), &failure,
                          command->error));
    TRY(invocation->subcommand->run(command));
    return adopt_failure(plait_trace_stop(command->client, &failure), &failure, command->error);
}

static Status perform(Invocation *invocation)
{
    Command *command = &invocation->command;
    command->arena = arena_create(&system_allocator);
    if (!command->arena)
        return fail(command->error, ERR_NO_MEMORY, "out of memory");
    Status status = arena_guard(command->arena, command->error, run_subcommand, invocation);
    plait_executable_destroy(command->helper);
    plait_executable_destroy(command->executable);
    plait_client_destroy(command->client);
    arena_destroy(command->arena);
    if (status == OK && (fflush(stdout) != 0 || ferror(stdout)))
        return fail(command->error, ERR_SYSTEM, "cannot write the output: %s", strerror(errno));
    return status;
}

int main(int count, char **words)
{
    Error error = {0};
    Invocation invocation = {.command = {.error = &error}};
    Status status = parse_options(count, words, &invocation);
    if (status == OK && invocation.given['h']) {
        fputs(usage, stdout);
        return EXIT_DONE;
    }
    if (status == OK && invocation.given['v']) {
        printf("plait %s\n", plait_version());
        return EXIT_DONE;
    }
    if (status != OK || choose_subcommand(count - optind, words + optind, &invocation) != OK) {
        fprintf(stderr, "plait: %s\nTry `plait --help`.\n", error.message);
        return EXIT_BAD_INPUT;
    }
    clean_up_on_signals();
    status = perform(&invocation);
    yield_to_signal();
    if (status == OK)
        return EXIT_DONE;
    if (error.message[0])
        fprintf(stderr, "plait: %s\n", error.message);
    return status == ERR_INVALID || status == ERR_UNSUPPORTED ? EXIT_BAD_INPUT : EXIT_FAILED;
}

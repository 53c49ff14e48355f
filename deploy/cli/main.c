#include <stdio.h>
#include <stdlib.h>

#include "common/node/program.h"
#include "deploy/cli/commands.h"

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"dev", dev_main, "Run a cluster on this machine"},
    {"demo", demo_main, "'demo hotspot' makes a hotspot in a local cluster, and cures it"},
    {"cert", cert_main, "Make the certificates for a cluster on several machines"},
    {"secrets", secrets_main, "Make those certificates and the first passwords, where they are missing"},
    {"ctl", ctl_main, "Look at a running cluster, drain or remove a store, transfer a leader"},
};

static void print_usage(FILE *out)
{
    fprintf(out, "Usage:\n  shoal COMMAND [OPTION...]\n  shoal --help | --version\n\nCommands:\n");
    for (size_t i = 0; i < ARRAY_LEN(commands); i++)
        fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
    fprintf(out, "\n'shoal COMMAND --help' lists a command's options.\n");
}

int main(int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : "";
    for (size_t i = 0; i < ARRAY_LEN(commands); i++) {
        if (strcmp(word, commands[i].name) == 0)
            return commands[i].run(argc - 1, argv + 1);
    }
    if (strcmp(word, "--version") == 0) {
        printf("shoal %s\n", SHOAL_VERSION);
        return EXIT_SUCCESS;
    }
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (argc > 1)
        fprintf(stderr, "shoal: Unknown command '%s'\n", word);
    print_usage(stderr);
    return EXIT_BAD_USAGE;
}

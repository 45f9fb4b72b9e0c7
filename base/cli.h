/* Command lines. One table of options gives both the parser and --help. */
#pragma once

#include <stdnoreturn.h>

#include "base/parse.h"

enum hpu_exit { HPU_EXIT_OK, HPU_EXIT_FAILED, HPU_EXIT_USAGE, HPU_EXIT_REGRESSION };

struct hpu_option {
    const char *name;     /* Without its dashes. NULL ends the table. */
    const char *argument; /* As --help shows it; NULL if the option takes none. */
    hpu_parser *parse;
    void *target;
    const char *help;
    char letter;
    bool
        optional; /* The argument may be left out; the next word is it if it starts with a digit. */
    bool given;   /* Set by hpu_cli_parse. */
};

/* A row of a table of options, with the fields that every option has. Others may follow `help`. */
#define HPU_OPTION(name_, argument_, parse_, target_, ...)                                \
    {                                                                                     \
        .name = (name_), .argument = (argument_), .parse = (parse_), .target = (target_), \
        .help = __VA_ARGS__                                                               \
    }

struct hpu_cli {
    const char *synopsis; /* What follows the program's name. */
    const char *about;    /* Printed before the options. */
    struct hpu_option *options;
};

/* Takes options from anywhere on the line, and answers --help and --version. Moves the operands to
 * the front of `argv`, from argv[0] on, and returns their number. Exits on wrong usage. */
size_t hpu_cli_parse(const struct hpu_cli *cli, int argc, char **argv);

bool hpu_cli_given(const struct hpu_cli *cli, const char *name);

HPU_PRINTF(1, 2) noreturn void hpu_cli_refuse(const char *format, ...);

/* Logs the error and returns the exit status that goes with it. */
int hpu_cli_report(const struct hpu_error *err);

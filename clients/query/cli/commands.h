/* The commands of hputrace-query. A new one is a row in commands.c; one that does more than ask and
 * render also has a file with its function and its own options. */
#pragma once

#include "base/cli.h"
#include "clients/query/cli/session.h"

/* Returns the exit status, or -1 with `err` filled. */
typedef int hpu_subcommand_run(struct hpu_session *session, struct hpu_error *err);

/* How many streams or files a command is about. */
enum hpu_subject {
    HPU_ABOUT_ONE,   /* By default the one last written. */
    HPU_ABOUT_NAMED, /* One, which must be named, by --stream or as the operand. */
    HPU_ABOUT_MANY,  /* Operands add to them. */
    HPU_ABOUT_ALL,   /* The daemon's, unless --stream narrows them. */
};

struct hpu_subcommand {
    const char *name; /* NULL ends the table. */
    const char *help;
    const char *accepts; /* The names of the shared options that apply, each after a space. */
    hpu_subcommand_run *run;
    enum hpu_subject subject;
    const struct hpu_option *options; /* Its own. May be NULL. */
    const char *operands; /* As --help shows them, if `run` reads operands of its own. */
};

extern const struct hpu_subcommand hpu_subcommands[];

/* Sends the session's request and renders the answer. */
hpu_subcommand_run hpu_ask_and_render;

/* Fills the session and returns the command. Exits on wrong usage, --help and --version. */
const struct hpu_subcommand *hpu_subcommand_parse(struct hpu_session *session, int argc,
                                                  char **argv);

/* Sets the request's bound from a number in `unit`. */
int hpu_subcommand_set_min_avg(struct hpu_request *request, const char *number, const char *unit,
                               struct hpu_error *err);

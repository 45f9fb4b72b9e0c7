/* How hputrace-query reads and runs the commands of proto/commands.def. */
#pragma once

#include "base/cli.h"
#include "clients/query/cli/session.h"
#include "proto/commands.h"

/* Returns the exit status, or -1 with `err` filled. */
typedef int hpu_subcommand_run(struct hpu_session *session, struct hpu_error *err);

#define ANSWER(...)
#define SERVER(...)
#define CLIENT(name, ...)                \
    hpu_subcommand_run hpu_##name##_run; \
    extern const struct hpu_option hpu_##name##_options[];
#include "proto/commands.def"
CLIENT(calibrate, )
#undef CLIENT

/* Before the inputs are read. However a gate then fails, no earlier page must speak for it. */
int hpu_report_prepare(const struct hpu_session *session, struct hpu_error *err);

struct hpu_subcommand {
    hpu_subcommand_run *run;
    const struct hpu_option *options; /* Its own, beside those of its row. May be NULL. */
};

struct hpu_subcommand hpu_subcommand_of(const struct hpu_command_spec *command);

/* Fills the session and returns the command. Exits on wrong usage, --help and --version. */
const struct hpu_command_spec *hpu_subcommand_parse(struct hpu_session *session, int argc,
                                                    char **argv);

/* Whether a comparison has options that its answer must be checked for; and the exit status that
 * the main table of that answer gives. */
bool hpu_subcommand_is_judged(const struct hpu_request *request);
int hpu_subcommand_verdict(const struct hpu_table *table);

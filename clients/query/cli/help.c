/* The commands, grouped by the jobs that the manual's guides are for. */
#include "clients/query/cli/help.h"

#include "proto/commands.h"

#define MOST_COMMANDS 12

static const struct job {
    const char *name;
    const char *commands[MOST_COMMANDS + 1]; /* Ends with NULL. */
} jobs[] = {
    {.name = "making a program faster",
     .commands = {"explain", "latency", "histogram", "batches", "instructions", "events",
                  "calibrate"}},
    {.name = "finding what limits an application",
     .commands = {"throughput", "iops", "name", "cluster"}},
    {.name = "running a host or a fleet",
     .commands = {"status", "streams", "watch", "history", "incidents", "inflight", "prune",
                  "delete"}},
    {.name = "reading another profiler's files", .commands = {"top", "summary", "steps", "spans"}},
};

static bool has_job(const struct hpu_command_spec *command)
{
    for (const struct job *job = jobs; job < jobs + HPU_COUNT(jobs); job++)
        for (const char *const *name = job->commands; *name; name++)
            if (strcmp(*name, command->name) == 0)
                return true;
    return false;
}

static void describe(struct hpu_buf *out, const struct hpu_command_spec *command)
{
    hpu_buf_printf(out, "\n  %-14s%s", command->name, command->help);
}

void hpu_help_describe_commands(struct hpu_buf *out)
{
    hpu_buf_puts(out, "Asks hputraced about a stream, or answers about a --file by itself.\n"
                      "'hputrace-query COMMAND --help' lists that command's options.");
    for (const struct job *job = jobs; job < jobs + HPU_COUNT(jobs); job++) {
        hpu_buf_printf(out, "\n\nCommands for %s:", job->name);
        for (const char *const *name = job->commands; *name; name++)
            describe(out, hpu_command_named(*name));
    }
    hpu_buf_puts(out, "\n\nCommands for any of these:");
    for (const struct hpu_command_spec *command = hpu_commands; command->name; command++)
        if (!command->socket_only && !has_job(command))
            describe(out, command);
}

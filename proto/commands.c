#include "proto/commands.h"

#define FILES " file input-format seam sync-format type-from programs"
#define OUTPUT " format unit raw-text"
#define ORDER " sort reverse limit columns"
#define PARAMS " freq-mhz threshold batch-capacity batch-timeout pbs-mode"
#define RANGE " iop since until"
#define FILTERS " name name-like type category track exclude-category rank device warmup step"
#define ANALYSIS " stream section" FILES OUTPUT ORDER PARAMS RANGE
#define GATE " fail-above min-change allow-unjudged strict on pair split"
#define EXPORTS " stream" FILES PARAMS RANGE FILTERS
#define SPAN_KEYS "name, type, category, track, rank, device or step"

/* The keys that the daemon applies to whatever table it sends. */
#define ANY_TABLE " section" ORDER " chunks min_avg_ns min_avg_cycles min_avg_bare freq_mhz retime"

#define SERVER(name, help, about, ...) {#name, help, __VA_ARGS__, .scope = (about)},
#define ANSWER(...) SERVER(__VA_ARGS__, .only_reads = true)
#define CLIENT(...) SERVER(__VA_ARGS__, .in_client = true)

const struct hpu_command_spec hpu_commands[] = {
#include "proto/commands.def"
    {.name = NULL},
};

const struct hpu_command_spec *hpu_command_named(const char *name)
{
    for (const struct hpu_command_spec *command = hpu_commands; command->name; command++)
        if (strcmp(command->name, name) == 0)
            return command;
    return NULL;
}

enum hpu_scope hpu_command_scope(const struct hpu_command_spec *command,
                                 const struct hpu_request *request)
{
    return request->board ? HPU_SOME_STREAMS : command->scope;
}

static bool lists(const char *list, const char *name)
{
    const size_t length = strlen(name);

    for (const char *at = list; at && (at = strchr(at, ' ')); at++)
        if (strncmp(at + 1, name, length) == 0 && (at[length + 1] == ' ' || !at[length + 1]))
            return true;
    return false;
}

bool hpu_command_has_option(const struct hpu_command_spec *command, const char *option)
{
    return strcmp(option, "by") == 0 ? command->groupings != NULL : lists(command->options, option);
}

bool hpu_command_takes(const struct hpu_command_spec *command, const struct hpu_key *key)
{
    return (key->option && hpu_command_has_option(command, key->option)) ||
           lists(command->more_keys, key->name);
}

int hpu_command_check(const struct hpu_request *request, struct hpu_error *err)
{
    const struct hpu_command_spec *command = hpu_command_named(request->command);

    for (const struct hpu_key *key = hpu_keys; key->name; key++)
        if (hpu_request_sets(request, key) && !hpu_command_takes(command, key))
            return hpu_fail_as(err, HPU_FAULT_USAGE, "'%s' does not take '%s'", command->name,
                               key->name);
    return 0;
}

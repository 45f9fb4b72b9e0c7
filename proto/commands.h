/* What each command is about and what it takes. The rows are in commands.def. */
#pragma once

#include "proto/request.h"

enum hpu_scope {
    HPU_ONE_STREAM,     /* By default, the one last written. */
    HPU_ONE_HPU_STREAM, /* The same, and it must hold HPU events. */
    HPU_NAMED_STREAM,   /* One, which must be named. */
    HPU_SOME_STREAMS,   /* Those that are named, or else the one last written. */
    HPU_ALL_STREAMS,    /* Those that are named, or else all. */
};

struct hpu_command_spec {
    const char *name; /* NULL ends the table. */
    const char *help;
    const char *options;   /* Each after a space. The daemon takes their keys, */
    const char *more_keys; /* and these, for which the command has no option. May be NULL. */
    const char *groupings; /* What --by takes, as "a, b or c"; NULL if there is no --by. */
    const char *operands;  /* As --help shows them, if they are not streams or files. */
    enum hpu_scope scope;
    bool only_reads;  /* The daemon answers it, and changes nothing. */
    bool in_client;   /* The daemon does not know it. */
    bool socket_only; /* hputrace-query does not offer it. */
    bool unlabelled;  /* It shows no IOp's label, so its private daemon need not work out names. */
};

extern const struct hpu_command_spec hpu_commands[];

/* NULL if there is none of that name. */
const struct hpu_command_spec *hpu_command_named(const char *name);

/* The command's own, unless the request names a board among several. */
enum hpu_scope hpu_command_scope(const struct hpu_command_spec *command,
                                 const struct hpu_request *request);

bool hpu_command_has_option(const struct hpu_command_spec *command, const char *option);
bool hpu_command_takes(const struct hpu_command_spec *command, const struct hpu_key *key);

/* Fails if the request sets a key that its command, which must exist, does not take. */
int hpu_command_check(const struct hpu_request *request, struct hpu_error *err);

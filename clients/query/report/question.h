/* What the page may ask: one of the daemon's commands that change nothing, with options that the
 * table of commands gives it. Options that name a file are not keys of a request, so no question
 * has them. */
#pragma once

#include "clients/common/range_end.h"
#include "proto/commands.h"

struct hpu_question {
    struct hpu_request request; /* Borrows the texts that it was given. */
    const struct hpu_command_spec *command;
    struct hpu_range_end since, until;
};

/* It starts with as much of `base` as the command takes. */
int hpu_question_begin(struct hpu_question *question, const char *command,
                       const struct hpu_request *base, struct hpu_error *err);
/* As --OPTION VALUE would. */
int hpu_question_set(struct hpu_question *question, const char *option, const char *value,
                     struct hpu_error *err);
int hpu_question_end(struct hpu_question *question, struct hpu_error *err);

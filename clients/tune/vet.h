/* What is wrong or doubtful in a program that is to be run, on the model or on symbols. Every
 * message names the input and the place. */
#pragma once

#include "clients/tune/input.h"

/* Fails on too large a program, on a word whose effect is not known, and on a breach of the limits.
 * A missing register is only a warning if the command `renames` and --set chose their number. */
int hpu_tune_vet(struct hpu_tune *tune, const struct hpu_tune_input *input,
                 struct hpu_limits limits, bool renames, struct hpu_error *err);

/* For a command that only translates. */
void hpu_tune_warn_of_breaches(struct hpu_tune *tune, const struct hpu_tune_input *input);

/* Warns of registers that are taken as inputs, and of stores that are taken as scratch. */
void hpu_tune_warn_of_dataflow(struct hpu_tune *tune, const struct hpu_tune_input *input);

/* Warns that the model does not time waits for other boards. */
void hpu_tune_warn_of_waits(struct hpu_tune *tune, const struct hpu_tune_input *input);

/* The programs that were named by their operation, as `name` lists them, and the file `computed` in
 * the data directory that keeps that list. An IOp's own record holds its operation. */
#pragma once

#include "daemon/names/catalogue.h"
#include "daemon/names/trials.h"

/* The caller releases it. */
struct hpu_catalogue *hpu_computed_catalogue(struct hpu_trials *trials);

/* These only log a failure: a program is listed again when it next runs. */
void hpu_computed_load(struct hpu_trials *trials, const char *data_dir);
void hpu_computed_save(struct hpu_trials *trials, const char *data_dir);

/* --params, --set and --flush, which describe the machine that the model stands for. They are
 * collected first and applied afterwards, so their order on the command line does not matter. */
#pragma once

#include "hpu/cluster/parameters_text.h"

#define HPU_MOST_SETTINGS 256

/* All zeros is the default machine. */
struct hpu_hardware_options {
    struct hpu_hardware base; /* From --params, if it has a name. */
    bool opportunistic;
    bool for_cluster; /* Set by the caller, or a setting that needs a cluster is refused. */

    /* Each value of each --set, in order. Those of one key are adjacent. */
    struct hpu_setting settings[HPU_MOST_SETTINGS];
    size_t count;
};

hpu_parser hpu_parse_params;     /* struct hpu_hardware: a set's name, or else a file's */
hpu_parser hpu_parse_settings;   /* struct hpu_hardware_options: KEY=VALUE,VALUE... */
hpu_parser hpu_parse_flush_mode; /* bool: whether it is opportunistic */

/* Whether the name that hpu_parse_params gave a machine is a file's. */
bool hpu_params_is_file(const char *name);

bool hpu_hardware_options_set(const struct hpu_hardware_options *options, const char *key);

/* Fails if a setting is for a board beyond these. */
int hpu_hardware_options_check_boards(const struct hpu_hardware_options *options, unsigned boards,
                                      struct hpu_error *err);

/* Applies all but --set. */
void hpu_hardware_options_apply_base(const struct hpu_hardware_options *options,
                                     struct hpu_model_config *model);
/* Applies all but what needs a cluster. Exits if a key has several values. The caller runs
 * hpu_hardware_check. */
void hpu_hardware_options_apply(const struct hpu_hardware_options *options,
                                struct hpu_model_config *model);

/* Rows for a program's table of options. */
/* clang-format off */
#define HPU_HARDWARE_OPTIONS(options, set_argument, set_help) \
    HPU_OPTION("params", "NAME|FILE", hpu_parse_params, &(options)->base, \
     "a parameter set or file (default v80, the board as its RTL behaves)"), \
    HPU_OPTION("set", set_argument, hpu_parse_settings, options, set_help), \
    HPU_OPTION("flush", "MODE", hpu_parse_flush_mode, &(options)->opportunistic, \
     "strict (default) or opportunistic")
/* clang-format on */

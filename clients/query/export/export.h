/* The commands `export` and `sql`. */
#pragma once

#include "clients/query/cli/commands.h"

extern const struct hpu_option hpu_export_options[];
hpu_subcommand_run hpu_export_run, hpu_sql_run;

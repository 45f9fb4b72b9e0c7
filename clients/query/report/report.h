/* The command `report`. */
#pragma once

#include "clients/query/cli/commands.h"

extern const struct hpu_option hpu_report_options[];
hpu_subcommand_run hpu_report_run;

/* One line on standard error, after the program's name, with control characters spelt out. */
#pragma once

#include "base/util.h"

HPU_PRINTF(1, 2) void hpu_log(const char *format, ...);

#define hpu_warn(...) hpu_log("warning: " __VA_ARGS__)

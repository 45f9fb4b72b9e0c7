#pragma once

#include "base/buf.h"

/* Appends what `hputrace-query --help` says before its options. */
void hpu_help_describe_commands(struct hpu_buf *out);

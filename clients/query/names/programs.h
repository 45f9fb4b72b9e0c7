/* Works out what the IOps of programs on disk look like in a trace. */
#pragma once

#include "base/error.h"
#include "base/text_table.h"

/* Adds to `shapes`, as the query `names` takes them, those of a file or of every .asm and .hex file
 * under a directory. */
int hpu_programs_collect(const char *path, struct hpu_text_table *shapes, struct hpu_error *err);

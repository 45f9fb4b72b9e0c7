/* Programs as upstream stores them: an instruction word a line, in hexadecimal. */
#pragma once

#include "hpu/program.h"

/* Fills an empty `program`, which gets a closing SYNC if it has none, and stays empty on failure.
 * Errors name the line. */
int hpu_hexfile_parse(struct hpu_text content, struct hpu_program *program, struct hpu_error *err);

/* The same for a file, whose name without directory and extension becomes the label. */
int hpu_hexfile_load(const char *path, struct hpu_program *program, struct hpu_error *err);

void hpu_hexfile_format(const struct hpu_program *program, struct hpu_buf *out);

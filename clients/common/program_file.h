/* Programs on disk. */
#pragma once

#include "base/parse.h"
#include "clients/common/bytes/source.h"
#include "hpu/program/limits.h"
#include "hpu/program/program_text.h"

/* Appends a whole file of at most `limit` bytes, a multiple of 1 MiB, once it is decompressed. */
int hpu_text_file_load(const char *path, size_t limit, struct hpu_buf *content,
                       struct hpu_error *err);

/* Reads assembly or hex, which may be compressed; "-" is standard input. The file's name, without
 * directory and extensions, becomes the label. `listing` is empty before, and after a failure. */
int hpu_program_file_load(struct hpu_program_text *listing, const char *path,
                          enum hpu_hex_version version, struct hpu_error *err);
/* The same from a source that is already decompressed. An error does not name the file. */
int hpu_program_source_load(struct hpu_program_text *listing, struct hpu_source *source,
                            const char *path, enum hpu_hex_version version, struct hpu_error *err);

/* Hands over the first hundred breaches of a board's limits, each as "NAME: line 3: why", and then
 * a line that counts the rest. Returns how many there are. */
size_t hpu_program_name_breaches(const struct hpu_program_text *listing, const char *name,
                                 const struct hpu_limits *limits,
                                 void (*tell)(void *context, const char *line), void *context);
/* Fails if there is one. The last of those lines is the error, and the others are logged. */
int hpu_program_refuse_breaches(const struct hpu_program_text *listing, const char *name,
                                const struct hpu_limits *limits, struct hpu_error *err);

/* Replaces the file whole or not at all; "-" is standard output. */
int hpu_program_file_save(const char *path, const struct hpu_buf *text, struct hpu_error *err);

/* `extension` has its dot. Letter case is ignored. */
bool hpu_path_ends_with(const char *path, const char *extension);

hpu_parser hpu_parse_hex_version; /* enum hpu_hex_version */

/* A row for a program's table of options. */
/* clang-format off */
#define HPU_HEX_VERSION_OPTION(version) \
    HPU_OPTION("hex-version", "auto|1.6|1.7", hpu_parse_hex_version, version, \
     "whether opcode 0x10 in a hex file is SYNC (1.6) or NOTIFY (1.7)")
/* clang-format on */

/* The input formats. A new one is a file that defines a struct hpu_reader, and a row in the table
 * in reader.c. */
#pragma once

#include "base/parse.h"
#include "clients/feed/input.h"

#define HPU_HEAD_BYTES (64 * HPU_KIB)

struct hpu_reader {
    const char *name; /* For --input-format. */
    /* Whether the content is of this format, judged by head->data: its first HPU_HEAD_BYTES or
     * more, but less from a slow pipe. NULL if the format is only ever chosen by name. */
    bool (*detect)(const struct hpu_source *head);
    /* Reads input->source from its start. The caller adds the path to an error. */
    int (*read)(struct hpu_input *input, struct hpu_error *err);
};

/* const struct hpu_reader *: by name, or NULL for "auto". */
hpu_parser hpu_parse_input_format;

/* Reads a file, a directory or "-". The fault is NOT_FOUND if it holds no trace. */
int hpu_feed_path(const struct hpu_feed *feed, const char *path, struct hpu_error *err);
int hpu_feed_file(const struct hpu_feed *feed, const char *path, struct hpu_error *err);
/* Closes the source. `path` is only for messages and labels. */
int hpu_feed_source(const struct hpu_feed *feed, const char *path, struct hpu_source *source,
                    struct hpu_error *err);

/* The reader that detects a regular file, or NULL. Also gives a hash of how its content starts. */
const struct hpu_reader *hpu_reader_of_file(const char *path, uint64_t *head_hash);

/* What a file that no reader takes looks like, such as "a PNG image". */
const char *hpu_describe_content(const struct hpu_source *head);

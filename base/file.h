#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Appends the file to `out`. Fails if it holds more than `limit` bytes. */
int hpu_file_read(const char *path, size_t limit, struct hpu_buf *out, struct hpu_error *err);

/* These return -1 and leave errno on failure. */
int hpu_file_write_all(int fd, const void *bytes, size_t size);
int hpu_file_make_directories(const char *path, unsigned mode);
int hpu_file_remove_tree(const char *path); /* Follows no link. */

const char *hpu_file_temporary_directory(void); /* $TMPDIR, else /tmp. */

/* One of our programs: the one beside this executable, else just `name`, for a search of PATH.
 * The caller frees it. */
char *hpu_file_sibling(const char *name);

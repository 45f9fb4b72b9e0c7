/* A file that appears whole or not at all. It is written under a temporary name beside its place,
 * which a failure or a fatal signal removes. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "proto/request.h"

struct hpu_outfile {
    char *path;      /* Owned, like the next. */
    char *temporary; /* NULL for standard output, a pipe or a device, which are written in place. */
    int fd;
    struct hpu_buf out; /* Writers append here, and call hpu_outfile_drain now and then. */
    bool abandoned;     /* The reader of a pipe has left. */

    uint64_t limit; /* The caller may set it: a file of more bytes fails, */
    bool too_large; /* and says so here. */
    uint64_t measured_ns;
};

/* "-" is standard output. The caller closes the file even on failure. Any thread may call these. */
int hpu_outfile_open(struct hpu_outfile *file, const char *path, struct hpu_error *err);
/* A private file in $TMPDIR that is never committed. */
int hpu_outfile_open_scratch(struct hpu_outfile *file, struct hpu_error *err);
/* Writes `out` once there is enough of it. */
int hpu_outfile_drain(struct hpu_outfile *file, struct hpu_error *err);
/* Writes the rest and gives the file its name. */
int hpu_outfile_commit(struct hpu_outfile *file, struct hpu_error *err);
void hpu_outfile_close(struct hpu_outfile *file);

/* Fails if writing to `path` would change one of `inputs`, which may be directories. */
int hpu_outfile_spare_inputs(const char *path, const struct hpu_list *inputs,
                             struct hpu_error *err);

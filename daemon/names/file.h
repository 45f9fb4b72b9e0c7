/* The daemon's catalogue, and the file `names` in the data directory that keeps it. */
#pragma once

#include "daemon/names/catalogue.h"

struct hpu_names_file {
    struct hpu_catalogue *catalogue; /* Held; never NULL once open. */
    char *path;                      /* NULL if the names live only in memory. */
    char *problem; /* Why the file could not be read. It is then never written over. */
};

/* `data_dir` may be NULL. A file that cannot be read leaves the catalogue empty, and is logged. */
void hpu_names_file_open(struct hpu_names_file *file, const char *data_dir);
void hpu_names_file_close(struct hpu_names_file *file);

/* Holds `catalogue` in place of the old one, once the disk has it. On failure nothing changes. */
int hpu_names_file_replace(struct hpu_names_file *file, struct hpu_catalogue *catalogue,
                           struct hpu_error *err);

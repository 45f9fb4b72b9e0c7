/* The daemon's catalogue, and the file `names` in the data directory that keeps it. */
#pragma once

#include "daemon/names/catalogue.h"

/* Into an empty one, which stays so if there is no such file. */
int hpu_names_read(const char *path, struct hpu_catalogue *catalogue, struct hpu_error *err);
/* Replaces the file whole, and syncs it. */
int hpu_names_write(const char *path, const struct hpu_catalogue *catalogue, struct hpu_error *err);

struct hpu_names_file {
    struct hpu_catalogue *catalogue; /* Held; never NULL once open. */
    char *path;                      /* NULL if the names live only in memory. */
    char *problem; /* Why the file could not be read. It is then never written over. */
    bool changing; /* A new catalogue is on its way to the disk. */
};

/* `data_dir` may be NULL. A file that cannot be read leaves the catalogue empty, and is logged. */
void hpu_names_file_open(struct hpu_names_file *file, const char *data_dir);
void hpu_names_file_close(struct hpu_names_file *file);

/* Writes and syncs the file. It changes nothing in `file`, so another thread may do it. */
int hpu_names_file_save(const struct hpu_names_file *file, const struct hpu_catalogue *catalogue,
                        struct hpu_error *err);
/* Holds `catalogue` in place of the old one, once the disk has it. */
void hpu_names_file_replace(struct hpu_names_file *file, struct hpu_catalogue *catalogue);

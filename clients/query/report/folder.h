/* A report's directory. A hidden file there lists what reports have written, and nothing else is
 * ever replaced. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct hpu_folder {
    const char *path;
    struct hpu_buf own; /* Names, each between line feeds. */
};

/* Makes the directory if need be. The caller closes the folder even on failure. */
int hpu_folder_open(struct hpu_folder *folder, const char *path, struct hpu_error *err);
void hpu_folder_close(struct hpu_folder *folder);

/* The caller frees it. */
char *hpu_folder_path(const struct hpu_folder *folder, const char *name);

/* Fails if something that no report wrote has that name. */
int hpu_folder_claim(struct hpu_folder *folder, const char *name, struct hpu_error *err);
/* Deletes the file if a report wrote it. A folder that is not there is not made. */
int hpu_folder_withdraw(const char *path, const char *name, struct hpu_error *err);
/* Gives up the names that no file has. */
void hpu_folder_release_unused(struct hpu_folder *folder);
int hpu_folder_save(const struct hpu_folder *folder, struct hpu_error *err);

#include "clients/query/report/folder.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "clients/common/outfile.h"

#define LIST_NAME ".hputrace-report"
#define LIST_LIMIT (64 * HPU_KIB)

enum occupant { NOTHING, PLAIN_FILE, OTHER };

char *hpu_folder_path(const struct hpu_folder *folder, const char *name)
{
    return hpu_format("%s%s%s", folder->path, strchr(folder->path, '\0')[-1] == '/' ? "" : "/",
                      name);
}

static enum occupant occupant_of(const struct hpu_folder *folder, const char *name)
{
    char *path = hpu_folder_path(folder, name);
    struct stat file;
    const bool exists = lstat(path, &file) == 0;

    hpu_free(path);
    return !exists ? NOTHING : S_ISREG(file.st_mode) ? PLAIN_FILE : OTHER;
}

int hpu_folder_open(struct hpu_folder *folder, const char *path, struct hpu_error *err)
{
    *folder = (struct hpu_folder){.path = path};
    hpu_buf_puts(&folder->own, "\n");
    if (hpu_file_make_directories(path, 0777) < 0)
        return hpu_fail_errno(err, "cannot make the directory %s", path);

    const enum occupant occupant = occupant_of(folder, LIST_NAME);
    char *list = hpu_folder_path(folder, LIST_NAME);
    int status = occupant == OTHER ? hpu_fail(err, "%s is not a plain file", list) : 0;

    if (occupant == PLAIN_FILE)
        status = hpu_file_read(list, LIST_LIMIT, &folder->own, err);
    hpu_free(list);
    hpu_folder_release_unused(folder);
    return status;
}

void hpu_folder_close(struct hpu_folder *folder)
{
    hpu_buf_fini(&folder->own);
}

static bool is_own(struct hpu_folder *folder, const char *name)
{
    char *line = hpu_format("\n%s\n", name);
    const bool own = strstr(hpu_buf_text(&folder->own), line);

    hpu_free(line);
    return own;
}

int hpu_folder_withdraw(const char *path, const char *name, struct hpu_error *err)
{
    struct hpu_folder folder = {.path = path};

    if (occupant_of(&folder, name) != PLAIN_FILE)
        return 0;

    char *file = hpu_folder_path(&folder, name);
    int status = hpu_folder_open(&folder, path, err);

    if (status == 0 && is_own(&folder, name) && unlink(file) < 0)
        status = hpu_fail_errno(err, "cannot remove the earlier %s", file);
    hpu_folder_close(&folder);
    hpu_free(file);
    return status;
}

int hpu_folder_claim(struct hpu_folder *folder, const char *name, struct hpu_error *err)
{
    if (is_own(folder, name))
        return 0;
    if (occupant_of(folder, name) != NOTHING)
        return hpu_fail(err, "it exists and no report wrote it, so it is left alone");
    hpu_buf_printf(&folder->own, "%s\n", name);
    return 0;
}

void hpu_folder_release_unused(struct hpu_folder *folder)
{
    char *names = hpu_strdup(hpu_buf_text(&folder->own)), *rest;

    folder->own.size = 1;
    for (char *name = strtok_r(names, "\r\n", &rest); name; name = strtok_r(NULL, "\r\n", &rest))
        if (occupant_of(folder, name) == PLAIN_FILE)
            hpu_buf_printf(&folder->own, "%s\n", name);
    hpu_free(names);
}

int hpu_folder_save(const struct hpu_folder *folder, struct hpu_error *err)
{
    char *path = hpu_folder_path(folder, LIST_NAME);
    struct hpu_outfile file;
    int status = hpu_outfile_open(&file, path, err);

    hpu_buf_append(&file.out, folder->own.data + 1, folder->own.size - 1);
    if (status == 0)
        status = hpu_outfile_commit(&file, err);
    hpu_outfile_close(&file);
    hpu_free(path);
    return status;
}

#include "clients/query/cli/boards.h"

#include <dirent.h>
#include <sys/stat.h>

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

void hpu_list_boards(struct hpu_list *files, struct hpu_buf *storage)
{
    struct dirent **entries;
    const int count =
        files->count == 1 ? scandir(files->items[0], &entries, is_visible, versionsort) : -1;
    size_t starts[HPU_LIST_LIMIT], found = 0;

    if (count < 0)
        return; /* The feed says what is wrong with it, if anything is. */
    for (int i = 0; i < count; i++) {
        const size_t start = storage->size;
        struct stat status;

        hpu_buf_printf(storage, "%s/%s", files->items[0], entries[i]->d_name);
        hpu_buf_append(storage, "", 1);
        if (found < HPU_LIST_LIMIT && stat((char *)storage->data + start, &status) == 0 &&
            S_ISREG(status.st_mode))
            starts[found++] = start;
        hpu_free(entries[i]);
    }
    hpu_free(entries);
    for (size_t i = 0; i < found; i++)
        files->items[i] = (char *)storage->data + starts[i];
    files->count = HPU_MAX(found, 1);
}

/* Directories as inputs: the table of their kinds, and the plain one, a set of trace files. */
#include "clients/feed/listing.h"

/* Feeds the files in order. One that is no trace is passed over with a note. */
static int read_files(const struct hpu_feed *feed, const char *path,
                      const struct hpu_listing *listing, struct hpu_error *err)
{
    struct hpu_input input = {.feed = feed, .path = path};

    for (size_t i = 0; i < listing->count; i++) {
        if (hpu_feed_file(feed, listing->entries[i].path, err) == 0)
            input.begun = true;
        else if (err->fault == HPU_FAULT_NOT_FOUND)
            hpu_input_note(&input, "skipped-file", 1, HPU_NONE, "passed over %s", err->message);
        else
            return -1;
    }
    if (!input.begun)
        return hpu_fail_as(err, HPU_FAULT_NOT_FOUND,
                           "%s: no trace in this directory (those below it are not searched)",
                           path);
    return hpu_input_send_notes(&input, err);
}

static int read_plain(const struct hpu_feed *feed, const char *path, struct hpu_error *err)
{
    struct hpu_listing listing = {0};

    if (hpu_listing_read(&listing, path, err) < 0)
        return -1;
    hpu_listing_sort(&listing);

    int result = read_files(feed, path, &listing, err);
    hpu_listing_fini(&listing);
    return result;
}

extern const struct hpu_directory_reader hpu_ascend_directory;
static const struct hpu_directory_reader plain_directory = {NULL, read_plain};

/* The first to detect a directory reads it; the last takes any. */
static const struct hpu_directory_reader *const readers[] = {
    &hpu_ascend_directory,
    &plain_directory,
};

int hpu_feed_path(const struct hpu_feed *feed, const char *path, struct hpu_error *err)
{
    const struct hpu_directory_reader *const *reader = readers;
    struct stat status;

    if (strcmp(path, "-") == 0 || stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
        return hpu_feed_file(feed, path, err);
    while (reader + 1 < readers + HPU_COUNT(readers) && !(*reader)->detect(path))
        reader++;
    return (*reader)->read(feed, path, err);
}

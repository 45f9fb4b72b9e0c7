/* Directories as inputs. One that holds no profile with a timeline is a plain set of traces. */
#include "clients/feed/listing.h"
#include "clients/feed/profiles/folder/folder.h"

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
        return hpu_fail_as(
            err, HPU_FAULT_NOT_FOUND,
            "%s: no trace in this directory (below it, only profilers' own are searched)", path);
    return hpu_input_send_notes(&input, err);
}

static int by_name(const void *left, const void *right)
{
    const struct hpu_listed_file *a = left, *b = right;

    return hpu_text_compare_natural(hpu_text_of(a->path), hpu_text_of(b->path));
}

/* Programs that lie beside traces are left out, or the model's times would mix with a board's. */
static int read_plain(const struct hpu_feed *feed, const char *path, struct hpu_error *err)
{
    struct hpu_listing listing = {0};

    if (hpu_listing_read(&listing, path, err) < 0)
        return -1;
    hpu_listing_sort(&listing);

    int result = read_files(feed, path, &listing, err);
    if (result < 0 && err->fault == HPU_FAULT_NOT_FOUND && listing.count > 0) {
        struct hpu_feed of_programs = *feed;

        of_programs.with_programs = true;
        qsort(listing.entries, listing.count, sizeof *listing.entries, by_name);
        result = read_files(&of_programs, path, &listing, err);
    }
    hpu_listing_fini(&listing);
    return result;
}

int hpu_feed_path(const struct hpu_feed *feed, const char *path, struct hpu_error *err)
{
    struct hpu_feed of_file = *feed;
    struct stat status;

    of_file.with_programs = true;
    if (strcmp(path, "-") == 0 || stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
        return hpu_feed_file(&of_file, path, err);

    const int found = hpu_folder_read(feed, path, err);
    return found ? HPU_MIN(found, 0) : read_plain(feed, path, err);
}

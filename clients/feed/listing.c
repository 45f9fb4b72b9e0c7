#include "clients/feed/listing.h"

#include <dirent.h>

#include "base/sort.h"

void hpu_listing_add(struct hpu_listing *listing, const char *path, const struct stat *status)
{
    HPU_APPEND(listing->entries, listing->count, listing->capacity,
               (struct hpu_listed_file){hpu_strdup(path), *status, HPU_NONE});
}

static bool is_passed_over(const char *name)
{
    const char *extension = strrchr(name, '.');

    return name[0] == '.' || (extension && strcmp(extension, ".rpt") == 0);
}

/* The number of one of the daemon's segments; HPU_NONE for any other file. */
static uint64_t segment_number(const char *path)
{
    const char *name = basename(path);
    const size_t digits = strspn(name, "0123456789");

    return digits >= 10 && strcmp(name + digits, ".hpuc") == 0 ? strtoull(name, NULL, 10)
                                                               : HPU_NONE;
}

static bool is_beside_segments(const char *path)
{
    static const char *const endings[] = {"/bookmark", "/draft", ".hpus",
                                          ".hpuh",     ".hpuo",  ".hpuc.corrupt"};

    for (size_t i = 0; i < HPU_COUNT(endings); i++)
        if (strlen(path) >= strlen(endings[i]) &&
            strcmp(path + strlen(path) - strlen(endings[i]), endings[i]) == 0)
            return true;
    return false;
}

/* In a stream's directory, the files beside the segments hold no further records. */
static void keep_to_segments(struct hpu_listing *listing, size_t first)
{
    bool has_segment = false;
    size_t kept = first;

    for (size_t i = first; i < listing->count; i++)
        has_segment |= segment_number(listing->entries[i].path) != HPU_NONE;
    for (size_t i = first; i < listing->count; i++) {
        if (has_segment && is_beside_segments(listing->entries[i].path))
            hpu_free(listing->entries[i].path);
        else
            listing->entries[kept++] = listing->entries[i];
    }
    listing->count = kept;
}

int hpu_listing_read(struct hpu_listing *listing, const char *directory, struct hpu_error *err)
{
    DIR *stream = opendir(directory);

    if (!stream)
        return hpu_fail_errno(err, "%s", directory);

    const size_t first = listing->count;
    const char *slash = directory[strlen(directory) - 1] == '/' ? "" : "/";
    for (struct dirent *entry; (entry = readdir(stream));) {
        char *path = hpu_format("%s%s%s", directory, slash, entry->d_name);
        struct stat status;

        if (!is_passed_over(entry->d_name) && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            hpu_listing_add(listing, path, &status);
        hpu_free(path);
    }
    closedir(stream);
    keep_to_segments(listing, first);
    return 0;
}

/* A sink that stops the reader as soon as it knows the first time. */
struct probe {
    struct hpu_sink sink;
    uint64_t time;
};

static int probe_begin(struct hpu_sink *sink, const struct hpu_target *target,
                       struct hpu_error *err)
{
    (void)sink;
    return target->clocked ? 0 : hpu_fail(err, "it has no clock");
}

static int probe_records(struct hpu_sink *sink, const void *records, size_t count,
                         struct hpu_error *err)
{
    struct probe *probe = HPU_OWNER(sink, struct probe, sink);

    (void)count;
    if (probe->time == HPU_NONE)
        probe->time = ((const struct hpu_event *)records)->time;
    return hpu_fail(err, "that is enough");
}

static uint64_t first_time(const char *path)
{
    struct probe probe = {.sink = {.begin = probe_begin, .records = probe_records},
                          .time = HPU_NONE};
    struct hpu_error ignored;

    hpu_feed_file(&(struct hpu_feed){.sink = &probe.sink}, path, &ignored);
    return probe.time;
}

int hpu_compare_times(struct timespec a, struct timespec b)
{
    if (a.tv_sec != b.tv_sec)
        return a.tv_sec < b.tv_sec ? -1 : 1;
    return HPU_ORDER(a.tv_nsec, b.tv_nsec);
}

static int compare_entries(const void *left, const void *right)
{
    const struct hpu_listed_file *a = left, *b = right;
    int order = hpu_compare_times(a->status.st_mtim, b->status.st_mtim);

    if (a->first_time != b->first_time)
        return a->first_time < b->first_time ? -1 : 1;
    return order ? order : hpu_text_compare_natural(hpu_text_of(a->path), hpu_text_of(b->path));
}

void hpu_listing_sort(struct hpu_listing *listing)
{
    if (listing->count < 2)
        return;

    /* A stream's counter starts again at each reset, so its segments go by their numbers. */
    bool segments = true;
    for (size_t i = 0; i < listing->count; i++)
        segments &= segment_number(listing->entries[i].path) != HPU_NONE;
    for (size_t i = 0; i < listing->count; i++)
        listing->entries[i].first_time =
            (segments ? segment_number : first_time)(listing->entries[i].path);
    qsort(listing->entries, listing->count, sizeof *listing->entries, compare_entries);
}

void hpu_listing_fini(struct hpu_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        hpu_free(listing->entries[i].path);
    hpu_free(listing->entries);
    *listing = (struct hpu_listing){0};
}

/* The traces in a directory, oldest first. */
#pragma once

#include <sys/stat.h>

#include "clients/feed/reader.h"

struct hpu_listed_file {
    char *path;
    struct stat status;
    uint64_t first_time; /* Set by hpu_listing_sort: of a simulator's trace, else HPU_NONE. */
};

/* All zeros is an empty one. */
struct hpu_listing {
    struct hpu_listed_file *entries;
    size_t count, capacity;
};

/* Adds the regular files, but for hidden ones and the mockup's reports. */
int hpu_listing_read(struct hpu_listing *listing, const char *directory, struct hpu_error *err);
void hpu_listing_add(struct hpu_listing *listing, const char *path, const struct stat *status);

/* A simulator's traces go by their first timestamps, which run on from file to file. A board's
 * counter has no origin, so other files follow, by modification time and then by name. */
void hpu_listing_sort(struct hpu_listing *listing);
void hpu_listing_fini(struct hpu_listing *listing);

int hpu_compare_times(struct timespec a, struct timespec b);

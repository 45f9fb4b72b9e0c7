/* A folder of profiles that have a timeline. Profilers nest their exports, write one run in several
 * forms or slices, and leave a file for each rank. It takes three passes:
 *   1. search.c finds the files.
 *   2. plan.c sorts them into runs, and passes over those that would count work again.
 *   3. folder.c reads each run as one trace, and says what it did. Where the files do not tell
 *      their ranks, it first loads them all for unnamed_ranks.c. */
#pragma once

#include <sys/stat.h>

#include "clients/feed/reader.h"

enum hpu_member_kind {
    HPU_NO_TRACE,
    HPU_OTHER_TRACE,
    HPU_KERNEL_TABLE,
    HPU_TIMELINE,
    HPU_SUBFOLDER
};

/* Why a member is passed over. */
enum hpu_pass_reason {
    HPU_PASS_NOT,
    HPU_PASS_SAME_RUN,
    HPU_PASS_OLDER,
    HPU_PASS_PART,
    HPU_PASS_NOT_SEARCHED,
    HPU_PASS_NO_TRACE,
    HPU_PASS_REASONS,
};

struct hpu_member {
    char *path;       /* Owned. */
    const char *name; /* The end of that. */
    struct stat status;
    enum hpu_member_kind kind;
    uint64_t head_hash;
    struct hpu_site site; /* By its path and the files beside it. */
    bool in_export;       /* In a folder that a vendor's tool fills with one run. */
    size_t home;          /* How much of its path the other files of that run share. */

    enum hpu_pass_reason passed;
    uint32_t run; /* From 1. */
    bool of_ascend;
};

struct hpu_profile_folder {
    struct hpu_member *members;
    size_t count, capacity;
    size_t root_size;
    bool is_ascend; /* It is a profile's own, by the files in it. */
};

/* Returns 1 if it read the folder; 0 if that holds no such profile; or -1. */
int hpu_folder_read(const struct hpu_feed *feed, const char *path, struct hpu_error *err);

int hpu_folder_search(struct hpu_profile_folder *folder, const char *path, struct hpu_error *err);
/* Leaves the members in the order in which to read them, with each run's together. */
void hpu_folder_plan(struct hpu_profile_folder *folder);

/* A run that has steps or device tasks. */
struct hpu_run_extent {
    struct hpu_member *first; /* Of its files. */
    int64_t start, end;
    uint64_t process; /* A hash of its pids and its device. */
    bool on_host_clock;
    bool stated;   /* Its content gives its rank, and not just a name or a device. */
    uint32_t rank; /* As in a site. */
};

/* Runs that cover the same time are different ranks. If their ranks do not say so, it sorts the
 * runs by name, numbers those that state none, and returns true. */
bool hpu_number_ranks(struct hpu_run_extent *runs, size_t count);

static inline bool hpu_member_is_timed(const struct hpu_member *member)
{
    return member->kind == HPU_KERNEL_TABLE || member->kind == HPU_TIMELINE;
}

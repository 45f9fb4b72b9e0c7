/* What gives way when the history or the outliers outgrow their share, as docs/history.md has it.
 */
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"
#include "daemon/recorder/outliers.h"
#include "daemon/store/history_files.h"
#include "tests/support/harness.h"

SUITE(shares);

#define HOUR_NS (3600 * HPU_SECOND)
#define IOPS 200 /* In a segment. */

static struct hpu_codec codec;

static void free_archive(void *archive)
{
    hpu_archive_free(archive);
    hpu_codec_fini(&codec);
    codec = (struct hpu_codec){0};
}

static struct hpu_archive *new_archive(const char *name)
{
    mkdir(scratch(name), 0700);
    return keep(hpu_archive_new(hpu_strdup(scratch(name)), false), free_archive);
}

/* Adds a file at a grade: 0 for seconds, to 4 for days. Its IOps are of 100 kinds, and all in one
 * second, so only the step to fewer kinds makes it much smaller. No two files adjoin. */
static void add_file(struct hpu_archive *archive, uint64_t day, unsigned grade)
{
    static const uint64_t lengths_ns[] = {HPU_SECOND, 60 * HPU_SECOND, HOUR_NS, HOUR_NS,
                                          24 * HOUR_NS};
    struct hpu_digest digest = {
        .watched = &(struct hpu_watched_set){.known_from = HPU_NONE},
        .periods = {.length = lengths_ns[grade], .kind_limit = grade < 3 ? 256 : 32},
        .grade = grade};
    const uint64_t number = ++archive->last_number;
    struct hpu_error err;
    uint64_t seed = number;

    for (uint64_t i = 0; i < IOPS; i++)
        hpu_digest_add(&digest, &(struct hpu_iop_record){
                                    .iop = {.number = i, .end = hpu_random_below(&seed, 1000)},
                                    .fingerprint = hpu_mix64(i % 100),
                                    .family = HPU_NONE,
                                    .at_ns = day * 24 * HOUR_NS});
    cr_assert_eq(hpu_history_files_add(
                     archive, &codec, HPU_MIB, number,
                     (struct hpu_extent){.position = 2 * number, .end_position = 2 * number + 1},
                     &digest, &err),
                 0, "%s", err.message);
    hpu_periods_fini(&digest.periods);
}

/* As the files have them. None may have lost an IOp. */
static const char *grades_of(const struct hpu_archive *archive)
{
    struct hpu_archive *found =
        keep(hpu_archive_new(hpu_strdup(archive->directory), false), free_archive);
    const char *grades = "";

    hpu_history_files_load(found);
    cr_assert_eq(found->derived_bytes, archive->derived_bytes);
    for (size_t i = 0; i < found->history_count; i++) {
        struct hpu_history_file *file = &found->history[i];
        struct hpu_digest digest = {0};
        struct hpu_segment segment;
        struct hpu_error err;
        uint64_t iops = 0;

        cr_assert_eq(hpu_history_file_open(&segment, found->directory, file->last, file, &err), 0);
        cr_assert_eq(hpu_history_file_read(&segment, &codec, &digest, &err), 0);
        for (size_t cell = 0; cell < digest.periods.count; cell++)
            iops += hpu_iop_sums_iops(&digest.periods.cells[cell].sums);
        cr_assert_eq(iops, IOPS);
        grades = text("%s%c", grades, "smHhd"[digest.grade]);
        hpu_periods_fini(&digest.periods);
        hpu_segment_close(&segment);
    }
    return grades;
}

static const char *squeezed(struct hpu_archive *archive, uint64_t share)
{
    hpu_history_files_enforce(archive, &codec, share);
    cr_assert_leq(archive->derived_bytes, share);
    return grades_of(archive);
}

Test(shares, the_oldest_seconds_turn_to_minutes_and_those_to_hours)
{
    struct hpu_archive *archive = new_archive("a");

    for (uint64_t day = 1; day <= 6; day++)
        add_file(archive, day, 0);

    const uint64_t size = archive->derived_bytes / 6;
    cr_assert_str_eq(squeezed(archive, 16 * size * 13 / 2), "ssssss");
    cr_assert_str_eq(squeezed(archive, 16 * size * 5 / 2), "mmmmss");
    cr_assert_str_eq(squeezed(archive, 16 * size * 5 / 4), "HHHmms");
}

Test(shares, hours_lose_kinds_before_young_ones_turn_to_days)
{
    struct hpu_archive *archive = new_archive("a");

    add_file(archive, 1, 3);
    add_file(archive, 2, 2);
    add_file(archive, 3, 2);
    cr_assert_str_eq(squeezed(archive, archive->derived_bytes), "hHH");
    cr_assert_str_eq(squeezed(archive, archive->derived_bytes - 1), "hhH");
    cr_assert_str_eq(squeezed(archive, archive->derived_bytes - 1), "hhh");
    cr_assert_str_eq(squeezed(archive, archive->derived_bytes * 5 / 6), "hh");
}

Test(shares, hours_over_a_year_old_turn_to_days_first)
{
    struct hpu_archive *archive = new_archive("a");

    add_file(archive, 1, 3);
    add_file(archive, 300, 3);
    for (uint64_t day = 400; day < 403; day++)
        add_file(archive, day, 2);
    cr_assert_str_eq(squeezed(archive, archive->derived_bytes - 100), "dhhHH");
}

Test(shares, the_stream_with_most_history_gives_way)
{
    struct hpu_archive *small = new_archive("a"), *large = small->next = new_archive("b");

    add_file(small, 1, 2);
    add_file(large, 2, 2);
    add_file(large, 3, 2);
    hpu_history_files_enforce(small, &codec, small->derived_bytes + large->derived_bytes - 1);
    cr_assert_str_eq(grades_of(small), "H");
    cr_assert_str_eq(grades_of(large), "hH");
}

Test(shares, a_shortage_of_descriptors_costs_no_history)
{
    struct hpu_archive *archive = new_archive("a");
    struct rlimit limit;

    add_file(archive, 1, 2);
    add_file(archive, 2, 2);
    cr_assert_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}), 0);
    hpu_history_files_enforce(archive, &codec, archive->derived_bytes - 1);
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
    cr_assert_str_eq(grades_of(archive), "HH");
    cr_assert_str_eq(squeezed(archive, archive->derived_bytes - 1), "hH");
}

/* Each takes one byte, and is named after its span. */
static void add_outlier(struct hpu_archive *archive, uint64_t day, uint64_t span, bool stall)
{
    struct hpu_error err;

    cr_assert_eq(hpu_archive_put(archive, span, HPU_OUTLIER_SUFFIX,
                                 &(struct hpu_buf){.data = (uint8_t[]){0}, .size = 1}, 0, &err),
                 0);
    archive->outliers = hpu_grow(archive->outliers, &archive->outlier_capacity,
                                 archive->outlier_count + 1, sizeof *archive->outliers);
    archive->outliers[archive->outlier_count++] =
        (struct hpu_outlier){span, day, span, stall, .size = 1};
}

static bool has_outlier(const struct hpu_archive *archive, uint64_t span)
{
    return access(keep(hpu_numbered_path(archive->directory, span, HPU_OUTLIER_SUFFIX), free),
                  F_OK) == 0;
}

Test(shares, every_fourth_outlier_goes_before_any_third_and_a_spike_last)
{
    static const uint64_t days[][4] = {{52, 9000, 50, 51}, {13, 12, 11, 10}, {20, 21, 22, 23}};
    static const uint64_t order[] = {10, 20, 50, 11, 21, 51, 12, 22, 30, 52, 13, 23, 31, 9000};
    struct hpu_archive *archive = new_archive("a");

    for (size_t i = 0; i < 12; i++)
        add_outlier(archive, i / 4, days[i / 4][i % 4], false);
    add_outlier(archive, 2, 30, true);
    add_outlier(archive, 2, 31, true);
    for (size_t gone = 0; gone <= HPU_COUNT(order); gone++) {
        hpu_outliers_enforce(archive, HPU_COUNT(order) - gone);
        cr_assert_eq(archive->derived_bytes, HPU_COUNT(order) - gone);
        for (size_t i = 0; i < HPU_COUNT(order); i++)
            cr_assert_eq(has_outlier(archive, order[i]), i >= gone, "%" PRIu64 " after %zu",
                         order[i], gone);
    }
}

Test(shares, the_stream_with_most_outliers_gives_way)
{
    struct hpu_archive *small = new_archive("a"), *large = small->next = new_archive("b");

    add_outlier(small, 0, 1, false);
    for (uint64_t day = 0; day < 3; day++)
        add_outlier(large, day, 100 + day, false);
    hpu_outliers_enforce(small, 3);
    cr_assert(has_outlier(small, 1) && !has_outlier(large, 100));
    cr_assert_eq(large->outlier_count, 2);
}

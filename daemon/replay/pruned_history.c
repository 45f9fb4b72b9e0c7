/* The recorder replaces and joins the files while they are read. So their headers are read first,
 * newest to oldest, which gives a chain without overlaps; if a file is then found to differ from
 * its header, the whole reading starts again. The newest change most often, and are held open. */
#include "daemon/replay/pruned_history.h"

#include <inttypes.h>

#include "base/clock.h"
#include "daemon/store/history_files.h"

#define HELD_OPEN 16
#define ATTEMPTS 16

struct reading {
    struct hpu_pruned_history *pruned;
    struct hpu_scan *scan;
    struct hpu_codec codec;
    struct link {
        struct hpu_history_file file;
        struct hpu_segment segment;
    } * chain; /* The newest first. */
    size_t count;

    uint64_t last, remembered;
    uint64_t flaws, damaged, cut_ns;
    struct hpu_error damage;
};

enum { CHANGED = 1 };

static int note_failure(struct reading *reading, const struct hpu_error *why)
{
    if (why->fault == HPU_FAULT_NOT_FOUND)
        return CHANGED;
    reading->damaged++;
    reading->damage = *why;
    return 0;
}

static int find_chain(struct reading *reading, struct hpu_error *err)
{
    const char *directory = reading->scan->view->directory;
    uint64_t *numbers, before = UINT64_MAX;
    size_t count;
    int result = hpu_list_numbered(directory, HPU_HISTORY_SUFFIX, &numbers, &count, err);

    reading->chain = hpu_alloc(count + 1, sizeof *reading->chain);
    reading->last = count > 0 ? numbers[count - 1] : 0;
    while (result == 0 && count-- > 0) {
        struct link *link = &reading->chain[reading->count];

        if (numbers[count] >= before)
            continue;
        if (hpu_history_file_open(&link->segment, directory, numbers[count], &link->file, err) <
            0) {
            result = note_failure(reading, err);
            continue;
        }
        before = link->file.first;
        if (++reading->count > HELD_OPEN)
            hpu_segment_close(&link->segment);
    }
    hpu_free(numbers);
    return result;
}

/* A cell of version 1 has no clock, and is taken to have the first that the stream knows of. */
static double ratio_of(const struct hpu_scan *scan, const struct hpu_cell *cell)
{
    const struct hpu_earlier_clocks *earlier = &scan->view->analysis->earlier;
    const double first_mhz = earlier->count > 0 ? earlier->all->mhz : 0;

    return hpu_query_ratio(scan->query, scan->view,
                           cell->clock_hz ? (double)cell->clock_hz / 1e6 : first_mhz);
}

static void pass_on(struct reading *reading, const struct hpu_periods *periods)
{
    const uint64_t since_ns = reading->scan->range.since_wall_ns;
    const uint64_t until_ns = reading->scan->range.until_wall_ns, length_ns = periods->length;

    reading->pruned->blurred += periods->blurred;
    for (size_t i = 0; i < periods->count; i++) {
        const struct hpu_cell *cell = &periods->cells[i];
        const uint64_t middle_ns = cell->start + length_ns / 2, end_ns = cell->start + length_ns;

        if ((cell->start < since_ns && since_ns < end_ns) ||
            (cell->start < until_ns && until_ns < end_ns - 1))
            reading->cut_ns = HPU_MAX(reading->cut_ns, length_ns);
        if (reading->pruned->with_cut ? end_ns <= since_ns || cell->start > until_ns
                                      : middle_ns < since_ns || middle_ns > until_ns)
            continue;

        reading->scan->pruned_batchless |= hpu_iop_sums_is_batchless(&cell->sums);

        struct hpu_iop_kind kind = hpu_periods_kind(periods, cell);
        kind.label = hpu_view_label(reading->scan->view, kind);

        const double ratio = ratio_of(reading->scan, cell);
        struct hpu_iop_sums sums =
            ratio == 1 ? cell->sums : hpu_iop_sums_retimed(&cell->sums, ratio);
        reading->pruned->cell(
            reading->pruned->context,
            &(struct hpu_pruned_cell){
                .start_ns = cell->start, .length_ns = length_ns, .kind = kind, .sums = &sums});
        if (ratio != 1)
            hpu_histogram_fini(&sums.spans);
    }
}

static bool is_within_range(const struct reading *reading, const struct hpu_history_file *file)
{
    const struct hpu_range *range = &reading->scan->range;

    return file->extent.wall_ns <= file->extent.end_wall_ns &&
           file->extent.wall_ns >= range->since_wall_ns &&
           file->extent.end_wall_ns <= range->until_wall_ns;
}

/* Returns false, having passed on nothing, if days will not do. Retiming rounds each period. */
static bool pass_on_days(struct reading *reading, struct link *link)
{
    struct hpu_pruned_history *pruned = reading->pruned;
    const struct hpu_extent *extent = &link->file.extent;
    struct hpu_digest days = {0};
    bool serve = pruned->takes_days && is_within_range(reading, &link->file) &&
                 pruned->takes_days(pruned->context, extent->wall_ns, extent->end_wall_ns + 1) &&
                 hpu_history_file_read_days(&link->segment, &reading->codec, &days);

    for (size_t i = 0; serve && i < days.periods.count; i++)
        serve = ratio_of(reading->scan, &days.periods.cells[i]) == 1;
    for (size_t i = 0; serve && i < days.periods.count; i++) {
        const struct hpu_cell *cell = &days.periods.cells[i];
        struct hpu_pruned_cell day = {.start_ns = cell->start,
                                      .length_ns = HPU_DAY_NS,
                                      .kind = hpu_periods_kind(&days.periods, cell),
                                      .sums = &cell->sums,
                                      .by_day = true};

        day.kind.label = hpu_view_label(reading->scan->view, day.kind);
        pruned->cell(pruned->context, &day);
    }
    if (serve) {
        pruned->blurred += days.periods.blurred;
        reading->flaws += days.flaws;
        reading->scan->pruned_batchless |= days.batchless;
    }
    hpu_periods_fini(&days.periods);
    return serve;
}

static int read_link(struct reading *reading, struct link *link, struct hpu_error *err)
{
    const struct hpu_range *range = &reading->scan->range;
    const struct hpu_extent *extent = &link->file.extent;
    struct hpu_history_file now = link->file;
    struct hpu_digest digest = {0};

    reading->remembered += extent->end_position - extent->position;
    if (extent->end_wall_ns < range->since_wall_ns || extent->wall_ns > range->until_wall_ns)
        return 0;
    if (!link->segment.path && hpu_history_file_open(&link->segment, reading->scan->view->directory,
                                                     now.last, &now, err) < 0)
        return note_failure(reading, err);
    if (now.first != link->file.first || now.grade != link->file.grade)
        return CHANGED;
    if (pass_on_days(reading, link))
        return hpu_answer_check(&reading->scan->query->answer, err);
    if (hpu_history_file_read(&link->segment, &reading->codec, &digest, err) < 0)
        note_failure(reading, err);
    else
        pass_on(reading, &digest.periods);
    reading->flaws += digest.flaws;
    hpu_periods_fini(&digest.periods);
    return hpu_answer_check(&reading->scan->query->answer, err);
}

static int read_all(struct reading *reading, struct hpu_error *err)
{
    const struct hpu_pruned_history *pruned = reading->pruned;
    int result = find_chain(reading, err);

    for (size_t i = 0; result == 0 && pruned->foresee && i < reading->count; i++) {
        const struct hpu_history_file *file = &reading->chain[i].file;

        if (is_within_range(reading, file))
            pruned->foresee(pruned->context, file->extent.wall_ns,
                            file->extent.end_wall_ns + 1 - hpu_history_file_period_ns(file));
    }
    for (size_t i = reading->count; i-- > 0;) {
        if (result == 0)
            result = read_link(reading, &reading->chain[i], err);
        hpu_segment_close(&reading->chain[i].segment);
    }
    hpu_free(reading->chain);
    hpu_codec_fini(&reading->codec);
    return result;
}

static void warn(const struct reading *reading, struct hpu_answer *answer)
{
    hpu_answer_warn(answer, "damaged-history", reading->damaged,
                    "a part of the history of pruned time is left out: %s",
                    reading->damage.message);
    hpu_answer_warn(answer, "damaged-history", reading->damaged ? 0 : reading->flaws,
                    "the capture lacked records when it was pruned, and so does its history");
    hpu_answer_warn(
        answer, "coarse-range", reading->cut_ns > 0,
        "the range ends in pruned time that is kept in periods of %" PRIu64 " s; each counts %s",
        reading->cut_ns / HPU_SECOND,
        reading->pruned->with_cut ? "by its share of the time" : "whole if its middle is in range");
}

static void restart(struct hpu_pruned_history *pruned)
{
    pruned->blurred = 0;
    pruned->restart(pruned->context);
}

int hpu_pruned_history_read(struct hpu_pruned_history *pruned, struct hpu_scan *scan,
                            struct hpu_error *err)
{
    const struct hpu_range *range = &scan->range;

    pruned->last = HPU_NONE;
    if (!hpu_scan_can_use_summaries(scan) || range->since_time > 0 ||
        (range->until_time & range->until_record) != HPU_NONE || scan->view->end.segment == 0)
        return 0;
    for (unsigned attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct reading reading = {.pruned = pruned, .scan = scan};
        int result = read_all(&reading, err);

        if (result == 0) {
            scan->done = (struct hpu_place){reading.last + 1, 0};
            pruned->last = reading.last;
            scan->remembered = reading.remembered;
            scan->with_pruned = reading.last > 0;
            warn(&reading, &scan->query->answer);
        }
        if (result != CHANGED)
            return result;
        restart(pruned);
    }
    return hpu_fail_as(err, HPU_FAULT_BUSY,
                       "retention is changing the history faster than it can be read; ask again");
}

bool hpu_pruned_history_was_overtaken(struct hpu_pruned_history *pruned,
                                      const struct hpu_scan *scan)
{
    struct hpu_error ignored;
    uint64_t *numbers = NULL;
    size_t count = 0;

    if (pruned->last != HPU_NONE && (scan->flaws > 0 || scan->forgotten > 0))
        hpu_list_numbered(scan->view->directory, HPU_HISTORY_SUFFIX, &numbers, &count, &ignored);

    const bool overtaken = count > 0 && numbers[count - 1] > pruned->last;
    hpu_free(numbers);
    if (overtaken)
        restart(pruned);
    return overtaken;
}

void hpu_pruned_history_warn_of_kinds(const struct hpu_pruned_history *pruned,
                                      struct hpu_answer *answer)
{
    hpu_answer_warn(answer, "blurred-history", pruned->blurred,
                    "pruned time had too many kinds of IOp: up to %" PRIu64
                    " IOps have lost their fingerprint, and some perhaps their label",
                    pruned->blurred);
}

#include "tests/support/year.h"

#include <glob.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/random.h"
#include "tests/support/feeding.h"
#include "tests/support/peer.h"

#define NEW_YEAR_NS (UINT64_C(1735689600) * HPU_SECOND)
#define HOURS 8760
#define MONTH (HOURS / 12)
#define HOUR_CYCLES (UINT64_C(3600) * 400000000)
#define SLOW_HOUR (11 * 24 + 3)
#define DELAY_CYCLES 400000000

static int64_t bytes_on_disk(void)
{
    int64_t bytes = 0;
    struct stat status;
    glob_t found;

    cr_assert_eq(glob(scratch("data/streams/*/*"), 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        bytes += stat(found.gl_pathv[i], &status) == 0 ? status.st_size : 0;
    globfree(&found);
    return bytes;
}

/* In the slow hour, the first batch takes a second too long. */
static void send_hour(struct hputrace *writer, struct events work, struct hputrace_event *out,
                      uint64_t hour)
{
    uint64_t shift = hour * HOUR_CYCLES, seed = hour;
    bool delayed = hour != SLOW_HOUR;

    hputrace_clock(writer, shift, NEW_YEAR_NS + hour * 3600 * HPU_SECOND, 0);
    memcpy(out, work.at, work.count * sizeof *out);
    for (size_t i = 0; i < work.count; i++) {
        if (!delayed && out[i].kind == HPU_RETIRE && hpu_insn_unit(out[i].word) == HPU_UNIT_PBS) {
            shift += DELAY_CYCLES;
            delayed = true;
        }
        out[i].time += shift +=
            hpu_random(&seed) % 64; /* Or the hours would compress to nothing. */
    }
    cr_assert_eq(hputrace_events(writer, out, work.count), 0, "%s", hputrace_error(writer));
}

static const char *explained(const char *iop)
{
    return RUN_OK("hputrace-query", "explain", "--iop", iop, "--details", "--format", "json")->out;
}

/* Long steps are read from sums by day, and short ones from the periods themselves. */
static void assert_days_add_up(yajl_val hours)
{
    const char *const since = "--since=2025-02-03T04:00:00Z",
                      *until = "--until=2025-11-01T07:00:00Z";
    yajl_val days = QUERY("history", "--step", "24h"), part = QUERY("history", since, until);
    yajl_val part_in_hours = QUERY("history", since, until, "--step", "1h");

    cr_assert_eq(row_count(days), HOURS / 24);
    for (size_t day = 0; day < HOURS / 24; day++) {
        int64_t lost = 0, longest = 0;

        for (size_t hour = 24 * day; hour < 24 * day + 24; hour++) {
            const int64_t span = cell_int(hours, hour, "span_max");

            lost += cell_int(hours, hour, "timeout_lost");
            longest = HPU_MAX(longest, span);
        }
        cr_assert(cell_int(days, day, "timeout_lost") == lost &&
                      cell_int(days, day, "span_max") == longest,
                  "day %zu", day);
    }
    for (const char *const *name = ARGS("iops", "pbs", "busy", "span_p50", "span_p99", "slowest");
         *name; name++) {
        assert_same(scalar_text(member(member(days, "totals"), *name)),
                    scalar_text(member(member(hours, "totals"), *name)));
        assert_same(scalar_text(member(member(part, "totals"), *name)),
                    scalar_text(member(member(part_in_hours, "totals"), *name)));
    }
    cr_assert_eq(total_int(QUERY("iops", "--by", "label"), "count"), total_int(hours, "iops"));
    cr_assert_eq(total_int(QUERY("throughput"), "iops"), total_int(hours, "iops"));
}

void live_a_year(uint64_t retain_mib, const char *workload, uint64_t iops)
{
    const struct process *daemon = DAEMON("--retain-size", text("%" PRIu64 "MiB", retain_mib));
    const char *slow = text("%" PRIu64, SLOW_HOUR * iops), *explanation = NULL;
    struct hputrace *writer = open_writer("board");
    int64_t most_bytes = 0, autumn_kib = 0;

    const struct events work = model_events(hpu_model_defaults(), workload, 8, iops);
    struct hputrace_event *out = keep(hpu_alloc(work.count, sizeof *out), free);
    for (uint64_t hour = 0; hour < HOURS; hour++) {
        send_hour(writer, work, out, hour);
        if (hour == SLOW_HOUR + 1 || (hour + 1) % MONTH == 0)
            cr_assert_eq(hputrace_flush(writer), 0);
        if (hour == SLOW_HOUR + 1)
            explanation = explained(slow);
        if ((hour + 1) % MONTH == 0) {
            const int64_t bytes = bytes_on_disk();

            most_bytes = HPU_MAX(most_bytes, bytes);
        }
        if (hour + 1 == 9 * MONTH)
            autumn_kib = process_status(daemon, "VmRSS");
    }

    const int64_t winter_kib = process_status(daemon, "VmRSS");
    cr_log_info("at most %" PRId64 " bytes on disk; %" PRId64
                " KiB in memory after September, and %" PRId64 " after December",
                most_bytes, autumn_kib, winter_kib);
    cr_assert_leq(most_bytes, (int64_t)(retain_mib * HPU_MIB * 17 / 16));
#ifndef __SANITIZE_ADDRESS__ /* That keeps what is freed. */
    cr_assert_leq(winter_kib, autumn_kib + 4096);
#endif
    cr_assert_eq(row_count(QUERY("iops", "--until", "2025-02-01T00:00:00Z")), 0,
                 "January is stored");

    yajl_val hours = QUERY("history", "--step", "1h"), fitted = QUERY("history");
    cr_assert_eq(row_count(hours), HOURS);
    for (size_t hour = 0; hour < HOURS; hour++)
        cr_assert_eq(cell_int(hours, hour, "iops"), (int64_t)iops, "hour %zu", hour);
    assert_same(warning_codes(hours), "");
    assert_same(scalar_text(cell(hours, SLOW_HOUR, "time")), "2025-01-12T03:00:00.000000Z");
    cr_assert_gt(cell_int(hours, SLOW_HOUR, "span_max"), DELAY_CYCLES);
    cr_assert(row_count(fitted) >= 52 && row_count(fitted) <= 54, "a year is shown in weeks");
    assert_same(scalar_text(member(member(fitted, "totals"), "slowest")), slow);
    assert_same(explained(slow), explanation);
    assert_days_add_up(hours);
}

/* libhputrace in a host whose allocations fail. The host is tests/faults/memory.c. */
#include "base/file.h"
#include "tests/support/peer.h"

SUITE(library_memory);

#define SPANS 3001

/* Returns the spans that were dropped in all. */
static int64_t fail_each_allocation(const char *count, const char *never_wait)
{
    const char *host = keep(hpu_file_sibling("starved-host"), free);
    int64_t dropped = 0;
    unsigned nth = 0;

    DAEMON("--no-record");
    for (bool reached = true; reached; nth++) {
        const char *stream = text("s%u", nth);
        const char *out = RUN_OK(host, stream, text("%u", nth), count, never_wait)->out;

        reached = *out != '0';
        if (reached && strstr(out, "unopened"))
            continue;
        assert_contains(out, " closed");

        const int64_t lost = stream_count(stream, "lost");
        cr_assert_eq(stream_count(stream, "events") + lost, SPANS, "at allocation %u", nth);
        cr_assert_eq(warning_count(QUERY("summary", "--stream", stream), "unbalanced"), 0);
        dropped += lost;
    }
    cr_assert_gt(nth, 15);
    return dropped;
}

Test(library_memory, every_span_is_sent_or_counted_whichever_allocation_fails)
{
    cr_assert_gt(fail_each_allocation("1", "1"), 0);
}

Test(library_memory, so_it_is_in_a_host_that_waits_for_the_daemon)
{
    fail_each_allocation("1", "0");
}

Test(library_memory, so_it_is_when_memory_stays_short)
{
    cr_assert_geq(fail_each_allocation("1000000000", "1"), SPANS);
}

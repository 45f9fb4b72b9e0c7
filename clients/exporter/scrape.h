/* Everything that one scrape asks the daemon. Nothing is kept from one scrape to the next, so no
 * figure outlives the daemon that gave it. */
#pragma once

#include "clients/common/result.h"

enum hpu_scrape_grouping { HPU_SCRAPE_BY_UNIT, HPU_SCRAPE_BY_SIZE, HPU_SCRAPE_GROUPINGS };

struct hpu_scrape_settings {
    const char *socket; /* NULL for the default one. */
    uint64_t timeout_ns;
    uint64_t stream_limit;
};

struct hpu_scraped_stream {
    const struct hpu_table *table; /* The answer to `streams`, */
    size_t row;                    /* and this one's place in it. */
    /* The latencies of each clock that it has had. Retimed to one, they would be rounded anew at
     * each change, and a counter could fall. */
    struct hpu_scraped_clock {
        struct hpu_result latency[HPU_SCRAPE_GROUPINGS], histogram[HPU_SCRAPE_GROUPINGS];
    } * clocks;
    size_t clock_count;
    struct hpu_result activity; /* Without a table for a stream of spans. */
};

struct hpu_scrape {
    struct hpu_result status, listing;
    struct hpu_scraped_stream *streams; /* Past the limit: open ones first, then the freshest. */
    size_t count;
};

/* The caller finishes `scrape` even on failure. */
int hpu_scrape_take(struct hpu_scrape *scrape, const struct hpu_scrape_settings *settings,
                    struct hpu_error *err);
void hpu_scrape_fini(struct hpu_scrape *scrape);

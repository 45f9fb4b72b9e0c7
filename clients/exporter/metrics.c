#include "clients/exporter/metrics.h"

#include <inttypes.h>
#include <stdio.h>

/* Batch sizes from here up share one label, which keeps the number of series bounded. */
#define POOLED_SIZE 33
#define GROUP_LIMIT 40
#define COARSE_LIMIT 10
#define BOUND_LIMIT 160

struct metric {
    const char *name; /* After "hputrace_". It is a counter if it ends in "_total". */
    const char *source;
    double factor; /* To base units; 0 for none. */
    const char *help;
};

struct histogram {
    const char *name, *help;
    const char *label, *key;
    /* Bounds in seconds, ascending, up to a 0. Fine ones join the last below to the first above. */
    double below[COARSE_LIMIT], above[COARSE_LIMIT];
};

/* One stream's rows of `latency` and `histogram`, added up under each value of a label. */
struct groups {
    double bounds[BOUND_LIMIT]; /* 0 ends them. */
    struct group {
        char label[24];
        uint64_t buckets[BOUND_LIMIT]; /* Not cumulative; the one after the bounds is +Inf. */
        uint64_t causes[3];
        double seconds;
    } items[GROUP_LIMIT];
    size_t count;
};

static const struct metric daemon_metrics[] = {
    {"uptime_seconds", "uptime", 1e-9, "Time since the daemon started."},
    {"recording_enabled", "recording", 0, "0 if the daemon runs with --no-record."},
    {"store_size_bytes", "stored_bytes", 0, "Size of all captures."},
    {"store_limit_bytes", "retain_size", 0, "Size above which the oldest events are dropped."},
    {"connections", "connections", 0, "Clients connected to the daemon."},
    {"history_queries", "queries", 0, "Queries that are reading captures."},
    {"streams", "streams", 0, "Streams that the daemon holds."},
};

static const struct metric stream_metrics[] = {
    {"events_total", "events", 0, "Events or spans received."},
    {"lost_events_total", "lost", 0, "Events that a producer reported as lost."},
    {"unmatched_events_total", "unmatched", 0, "Events without their partner."},
    {"instructions_total", "instructions", 0, "Instructions retired."},
    {"iops_total", "iops", 0, "IOps seen."},
    {"pbs_total", "pbs", 0, "PBS retired."},
    {"stream_data_age_seconds", "age", 1e-9, "Time since the newest data arrived."},
    {"stream_recording", "recording", 0, "1 if new events reach the disk."},
    {"stream_is_board", "board", 0, "1 if its latest writer follows a board."},
    {"stream_unrecorded_events", "unrecorded", 0, "Events that were analysed but are not on disk."},
    {"stream_size_bytes", "stored_bytes", 0, "Size of the stream's capture."},
    {"stream_clock_hertz", "freq_mhz", 1e6, "The clock by which cycles become seconds."},
    {"stream_batch_capacity", "batch_capacity", 0, "PBS in a full batch."},
};

static const struct metric activity_metrics[] = {
    {"busy_seconds_total", "busy", 1e-9, "Time in which some IOp was open."},
    {"timeout_lost_seconds_total", "timeout_lost", 1e-9,
     "Time for which a batch was ready and waited for the timer."},
    {.name = "waiting_seconds_total",
     .source = "waiting",
     .factor = 1e-9,
     .help = "Time for which the PBS unit waited for loads or arithmetic."},
    {.name = "empty_seconds_total",
     .source = "empty",
     .factor = 1e-9,
     .help = "Time for which a batch ran, times the share of its places that were empty."},
    {.name = "useful_seconds_total",
     .source = "useful",
     .factor = 1e-9,
     .help = "Time for which a batch ran, times the share of its places that were used."},
    {.name = "unknown_seconds_total",
     .source = "unknown",
     .factor = 1e-9,
     .help = "Busy time in which no batch's start is known, as in IPIP."},
};

static const struct histogram histograms[HPU_SCRAPE_GROUPINGS] = {
    {"instruction_latency_seconds",
     "From an instruction's Issue to its Retire.",
     "unit",
     "unit",
     {1e-7, 2.5e-7, 5e-7},
     {1e-2, 2.5e-2, 0.1}},
    {"batch_latency_seconds",
     "From the end of the previous PBS batch to the end of this one.",
     "size",
     "batch_size",
     {5e-5, 1e-4, 2.5e-4, 5e-4},
     {1e-2, 0.1}},
};

/* A decade's fine bounds, in hundredths. A quantile may be put anywhere in its bucket, and the
 * daemon's own buckets add 1.6%, so steps of at most 8% keep its error under 10%. Queries name
 * bounds, so none may ever go. */
static const unsigned decade[] = {100, 108, 116, 125, 133, 141, 150, 162, 174, 186, 200,
                                  216, 232, 250, 266, 282, 300, 324, 348, 375, 404, 434,
                                  466, 500, 535, 570, 610, 655, 700, 750, 805, 865, 930};

static const char *const causes[] = {"full", "flush", "timeout"};
static const char *const states[] = {"running", "idle", "stalled", "feed-lost", "closed"};

static void put_family(struct hpu_buf *out, const char *name, const char *type, const char *help)
{
    hpu_buf_printf(out, "# HELP hputrace_%s %s\n# TYPE hputrace_%s %s\n", name, help, name, type);
}

static void put_metric_family(struct hpu_buf *out, const struct metric *metric)
{
    put_family(out, metric->name, strstr(metric->name, "_total") ? "counter" : "gauge",
               metric->help);
}

/* Control characters are spelt out first, as on a terminal. */
static void put_label(struct hpu_buf *out, const char *before, const char *name, const char *value)
{
    struct hpu_buf printable = {0};

    hpu_text_escape(&printable, hpu_text_of(value));
    hpu_buf_printf(out, "%s%s=\"", before, name);
    for (const char *at = hpu_buf_text(&printable); *at; at++) {
        hpu_buf_append(out, "\\", *at == '"' || *at == '\\');
        hpu_buf_append(out, at, 1);
    }
    hpu_buf_puts(out, "\"");
    hpu_buf_fini(&printable);
}

/* Leaves the labels open for more. */
static void open_series(struct hpu_buf *out, const char *name, const char *suffix,
                        const struct hpu_scraped_stream *stream)
{
    hpu_buf_printf(out, "hputrace_%s%s", name, suffix);
    put_label(out, "{", "stream", hpu_table_text(stream->table, stream->row, "name"));
}

static void put_value(struct hpu_buf *out, const struct metric *metric, struct hpu_value value)
{
    if (value.kind == HPU_UINT && metric->factor == 0)
        hpu_buf_printf(out, " %" PRIu64 "\n", value.uint);
    else
        hpu_buf_printf(out, " %.15g\n",
                       hpu_value_number(&value) * (metric->factor != 0 ? metric->factor : 1));
}

static void put_daemon(struct hpu_buf *out, const struct hpu_scrape *scrape)
{
    const struct hpu_value version = hpu_table_total(scrape->status.tables, "version");

    put_family(out, "build_info", "gauge", "The daemon's version.");
    put_label(out, "hputrace_build_info{", "version",
              version.kind == HPU_TEXT ? version.text.data : "");
    hpu_buf_puts(out, "} 1\n");
    for (size_t i = 0; i < HPU_COUNT(daemon_metrics); i++) {
        const struct metric *metric = &daemon_metrics[i];
        const struct hpu_value value = hpu_table_total(scrape->status.tables, metric->source);

        if (value.kind == HPU_NULL)
            continue;
        put_metric_family(out, metric);
        hpu_buf_printf(out, "hputrace_%s", metric->name);
        put_value(out, metric, value);
    }
    put_family(out, "omitted_streams", "gauge", "Streams left out because of --max-streams.");
    hpu_buf_printf(out, "hputrace_omitted_streams %zu\n",
                   scrape->listing.tables->row_count - scrape->count);
}

static void put_stream_metric(struct hpu_buf *out, const struct hpu_scrape *scrape,
                              const struct metric *metric)
{
    put_metric_family(out, metric);
    for (size_t i = 0; i < scrape->count; i++) {
        const struct hpu_scraped_stream *stream = &scrape->streams[i];
        const struct hpu_value value = hpu_table_cell(stream->table, stream->row, metric->source);

        if (value.kind == HPU_NULL)
            continue;
        open_series(out, metric->name, "", stream);
        hpu_buf_puts(out, "}");
        put_value(out, metric, value);
    }
}

static void put_states(struct hpu_buf *out, const struct hpu_scrape *scrape)
{
    put_family(out, "stream_state", "gauge", "1 for the state that the stream is in.");
    for (size_t i = 0; i < scrape->count; i++) {
        const struct hpu_scraped_stream *stream = &scrape->streams[i];
        const char *state = hpu_table_text(stream->table, stream->row, "state");

        for (size_t s = 0; s < HPU_COUNT(states); s++) {
            open_series(out, "stream_state", "", stream);
            hpu_buf_printf(out, ",state=\"%s\"} %d\n", states[s], strcmp(state, states[s]) == 0);
        }
    }
}

static struct group *group_of(struct groups *groups, struct hpu_value key)
{
    char label[sizeof groups->items->label];
    size_t at = 0;

    if (key.kind == HPU_TEXT)
        hpu_text_copy(label, sizeof label, key.text);
    else
        snprintf(label, sizeof label, "%" PRIu64 "%s", HPU_MIN(key.uint, POOLED_SIZE),
                 key.uint >= POOLED_SIZE ? "+" : "");
    while (at < groups->count && strcmp(groups->items[at].label, label) != 0)
        at++;
    if (at == groups->count && at < GROUP_LIMIT)
        memcpy(groups->items[groups->count++].label, label, sizeof label);
    return &groups->items[HPU_MIN(at, GROUP_LIMIT - 1)];
}

static double seconds_of(const struct hpu_table *table, uint64_t cycles)
{
    return (double)cycles / (table->heading.freq_mhz * 1e6);
}

static void list_bounds(const struct histogram *histogram, double *bounds)
{
    size_t count = 0;

    for (const double *bound = histogram->below; *bound > 0; bound++)
        bounds[count++] = *bound;
    for (uint64_t divisor = 1000000000; divisor > 1; divisor /= 10) {
        for (size_t i = 0; i < HPU_COUNT(decade); i++) {
            const double bound = decade[i] / (double)divisor;

            if (bound > bounds[count - 1] && bound < histogram->above[0])
                bounds[count++] = bound;
        }
    }
    for (const double *bound = histogram->above; *bound > 0; bound++)
        bounds[count++] = *bound;
}

static void add_clock(struct groups *groups, const struct hpu_scraped_clock *clock,
                      enum hpu_scrape_grouping grouping)
{
    const struct histogram *histogram = &histograms[grouping];
    const struct hpu_table *latency = clock->latency[grouping].tables;
    const struct hpu_table *buckets = clock->histogram[grouping].tables;

    if (!latency || !buckets)
        return;
    for (size_t row = 0; row < latency->row_count; row++) {
        struct group *group = group_of(groups, hpu_table_cell(latency, row, histogram->key));

        group->seconds += seconds_of(latency, hpu_table_count(latency, row, "sum"));
        for (size_t c = 0; c < HPU_COUNT(causes); c++)
            group->causes[c] += hpu_table_count(latency, row, causes[c]);
    }
    for (size_t row = 0; row < buckets->row_count; row++) {
        const double top = seconds_of(buckets, hpu_table_count(buckets, row, "le"));
        size_t at = 0;

        while (groups->bounds[at] > 0 && top > groups->bounds[at])
            at++;
        group_of(groups, hpu_table_cell(buckets, row, histogram->key))->buckets[at] +=
            hpu_table_count(buckets, row, "count");
    }
}

static void add_up(struct groups *groups, const struct hpu_scraped_stream *stream,
                   enum hpu_scrape_grouping grouping)
{
    *groups = (struct groups){0};
    list_bounds(&histograms[grouping], groups->bounds);
    for (size_t nth = 0; nth < stream->clock_count; nth++)
        add_clock(groups, &stream->clocks[nth], grouping);
}

static void put_batches(struct hpu_buf *out, const struct hpu_scraped_stream *stream)
{
    struct groups groups;

    add_up(&groups, stream, HPU_SCRAPE_BY_SIZE);
    for (const struct group *group = groups.items; group < groups.items + groups.count; group++) {
        for (size_t c = 0; c < HPU_COUNT(causes); c++) {
            open_series(out, "batches_total", "", stream);
            hpu_buf_printf(out, ",size=\"%s\",cause=\"%s\"} %" PRIu64 "\n", group->label, causes[c],
                           group->causes[c]);
        }
    }
}

static void open_part(struct hpu_buf *out, const struct histogram *histogram, const char *suffix,
                      const struct hpu_scraped_stream *stream, const struct group *group)
{
    open_series(out, histogram->name, suffix, stream);
    put_label(out, ",", histogram->label, group->label);
}

static void put_histograms(struct hpu_buf *out, const struct hpu_scraped_stream *stream,
                           enum hpu_scrape_grouping grouping)
{
    const struct histogram *histogram = &histograms[grouping];
    struct groups groups;

    add_up(&groups, stream, grouping);
    for (const struct group *group = groups.items; group < groups.items + groups.count; group++) {
        uint64_t count = 0;
        size_t at = 0;

        for (; groups.bounds[at] > 0; at++) {
            count += group->buckets[at];
            open_part(out, histogram, "_bucket", stream, group);
            hpu_buf_printf(out, ",le=\"%g\"} %" PRIu64 "\n", groups.bounds[at], count);
        }
        count += group->buckets[at];
        open_part(out, histogram, "_bucket", stream, group);
        hpu_buf_printf(out, ",le=\"+Inf\"} %" PRIu64 "\n", count);
        open_part(out, histogram, "_sum", stream, group);
        hpu_buf_printf(out, "} %.15g\n", group->seconds);
        open_part(out, histogram, "_count", stream, group);
        hpu_buf_printf(out, "} %" PRIu64 "\n", count);
    }
}

static void put_activity(struct hpu_buf *out, const struct hpu_scrape *scrape,
                         const struct metric *metric)
{
    put_metric_family(out, metric);
    for (size_t i = 0; i < scrape->count; i++) {
        const struct hpu_scraped_stream *stream = &scrape->streams[i];

        if (!stream->activity.tables)
            continue;
        open_series(out, metric->name, "", stream);
        hpu_buf_puts(out, "}");
        put_value(out, metric, hpu_table_total(stream->activity.tables, metric->source));
    }
}

static void open_iop_series(struct hpu_buf *out, const char *name,
                            const struct hpu_scraped_stream *stream, size_t row)
{
    open_series(out, name, "", stream);
    put_label(out, ",", "label", hpu_table_text(stream->activity.tables, row, "label"));
    put_label(out, ",", "source", hpu_table_text(stream->activity.tables, row, "source"));
}

/* A label's last row has no bound, and has its sum. */
static void put_spans(struct hpu_buf *out, const struct hpu_scraped_stream *stream)
{
    const struct hpu_table *table = stream->activity.tables;

    for (size_t row = 0; table && row < table->row_count; row++) {
        const uint64_t bound_ns = hpu_table_count(table, row, "le");
        const uint64_t count = hpu_table_count(table, row, "count");
        const struct hpu_value sum_ns = hpu_table_cell(table, row, "sum");

        open_iop_series(out, "iop_span_seconds_bucket", stream, row);
        if (bound_ns > 0) {
            hpu_buf_printf(out, ",le=\"%g\"} %" PRIu64 "\n", (double)bound_ns / 1e9, count);
            continue;
        }
        hpu_buf_printf(out, ",le=\"+Inf\"} %" PRIu64 "\n", count);
        open_iop_series(out, "iop_span_seconds_sum", stream, row);
        hpu_buf_printf(out, "} %.15g\n", hpu_value_number(&sum_ns) / 1e9);
        open_iop_series(out, "iop_span_seconds_count", stream, row);
        hpu_buf_printf(out, "} %" PRIu64 "\n", count);
    }
}

static void put_own_times(struct hpu_buf *out, const struct hpu_scraped_stream *stream)
{
    const struct hpu_table *table = stream->activity.tables;

    for (size_t row = 0; table && row < table->row_count; row++) {
        const struct hpu_value own_ns = hpu_table_cell(table, row, "own");

        if (own_ns.kind == HPU_NULL)
            continue;
        open_iop_series(out, "iop_own_seconds_total", stream, row);
        hpu_buf_printf(out, "} %.15g\n", hpu_value_number(&own_ns) / 1e9);
    }
}

void hpu_metrics_put(struct hpu_buf *out, const struct hpu_scrape *scrape)
{
    put_family(out, "up", "gauge", "1 if the daemon answered this scrape.");
    hpu_buf_printf(out, "hputrace_up %d\n", scrape != NULL);
    if (!scrape)
        return;
    put_daemon(out, scrape);
    put_states(out, scrape);
    for (size_t i = 0; i < HPU_COUNT(stream_metrics); i++)
        put_stream_metric(out, scrape, &stream_metrics[i]);
    for (size_t i = 0; i < HPU_COUNT(activity_metrics); i++)
        put_activity(out, scrape, &activity_metrics[i]);
    put_family(out, "iop_span_seconds", "histogram", "From an IOp's first event to its SYNC.");
    for (size_t i = 0; i < scrape->count; i++)
        put_spans(out, &scrape->streams[i]);
    put_family(out, "iop_own_seconds_total", "counter",
               "The spans of IOps, less their time behind others.");
    for (size_t i = 0; i < scrape->count; i++)
        put_own_times(out, &scrape->streams[i]);

    put_family(out, "batches_total", "counter", "PBS batches, by size and by what started them.");
    for (size_t i = 0; i < scrape->count; i++)
        put_batches(out, &scrape->streams[i]);
    for (enum hpu_scrape_grouping grouping = 0; grouping < HPU_SCRAPE_GROUPINGS; grouping++) {
        put_family(out, histograms[grouping].name, "histogram", histograms[grouping].help);
        for (size_t i = 0; i < scrape->count; i++)
            put_histograms(out, &scrape->streams[i], grouping);
    }
}

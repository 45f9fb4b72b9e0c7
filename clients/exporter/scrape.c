#include "clients/exporter/scrape.h"

static int ask(struct hpu_client *client, const char *command, const char *stream, const char *by,
               uint64_t clock, struct hpu_result *result, struct hpu_error *err)
{
    struct hpu_request request;

    hpu_request_init(&request, command);
    request.by = by;
    request.nth_clock = clock;
    request.retime = true;
    request.details = strcmp(command, "activity") == 0;
    if (stream)
        request.streams.items[request.streams.count++] = stream;
    return hpu_result_fetch(result, client, &request, err);
}

static int ask_latencies(struct hpu_client *client, struct hpu_scraped_stream *stream,
                         struct hpu_error *err)
{
    static const char *const keys[HPU_SCRAPE_GROUPINGS] = {"unit", "batch-size"};
    const char *name = hpu_table_text(stream->table, stream->row, "name");

    if (strcmp(hpu_table_text(stream->table, stream->row, "record"), "hpu") != 0)
        return 0;
    for (uint64_t nth = 0, count = 1; nth < count; nth++) {
        stream->clocks = hpu_realloc(stream->clocks, nth + 1, sizeof *stream->clocks);

        struct hpu_scraped_clock *clock = &stream->clocks[stream->clock_count++];
        *clock = (struct hpu_scraped_clock){0};
        for (size_t i = 0; i < HPU_SCRAPE_GROUPINGS; i++)
            if (ask(client, "histogram", name, keys[i], nth, &clock->histogram[i], err) < 0 ||
                ask(client, "latency", name, keys[i], nth, &clock->latency[i], err) < 0)
                return err->fault == HPU_FAULT_NOT_FOUND ? 0 : -1; /* Deleted since the listing. */

        const struct hpu_value clocks = hpu_table_total(clock->latency->tables, "clocks");
        count = clocks.kind == HPU_UINT ? clocks.uint : 1;
    }
    if (ask(client, "activity", name, NULL, HPU_NONE, &stream->activity, err) < 0)
        return err->fault == HPU_FAULT_NOT_FOUND ? 0 : -1;
    return 0;
}

/* A board's stream is never done with: if it is closed, that must raise an alert. */
static bool is_finished(const struct hpu_scraped_stream *stream)
{
    const struct hpu_value board = hpu_table_cell(stream->table, stream->row, "board");

    return strcmp(hpu_table_text(stream->table, stream->row, "state"), "closed") == 0 &&
           !(hpu_value_number(&board) > 0);
}

static uint64_t age_of(const struct hpu_scraped_stream *stream)
{
    const struct hpu_value age = hpu_table_cell(stream->table, stream->row, "age");

    return age.kind == HPU_UINT ? age.uint : HPU_NONE;
}

static int by_importance(const void *a, const void *b)
{
    if (is_finished(a) != is_finished(b))
        return is_finished(a) ? 1 : -1;
    return (age_of(a) > age_of(b)) - (age_of(a) < age_of(b));
}

static int ask_everything(struct hpu_scrape *scrape, struct hpu_client *client, uint64_t limit,
                          struct hpu_error *err)
{
    if (ask(client, "status", NULL, NULL, HPU_NONE, &scrape->status, err) < 0 ||
        ask(client, "streams", NULL, NULL, HPU_NONE, &scrape->listing, err) < 0)
        return -1;

    const struct hpu_table *table = scrape->listing.tables;
    scrape->streams = hpu_alloc(table->row_count + 1, sizeof *scrape->streams);
    for (size_t row = 0; row < table->row_count; row++)
        scrape->streams[row] = (struct hpu_scraped_stream){.table = table, .row = row};
    if (table->row_count > limit)
        qsort(scrape->streams, table->row_count, sizeof *scrape->streams, by_importance);
    scrape->count = HPU_MIN(table->row_count, limit);
    for (size_t i = 0; i < scrape->count; i++)
        if (ask_latencies(client, &scrape->streams[i], err) < 0)
            return -1;
    return 0;
}

int hpu_scrape_take(struct hpu_scrape *scrape, const struct hpu_scrape_settings *settings,
                    struct hpu_error *err)
{
    struct hpu_client client;

    *scrape = (struct hpu_scrape){0};
    if (hpu_client_open(&client, settings->socket,
                        settings->timeout_ns ? settings->timeout_ns : UINT64_MAX, err) < 0)
        return -1;

    const int result = ask_everything(scrape, &client, settings->stream_limit, err);
    hpu_client_close(&client);
    return result;
}

void hpu_scrape_fini(struct hpu_scrape *scrape)
{
    for (size_t i = 0; i < scrape->count; i++) {
        struct hpu_scraped_stream *stream = &scrape->streams[i];

        for (size_t nth = 0; nth < stream->clock_count; nth++) {
            for (size_t grouping = 0; grouping < HPU_SCRAPE_GROUPINGS; grouping++) {
                hpu_result_fini(&stream->clocks[nth].latency[grouping]);
                hpu_result_fini(&stream->clocks[nth].histogram[grouping]);
            }
        }
        hpu_free(stream->clocks);
        hpu_result_fini(&stream->activity);
    }
    hpu_free(scrape->streams);
    hpu_result_fini(&scrape->status);
    hpu_result_fini(&scrape->listing);
}

/* `watch` into a pipe. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "clients/common/render/quote.h"
#include "clients/query/watch/watch.h"

struct figure {
    const char *name;
    struct hpu_value value;
    unsigned decimals; /* In a line of text. */
};

#define FIGURES (11 + HPU_WATCH_PARTS)
#define TIME_SIZE 40

static void list_figures(const struct hpu_watch *watch, const struct hpu_watched *stream,
                         struct figure *out)
{
    const struct hpu_watch_rates rates = hpu_watched_rates(stream, 0);
    const struct hpu_scale scale = hpu_watched_scale(watch, stream);
    const struct hpu_value latency = hpu_real(rates.latency);
    const bool has_batches = stream->sizes.table_count > 0;
    const struct figure figures[FIGURES] = {
        {.name = "events", .value = hpu_uint(stream->counts.events)},
        {.name = "lost", .value = hpu_uint(stream->counts.lost)},
        {.name = "batches", .value = hpu_uint(has_batches ? stream->counts.batches : HPU_NONE)},
        {.name = "timeouts", .value = hpu_uint(has_batches ? stream->counts.timeouts : HPU_NONE)},
        {"fill", hpu_real(hpu_watched_fill(stream)), 3},
        {.name = "events_per_s", .value = hpu_real(rates.events_per_s)},
        {.name = "pbs_per_s", .value = hpu_real(rates.pbs_per_s)},
        {"timeouts_per_s", hpu_real(rates.timeouts_per_s), 1},
        {"busy", hpu_real(rates.busy), 3},
        {"recent_fill", hpu_real(rates.fill), 3},
        {"recent_latency", hpu_real(hpu_scale_apply(&scale, &latency)), scale.decimals},
    };

    memcpy(out, figures, sizeof figures);
    for (size_t i = 0; i < HPU_WATCH_PARTS; i++)
        out[FIGURES - HPU_WATCH_PARTS + i] = (struct figure){
            .name = hpu_watch_parts[i], .value = hpu_real(rates.parts[i]), .decimals = 3};
}

static const char *time_now(char text[TIME_SIZE])
{
    const uint64_t now_ns = hpu_wall_ns();
    const time_t seconds = (time_t)(now_ns / HPU_SECOND);
    struct tm fields;
    const size_t size = strftime(text, TIME_SIZE, "%FT%T", gmtime_r(&seconds, &fields));

    snprintf(text + size, TIME_SIZE - size, ".%03uZ", (unsigned)(now_ns % HPU_SECOND / HPU_MS));
    return text;
}

static void put_stream_text(struct hpu_buf *out, const struct hpu_watch *watch,
                            const struct hpu_watched *stream)
{
    struct figure figures[FIGURES];

    list_figures(watch, stream, figures);
    hpu_quote_plain(out, hpu_text_of(stream->name));
    hpu_buf_printf(out, " %s", stream->state);
    for (size_t i = 0; i < FIGURES; i++) {
        if (figures[i].value.kind == HPU_NULL)
            continue;
        hpu_buf_printf(out, " %s=", figures[i].name);
        hpu_scale_put_rounded(out, &(struct hpu_scale){.multiplier = 1, .divisor = 1},
                              &figures[i].value, figures[i].decimals);
    }
    if (!isnan(hpu_watched_rates(stream, 0).latency))
        hpu_buf_printf(out, "%s freq_mhz=%.10g", hpu_watched_scale(watch, stream).unit,
                       stream->freq_mhz);
}

void hpu_watch_put_line(struct hpu_buf *out, const struct hpu_watch *watch)
{
    hpu_buf_puts(out, time_now((char[TIME_SIZE]){0}));
    if (!hpu_watch_is_up(watch)) {
        hpu_buf_puts(out, " down: ");
        hpu_quote_plain(out, hpu_text_of(watch->problem.message));
    } else if (watch->count == 0) {
        hpu_buf_puts(out, " no streams");
    }
    for (size_t i = 0; hpu_watch_is_up(watch) && i < watch->count; i++) {
        hpu_buf_puts(out, i ? " | " : " ");
        put_stream_text(out, watch, watch->streams[i]);
    }
    hpu_buf_puts(out, "\n");
}

static void put_stream_json(struct hpu_json_writer *json, const struct hpu_watch *watch,
                            const struct hpu_watched *stream)
{
    const struct hpu_table *sizes = stream->sizes.tables;
    struct figure figures[FIGURES];
    char size[24];

    list_figures(watch, stream, figures);
    hpu_json_open_object(json, NULL);
    hpu_json_put_string(json, "name", stream->name);
    hpu_json_put_string(json, "record", stream->record);
    hpu_json_put_string(json, "state", stream->state);
    for (size_t i = 0; i < FIGURES; i++)
        hpu_json_put_value(json, figures[i].name, figures[i].value);
    hpu_json_put_string(json, "unit", sizes ? hpu_watched_scale(watch, stream).unit : NULL);
    hpu_json_put_value(json, "freq_mhz", hpu_real(stream->freq_mhz > 0 ? stream->freq_mhz : NAN));
    hpu_json_open_object(json, "batch_sizes");
    for (size_t row = 0; sizes && row < sizes->row_count; row++) {
        snprintf(size, sizeof size, "%" PRIu64, hpu_table_count(sizes, row, "batch_size"));
        hpu_json_put_uint(json, size, hpu_table_count(sizes, row, "count"));
    }
    hpu_json_close_to(json, json->depth - 2);
}

void hpu_watch_put_json(struct hpu_buf *out, const struct hpu_watch *watch)
{
    const bool up = hpu_watch_is_up(watch);
    struct hpu_json_writer json = {.out = out, .layout = HPU_JSON_SPACED};
    char now[TIME_SIZE];

    hpu_json_open_object(&json, NULL);
    hpu_json_put_uint(&json, "schema", 1);
    hpu_json_put_string(&json, "time", time_now(now));
    hpu_json_put_bool(&json, "up", up);
    hpu_json_put_string(&json, "error", up ? NULL : watch->problem.message);
    hpu_json_open_array(&json, "streams");
    for (size_t i = 0; up && i < watch->count; i++)
        put_stream_json(&json, watch, watch->streams[i]);
    hpu_json_close_to(&json, 0);
    hpu_buf_puts(out, "\n");
}

/* `watch` into a pipe. */
#include <inttypes.h>
#include <math.h>
#include <time.h>

#include "base/clock.h"
#include "clients/common/render/quote.h"
#include "clients/query/watch/watch.h"

struct figure {
    const char *name;
    struct hpu_value value;
    unsigned decimals; /* In a line of text. */
};

#define FIGURES 10

static void list_figures(const struct hpu_watch *watch, const struct hpu_watched *stream,
                         struct figure *out)
{
    const struct hpu_watch_rates rates = hpu_watched_rates(stream, 0);
    const struct hpu_scale scale = hpu_watched_scale(watch, stream);
    const struct hpu_value latency = hpu_real(rates.latency);
    const bool has_batches = stream->sizes.table_count > 0;
    const struct figure figures[FIGURES] = {
        {"events", hpu_uint(stream->counts.events)},
        {"lost", hpu_uint(stream->counts.lost)},
        {"batches", hpu_uint(has_batches ? stream->counts.batches : HPU_NONE)},
        {"timeouts", hpu_uint(has_batches ? stream->counts.timeouts : HPU_NONE)},
        {"fill", hpu_real(hpu_watched_fill(stream)), 3},
        {"events_per_s", hpu_real(rates.events_per_s)},
        {"pbs_per_s", hpu_real(rates.pbs_per_s)},
        {"timeouts_per_s", hpu_real(rates.timeouts_per_s), 1},
        {"recent_fill", hpu_real(rates.fill), 3},
        {"recent_latency", hpu_real(hpu_scale_apply(&scale, &latency)), scale.decimals},
    };

    memcpy(out, figures, sizeof figures);
}

static void put_time(struct hpu_buf *out)
{
    const uint64_t now_ns = hpu_wall_ns();
    const time_t seconds = (time_t)(now_ns / HPU_SECOND);
    struct tm fields;
    char text[32];

    strftime(text, sizeof text, "%FT%T", gmtime_r(&seconds, &fields));
    hpu_buf_printf(out, "%s.%03uZ", text, (unsigned)(now_ns % HPU_SECOND / HPU_MS));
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
        hpu_scale_put_rounded(out, &(struct hpu_scale){1, 1}, &figures[i].value,
                              figures[i].decimals);
    }
    if (!isnan(hpu_watched_rates(stream, 0).latency))
        hpu_buf_printf(out, "%s freq_mhz=%.10g", hpu_watched_scale(watch, stream).unit,
                       stream->freq_mhz);
}

void hpu_watch_put_line(struct hpu_buf *out, const struct hpu_watch *watch)
{
    put_time(out);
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

static void put_member(struct hpu_buf *out, const char *name, struct hpu_value value)
{
    hpu_buf_printf(out, ", \"%s\": ", name);
    hpu_quote_json_value(out, &(struct hpu_scale){1, 1}, &value);
}

static void put_stream_json(struct hpu_buf *out, const struct hpu_watch *watch,
                            const struct hpu_watched *stream)
{
    const struct hpu_table *sizes = stream->sizes.tables;
    struct figure figures[FIGURES];

    list_figures(watch, stream, figures);
    hpu_buf_puts(out, "{\"name\": ");
    hpu_quote_json(out, hpu_text_of(stream->name));
    put_member(out, "record", hpu_string(stream->record));
    put_member(out, "state", hpu_string(stream->state));
    for (size_t i = 0; i < FIGURES; i++)
        put_member(out, figures[i].name, figures[i].value);
    put_member(out, "unit", hpu_string(sizes ? hpu_watched_scale(watch, stream).unit : NULL));
    put_member(out, "freq_mhz", hpu_real(stream->freq_mhz > 0 ? stream->freq_mhz : NAN));
    hpu_buf_puts(out, ", \"batch_sizes\": {");
    for (size_t row = 0; sizes && row < sizes->row_count; row++)
        hpu_buf_printf(out, "%s\"%" PRIu64 "\": %" PRIu64, row ? ", " : "",
                       hpu_table_count(sizes, row, "batch_size"),
                       hpu_table_count(sizes, row, "count"));
    hpu_buf_puts(out, "}}");
}

void hpu_watch_put_json(struct hpu_buf *out, const struct hpu_watch *watch)
{
    const bool up = hpu_watch_is_up(watch);

    hpu_buf_puts(out, "{\"schema\": 1, \"time\": \"");
    put_time(out);
    hpu_buf_puts(out, "\"");
    put_member(out, "up", hpu_bool(up));
    put_member(out, "error", hpu_string(up ? NULL : watch->problem.message));
    hpu_buf_puts(out, ", \"streams\": [");
    for (size_t i = 0; up && i < watch->count; i++) {
        hpu_buf_puts(out, i ? ", " : "");
        put_stream_json(out, watch, watch->streams[i]);
    }
    hpu_buf_puts(out, "]}\n");
}

#include <math.h>

#include "base/clock.h"
#include "clients/query/watch/watch.h"

/* How long a daemon that has hung may hold up the screen. */
#define PATIENCE_NS (2 * HPU_SECOND)

const char *const hpu_watch_parts[HPU_WATCH_PARTS] = {"idle",  "timeout", "waiting",
                                                      "empty", "useful",  "unknown"};

static const struct hpu_watch_rates unknown_rates = {.events_per_s = NAN,
                                                     .pbs_per_s = NAN,
                                                     .timeouts_per_s = NAN,
                                                     .fill = NAN,
                                                     .latency = NAN,
                                                     .busy = NAN,
                                                     .parts = {NAN, NAN, NAN, NAN, NAN, NAN}};

static double fill_of(uint64_t pbs, uint64_t batches, uint64_t capacity)
{
    return batches && capacity ? (double)pbs / (double)batches / (double)capacity : NAN;
}

double hpu_watched_fill(const struct hpu_watched *stream)
{
    return fill_of(stream->counts.batched_pbs, stream->counts.batches, stream->capacity);
}

struct hpu_watch_rates hpu_watched_rates(const struct hpu_watched *stream, size_t age)
{
    if (age >= HPU_MIN(stream->samples, HPU_WATCH_HISTORY))
        return unknown_rates;
    return stream->history[(stream->samples - 1 - age) % HPU_WATCH_HISTORY];
}

struct hpu_scale hpu_watched_scale(const struct hpu_watch *watch, const struct hpu_watched *stream)
{
    return hpu_scale_for(HPU_TYPE_CYCLES, watch->session->style.unit, stream->freq_mhz);
}

/* A batch counts when it closes, so the parts give only the proportions of the busy share. */
static void divide(struct hpu_watch_rates *rates, const struct hpu_watch_counts *now,
                   const struct hpu_watch_counts *before)
{
    double sum_ns = 0;

    for (size_t i = 1; i < HPU_WATCH_PARTS; i++)
        sum_ns += rates->parts[i] = fmax(now->parts_ns[i] - before->parts_ns[i], 0);
    for (size_t i = 1; i < HPU_WATCH_PARTS; i++)
        rates->parts[i] *= rates->busy / fmax(sum_ns, 1);
    if (sum_ns < 1)
        rates->parts[HPU_WATCH_PARTS - 1] = rates->busy;
    rates->parts[0] = 1 - rates->busy;
}

/* No event shows that time has passed, so the stream's state must say how. */
static double busy_in_silence(const char *state, double seconds)
{
    /* A board stays `running` for a second after its work. */
    if (strcmp(state, "running") == 0)
        return seconds >= 1;
    return strcmp(state, "stalled") == 0 ? 1 : strcmp(state, "idle") == 0 ? 0 : NAN;
}

static struct hpu_watch_rates rates_since(const struct hpu_watched *stream,
                                          const struct hpu_watch_counts *before, double seconds)
{
    const struct hpu_watch_counts *now = &stream->counts;
    const uint64_t batches = now->batches - before->batches;
    struct hpu_watch_rates rates = unknown_rates;

    /* Counts that step back are those of a new stream under the old name. */
    if (now->events < before->events || now->pbs < before->pbs ||
        now->timeouts < before->timeouts || now->batches < before->batches ||
        now->batched_pbs < before->batched_pbs || now->batch_cycles < before->batch_cycles)
        return rates;
    rates.events_per_s = (double)(now->events - before->events) / seconds;
    if (stream->sizes.table_count == 0)
        return rates;
    rates.pbs_per_s = (double)(now->pbs - before->pbs) / seconds;
    rates.timeouts_per_s = (double)(now->timeouts - before->timeouts) / seconds;
    rates.fill = fill_of(now->batched_pbs - before->batched_pbs, batches, stream->capacity);
    if (now->events == before->events)
        rates.busy = busy_in_silence(stream->state, seconds);
    else if (now->busy_ns >= before->busy_ns) /* Events come in blocks, so it may be over 1. */
        rates.busy = fmin((now->busy_ns - before->busy_ns) / 1e9 / seconds, 1);
    divide(&rates, now, before);
    if (batches > 0)
        rates.latency = (double)(now->batch_cycles - before->batch_cycles) / (double)batches;
    return rates;
}

static int fetch_sizes(struct hpu_watch *watch, struct hpu_watched *stream)
{
    struct hpu_watch_counts *counts = &stream->counts;
    struct hpu_request request;

    hpu_request_init(&request, "latency");
    request.streams.items[request.streams.count++] = stream->name;
    request.by = "batch-size";
    request.retime = watch->session->style.unit != HPU_IN_CYCLES;
    hpu_result_fini(&stream->sizes);
    counts->batches = counts->batched_pbs = counts->batch_cycles = 0;
    /* A refusal, as for a stream that has just been deleted, leaves the connection open. */
    if (hpu_result_fetch(&stream->sizes, &watch->client, &request, &watch->problem) < 0)
        return watch->client.fd < 0 ? -1 : 0;

    const struct hpu_table *table = stream->sizes.tables;
    for (size_t row = 0; row < table->row_count; row++) {
        const uint64_t count = hpu_table_count(table, row, "count");

        counts->batches += count;
        counts->batched_pbs += count * hpu_table_count(table, row, "batch_size");
        counts->batch_cycles += hpu_table_count(table, row, "sum");
    }
    return 0;
}

static int fetch_busy(struct hpu_watch *watch, struct hpu_watched *stream)
{
    struct hpu_request request;
    struct hpu_result result;

    hpu_request_init(&request, "activity");
    request.streams.items[request.streams.count++] = stream->name;
    stream->counts.busy_ns = NAN;
    if (hpu_result_fetch(&result, &watch->client, &request, &watch->problem) < 0)
        return watch->client.fd < 0 ? -1 : 0;

    const struct hpu_value busy = hpu_table_total(result.tables, "busy");
    stream->counts.busy_ns = hpu_value_number(&busy);
    for (size_t i = 1; i < HPU_WATCH_PARTS; i++) {
        const struct hpu_value part = hpu_table_total(result.tables, hpu_watch_parts[i]);

        stream->counts.parts_ns[i] = hpu_value_number(&part);
    }
    hpu_result_fini(&result);
    return 0;
}

/* `seconds` is 0 if the previous sample is missing. */
static int update(struct hpu_watch *watch, struct hpu_watched *stream,
                  const struct hpu_table *table, size_t row, double seconds)
{
    const struct hpu_watch_counts before = stream->counts;
    const struct hpu_value clock = hpu_table_cell(table, row, "freq_mhz");
    const double freq_mhz = fmax(hpu_value_number(&clock), 0);
    const bool continues = stream->samples > 0 && seconds > 0 && freq_mhz == stream->freq_mhz;

    hpu_text_copy(stream->state, sizeof stream->state,
                  hpu_text_of(hpu_table_text(table, row, "state")));
    hpu_text_copy(stream->record, sizeof stream->record,
                  hpu_text_of(hpu_table_text(table, row, "record")));
    stream->freq_mhz = freq_mhz;
    stream->capacity = hpu_table_count(table, row, "batch_capacity");
    stream->counts.events = hpu_table_count(table, row, "events");
    stream->counts.pbs = hpu_table_count(table, row, "pbs");
    stream->counts.timeouts = hpu_table_count(table, row, "timeouts");
    stream->counts.lost = hpu_table_count(table, row, "lost");
    if (strcmp(stream->record, "hpu") != 0)
        hpu_result_fini(&stream->sizes);
    else if ((!continues || stream->sizes.table_count == 0 ||
              hpu_table_count(table, row, "batches") != before.batches) &&
             fetch_sizes(watch, stream) < 0)
        return -1;
    if (stream->sizes.table_count > 0 && (!continues || stream->counts.events != before.events) &&
        fetch_busy(watch, stream) < 0)
        return -1;
    stream->history[stream->samples++ % HPU_WATCH_HISTORY] =
        continues ? rates_since(stream, &before, seconds) : unknown_rates;
    return 0;
}

static bool is_wanted(const struct hpu_watch *watch, const char *name)
{
    const struct hpu_list *wanted = &watch->session->request.streams;

    for (size_t i = 0; i < wanted->count; i++)
        if (strcmp(wanted->items[i], name) == 0)
            return true;
    return wanted->count == 0;
}

/* Moves the stream of that name, or a new one, to `place`. Those before it are settled. */
static struct hpu_watched *bring_to(struct hpu_watch *watch, size_t place, const char *name)
{
    size_t at = place;

    while (at < watch->count && strcmp(watch->streams[at]->name, name) != 0)
        at++;
    if (at == watch->count) {
        watch->streams = hpu_realloc(watch->streams, ++watch->count, sizeof(struct hpu_watched *));
        watch->streams[at] = hpu_alloc(1, sizeof **watch->streams);
        hpu_text_copy(watch->streams[at]->name, sizeof watch->streams[at]->name, hpu_text_of(name));
    }

    struct hpu_watched *stream = watch->streams[at];
    watch->streams[at] = watch->streams[place];
    return watch->streams[place] = stream;
}

static void keep_first(struct hpu_watch *watch, size_t count)
{
    while (watch->count > count) {
        struct hpu_watched *stream = watch->streams[--watch->count];

        hpu_result_fini(&stream->sizes);
        hpu_free(stream);
    }
}

static int update_all(struct hpu_watch *watch, const struct hpu_table *table, double seconds)
{
    size_t kept = 0;

    for (size_t row = 0; row < table->row_count; row++) {
        const char *name = hpu_table_text(table, row, "name");

        if (is_wanted(watch, name) &&
            update(watch, bring_to(watch, kept++, name), table, row, seconds) < 0)
            return -1;
    }
    keep_first(watch, kept);
    return 0;
}

void hpu_watch_sample(struct hpu_watch *watch)
{
    const uint64_t previous_ns = watch->sampled_ns;
    struct hpu_request request;
    struct hpu_result streams;

    hpu_request_init(&request, "streams");
    request.sort = "name";
    watch->sampled_ns = 0;
    if (watch->client.fd < 0 &&
        hpu_client_open(&watch->client, watch->session->socket, PATIENCE_NS, &watch->problem) < 0)
        return;
    if (hpu_result_fetch(&streams, &watch->client, &request, &watch->problem) < 0)
        return;

    const uint64_t now_ns = hpu_now_ns();
    const double seconds = previous_ns ? (double)(now_ns - previous_ns) / HPU_SECOND : 0;
    if (update_all(watch, streams.tables, seconds) == 0)
        watch->sampled_ns = now_ns;
    hpu_result_fini(&streams);
}

void hpu_watch_fini(struct hpu_watch *watch)
{
    keep_first(watch, 0);
    hpu_free(watch->streams);
    hpu_client_close(&watch->client);
}

#include "clients/query/export/chrome.h"

#include "base/clock.h"
#include "clients/common/render/quote.h"
#include "clients/query/export/chrome_cluster.h"
#include "clients/query/export/lanes.h"
#include "clients/query/export/writers.h"

/* An event's depth, inside the file's object and its array. */
#define IN_EVENT 3
#define DAY_NS ((int64_t)HPU_SECOND * 86400)
#define EXACT_NS (DAY_NS * 12)

struct track {
    struct hpu_lanes lanes;
    uint64_t summed; /* The durations of its `summed` slices so far. */
};

HPU_INLINE void put_time(struct hpu_chrome *chrome, const char *key, struct hpu_value ns)
{
    static const struct hpu_scale ns_as_us = {.multiplier = 1, .divisor = 1, .decimals = 3};

    hpu_scale_put(hpu_json_put(&chrome->json, key), &ns_as_us, &ns);
}

static void begin_event(struct hpu_chrome *chrome, char phase, struct hpu_text name)
{
    struct hpu_json_writer *json = &chrome->json;

    hpu_json_break(json, 0);
    hpu_json_open_object(json, NULL);
    hpu_json_put_text(json, "ph", (struct hpu_text){&phase, 1});
    if (phase == 'i')
        hpu_json_put_string(json, "s", "t");
    hpu_json_put_uint(json, "pid", chrome->pid);
    hpu_json_put_text(json, "name", name);
}

static void put_argument(struct hpu_chrome *chrome, const char *key, const struct hpu_scale *scale,
                         const struct hpu_value *value)
{
    if (value->kind == HPU_NULL)
        return;
    if (chrome->json.depth == IN_EVENT)
        hpu_json_open_object(&chrome->json, "args");
    hpu_quote_json_value(hpu_json_put(&chrome->json, key), scale, value);
}

void hpu_chrome_argument(struct hpu_chrome *chrome, const char *key, const struct hpu_value *value)
{
    put_argument(chrome, key, &(struct hpu_scale){.multiplier = 1, .divisor = 1}, value);
}

void hpu_chrome_time_argument(struct hpu_chrome *chrome, const char *key,
                              const struct hpu_value *value)
{
    put_argument(chrome, key, &chrome->microseconds, value);
}

int hpu_chrome_end(struct hpu_chrome *chrome)
{
    hpu_json_close_to(&chrome->json, IN_EVENT - 1);
    return 0;
}

uint32_t hpu_chrome_track(struct hpu_chrome *chrome, struct hpu_text name)
{
    return hpu_text_table_intern(&chrome->tracks, name);
}

static struct track *track_of(const struct hpu_chrome *chrome, uint32_t id)
{
    return hpu_text_table_item(&chrome->tracks, id);
}

static void describe_thread(struct hpu_chrome *chrome, uint64_t tid, const char *what,
                            const char *key, struct hpu_value value)
{
    begin_event(chrome, 'M', hpu_text_of(what));
    hpu_json_put_uint(&chrome->json, "tid", tid);
    hpu_chrome_argument(chrome, key, &value);
    hpu_chrome_end(chrome);
}

static void name_lane(struct hpu_chrome *chrome, uint32_t track, int lane, uint64_t tid)
{
    const struct hpu_text track_name = hpu_text_table_text(&chrome->tracks, track);
    struct hpu_buf name = {0};

    hpu_buf_append(&name, track_name.data, track_name.size);
    if (lane > 0)
        hpu_buf_printf(&name, " #%d", lane + 1);
    describe_thread(chrome, tid, "thread_name", "name",
                    (struct hpu_value){HPU_TEXT, .text = hpu_text_in(&name)});
    describe_thread(chrome, tid, "thread_sort_index", "sort_index", hpu_uint(tid));
    hpu_buf_fini(&name);
}

static int find_lane(struct hpu_chrome *chrome, const struct hpu_chrome_slice *slice,
                     struct hpu_error *err)
{
    /* Two nanoseconds at least, so that rounding cannot make neighbours overlap. */
    const uint64_t margin = slice->summed ? 1 + (uint64_t)(chrome->stream->freq_mhz / 500) : 0;
    const uint64_t length = slice->duration == HPU_NONE ? 0 : slice->duration + margin;
    struct hpu_slice extent = {.start = slice->start, .depth = slice->depth};

    if (__builtin_add_overflow(slice->start, length, &extent.end))
        extent.end = INT64_MAX;

    const int lane = hpu_lanes_place(&track_of(chrome, slice->track)->lanes, extent);
    if (lane >= 0)
        return lane;

    const struct hpu_text name = hpu_text_table_text(&chrome->tracks, slice->track);
    return hpu_fail_as(err, HPU_FAULT_LIMIT,
                       "%s: track '%.*s' needs more than %d lanes; export a part of it",
                       chrome->stream->name, (int)name.size, name.data, HPU_LANE_LIMIT);
}

/* Viewers round a slice's start and its duration to nanoseconds, each by itself, after which slices
 * that touched may overlap. So we round, and we round the ends: that keeps every order. */
static int64_t whole_ns(const struct hpu_chrome *chrome, long double time)
{
    const struct hpu_export_stream *stream = chrome->stream;

    if (stream->time_type == HPU_TYPE_CYCLES && stream->freq_mhz > 0)
        time = time * 1000 / stream->freq_mhz + (time < 0 ? -0.5L : 0.5L);
    return time >= INT64_MAX ? INT64_MAX : time <= INT64_MIN ? INT64_MIN : (int64_t)time;
}

/* Viewers read times as doubles, which lose nanoseconds after a few weeks. A file has one base, so
 * what lies far from it is moved. */
int64_t hpu_chrome_base(struct hpu_chrome *chrome, int64_t start)
{
    const int64_t own = (start / DAY_NS - 1) * DAY_NS;

    if (start < EXACT_NS)
        return 0;
    if (chrome->base_ns == 0)
        chrome->base_ns = own;
    if (start >= chrome->base_ns && start - chrome->base_ns < EXACT_NS)
        return chrome->base_ns;
    hpu_export_warn(chrome->job->source, chrome->stream, "shifted",
                    "its times lie days from those before; on the timeline they are moved");
    return own;
}

static void put_moment(struct hpu_chrome *chrome, int64_t time)
{
    put_time(chrome, "ts", hpu_int(whole_ns(chrome, time) + chrome->lead_ns));
}

static uint64_t duration_ns(struct hpu_chrome *chrome, const struct hpu_chrome_slice *slice)
{
    uint64_t *total = &track_of(chrome, slice->track)->summed;
    const long double from = slice->summed ? (long double)*total : slice->start;

    if (slice->summed)
        *total += slice->duration;
    return (uint64_t)whole_ns(chrome, from + slice->duration) - (uint64_t)whole_ns(chrome, from);
}

int hpu_chrome_begin(struct hpu_chrome *chrome, const struct hpu_chrome_slice *slice,
                     struct hpu_error *err)
{
    const size_t known = track_of(chrome, slice->track)->lanes.count;
    const bool instant = slice->duration == HPU_NONE;
    const int lane = find_lane(chrome, slice, err);

    if (lane < 0)
        return -1;

    const uint64_t tid = (chrome->earlier_tracks + slice->track) * HPU_LANE_LIMIT + (size_t)lane;
    if ((size_t)lane == known)
        name_lane(chrome, slice->track, lane, tid);
    chrome->tid = tid;
    begin_event(chrome, instant ? 'i' : 'X', slice->name);
    if (slice->category.size > 0)
        hpu_json_put_text(&chrome->json, "cat", slice->category);
    hpu_json_put_uint(&chrome->json, "tid", tid);
    put_moment(chrome, slice->start);
    if (!instant)
        put_time(chrome, "dur", hpu_uint(duration_ns(chrome, slice)));
    return 0;
}

void hpu_chrome_begin_counter(struct hpu_chrome *chrome, const char *name, int64_t time)
{
    begin_event(chrome, 'C', hpu_text_of(name));
    put_moment(chrome, time);
}

void hpu_chrome_arrow_end(struct hpu_chrome *chrome, uint64_t id, bool head, uint64_t tid,
                          int64_t time)
{
    begin_event(chrome, head ? 'f' : 's', hpu_text_of("NOTIFY"));
    hpu_json_put_string(&chrome->json, "cat", "hputrace.notify");
    hpu_json_put_uint(&chrome->json, "id", id);
    hpu_json_put_uint(&chrome->json, "tid", tid);
    put_moment(chrome, time);
    if (head)
        hpu_json_put_string(&chrome->json, "bp", "e");
    hpu_chrome_end(chrome);
}

static int write_process(struct hpu_chrome *chrome, struct hpu_error *err)
{
    const struct hpu_export_stream *stream = chrome->stream;
    const struct hpu_value name = hpu_string(stream->name);

    chrome->microseconds = hpu_export_scale(chrome->job, stream, HPU_IN_US);
    begin_event(chrome, 'M', hpu_text_of("process_name"));
    hpu_chrome_argument(chrome, "name", &name);
    if (stream->freq_mhz > 0)
        hpu_buf_printf(hpu_json_put(&chrome->json, "freq_mhz"), "%.10g", stream->freq_mhz);
    hpu_chrome_end(chrome);

    const int status = (stream->hpu ? hpu_chrome_write_hpu : hpu_chrome_write_spans)(chrome, err);
    for (uint32_t id = 1; id <= chrome->tracks.count; id++)
        hpu_lanes_fini(&track_of(chrome, id)->lanes);
    chrome->earlier_tracks += chrome->tracks.count;
    hpu_text_table_fini(&chrome->tracks);
    return status;
}

int hpu_export_chrome(struct hpu_export *job, struct hpu_error *err)
{
    struct hpu_chrome chrome = {
        .job = job, .json = {.out = &job->file.out}, .tracks = {.item_size = sizeof(struct track)}};
    struct hpu_json_writer *json = &chrome.json;
    int status = hpu_chrome_cluster_open(&chrome, err);

    chrome.stream = job->source->streams;
    chrome.lead_ns = whole_ns(&chrome, hpu_chrome_cluster_lead(&chrome));
    chrome.base_ns = -chrome.lead_ns;
    hpu_json_open_object(json, NULL);
    hpu_json_put_string(json, "displayTimeUnit", "ns");
    hpu_json_open_array(json, "traceEvents");
    while (status == 0 && chrome.pid < job->source->stream_count) {
        chrome.stream = &job->source->streams[chrome.pid++];
        status = write_process(&chrome, err);
    }
    hpu_chrome_cluster_close(&chrome);
    hpu_json_break(json, 0);
    hpu_json_close(json);
    if (chrome.base_ns != 0)
        hpu_json_put_value(json, "baseTimeNanoseconds", hpu_int(chrome.base_ns));
    hpu_json_close(json);
    hpu_buf_puts(json->out, "\n");
    return status;
}

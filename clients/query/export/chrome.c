#include "clients/query/export/chrome.h"

#include <inttypes.h>

#include "clients/common/render/quote.h"
#include "clients/query/export/writers.h"

static const struct hpu_scale as_it_is = {1, 1}, ns_as_us = {1, 1, 3};

static void put_number(struct hpu_chrome *chrome, const char *before, const struct hpu_scale *scale,
                       struct hpu_value value)
{
    hpu_buf_puts(chrome->out, before);
    hpu_scale_put(chrome->out, scale, &value);
}

static void begin_event(struct hpu_chrome *chrome, const char *opening, struct hpu_text name)
{
    put_number(chrome, opening, &as_it_is, hpu_uint(chrome->pid));
    hpu_buf_puts(chrome->out, ",\"name\":");
    hpu_quote_json(chrome->out, name);
    chrome->has_arguments = false;
}

static void put_argument(struct hpu_chrome *chrome, const char *key, const struct hpu_scale *scale,
                         const struct hpu_value *value)
{
    if (value->kind == HPU_NULL)
        return;
    hpu_buf_puts(chrome->out, chrome->has_arguments ? ",\"" : ",\"args\":{\"");
    hpu_buf_puts(chrome->out, key);
    hpu_buf_puts(chrome->out, "\":");
    hpu_quote_json_value(chrome->out, scale, value);
    chrome->has_arguments = true;
}

void hpu_chrome_argument(struct hpu_chrome *chrome, const char *key, const struct hpu_value *value)
{
    put_argument(chrome, key, &as_it_is, value);
}

void hpu_chrome_time_argument(struct hpu_chrome *chrome, const char *key,
                              const struct hpu_value *value)
{
    put_argument(chrome, key, &chrome->microseconds, value);
}

int hpu_chrome_end(struct hpu_chrome *chrome)
{
    hpu_buf_append(chrome->out, "}}", chrome->has_arguments ? 2 : 1);
    return 0;
}

uint32_t hpu_chrome_track(struct hpu_chrome *chrome, struct hpu_text name)
{
    const size_t fresh = chrome->track_names.count;
    const uint32_t track = hpu_number_of(&chrome->track_names, name);

    if (track == fresh) {
        chrome->tracks =
            hpu_grow(chrome->tracks, &chrome->track_capacity, fresh + 1, sizeof *chrome->tracks);
        chrome->tracks[track] = (struct hpu_chrome_track){0};
    }
    return track;
}

static void describe_thread(struct hpu_chrome *chrome, uint64_t tid, const char *what,
                            const char *key, struct hpu_value value)
{
    begin_event(chrome, ",\n{\"ph\":\"M\",\"pid\":", hpu_text_of(what));
    put_number(chrome, ",\"tid\":", &as_it_is, hpu_uint(tid));
    hpu_chrome_argument(chrome, key, &value);
    hpu_chrome_end(chrome);
}

static void name_lane(struct hpu_chrome *chrome, uint32_t track, int lane, uint64_t tid)
{
    const struct hpu_text track_name = hpu_numbered(&chrome->track_names, track);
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
    struct hpu_slice extent = {slice->start, .depth = slice->depth};

    if (__builtin_add_overflow(slice->start, length, &extent.end))
        extent.end = INT64_MAX;

    const int lane = hpu_lanes_place(&chrome->tracks[slice->track].lanes, extent);
    if (lane >= 0)
        return lane;

    const struct hpu_text name = hpu_numbered(&chrome->track_names, slice->track);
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

static uint64_t duration_ns(struct hpu_chrome *chrome, const struct hpu_chrome_slice *slice)
{
    uint64_t *total = &chrome->tracks[slice->track].summed;
    const long double from = slice->summed ? (long double)*total : slice->start;

    if (slice->summed)
        *total += slice->duration;
    return (uint64_t)whole_ns(chrome, from + slice->duration) - (uint64_t)whole_ns(chrome, from);
}

int hpu_chrome_begin(struct hpu_chrome *chrome, const struct hpu_chrome_slice *slice,
                     struct hpu_error *err)
{
    const size_t known = chrome->tracks[slice->track].lanes.count;
    const bool instant = slice->duration == HPU_NONE;
    const int lane = find_lane(chrome, slice, err);

    if (lane < 0)
        return -1;

    const uint64_t tid =
        (1 + chrome->earlier_tracks + slice->track) * HPU_LANE_LIMIT + (size_t)lane;
    if ((size_t)lane == known)
        name_lane(chrome, slice->track, lane, tid);
    begin_event(chrome,
                instant ? ",\n{\"ph\":\"i\",\"s\":\"t\",\"pid\":" : ",\n{\"ph\":\"X\",\"pid\":",
                slice->name);
    if (slice->category.size > 0) {
        hpu_buf_puts(chrome->out, ",\"cat\":");
        hpu_quote_json(chrome->out, slice->category);
    }
    put_number(chrome, ",\"tid\":", &as_it_is, hpu_uint(tid));
    put_number(chrome, ",\"ts\":", &ns_as_us, hpu_int(whole_ns(chrome, slice->start)));
    if (!instant)
        put_number(chrome, ",\"dur\":", &ns_as_us, hpu_uint(duration_ns(chrome, slice)));
    return 0;
}

void hpu_chrome_begin_counter(struct hpu_chrome *chrome, const char *name, int64_t time)
{
    begin_event(chrome, ",\n{\"ph\":\"C\",\"pid\":", hpu_text_of(name));
    put_number(chrome, ",\"ts\":", &ns_as_us, hpu_int(whole_ns(chrome, time)));
}

static int write_process(struct hpu_chrome *chrome, struct hpu_error *err)
{
    const struct hpu_export_stream *stream = chrome->stream;
    const struct hpu_value name = hpu_string(stream->name);

    chrome->microseconds = hpu_export_scale(chrome->job, stream, HPU_IN_US);
    hpu_buf_append(chrome->out, ",", chrome->pid > 1);
    begin_event(chrome, "\n{\"ph\":\"M\",\"pid\":", hpu_text_of("process_name"));
    hpu_chrome_argument(chrome, "name", &name);
    if (stream->freq_mhz > 0)
        hpu_buf_printf(chrome->out, ",\"freq_mhz\":%.10g", stream->freq_mhz);
    hpu_chrome_end(chrome);

    const int status = (stream->hpu ? hpu_chrome_write_hpu : hpu_chrome_write_spans)(chrome, err);
    for (size_t i = 0; i < chrome->track_names.count; i++)
        hpu_lanes_fini(&chrome->tracks[i].lanes);
    chrome->earlier_tracks += chrome->track_names.count;
    hpu_text_table_fini(&chrome->track_names);
    return status;
}

int hpu_export_chrome(struct hpu_export *job, struct hpu_error *err)
{
    struct hpu_chrome chrome = {job, &job->file.out};
    int status = 0;

    hpu_buf_puts(chrome.out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
    while (status == 0 && chrome.pid < job->source->stream_count) {
        chrome.stream = &job->source->streams[chrome.pid++];
        status = write_process(&chrome, err);
    }
    hpu_buf_puts(chrome.out, "\n]");
    if (chrome.base_ns != 0)
        hpu_buf_printf(chrome.out, ",\"baseTimeNanoseconds\":%" PRId64, chrome.base_ns);
    hpu_buf_puts(chrome.out, "}\n");
    free(chrome.tracks);
    return status;
}

/* The timeline of a span stream. */
#include "base/clock.h"
#include "clients/query/export/chrome.h"

#define STEP_PREFIX "ProfilerStep#"
#define LONGEST_UPTIME_NS ((int64_t)HPU_SECOND * 86400 * 365 * 10)

enum {
    NAME,
    TYPE,
    CATEGORY,
    TRACK,
    START,
    DURATION,
    DEPTH,
    STEP,
    EPOCH,
    ITEMS,
    ROLE,
    DETAIL,
    RANK,
    DEVICE
};
static const char *const columns[] = {"name",     "type",   "category", "track",  "start",
                                      "duration", "depth",  "step",     "epoch",  "items",
                                      "role",     "detail", "rank",     "device", NULL};

struct process {
    struct hpu_chrome *chrome;
    int64_t laid;    /* The end of the latest span that had no start. */
    int64_t base_ns; /* Chosen at the first start, and again for one of another clock. */
    bool has_laid, has_base;
    struct hpu_buf track;
};

static int64_t rebase(struct process *process, int64_t start)
{
    if (!process->has_base || start < process->base_ns ||
        start - process->base_ns > LONGEST_UPTIME_NS)
        process->base_ns = process->chrome->stream->time_type == HPU_TYPE_NANOSECONDS
                               ? hpu_chrome_base(process->chrome, start)
                               : 0;
    process->has_base = true;
    return start - process->base_ns;
}

static int64_t lay_next(struct process *process, uint64_t duration, bool work)
{
    const int64_t start = process->laid;

    if (!process->has_laid)
        hpu_export_warn(process->chrome->job->source, process->chrome->stream, "no-start",
                        "spans with no start time are laid end to end on the timeline");
    process->has_laid = true;
    if (work && __builtin_add_overflow(start, duration, &process->laid))
        process->laid = start;
    return start;
}

static struct hpu_text track_name(const struct hpu_value *cells, bool work)
{
    if (cells[TRACK].kind == HPU_TEXT)
        return cells[TRACK].text;
    if (!work)
        return cells[ROLE].text;
    return cells[CATEGORY].kind == HPU_TEXT ? cells[CATEGORY].text : hpu_text_of("spans");
}

/* Ranks name their tracks alike. */
static struct hpu_text ranked(struct process *process, const struct hpu_value *rank,
                              struct hpu_text track)
{
    if (process->chrome->stream->ranks < 2 || rank->kind != HPU_UINT)
        return track;
    process->track.size = 0;
    hpu_buf_printf(&process->track, "rank %ju / %.*s", (uintmax_t)rank->uint, (int)track.size,
                   track.data);
    return hpu_text_in(&process->track);
}

/* Readers know PyTorch's steps by their name. Anything else that is not work must say so. */
static struct hpu_text category_of(const struct hpu_value *cells, bool work)
{
    const struct hpu_text name = hpu_cell_text(&cells[NAME]);
    const bool known = !work && hpu_text_is(cells[ROLE].text, "step") &&
                       name.size > strlen(STEP_PREFIX) &&
                       memcmp(name.data, STEP_PREFIX, strlen(STEP_PREFIX)) == 0;

    return work || known ? hpu_cell_text(&cells[CATEGORY]) : hpu_text_of(HPU_CHROME_SUMMARY);
}

static int put_span(void *context, const struct hpu_value *cells, struct hpu_error *err)
{
    static const int arguments[] = {TYPE, STEP, EPOCH, ITEMS, DETAIL, DEVICE};
    struct process *process = context;
    struct hpu_chrome *chrome = process->chrome;

    if (cells[DURATION].kind == HPU_NULL) /* A model's latency, among spans that count cycles. */
        return 0;

    const bool work = hpu_export_is_work(&cells[ROLE]);
    const uint64_t duration = hpu_cell_count(&cells[DURATION]);
    const struct hpu_chrome_slice slice = {
        .track = hpu_chrome_track(chrome, ranked(process, &cells[RANK], track_name(cells, work))),
        .name = hpu_cell_text(&cells[NAME]),
        .category = category_of(cells, work),
        .start = cells[START].kind == HPU_NULL ? lay_next(process, duration, work)
                                               : rebase(process, cells[START].negative),
        .duration = duration,
        .depth = hpu_cell_count(&cells[DEPTH]),
    };

    if (hpu_chrome_begin(chrome, &slice, err) < 0)
        return -1;
    if (!work) {
        hpu_chrome_argument(chrome, "role", &cells[ROLE]);
        hpu_chrome_argument(chrome, "category", &cells[CATEGORY]);
    }
    for (size_t i = 0; i < HPU_COUNT(arguments); i++)
        hpu_chrome_argument(chrome, columns[arguments[i]], &cells[arguments[i]]);
    return hpu_chrome_end(chrome);
}

int hpu_chrome_write_spans(struct hpu_chrome *chrome, struct hpu_error *err)
{
    static const struct hpu_export_listing listing = {
        .command = "spans", .columns = columns, .details = true, .receiver.row = put_span};

    struct process process = {.chrome = chrome};
    const int status = hpu_export_list(chrome->job, chrome->stream, &listing, &process, err);

    hpu_buf_fini(&process.track);
    return status;
}

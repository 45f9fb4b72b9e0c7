#include "clients/query/export/chrome_cluster.h"

#include <inttypes.h>

#include "hpu/cluster/programs.h"

/* A capture may start with IOps that lack their SYNC. */
#define FIRST_IOPS 64

struct run {
    uint64_t first_iop, offset;
};

/* One end of an arrow. A board logs one event at a time, so its time says which. */
struct end {
    uint64_t pid;
    int64_t time;
    size_t place; /* Twice its row among the waits, and one more for the head. */
    uint64_t tid; /* 0 until its slice is written. */
};

struct hpu_chrome_cluster {
    struct hpu_result answer;
    const struct hpu_table *waits, *notices;
    struct {
        struct run *runs;
        size_t count, capacity;
    } boards[HPU_BOARD_LIMIT + 1]; /* By pid. */
    struct end *ends;
    size_t end_count;
    uint64_t lead;
};

static int count_iids(struct hpu_export *job, size_t *count, struct hpu_error *err)
{
    for (size_t i = 0; i < job->source->stream_count; i++) {
        struct hpu_request request;
        struct hpu_result result = {0};
        size_t row = 0;

        hpu_export_request(job, &job->source->streams[i], "iops", &request);
        request.limit = FIRST_IOPS;

        const int status = hpu_export_query(job, &request, &hpu_result_receiver, &result, err);
        while (status == 0 && row < result.tables->row_count &&
               hpu_table_cell(result.tables, row, "iid").kind == HPU_NULL)
            row++;
        *count += status == 0 && row < result.tables->row_count;
        hpu_result_fini(&result);
        if (status < 0)
            return -1;
    }
    return 0;
}

static bool may_be_boards(const struct hpu_export_source *source)
{
    for (size_t i = 0; i < source->stream_count; i++)
        if (!source->streams[i].hpu || source->streams[i].freq_mhz != source->streams->freq_mhz)
            return false;
    return source->stream_count > 1 && source->stream_count <= HPU_BOARD_LIMIT;
}

static const struct hpu_table *section_of(const struct hpu_result *answer, const char *name)
{
    static const struct hpu_table empty;

    for (size_t i = 0; i < answer->table_count; i++)
        if (strcmp(answer->tables[i].heading.name, name) == 0)
            return &answer->tables[i];
    return &empty;
}

static uint64_t pid_of(const struct hpu_chrome *chrome, const struct hpu_table *table, size_t row,
                       const char *column)
{
    const struct hpu_export_source *source = chrome->job->source;
    const char *name = hpu_table_text(table, row, column);

    for (size_t i = 0; i < source->stream_count; i++)
        if (strcmp(source->streams[i].name, name) == 0)
            return i + 1;
    return 0;
}

static bool time_at(const struct hpu_table *table, size_t row, const char *column, int64_t *time)
{
    const struct hpu_value cell = hpu_table_cell(table, row, column);

    *time = cell.negative;
    return cell.kind == HPU_UINT || cell.kind == HPU_NEGATIVE;
}

/* Returns how many boards have one. An IOp that has none goes with its neighbours. */
static size_t take_offsets(const struct hpu_chrome *chrome, struct hpu_chrome_cluster *cluster)
{
    const struct hpu_table *offsets = section_of(&cluster->answer, "offsets");
    size_t boards = 0;
    int64_t offset;

    for (size_t row = 0; row < offsets->row_count; row++) {
        __auto_type board = &cluster->boards[pid_of(chrome, offsets, row, "stream")];

        if (!time_at(offsets, row, "offset", &offset))
            continue;
        boards += board->count == 0;
        board->runs = hpu_grow(board->runs, &board->capacity, board->count + 1, sizeof(struct run));
        board->runs[board->count++] =
            (struct run){hpu_table_count(offsets, row, "iop"), (uint64_t)offset};
    }
    return boards;
}

/* Goes by the whole capture, since a slice may start before the range that selects it. */
static int find_lead(struct hpu_export *job, struct hpu_chrome_cluster *cluster,
                     struct hpu_error *err)
{
    for (size_t pid = 1; pid <= job->source->stream_count; pid++) {
        struct hpu_request request;
        struct hpu_result result = {0};

        hpu_request_init(&request, "events");
        request.streams.items[request.streams.count++] = job->source->streams[pid - 1].name;
        request.limit = 1;

        const int status = hpu_export_query(job, &request, &hpu_result_receiver, &result, err);
        const bool has_events = status == 0 && result.tables->row_count > 0;
        for (size_t i = 0; has_events && i < cluster->boards[pid].count; i++) {
            const uint64_t start = hpu_table_count(result.tables, 0, "timestamp") +
                                   cluster->boards[pid].runs[i].offset;

            if ((int64_t)start < 0)
                cluster->lead = HPU_MAX(cluster->lead, -start);
        }
        hpu_result_fini(&result);
        if (status < 0)
            return -1;
    }
    return 0;
}

static int by_moment(const void *left, const void *right)
{
    const struct end *a = left, *b = right;

    if (a->pid != b->pid)
        return a->pid < b->pid ? -1 : 1;
    return (a->time > b->time) - (a->time < b->time);
}

static int by_place(const void *left, const void *right)
{
    const struct end *a = left, *b = right;

    return (a->place > b->place) - (a->place < b->place);
}

static void take_arrows(const struct hpu_chrome *chrome, struct hpu_chrome_cluster *cluster)
{
    const struct hpu_table *waits = cluster->waits;

    cluster->ends = hpu_alloc(2 * waits->row_count + 1, sizeof *cluster->ends);
    for (size_t row = 0; row < waits->row_count; row++) {
        int64_t notified, start, released;

        if (!time_at(waits, row, "notified", &notified) || !time_at(waits, row, "start", &start))
            continue;
        if (!time_at(waits, row, "released", &released))
            released = (int64_t)((uint64_t)start + hpu_table_count(waits, row, "stalled"));
        cluster->ends[cluster->end_count++] = (struct end){
            .pid = pid_of(chrome, waits, row, "from"), .time = notified, .place = 2 * row};
        cluster->ends[cluster->end_count++] = (struct end){
            .pid = pid_of(chrome, waits, row, "stream"), .time = released, .place = 2 * row + 1};
    }
    qsort(cluster->ends, cluster->end_count, sizeof *cluster->ends, by_moment);
}

/* The listings give the others. Returns whether a counter was reset. */
static bool pass_on_warnings(struct hpu_export *job, const struct hpu_result *answer)
{
    bool reset = false;

    for (size_t i = 0; i < answer->warning_count; i++) {
        const char *code = answer->warnings[i].code;

        reset |= strcmp(code, "counter-reset") == 0;
        if (strcmp(code, "counter-reset") == 0 || strcmp(code, "unaligned") == 0 ||
            strcmp(code, "unexplained-wait") == 0 || strcmp(code, "offset-jumped") == 0)
            hpu_export_note(job->source,
                            &(struct hpu_export_stream){.name = (char[]){"the cluster"}},
                            &answer->warnings[i]);
    }
    return reset;
}

static void cluster_free(struct hpu_chrome_cluster *cluster)
{
    for (size_t i = 0; i < HPU_COUNT(cluster->boards); i++)
        hpu_free(cluster->boards[i].runs);
    hpu_result_fini(&cluster->answer);
    hpu_free(cluster->ends);
    hpu_free(cluster);
}

int hpu_chrome_cluster_open(struct hpu_chrome *chrome, struct hpu_error *err)
{
    struct hpu_export *job = chrome->job;
    struct hpu_request request;
    size_t with_iids = 0;

    if (may_be_boards(job->source) && count_iids(job, &with_iids, err) < 0)
        return -1;
    if (with_iids < 2)
        return 0;
    hpu_export_request(job, job->source->streams, "cluster", &request);
    request.streams.count = job->source->stream_count;
    for (size_t i = 0; i < request.streams.count; i++)
        request.streams.items[i] = job->source->streams[i].name;
    request.link_delay = job->source->session->request.link_delay;
    request.start_skew = job->source->session->request.start_skew;
    request.details = true;
    request.limit = 0;

    struct hpu_chrome_cluster *cluster = hpu_alloc(1, sizeof *cluster);
    const int status = hpu_export_query(job, &request, &hpu_result_receiver, &cluster->answer, err);
    cluster->waits = section_of(&cluster->answer, "waits");
    cluster->notices = section_of(&cluster->answer, "notices");
    if (status < 0 || cluster->notices->row_count == 0 || pass_on_warnings(job, &cluster->answer) ||
        take_offsets(chrome, cluster) < 2) {
        cluster_free(cluster);
        return status;
    }
    take_arrows(chrome, cluster);
    chrome->cluster = cluster;
    return find_lead(job, cluster, err);
}

uint64_t hpu_chrome_cluster_lead(const struct hpu_chrome *chrome)
{
    return chrome->cluster ? chrome->cluster->lead : 0;
}

uint64_t hpu_chrome_cluster_offset(const struct hpu_chrome *chrome, uint64_t iop)
{
    if (!chrome->cluster || chrome->cluster->boards[chrome->pid].count == 0)
        return 0;

    const struct run *runs = chrome->cluster->boards[chrome->pid].runs;
    size_t count = chrome->cluster->boards[chrome->pid].count;
    for (size_t half; (half = count / 2) > 0; count -= half)
        runs += runs[half].first_iop <= iop ? half : 0;
    return runs->offset;
}

void hpu_chrome_cluster_anchor(struct hpu_chrome *chrome, int64_t time)
{
    const struct hpu_chrome_cluster *cluster = chrome->cluster;
    const struct end key = {.pid = chrome->pid, .time = time};
    struct end *end =
        cluster ? bsearch(&key, cluster->ends, cluster->end_count, sizeof key, by_moment) : NULL;

    while (end && end > cluster->ends && by_moment(end - 1, &key) == 0)
        end--;
    for (; end && end < cluster->ends + cluster->end_count && by_moment(end, &key) == 0; end++)
        end->tid = chrome->tid;
}

static int put_slice(struct hpu_chrome *chrome, const char *track, const char *name, int64_t start,
                     uint64_t duration, const struct hpu_table *table, size_t row,
                     struct hpu_error *err)
{
    static const char *const keys[] = {"iop", "iid", "from", "flag"};
    const struct hpu_chrome_slice slice = {.track = hpu_chrome_track(chrome, hpu_text_of(track)),
                                           .name = hpu_text_of(name),
                                           .category = hpu_text_of(HPU_CHROME_SUMMARY),
                                           .start = start,
                                           .duration = duration};
    struct hpu_value cell;

    if (hpu_chrome_begin(chrome, &slice, err) < 0)
        return -1;
    for (size_t i = 0; i < HPU_COUNT(keys); i++) {
        cell = hpu_table_cell(table, row, keys[i]);
        hpu_chrome_argument(chrome, keys[i], &cell);
    }
    cell = hpu_table_cell(table, row, "waiting");
    hpu_chrome_time_argument(chrome, "waiting_us", &cell);
    hpu_chrome_end(chrome);
    return hpu_outfile_drain(&chrome->job->file, err);
}

/* Viewers attach an arrow only to a slice that lasts, so a moment is drawn as one cycle. */
static int put_moment(struct hpu_chrome *chrome, const char *name, int64_t time,
                      const struct hpu_table *table, size_t row, struct hpu_error *err)
{
    if (put_slice(chrome, "Notices", name, time, 1, table, row, err) < 0)
        return -1;
    hpu_chrome_cluster_anchor(chrome, time);
    return 0;
}

static int put_wait(struct hpu_chrome *chrome, size_t row, int64_t start, struct hpu_error *err)
{
    const struct hpu_table *waits = chrome->cluster->waits;
    const uint64_t stalled = hpu_table_count(waits, row, "stalled");
    const char *from = hpu_table_text(waits, row, "from");
    char *name = hpu_format("wait%s%s", *from ? " for " : "", from);
    int64_t unused;
    int status = put_slice(chrome, "Waits for boards", name, start, stalled, waits, row, err);

    if (status == 0 && time_at(waits, row, "notified", &unused) &&
        !time_at(waits, row, "released", &unused))
        status = put_moment(chrome, "Refills resume", (int64_t)((uint64_t)start + stalled), waits,
                            row, err);
    hpu_free(name);
    return status;
}

int hpu_chrome_cluster_write(struct hpu_chrome *chrome, struct hpu_error *err)
{
    if (!chrome->cluster)
        return 0;

    const struct hpu_table *notices = chrome->cluster->notices, *waits = chrome->cluster->waits;
    int status = 0;
    int64_t time;
    for (size_t row = 0; status == 0 && row < notices->row_count; row++) {
        if (pid_of(chrome, notices, row, "stream") == chrome->pid &&
            time_at(notices, row, "notified", &time)) {
            char *name = hpu_format("NOTIFY F%" PRIu64, hpu_table_count(notices, row, "flag"));

            status = put_moment(chrome, name, time, notices, row, err);
            hpu_free(name);
        }
    }
    for (size_t row = 0; status == 0 && row < waits->row_count; row++)
        if (pid_of(chrome, waits, row, "stream") == chrome->pid &&
            time_at(waits, row, "start", &time))
            status = put_wait(chrome, row, time, err);
    return status;
}

void hpu_chrome_cluster_close(struct hpu_chrome *chrome)
{
    struct hpu_chrome_cluster *cluster = chrome->cluster;

    if (!cluster)
        return;
    qsort(cluster->ends, cluster->end_count, sizeof *cluster->ends, by_place);
    for (size_t i = 0; i < cluster->end_count; i += 2) {
        for (size_t head = 0; head < 2 && cluster->ends[i].tid && cluster->ends[i + 1].tid;
             head++) {
            const struct end *end = &cluster->ends[i + head];

            chrome->pid = end->pid;
            hpu_chrome_arrow_end(chrome, i / 2 + 1, head, end->tid, end->time);
        }
    }
    cluster_free(cluster);
    chrome->cluster = NULL;
}

/* Our reader puts those tasks on tracks called "device[ N][ / stream M]". Like the vendor's files,
 * these start with a Device_id only if the tasks have one. */
#include "clients/query/report/ascend.h"

#include <inttypes.h>
#include <regex.h>

#include "clients/common/render/quote.h"

#define TRACK_PATTERN "^device( ([0-9]+))?( / stream [0-9]+)?$"

struct device {
    char id[16]; /* May be empty. */
    struct hpu_list tracks;
};

struct devices {
    struct hpu_result answer; /* Owns the names of the tracks. */
    struct device *all;
    size_t count;
};

typedef int device_writer(struct hpu_export *job, const struct devices *devices,
                          const struct device *device, struct hpu_error *err);

static int add_track(struct devices *devices, const char *track, regmatch_t id,
                     struct hpu_error *err)
{
    struct device wanted = {0}, *device = devices->all;

    if (id.rm_so >= 0)
        hpu_text_copy(wanted.id, sizeof wanted.id,
                      (struct hpu_text){track + id.rm_so, (size_t)(id.rm_eo - id.rm_so)});
    while (device < devices->all + devices->count && strcmp(device->id, wanted.id) != 0)
        device++;
    if (device == devices->all + devices->count)
        devices->all[devices->count++] = wanted;
    return hpu_parse_list(track, &device->tracks, err);
}

static int find_devices(struct hpu_export *job, struct devices *devices, struct hpu_error *err)
{
    struct hpu_request request;
    regex_t pattern;
    regmatch_t groups[3];
    int status = 0;

    hpu_export_request(job, job->source->streams, "summary", &request);
    request.by = request.sort = "track";
    *devices = (struct devices){0};
    if (hpu_export_fetch(job, &request, &devices->answer, err) < 0)
        return -1;
    if (regcomp(&pattern, TRACK_PATTERN, REG_EXTENDED) != 0)
        return hpu_fail(err, "out of memory");

    const struct hpu_table *table = devices->answer.tables;
    devices->all = hpu_realloc(NULL, table->row_count + 1, sizeof *devices->all);
    for (size_t i = 0; status == 0 && i < table->row_count; i++) {
        const char *track = hpu_table_text(table, i, "track");

        if (regexec(&pattern, track, HPU_COUNT(groups), groups, 0) == 0)
            status = add_track(devices, track, groups[2], err);
    }
    regfree(&pattern);
    return status;
}

static void release(struct devices *devices)
{
    hpu_result_fini(&devices->answer);
    hpu_free(devices->all);
}

int hpu_ascend_recognise(struct hpu_export *job, struct hpu_error *err)
{
    struct devices devices;
    const int status = find_devices(job, &devices, err) < 0 ? -1 : devices.count > 0;

    release(&devices);
    return status < 0 && err->fault == HPU_FAULT_NO_CAPTURE ? 0 : status;
}

static int write_table(struct hpu_export *job, const char *columns, device_writer *write,
                       struct hpu_error *err)
{
    struct devices devices;
    int status = find_devices(job, &devices, err);

    hpu_buf_printf(&job->file.out, "%s%s\n", devices.count && *devices.all->id ? "Device_id," : "",
                   columns);
    for (size_t i = 0; status == 0 && i < devices.count; i++)
        status = write(job, &devices, &devices.all[i], err);
    release(&devices);
    return status;
}

static void begin_row(struct hpu_buf *out, const struct devices *devices,
                      const struct device *device)
{
    if (*devices->all->id)
        hpu_buf_printf(out, "%s,", device->id);
}

/* A comma, and a count of thousandths with no trailing zeros. */
static void put_thousandths(struct hpu_buf *out, struct hpu_value value)
{
    static const struct hpu_scale scale = {.multiplier = 1, .divisor = 1, .decimals = 3};

    hpu_buf_puts(out, ",");
    if (value.kind == HPU_REAL)
        value = hpu_uint((uint64_t)(value.real + 0.5));
    if (value.kind != HPU_NULL)
        hpu_scale_put(out, &scale, &value);
}

static void put_name(struct hpu_buf *out, const char *name)
{
    hpu_quote_csv(out, hpu_text_of(*name ? name : "N/A"), false);
}

static int write_operators(struct hpu_export *job, const struct devices *devices,
                           const struct device *device, struct hpu_error *err)
{
    static const char *const times[] = {"sum", "min", "avg", "max"};
    struct hpu_buf *out = &job->file.out;
    struct hpu_request request;
    struct hpu_result result;

    hpu_export_request(job, job->source->streams, "summary", &request);
    request.by = "type,category";
    request.sort = "sum";
    request.tracks = device->tracks;
    if (hpu_parse_list("HCCL", &request.excluded_categories, err) < 0 ||
        hpu_parse_list("COMMUNICATION", &request.excluded_categories, err) < 0 ||
        hpu_export_fetch(job, &request, &result, err) < 0)
        return -1;

    const struct hpu_table *table = result.tables;
    const struct hpu_value whole = hpu_table_total(table, "sum");
    for (size_t row = 0; row < table->row_count; row++) {
        begin_row(out, devices, device);
        put_name(out, hpu_table_text(table, row, "type"));
        hpu_buf_puts(out, ",");
        put_name(out, hpu_table_text(table, row, "category"));
        hpu_buf_printf(out, ",%" PRIu64, hpu_table_count(table, row, "count"));
        for (size_t i = 0; i < HPU_COUNT(times); i++)
            put_thousandths(out, hpu_table_cell(table, row, times[i]));
        put_thousandths(out, hpu_real(1e5 * (double)hpu_table_count(table, row, "sum") /
                                      hpu_value_number(&whole)));
        hpu_buf_puts(out, "\n");
    }
    hpu_result_fini(&result);
    return 0;
}

int hpu_ascend_write_operators(struct hpu_export *job, struct hpu_error *err)
{
    return write_table(job,
                       "OP Type,Core Type,Count,Total Time(us),Min Time(us),Avg Time(us),"
                       "Max Time(us),Ratio(%)",
                       write_operators, err);
}

static int write_steps(struct hpu_export *job, const struct devices *devices,
                       const struct device *device, struct hpu_error *err)
{
    static const char *const times[] = {
        "computing", "not_overlapped",    "overlapped", "communication",
        "free",      "stage_less_bubble", "bubble",     "not_overlapped_less_bubble",
        "preparing"};
    struct hpu_buf *out = &job->file.out;
    struct hpu_request request;
    struct hpu_result result;

    hpu_export_request(job, job->source->streams, "steps", &request);
    request.tracks = device->tracks;
    request.details = true;
    if (hpu_export_fetch(job, &request, &result, err) < 0)
        return -1;

    const struct hpu_table *table = result.tables;
    for (size_t row = 0; row < table->row_count; row++) {
        const struct hpu_value step = hpu_table_cell(table, row, "step");

        if (hpu_table_cell(table, row, "stage").kind == HPU_NULL)
            continue;
        begin_row(out, devices, device);
        if (step.kind == HPU_UINT)
            hpu_buf_printf(out, "%" PRIu64, step.uint);
        for (size_t i = 0; i < HPU_COUNT(times); i++)
            put_thousandths(out, hpu_table_cell(table, row, times[i]));
        hpu_buf_puts(out, "\n");
    }
    hpu_result_fini(&result);
    return 0;
}

int hpu_ascend_write_steps(struct hpu_export *job, struct hpu_error *err)
{
    return write_table(job,
                       "Step,Computing,Communication(Not Overlapped),Overlapped,Communication,Free,"
                       "Stage,Bubble,Communication(Not Overlapped and Exclude Receive),Preparing",
                       write_steps, err);
}

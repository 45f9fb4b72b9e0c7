/* Like the vendor's files, these start with a Device_id only if the tasks have one. */
#include "clients/query/report/ascend.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <search.h>

#include "clients/common/render/quote.h"

/* An operator's figures on one device, over all of its streams. */
struct operator_row {
    uint64_t device; /* HPU_NONE if it is not known. */
    const char *type, *core;
    uint64_t count, sum, min, max;
};

static bool is_of_kernel_table(const struct hpu_table *table, size_t row)
{
    return fnmatch("device?( +([0-9]))?( / stream +([0-9]))", hpu_table_text(table, row, "track"),
                   FNM_EXTMATCH) == 0;
}

static uint64_t device_of(const struct hpu_table *table, size_t row)
{
    const struct hpu_value device = hpu_table_cell(table, row, "device");

    return device.kind == HPU_UINT ? device.uint : HPU_NONE;
}

int hpu_ascend_recognise(struct hpu_export *job, struct hpu_error *err)
{
    struct hpu_request request;
    struct hpu_result result;
    bool found = false;

    hpu_export_request(job, job->source->streams, "summary", &request);
    request.by = "track";
    if (hpu_export_fetch(job, &request, &result, err) < 0)
        return err->fault == HPU_FAULT_NO_CAPTURE ? 0 : -1;
    for (size_t row = 0; row < result.tables->row_count; row++)
        found |= is_of_kernel_table(result.tables, row);
    hpu_result_fini(&result);
    return found;
}

static void begin_row(struct hpu_buf *out, bool has_devices, uint64_t device)
{
    if (device != HPU_NONE)
        hpu_buf_printf(out, "%" PRIu64, device);
    hpu_buf_puts(out, has_devices ? "," : "");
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

static int compare_operators(const void *left, const void *right)
{
    const struct operator_row *a = left, *b = right;

    if (a->device != b->device)
        return a->device < b->device ? -1 : 1;
    return strcmp(a->type, b->type) ? strcmp(a->type, b->type) : strcmp(a->core, b->core);
}

static int compare_sums(const void *left, const void *right)
{
    const struct operator_row *a = left, *b = right;

    return a->device != b->device || a->sum == b->sum ? compare_operators(a, b)
           : a->sum > b->sum                          ? -1
                                                      : 1;
}

/* Fills `all` in the order of the file, and returns how many there are. */
static size_t join_streams(const struct hpu_table *table, struct operator_row *all)
{
    size_t count = 0;

    for (size_t row = 0; row < table->row_count; row++) {
        const struct operator_row part = {.device = device_of(table, row),
                                          .type = hpu_table_text(table, row, "type"),
                                          .core = hpu_table_text(table, row, "category"),
                                          .min = HPU_NONE};

        if (!is_of_kernel_table(table, row))
            continue;

        struct operator_row *own = lsearch(&part, all, &count, sizeof *all, compare_operators);
        own->count += hpu_table_count(table, row, "count");
        own->sum += hpu_table_count(table, row, "sum");
        own->min = HPU_MIN(own->min, hpu_table_count(table, row, "min"));
        own->max = HPU_MAX(own->max, hpu_table_count(table, row, "max"));
    }
    qsort(all, count, sizeof *all, compare_sums);
    return count;
}

int hpu_ascend_write_operators(struct hpu_export *job, struct hpu_error *err)
{
    struct hpu_buf *out = &job->file.out;
    struct hpu_request request;
    struct hpu_result result;

    hpu_export_request(job, job->source->streams, "summary", &request);
    request.by = "device,type,category,track";
    if (hpu_parse_list("HCCL", &request.excluded_categories, err) < 0 ||
        hpu_parse_list("COMMUNICATION", &request.excluded_categories, err) < 0 ||
        hpu_export_fetch(job, &request, &result, err) < 0)
        return -1;

    struct operator_row *all = hpu_alloc(result.tables->row_count + 1, sizeof *all);
    const struct operator_row *end = all + join_streams(result.tables, all);
    const bool has_devices = all < end && all->device != HPU_NONE;
    double whole = 0;

    hpu_buf_printf(out,
                   "%sOP Type,Core Type,Count,Total Time(us),Min Time(us),Avg Time(us),"
                   "Max Time(us),Ratio(%%)\n",
                   has_devices ? "Device_id," : "");
    for (const struct operator_row *row = all, *summed = all; row < end; row++) {
        for (whole = summed == row ? 0 : whole; summed < end && summed->device == row->device;)
            whole += (double)summed++->sum;
        begin_row(out, has_devices, row->device);
        put_name(out, row->type);
        hpu_buf_puts(out, ",");
        put_name(out, row->core);
        hpu_buf_printf(out, ",%" PRIu64, row->count);
        put_thousandths(out, hpu_uint(row->sum));
        put_thousandths(out, hpu_uint(row->min));
        put_thousandths(out, hpu_real((double)row->sum / (double)row->count));
        put_thousandths(out, hpu_uint(row->max));
        put_thousandths(out, hpu_real(1e5 * (double)row->sum / whole));
        hpu_buf_puts(out, "\n");
    }
    hpu_free(all);
    hpu_result_fini(&result);
    return 0;
}

int hpu_ascend_write_steps(struct hpu_export *job, struct hpu_error *err)
{
    static const char *const times[] = {
        "computing", "not_overlapped",    "overlapped", "communication",
        "free",      "stage_less_bubble", "bubble",     "not_overlapped_less_bubble",
        "preparing"};
    struct hpu_buf *out = &job->file.out;
    struct hpu_request request;
    struct hpu_result result;
    uint64_t device = HPU_NONE;

    hpu_export_request(job, job->source->streams, "steps", &request);
    request.details = true;
    if (hpu_export_fetch(job, &request, &result, err) < 0)
        return -1;

    const struct hpu_table *table = result.tables;
    for (size_t row = 0; row < table->row_count; row++)
        device = HPU_MIN(device, device_of(table, row));

    const bool has_devices = device != HPU_NONE;
    hpu_buf_printf(out,
                   "%sStep,Computing,Communication(Not Overlapped),Overlapped,Communication,Free,"
                   "Stage,Bubble,Communication(Not Overlapped and Exclude Receive),Preparing\n",
                   has_devices ? "Device_id," : "");
    for (uint64_t next;; device = next) {
        next = HPU_NONE;
        for (size_t row = 0; row < table->row_count; row++) {
            const struct hpu_value step = hpu_table_cell(table, row, "step");
            const uint64_t own = device_of(table, row);

            next = own > device ? HPU_MIN(next, own) : next;
            if (own != device || hpu_table_cell(table, row, "stage").kind == HPU_NULL)
                continue;
            begin_row(out, has_devices, device);
            if (step.kind == HPU_UINT)
                hpu_buf_printf(out, "%" PRIu64, step.uint);
            for (size_t i = 0; i < HPU_COUNT(times); i++)
                put_thousandths(out, hpu_table_cell(table, row, times[i]));
            hpu_buf_puts(out, "\n");
        }
        if (device == HPU_NONE)
            break;
    }
    hpu_result_fini(&result);
    return 0;
}

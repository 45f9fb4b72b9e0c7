/* The Ascend profiler's table of device tasks. */
#include <stdio.h>

#include "clients/feed/profiles/conventions.h"
#include "clients/feed/profiles/csv.h"
#include "clients/feed/reader.h"

#define START_DIGITS 16 /* Whole microseconds since 1970. */

enum { DURATION, START, NAME, CORE, TYPE, STEP, DEVICE, STREAM, CHOSEN_TYPE };

/* Returns `absent` for a cell that holds no such number, as N/A. */
static int64_t identifier(const struct hpu_csv *csv, unsigned column, int64_t absent)
{
    struct hpu_error unused;
    int64_t value;

    return hpu_csv_number(csv, column, 0, &value, &unused) > 0 && value >= 0 && value < UINT32_MAX
               ? value
               : absent;
}

static uint32_t track_of(struct hpu_trace *trace, const struct hpu_csv *csv)
{
    int64_t device = identifier(csv, DEVICE, -1), stream = identifier(csv, STREAM, -1);
    char text[80] = "device", *end = text + strlen(text);

    if (device >= 0)
        end += sprintf(end, " %jd", (intmax_t)device);
    if (stream >= 0)
        sprintf(end, " / stream %jd", (intmax_t)stream);

    const uint32_t track = hpu_profile_label(trace->profile, hpu_text_of(text));
    const uint32_t field = device >= 0 ? hpu_site_field((uint64_t)device) : trace->site.device;
    *hpu_by_name(&trace->kernel_tracks, track) = field + 1;
    trace->first_device = trace->first_device ? trace->first_device : field;
    return track;
}

/* A spreadsheet shows 1736408883704643.212 as 1.73641E+15, and saves what it shows. */
static bool is_rounded(struct hpu_text number)
{
    size_t digits = 0;

    for (size_t i = 0; i < number.size; i++) {
        if ((number.data[i] | 0x20) == 'e')
            return digits < START_DIGITS;
        digits += number.data[i] >= '0' && number.data[i] <= '9';
    }
    return false;
}

/* The vendor puts shapes in quotes of their own. */
static struct hpu_text unquoted(struct hpu_text text)
{
    return text.size >= 2 && text.data[0] == '"' && text.data[text.size - 1] == '"'
               ? (struct hpu_text){text.data + 1, text.size - 2}
               : text;
}

static int take_row(struct hpu_csv *csv, void *context, struct hpu_error *err)
{
    struct hpu_trace *trace = context;
    struct hpu_profile *profile = trace->profile;
    int64_t start, duration;
    int found;

    if ((found = hpu_csv_number(csv, START, 3, &start, err)) <= 0)
        return found < 0 ? -1 : hpu_csv_skip_row(csv, START, "is no time");
    if ((found = hpu_csv_number(csv, DURATION, 3, &duration, err)) < 0)
        return -1;
    if (!found || !hpu_times_fit(start, duration))
        return hpu_csv_skip_row(csv, DURATION, "is no length of time");

    bool rounded = is_rounded(hpu_csv_text(csv, START));
    struct hpu_sort_item item =
        hpu_sort_item_at(HPU_ITEM_KERNEL, rounded ? 0 : start, (uint64_t)duration);

    if (rounded)
        hpu_input_note(profile->input, "rounded-start", 1, HPU_NONE,
                       "row %ju: a spreadsheet has rounded the start time, so only the duration "
                       "is used; steps need the original file",
                       (uintmax_t)hpu_csv_row(csv));
    item.name = hpu_profile_name(profile, hpu_csv_text(csv, NAME));
    item.type = hpu_profile_label(profile, hpu_csv_text(csv, TYPE));
    if (profile->input->feed->type_from) {
        const struct hpu_text type = unquoted(hpu_csv_text(csv, CHOSEN_TYPE));

        item.type = hpu_profile_name(profile, type);
        trace->has_type_argument |= type.size > 0;
    }
    item.category = hpu_profile_label(profile, hpu_csv_text(csv, CORE));
    item.track = track_of(trace, csv);
    item.step = (uint32_t)identifier(csv, STEP, HPU_SPAN_NO_STEP);
    item.flags = hpu_trace_kernel_flags(trace, item.name, item.category) |
                 (rounded ? 0 : HPU_SPAN_HAS_START);
    /* A collective's row lies over those of the kernels that it is made of. */
    item.value = item.flags & HPU_SPAN_COMPUTES && identifier(csv, STREAM, -1) >= 0;
    trace->has_kernel_table = true;
    hpu_trace_count(trace, start, duration);
    return hpu_disk_sort_add(&trace->spans, &item, err);
}

/* The aliases are those of msprof's op_summary_*.csv. */
static const struct hpu_csv_table kernels = {
    {
        [DURATION] = {"Duration(us)", "Task Duration(us)", true, HPU_CSV_DECIMAL},
        [START] = {"Start Time(us)", "Task Start Time(us)", true, HPU_CSV_DECIMAL},
        [NAME] = {.name = "Name", .alias = "Op Name", .required = true},
        [CORE] = {.name = "Accelerator Core", .alias = "Task Type", .required = true},
        [TYPE] = {.name = "Type", .alias = "OP Type"},
        [STEP] = {.name = "Step Id", .content = HPU_CSV_WHOLE},
        [DEVICE] = {.name = "Device_id", .content = HPU_CSV_WHOLE},
        [STREAM] = {.name = "Stream ID", .content = HPU_CSV_WHOLE},
    },
    take_row,
};

int hpu_trace_load_kernels(struct hpu_trace *trace, struct hpu_error *err)
{
    struct hpu_csv_table table = kernels;

    table.columns[CHOSEN_TYPE].name = trace->profile->input->feed->type_from;
    return hpu_csv_read(&table, trace->profile->input, trace, err);
}

static bool detect_table(const struct hpu_source *head)
{
    return hpu_csv_detect(&kernels, head);
}

static int read_table(struct hpu_input *input, struct hpu_error *err)
{
    return hpu_trace_read(input, hpu_trace_load_kernels, err);
}

const struct hpu_reader hpu_ascend_reader = {"ascend", detect_table, read_table};

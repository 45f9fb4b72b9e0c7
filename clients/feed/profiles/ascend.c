/* The Ascend profiler's table of device tasks, and the directory that holds it. */
#include <stdio.h>
#include <sys/stat.h>

#include "clients/feed/profiles/csv.h"
#include "clients/feed/profiles/trace.h"
#include "clients/feed/reader.h"

#define EXPORTS "ASCEND_PROFILER_OUTPUT"
#define START_DIGITS 16 /* Whole microseconds since 1970. */

enum { DURATION, START, NAME, CORE, TYPE, STEP, DEVICE, STREAM };

/* Returns `absent` for a cell that holds no such number, as N/A. */
static int64_t identifier(const struct hpu_csv *csv, unsigned column, int64_t absent)
{
    struct hpu_error unused;
    int64_t value;

    return hpu_csv_number(csv, column, 0, &value, &unused) > 0 && value >= 0 && value < UINT32_MAX
               ? value
               : absent;
}

static uint32_t track_of(struct hpu_profile *profile, const struct hpu_csv *csv)
{
    int64_t device = identifier(csv, DEVICE, -1), stream = identifier(csv, STREAM, -1);
    char text[80] = "device", *end = text + strlen(text);

    if (device >= 0)
        end += sprintf(end, " %jd", (intmax_t)device);
    if (stream >= 0)
        sprintf(end, " / stream %jd", (intmax_t)stream);
    return hpu_profile_label(profile, hpu_text_of(text));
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
    bool communicates = hpu_csv_is(csv, CORE, "HCCL") || hpu_csv_is(csv, CORE, "COMMUNICATION");
    struct hpu_sort_item item =
        hpu_sort_item_at(HPU_ITEM_KERNEL, rounded ? 0 : start, (uint64_t)duration);

    if (rounded)
        hpu_input_note(profile->input, "rounded-start", 1, HPU_NONE,
                       "row %ju: a spreadsheet has rounded the start time, so only the duration "
                       "is used; steps need the original file",
                       (uintmax_t)hpu_csv_row(csv));
    item.name = hpu_profile_name(profile, hpu_csv_text(csv, NAME));
    item.type = hpu_profile_label(profile, hpu_csv_text(csv, TYPE));
    item.category = hpu_profile_label(profile, hpu_csv_text(csv, CORE));
    item.track = track_of(profile, csv);
    item.step = (uint32_t)identifier(csv, STEP, HPU_SPAN_NO_STEP);
    item.flags = (communicates ? HPU_SPAN_COMMUNICATES : HPU_SPAN_COMPUTES) |
                 (rounded ? 0 : HPU_SPAN_HAS_START);
    trace->has_kernel_table = true;
    return hpu_disk_sort_add(&trace->spans, &item, err);
}

/* The aliases are those of msprof's op_summary_*.csv. */
static const struct hpu_csv_table kernels = {
    {
        [DURATION] = {"Duration(us)", "Task Duration(us)", true, HPU_CSV_DECIMAL},
        [START] = {"Start Time(us)", "Task Start Time(us)", true, HPU_CSV_DECIMAL},
        [NAME] = {"Name", "Op Name", true},
        [CORE] = {"Accelerator Core", "Task Type", true},
        [TYPE] = {"Type", "OP Type"},
        [STEP] = {"Step Id", .content = HPU_CSV_WHOLE},
        [DEVICE] = {"Device_id", .content = HPU_CSV_WHOLE},
        [STREAM] = {"Stream ID", .content = HPU_CSV_WHOLE},
    },
    take_row,
};

int hpu_trace_load_kernels(struct hpu_trace *trace, struct hpu_error *err)
{
    return hpu_csv_read(&kernels, trace->profile->input, trace, err);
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

/* The files of a directory are opened as any others are, but all are loaded into one trace. */
struct folder {
    struct hpu_feed feed;
    struct hpu_input whole;
    struct hpu_trace trace;
    hpu_trace_loader *load;
};

static int load_member(struct hpu_input *input, struct hpu_error *err)
{
    struct folder *folder = HPU_OWNER(input->feed, struct folder, feed);
    struct hpu_profile *profile = folder->trace.profile;

    profile->input = input;

    int result = folder->load(&folder->trace, err);
    profile->input = &folder->whole;
    if (result == 0 && !folder->whole.begun)
        result = hpu_profile_begin(profile, HPU_RECORD_SPAN, NULL, err);
    input->begun = folder->whole.begun;
    return result;
}

/* The path of an export, which may be compressed, or NULL. The caller frees it. */
static char *find_export(const char *directory, const char *name)
{
    static const char *const places[] = {"/" EXPORTS, ""}, *const suffixes[] = {"", ".zst", ".gz"};
    struct stat status;

    for (size_t i = 0; i < HPU_COUNT(places) * HPU_COUNT(suffixes); i++) {
        char *path = hpu_format("%s%s/%s%s", directory, places[i / HPU_COUNT(suffixes)], name,
                                suffixes[i % HPU_COUNT(suffixes)]);

        if (stat(path, &status) == 0)
            return path;
        free(path);
    }
    return NULL;
}

static int load_export(struct folder *folder, const char *name, hpu_trace_loader *load,
                       struct hpu_error *err)
{
    char *path = find_export(folder->whole.path, name);

    folder->load = load;

    int result = path ? hpu_feed_file(&folder->feed, path, err) : 0;
    free(path);
    return result;
}

static int read_folder(const struct hpu_feed *feed, const char *path, struct hpu_error *err)
{
    static const struct hpu_reader member = {"ascend", NULL, load_member};
    struct folder folder = {*feed, {feed, path}};
    int result = -1;

    folder.feed.format = &member;
    hpu_trace_init(&folder.trace, &folder.whole);
    if (load_export(&folder, "kernel_details.csv", hpu_trace_load_kernels, err) == 0 &&
        load_export(&folder, "trace_view.json", hpu_trace_load_chrome, err) == 0) {
        result = folder.whole.begun
                     ? hpu_trace_send(&folder.trace, err)
                     : hpu_fail_as(err, HPU_FAULT_NOT_FOUND,
                                   "an Ascend profile with neither kernel_details.csv nor "
                                   "trace_view.json; export it as text with torch_npu first");
        result = hpu_input_finish(&folder.whole, result, err);
    }
    hpu_trace_fini(&folder.trace);
    return result;
}

static bool detect_folder(const char *path)
{
    static const char *const signs[] = {EXPORTS, "kernel_details.csv", "profiler_info.json",
                                        "profiler_info_0.json", "profiler_metadata.json"};
    bool found = false;

    for (size_t i = 0; i < HPU_COUNT(signs) && !found; i++) {
        char *sign = find_export(path, signs[i]);

        found = sign;
        free(sign);
    }
    return found;
}

const struct hpu_directory_reader hpu_ascend_directory = {detect_folder, read_folder};

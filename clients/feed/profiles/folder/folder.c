#include "clients/feed/profiles/folder/folder.h"

#include <xxhash.h>

#include "clients/feed/profiles/chrome/trace.h"

#define LIST_BYTES 240 /* With a path before it, a list must fit a note. */

struct reading {
    struct hpu_feed feed;   /* For a run's files, which are opened as any others are. */
    struct hpu_input whole; /* The folder. */
    struct hpu_profile_folder folder;
    size_t ascend_runs;
    bool has_both_forms;           /* Some run has a table and a timeline. */
    struct hpu_text_table digests; /* Of the runs that were sent. */

    struct hpu_input input; /* The run in hand, */
    struct hpu_trace trace; /* which all its files are loaded into. */
    hpu_trace_loader *load;
};

static int load_member(struct hpu_input *input, struct hpu_error *err)
{
    struct reading *reading = HPU_OWNER(input->feed, struct reading, feed);
    struct hpu_profile *profile = reading->trace.profile;

    profile->input = input;

    int result = reading->load(&reading->trace, err);
    profile->input = &reading->input;
    if (result == 0 && !reading->input.begun)
        result = hpu_profile_begin(profile, HPU_RECORD_SPAN, NULL, err);
    input->begun = reading->input.begun;
    return result;
}

static uint64_t digest_of(const struct hpu_text_table *table)
{
    uint64_t sum = 0;

    for (uint32_t id = 1; id <= table->count; id++) {
        const struct hpu_text text = hpu_text_table_text(table, id);

        sum += XXH3_64bits(text.data, text.size);
    }
    return sum;
}

/* Whether the same rank has had the same names, threads and times, in a file of whatever name. */
static bool is_repeat(struct reading *reading)
{
    const struct hpu_trace *trace = &reading->trace;
    const uint64_t key[] = {
        trace->digest,      (uint64_t)trace->base_ns,          trace->site.rank,
        trace->site.device, digest_of(&trace->profile->names), digest_of(&trace->threads.keys)};
    const uint32_t known = reading->digests.count;

    return trace->has_spans &&
           hpu_text_table_intern(&reading->digests,
                                 (struct hpu_text){(const char *)key, sizeof key}) <= known;
}

/* A file that turns out to be no trace costs only itself, unless it is a vendor's export. */
static int feed_member(const struct hpu_feed *feed, struct hpu_member *member,
                       struct hpu_error *err)
{
    if (hpu_feed_file(feed, member->path, err) == 0)
        return 1;
    member->passed = HPU_PASS_NO_TRACE;
    return err->fault == HPU_FAULT_NOT_FOUND && !member->of_ascend ? 0 : -1;
}

static int read_run(struct reading *reading, struct hpu_member *first, const struct hpu_member *end,
                    struct hpu_error *err)
{
    struct hpu_trace *trace = &reading->trace;
    int result = 0;

    reading->input = (struct hpu_input){.feed = reading->whole.feed, .path = first->path};
    hpu_trace_init(trace, &reading->input);
    trace->site = first->site;
    trace->ranked_by_device = first->of_ascend && reading->ascend_runs > 1;
    for (struct hpu_member *member = first; result >= 0 && member < end; member++) {
        reading->load =
            member->kind == HPU_TIMELINE ? hpu_trace_load_chrome : hpu_trace_load_kernels;
        if (!member->passed && (result = feed_member(&reading->feed, member, err)) > 0)
            reading->input.path = member->path;
    }
    if (result >= 0 && reading->input.begun) {
        const bool repeat = is_repeat(reading);

        for (struct hpu_member *member = first; repeat && member < end; member++)
            member->passed = member->passed ? member->passed : HPU_PASS_SAME_RUN;
        result = hpu_input_finish(&reading->input, repeat ? 0 : hpu_trace_send(trace, err), err);
        reading->whole.begun = true;
        reading->has_both_forms |= trace->has_kernel_table && trace->threads.keys.count > 0;
    }
    hpu_trace_fini(trace);
    return HPU_MIN(result, 0);
}

/* Appends the members that were passed over for this reason, or read. Returns how many. */
static size_t list(struct hpu_buf *out, const struct hpu_profile_folder *folder,
                   enum hpu_pass_reason reason, size_t room)
{
    const size_t limit = out->size + room;
    size_t count = 0, shown = 0;

    for (const struct hpu_member *member = folder->members;
         member < folder->members + folder->count; member++) {
        const char *path = member->path + folder->root_size;

        if (member->passed != reason || (!reason && member->kind == HPU_SUBFOLDER))
            continue;
        if (shown == count++ && (shown == 0 || out->size + strlen(path) < limit))
            hpu_buf_printf(out, "%s%s%s", shown++ ? ", " : "",
                           strlen(path) < room ? path : member->name,
                           member->kind == HPU_SUBFOLDER ? "/" : "");
    }
    if (count > shown)
        hpu_buf_printf(out, " and %zu more", count - shown);
    return count;
}

/* One note for the reasons from `first` to `last`. Returns how many members it tells of. */
static size_t note_passed(struct reading *reading, const char *code, enum hpu_pass_reason first,
                          enum hpu_pass_reason last)
{
    static const char *const reasons[HPU_PASS_REASONS] = {
        [HPU_PASS_SAME_RUN] = "the same run as what was read",
        [HPU_PASS_OLDER] = "an older export of what was read",
        [HPU_PASS_PART] = "part of what was read",
        [HPU_PASS_NOT_SEARCHED] = "not a profiler's folder, so not searched",
        [HPU_PASS_NO_TRACE] = "not a trace",
    };
    struct hpu_buf text = {0}, names = {0};
    size_t count = 0;

    for (enum hpu_pass_reason reason = first; reason <= last; reason++) {
        names.size = 0;
        count += list(&names, &reading->folder, reason, LIST_BYTES / 2);
        if (names.size > 0)
            hpu_buf_printf(&text, "%s%s: %s", text.size ? "; " : "", hpu_buf_text(&names),
                           reasons[reason]);
    }
    if (count > 0)
        hpu_input_note(&reading->whole, code, count, HPU_NONE, "passed over %s",
                       hpu_buf_text(&text));
    hpu_buf_fini(&text);
    hpu_buf_fini(&names);
    return count;
}

/* An Ascend profile with one export leaves no doubt, and its tables of results need no mention. */
static int tell(struct reading *reading, struct hpu_error *err)
{
    const struct hpu_profile_folder *folder = &reading->folder;
    struct hpu_buf names = {0};
    const size_t read = list(&names, folder, HPU_PASS_NOT, LIST_BYTES);
    const size_t repeats = note_passed(reading, "counted-once", HPU_PASS_SAME_RUN, HPU_PASS_PART);
    const bool plain = folder->is_ascend && read == 1 && repeats == 0;
    const size_t skipped =
        plain ? 0 : note_passed(reading, "skipped-file", HPU_PASS_NOT_SEARCHED, HPU_PASS_NO_TRACE);

    if (!plain && (read > 1 || repeats || skipped || strchr(hpu_buf_text(&names), '/')))
        hpu_input_note(
            &reading->whole, "files-read", 1, HPU_NONE, "read %s%s", hpu_buf_text(&names),
            reading->has_both_forms ? "; kernels are in both forms, and count from the table" : "");
    hpu_buf_fini(&names);
    return hpu_input_send_notes(&reading->whole, err);
}

static struct hpu_member *end_of_run(const struct hpu_profile_folder *folder,
                                     struct hpu_member *first)
{
    struct hpu_member *end = first + 1;

    while (hpu_member_is_timed(first) && end < folder->members + folder->count &&
           end->run == first->run)
        end++;
    return end;
}

static int read_all(struct reading *reading, struct hpu_error *err)
{
    const struct hpu_profile_folder *folder = &reading->folder;
    struct hpu_member *const end = folder->members + folder->count;
    uint32_t counted = 0;

    for (const struct hpu_member *member = folder->members; member < end; member++) {
        if (member->of_ascend && !member->passed && member->run != counted) {
            counted = member->run;
            reading->ascend_runs++;
        }
    }
    for (struct hpu_member *member = folder->members; member < end;
         member = end_of_run(folder, member)) {
        int result = 0;

        if (hpu_member_is_timed(member))
            result = read_run(reading, member, end_of_run(folder, member), err);
        else if (member->kind == HPU_OTHER_TRACE && (member->in_export || folder->is_ascend ||
                                                     strchr(member->path + folder->root_size, '/')))
            member->passed = HPU_PASS_NO_TRACE; /* Raw data can look like a dump of events. */
        else if (member->kind == HPU_OTHER_TRACE)
            result = feed_member(reading->whole.feed, member, err);
        if (result < 0)
            return -1;
        reading->whole.begun |= result > 0;
    }
    return reading->whole.begun ? (tell(reading, err) < 0 ? -1 : 1) : 0;
}

/* Profiles below a folder of other traces are strangers to it. */
static bool holds_profiles(const struct hpu_profile_folder *folder)
{
    bool here = false, below = false, others = false;

    for (const struct hpu_member *member = folder->members;
         member < folder->members + folder->count; member++) {
        const bool nested = strchr(member->path + folder->root_size, '/');

        *(nested ? &below : &here) |= hpu_member_is_timed(member);
        others |= !nested && member->kind == HPU_OTHER_TRACE;
    }
    return here || (below && (!others || folder->is_ascend));
}

int hpu_folder_read(const struct hpu_feed *feed, const char *path, struct hpu_error *err)
{
    static const struct hpu_reader member = {"profile", NULL, load_member};
    const char *format = feed->format ? feed->format->name : "chrome";

    if (strcmp(format, "chrome") != 0 && strcmp(format, "ascend") != 0)
        return 0;

    struct reading *reading = hpu_alloc(1, sizeof *reading);
    struct hpu_profile_folder *folder = &reading->folder;
    int result = hpu_folder_search(folder, path, err);

    reading->feed = *feed;
    reading->feed.format = &member;
    reading->whole = (struct hpu_input){.feed = feed, .path = path};
    if (result == 0 && holds_profiles(folder)) {
        hpu_folder_plan(folder);
        result = read_all(reading, err);
    } else if (result == 0 && folder->is_ascend) {
        result = hpu_fail_as(err, HPU_FAULT_NOT_FOUND,
                             "%s: an Ascend profile with neither kernel_details.csv nor "
                             "trace_view.json, nor msprof's "
                             "own exports; export it as text with torch_npu or msprof first",
                             path);
    }
    for (size_t i = 0; i < folder->count; i++)
        hpu_free(folder->members[i].path);
    hpu_free(folder->members);
    hpu_text_table_fini(&reading->digests);
    hpu_free(reading);
    return result;
}

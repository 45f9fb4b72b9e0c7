#include "clients/feed/profiles/folder/folder.h"

#include <xxhash.h>

#include "clients/feed/profiles/conventions.h"

#define LIST_BYTES 240 /* With a path before it, a list must fit a note. */

struct reading {
    struct hpu_feed feed;   /* For a run's files, which are opened as any others are. */
    struct hpu_input whole; /* The folder. */
    struct hpu_profile_folder folder;
    size_t runs;
    bool ranked_by_device;         /* Ascend's runs are, if they have no rank. */
    bool ranks_known;              /* No survey is needed, or it has been made. */
    bool numbered_ranks;           /* The survey did. */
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
           hpu_text_table_intern(&reading->digests, HPU_TEXT_OF_BYTES(key)) <= known;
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

static struct hpu_member *end_of_run(const struct hpu_profile_folder *folder,
                                     struct hpu_member *first)
{
    struct hpu_member *end = first + 1;

    while (hpu_member_is_timed(first) && end < folder->members + folder->count &&
           end->run == first->run)
        end++;
    return end;
}

/* The caller finishes the trace. */
static int load_run(struct reading *reading, struct hpu_member *first, const struct hpu_member *end,
                    struct hpu_error *err)
{
    struct hpu_trace *trace = &reading->trace;
    int result = 0;

    reading->input = (struct hpu_input){.feed = reading->whole.feed, .path = first->path};
    hpu_trace_init(trace, &reading->input);
    trace->site = first->site;
    trace->ranked_by_device = first->of_ascend && reading->ranked_by_device;
    for (struct hpu_member *member = first; result >= 0 && member < end; member++) {
        reading->load =
            member->kind == HPU_TIMELINE ? hpu_trace_load_chrome : hpu_trace_load_kernels;
        if (!member->passed && (result = feed_member(&reading->feed, member, err)) > 0)
            reading->input.path = member->path;
    }
    return result;
}

static void pass_over_run(struct hpu_member *first, const struct hpu_member *end)
{
    for (struct hpu_member *member = first; member < end; member++)
        member->passed = member->passed ? member->passed : HPU_PASS_SAME_RUN;
}

static bool may_be_rank(const struct hpu_trace *trace)
{
    bool found = trace->has_steps || trace->has_kernel_table;

    for (uint32_t i = 1; i <= trace->threads.keys.count; i++)
        found |= trace->threads.at[i].has_kernels;
    return found;
}

static bool measure_run(struct hpu_trace *trace, struct hpu_run_extent *extent)
{
    hpu_trace_survey(trace);
    extent->process = trace->first_device;
    for (uint32_t i = 1; i <= trace->threads.keys.count; i++) {
        const struct hpu_text pid = hpu_text_table_text(&trace->threads.keys, i);

        extent->process += trace->threads.at[i].process ? 0 : XXH3_64bits(pid.data, pid.size);
    }
    extent->stated = trace->states_rank;
    extent->rank = trace->site.rank;
    if (trace->base_ns < 0 || __builtin_add_overflow(trace->last, trace->base_ns, &extent->end))
        return false;
    extent->start = trace->first + trace->base_ns;
    extent->on_host_clock = extent->start >= HPU_HOST_CLOCK_NS;
    return may_be_rank(trace);
}

/* Loads every run and sends nothing, to see which ran side by side. A file that fails here fails
 * again in its turn. */
static void survey_ranks(struct reading *reading)
{
    const struct hpu_profile_folder *folder = &reading->folder;
    struct hpu_sink nowhere = {0};
    struct hpu_feed silent = *reading->whole.feed;
    struct reading *survey = hpu_alloc(1, sizeof *survey);
    struct hpu_run_extent *runs = hpu_alloc(folder->count, sizeof *runs);
    size_t count = 0, named = 0, of_other_device = 0;
    struct hpu_error ignored;

    survey->feed = reading->feed;
    survey->feed.sink = silent.sink = &nowhere;
    survey->whole.feed = &silent;
    survey->ranked_by_device = reading->ranked_by_device;
    for (struct hpu_member *first = folder->members, *end; first < folder->members + folder->count;
         first = end) {
        end = end_of_run(folder, first);
        if (!hpu_member_is_timed(first))
            continue;

        const int result = load_run(survey, first, end, &ignored);

        runs[count].first = first;
        if (result >= 0 && is_repeat(survey))
            pass_over_run(first, end);
        else if (result >= 0 && measure_run(&survey->trace, &runs[count]))
            count++;
        hpu_trace_fini(&survey->trace);
    }
    for (size_t i = 0; i < count; i++) {
        named += runs[i].first->site.rank != 0;
        of_other_device += runs[i].rank != runs->rank;
    }
    if (count == reading->runs && !named && !of_other_device)
        reading->ranked_by_device = false;
    reading->numbered_ranks = hpu_number_ranks(runs, count);
    for (size_t i = 0; reading->numbered_ranks && i < count; i++)
        runs[i].first->site.rank = runs[i].rank;
    hpu_text_table_fini(&survey->digests);
    hpu_free(survey);
    hpu_free(runs);
}

static int read_run(struct reading *reading, struct hpu_member *first, const struct hpu_member *end,
                    struct hpu_error *err)
{
    struct hpu_trace *trace = &reading->trace;
    int result = load_run(reading, first, end, err);

    if (result >= 0 && !reading->ranks_known && !trace->states_rank && may_be_rank(trace)) {
        reading->ranks_known = true;
        survey_ranks(reading);
        trace->site.rank = first->site.rank;
        trace->ranked_by_device &= reading->ranked_by_device;
    }
    if (result >= 0 && reading->input.begun) {
        const bool repeat = is_repeat(reading);

        if (repeat)
            pass_over_run(first, end);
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
            &reading->whole, "files-read", 1, HPU_NONE, "read %s%s%s", hpu_buf_text(&names),
            reading->numbered_ranks ? "; those that cover the same time are ranks, numbered by name"
                                    : "",
            reading->has_both_forms ? "; kernels are in both forms, and count from the table" : "");
    hpu_buf_fini(&names);
    return hpu_input_send_notes(&reading->whole, err);
}

static int read_all(struct reading *reading, struct hpu_error *err)
{
    const struct hpu_profile_folder *folder = &reading->folder;
    struct hpu_member *const end = folder->members + folder->count;
    struct hpu_text_table ranks = {0};
    size_t ascend_runs = 0;
    uint32_t counted = 0;

    for (const struct hpu_member *member = folder->members; member < end; member++) {
        if (!hpu_member_is_timed(member) || member->passed || member->run == counted)
            continue;
        counted = member->run;
        reading->runs++;
        ascend_runs += member->of_ascend;
        if (member->site.rank)
            hpu_text_table_intern(&ranks, HPU_TEXT_OF_BYTES(member->site.rank));
    }
    reading->ranked_by_device = ascend_runs > 1;
    reading->ranks_known = reading->runs < 2 || ranks.count == reading->runs || reading->feed.rank;
    hpu_text_table_fini(&ranks);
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

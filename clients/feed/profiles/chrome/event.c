#include "clients/feed/profiles/chrome/event.h"

#include <xxhash.h>

#include "base/random.h"
#include "clients/feed/profiles/conventions.h"

#define MIDDLE_RANK 0x8000
#define ASYNC_KEY (UINT64_C(1) << 63) /* Keeps ids apart from the numbers of threads. */

static struct hpu_text raw(const struct hpu_chrome_pass *chrome, enum field field)
{
    return hpu_text_in(&chrome->fields[field]);
}

static struct hpu_text text_of(struct hpu_chrome_pass *chrome, enum field field)
{
    return hpu_profile_unescape(chrome->profile, raw(chrome, field));
}

static int64_t time_of(const struct hpu_chrome_pass *chrome, enum slot slot)
{
    return (int64_t)chrome->event.slots.at[slot];
}

int hpu_chrome_skip(struct hpu_chrome_pass *chrome, const char *code, const char *why)
{
    hpu_input_note(chrome->profile->input, code, 1, chrome->json.element_offset,
                   "an event is left out: %s", why);
    return 0;
}

static void accept_metadata(struct hpu_chrome_pass *chrome)
{
    struct hpu_text text = hpu_json_trim(text_of(chrome, ARGUMENT));
    struct hpu_thread *threads = chrome->trace->threads.at,
                      *thread = &threads[chrome->event.thread];

    if (hpu_text_is(chrome->name, "thread_name"))
        thread->name = hpu_profile_label(chrome->profile, text);
    else if (hpu_text_is(chrome->name, "process_name"))
        threads[thread->process].name = hpu_profile_label(chrome->profile, text);
    else if (hpu_text_is(chrome->name, "process_labels"))
        threads[thread->process].labels = hpu_profile_label(chrome->profile, text);
    if (hpu_text_is(chrome->name, "process_labels") && hpu_text_starts(text, "GPU"))
        threads[thread->process].device = threads[thread->process].labels;
}

static void note_step(struct hpu_trace *trace, struct hpu_text name)
{
    const size_t prefix = strlen(HPU_STEP_PREFIX);
    uint64_t number;

    trace->has_steps = true;
    if (hpu_json_whole((struct hpu_text){.data = name.data + prefix, .size = name.size - prefix},
                       &number))
        trace->last_step = HPU_MAX(trace->last_step, number);
}

/* Sets the item's texts and track, and returns its thread. */
HPU_INLINE struct hpu_thread *describe(struct hpu_chrome_pass *chrome, struct hpu_sort_item *item)
{
    struct hpu_thread *thread = &chrome->trace->threads.at[chrome->event.thread];
    struct hpu_text name = hpu_profile_unescape(chrome->profile, chrome->name);
    bool is_step = hpu_text_starts(name, HPU_STEP_PREFIX);

    if (HPU_UNLIKELY(is_step))
        note_step(chrome->trace, name);
    thread->has_work |= time_of(chrome, START) != 0 || !hpu_text_starts(name, "Total ");
    item->name = (is_step ? hpu_profile_label : hpu_profile_name)(chrome->profile, name);
    item->category = chrome->event.category;
    item->track = chrome->event.thread;
    item->type = chrome->event.type;
    item->step = chrome->event.detail;
    item->value = chrome->event.slots.at[CORRELATION];
    if (item->value) {
        thread->first_link =
            thread->first_link ? HPU_MIN(thread->first_link, item->value) : item->value;
        thread->last_link = HPU_MAX(thread->last_link, item->value);
    }
    if (HPU_UNLIKELY(chrome->event.in_slot == DETAIL))
        item->step = hpu_profile_name(chrome->profile,
                                      hpu_profile_unescape(chrome->profile, chrome->detail));
    if (HPU_UNLIKELY(chrome->event.step)) {
        item->flags = HPU_ITEM_IS_STEP;
        item->value = chrome->event.step - 1;
    } else if (HPU_UNLIKELY(chrome->event.in_step) && !item->value) {
        item->flags = HPU_ITEM_IN_STEP;
        item->value = chrome->event.in_step - 1;
        chrome->trace->states_steps |= is_step;
    }
    hpu_trace_count(chrome->trace, time_of(chrome, START), time_of(chrome, DURATION));
    return thread;
}

/* Of two spans with the same times, the first is the parent, unless the thread's spans have shown
 * that they are written as they end. */
static uint16_t rank_span(struct hpu_thread *thread, int64_t start, int64_t end)
{
    bool contains = start <= thread->last_start && end >= thread->last_end;
    bool within = start >= thread->last_start && end <= thread->last_end;

    if (thread->last_rank == 0 || !contains || !within) {
        thread->children_first += thread->last_rank ? contains - within : 0;
        thread->last_rank = MIDDLE_RANK;
    } else if (thread->children_first > 0 && thread->last_rank > 1) {
        thread->last_rank--;
    }
    thread->last_start = start;
    thread->last_end = end;
    return thread->last_rank;
}

static int accept_span(struct hpu_chrome_pass *chrome, struct hpu_error *err)
{
    const struct hpu_chrome_event *event = &chrome->event;
    int64_t start = time_of(chrome, START), duration = time_of(chrome, DURATION);

    if (event->has_duration == ABSENT && event->has_thread_duration == PRESENT) {
        hpu_input_note(chrome->profile->input, "thread-duration", 1, chrome->json.element_offset,
                       "an event has no dur; its tdur, the time on the processor, stands in");
        duration = time_of(chrome, THREAD_DURATION);
    } else if (event->has_duration == ABSENT || duration == -1000) {
        return hpu_chrome_skip(chrome, "unmatched-begin", "it has no dur, so it never ended");
    }
    if (event->has_duration == UNREADABLE || !hpu_times_fit(start, duration))
        return hpu_chrome_skip(chrome, "invalid-event",
                               "its dur is negative, too large or no number");

    struct hpu_sort_item item = hpu_sort_item_at(HPU_ITEM_SPAN, start, (uint64_t)duration);

    item.rank = rank_span(describe(chrome, &item), start, start + duration);
    return hpu_disk_sort_add(&chrome->trace->spans, &item, err);
}

static int accept_edge(struct hpu_chrome_pass *chrome, enum hpu_item_kind kind,
                       struct hpu_error *err)
{
    const struct hpu_chrome_event *event = &chrome->event;
    struct hpu_sort_item item = {.minor = hpu_key_of_time(time_of(chrome, START)),
                                 .kind = (uint8_t)kind};
    struct hpu_thread *thread = describe(chrome, &item);

    if (kind == HPU_ITEM_BEGIN || kind == HPU_ITEM_END) {
        item.major = item.track;
        thread->surplus_ends += kind == HPU_ITEM_END ? 1 : -1;
    } else {
        uint64_t scope = (uint64_t)(event->local_id ? thread->process : 0) << 32 | event->category;

        item.major =
            XXH3_64bits_withSeed(chrome->id.data, chrome->id.size, hpu_mix64(scope)) | ASYNC_KEY;
    }
    return hpu_disk_sort_add(&chrome->trace->edges, &item, err);
}

/* torch_npu draws an arrow from an operator to each of its tasks, with the task's start as id. */
static int accept_launch(struct hpu_chrome_pass *chrome, struct hpu_error *err)
{
    struct hpu_sort_item item = hpu_sort_item_at(HPU_ITEM_LAUNCH, time_of(chrome, START), 0);

    if (!hpu_json_whole(chrome->id, &item.value) || item.value == 0)
        return 0;
    return hpu_disk_sort_add(&chrome->trace->spans, &item, err);
}

static bool is_timed(char phase)
{
    return strchr("XBEbeSF", phase);
}

int hpu_chrome_accept(struct hpu_chrome_pass *chrome, struct hpu_error *err)
{
    char phase = chrome->event.phase;

    if (chrome->event.has_start != PRESENT)
        return is_timed(phase) ? hpu_chrome_skip(chrome, "invalid-event",
                                                 "its ts is missing, too large or no number")
                               : 0;
    switch (phase) {
    case 'X':
        return accept_span(chrome, err);
    case 'B':
    case 'E':
        return accept_edge(chrome, phase == 'B' ? HPU_ITEM_BEGIN : HPU_ITEM_END, err);
    case 'b':
    case 'S': /* S and F are the older spelling. */
        return accept_edge(chrome, HPU_ITEM_ASYNC_BEGIN, err);
    case 'e':
    case 'F':
        return accept_edge(chrome, HPU_ITEM_ASYNC_END, err);
    case 's':
        return chrome->event.is_launch ? accept_launch(chrome, err) : 0;
    default:
        return 0;
    }
}

static void accept_arguments(struct hpu_chrome_pass *chrome)
{
    struct hpu_chrome_event *event = &chrome->event;
    struct hpu_thread *thread = &chrome->trace->threads.at[event->thread];
    uint64_t number;

    if (chrome->fields[TYPE].size)
        event->type = hpu_profile_name(chrome->profile, text_of(chrome, TYPE));
    if (chrome->fields[DETAIL].size && event->in_slot != DETAIL)
        event->detail = hpu_profile_name(chrome->profile, text_of(chrome, DETAIL));
    if (chrome->fields[STEP].size && hpu_json_whole(raw(chrome, STEP), &number) &&
        number < HPU_SPAN_NO_STEP) {
        event->step = (uint32_t)number + 1;
        chrome->trace->has_steps = true;
    }
    if (chrome->fields[IN_STEP].size && hpu_json_whole(raw(chrome, IN_STEP), &number) &&
        number < HPU_SPAN_NO_STEP)
        event->in_step = (uint32_t)number + 1;
    hpu_trace_note_category(chrome->trace, event->thread, event->category);
    if (thread->has_kernels && !thread->site.device && hpu_json_whole(raw(chrome, DEVICE), &number))
        thread->site.device = hpu_site_field(number);
}

int hpu_chrome_accept_scanned(struct hpu_chrome_pass *chrome, struct hpu_error *err)
{
    struct hpu_chrome_event *event = &chrome->event;

    if (!event->phase)
        return hpu_chrome_skip(chrome, "invalid-event", "it has no ph");
    chrome->is_trace = true;
    chrome->name = raw(chrome, NAME);
    chrome->id = raw(chrome, ID);
    chrome->detail = raw(chrome, DETAIL);
    chrome->has_lengthless |= event->phase != 'M' && !is_timed(event->phase);
    event->is_launch = hpu_text_is(raw(chrome, CATEGORY), "async_npu");
    if (event->phase == 'M' || is_timed(event->phase)) {
        event->category = hpu_profile_label(
            chrome->profile, text_of(chrome, chrome->fields[CATEGORY].size ? CATEGORY : TASK_TYPE));
        event->thread =
            hpu_threads_find(&chrome->trace->threads, raw(chrome, PID), raw(chrome, TID));
        if (!event->thread)
            return hpu_fail_as(err, HPU_FAULT_LIMIT,
                               "byte %ju: more processes and threads than the limit of %d",
                               (uintmax_t)chrome->json.element_offset, HPU_THREAD_LIMIT);
        accept_arguments(chrome);
    }
    if (event->phase != 'M')
        return hpu_chrome_accept(chrome, err) < 0 ? -1 : 1;
    accept_metadata(chrome);
    return 0;
}

/* Chrome's Trace Event JSON: an array of events, an object with one under "traceEvents", or events
 * as JSON Lines. This is the first pass of trace.h. An event's keys come in any order and most of
 * its texts matter only for some phases, so they are copied, and interned once it is whole. */
#include <xxhash.h>

#include "clients/feed/profiles/trace.h"
#include "clients/feed/profiles/values.h"
#include "clients/feed/reader.h"

#define MIDDLE_RANK 0x8000
#define ASYNC_KEY (UINT64_C(1) << 63) /* Keeps ids apart from the numbers of threads. */

enum field { NAME, CATEGORY, PID, TID, ID, ARGUMENT, TASK_TYPE, FIELDS };
enum presence { ABSENT, PRESENT, UNREADABLE };

struct event {
    char phase;
    uint8_t has_start, has_duration, has_thread_duration;
    bool local_id;
    bool is_wrapper; /* It is the object around the events. */
    int64_t start, duration, thread_duration;
    uint64_t correlation;
    uint32_t sizes[FIELDS];
};

struct chrome {
    struct hpu_trace *trace;
    struct hpu_profile *profile;
    struct hpu_json json;
    struct event event;
    struct hpu_buf fields[FIELDS]; /* Still escaped; the event has their sizes. */
    bool is_trace;                 /* It has had an event, or a list for them. */
};

static int read_list(struct chrome *chrome, struct hpu_error *err);

HPU_INLINE void take_field(struct chrome *chrome, enum field field)
{
    struct hpu_json *json = &chrome->json;
    bool quoted = hpu_json_look(json) == '"';
    struct hpu_text text = {json->text + *json->at};
    uint64_t number;

    if (quoted)
        hpu_json_string(json, &text);
    else if (json->end - json->at >= 2 && (text.size = hpu_json_digits(text.data, &number)) > 0 &&
             hpu_json_ends_word(text.data[text.size]))
        json->at++;
    else if (hpu_json_value(json, &text) == HPU_JSON_NULL)
        text.size = 0;
    memcpy(hpu_buf_reserve(&chrome->fields[field], text.size), text.data, text.size);
    chrome->event.sizes[field] = (uint32_t)text.size;
}

HPU_INLINE struct hpu_text raw(const struct chrome *chrome, enum field field)
{
    uint32_t size = chrome->event.sizes[field];

    return (struct hpu_text){size ? (const char *)chrome->fields[field].data : "", size};
}

static struct hpu_text text_of(struct chrome *chrome, enum field field)
{
    return hpu_profile_unescape(chrome->profile, raw(chrome, field));
}

HPU_INLINE uint8_t take_time(struct hpu_json *json, int64_t *out)
{
    return hpu_json_take_microseconds(json, out) ? PRESENT : UNREADABLE;
}

static void read_arguments(struct chrome *chrome)
{
    struct hpu_json *json = &chrome->json;
    struct hpu_text key;

    if (!hpu_json_enter(json, HPU_JSON_OBJECT))
        return;
    while (hpu_json_member(json, &key))
        if (hpu_json_is(key, "correlation"))
            hpu_json_uint(json, &chrome->event.correlation);
        else if (hpu_json_is(key, "name") || hpu_json_is(key, "labels"))
            take_field(chrome, ARGUMENT);
        else if (hpu_json_is(key, "Task Type"))
            take_field(chrome, TASK_TYPE);
        else
            hpu_json_skip(json);
}

/* {"local": ID} or {"global": ID}. */
static void read_scoped_id(struct chrome *chrome)
{
    struct hpu_text key;

    if (!hpu_json_enter(&chrome->json, HPU_JSON_OBJECT))
        return;
    while (hpu_json_member(&chrome->json, &key)) {
        chrome->event.local_id = hpu_json_is(key, "local");
        take_field(chrome, ID);
    }
}

static char take_phase(struct hpu_json *json)
{
    struct hpu_text text;

    if (!hpu_json_string(json, &text))
        return '\0';
    text = text.size == 1 ? text : hpu_json_trim(text);
    return (char)(text.size == 1 ? text.data[0] : '\0');
}

/* Returns false, having taken nothing, if the key is not an event's. */
HPU_INLINE bool read_member(struct chrome *chrome, struct hpu_text key)
{
    struct hpu_json *json = &chrome->json;
    struct event *event = &chrome->event;

    if (hpu_json_is(key, "ph"))
        event->phase = take_phase(json);
    else if (hpu_json_is(key, "ts"))
        event->has_start = take_time(json, &event->start);
    else if (hpu_json_is(key, "dur"))
        event->has_duration = take_time(json, &event->duration);
    else if (hpu_json_is(key, "pid"))
        take_field(chrome, PID);
    else if (hpu_json_is(key, "tid"))
        take_field(chrome, TID);
    else if (hpu_json_is(key, "cat"))
        take_field(chrome, CATEGORY);
    else if (hpu_json_is(key, "name"))
        take_field(chrome, NAME);
    else if (hpu_json_is(key, "args"))
        read_arguments(chrome);
    else if (hpu_json_is(key, "id"))
        take_field(chrome, ID);
    else if (hpu_json_is(key, "id2"))
        read_scoped_id(chrome);
    else if (hpu_json_is(key, "tdur"))
        event->has_thread_duration = take_time(json, &event->thread_duration);
    else
        return false;
    return true;
}

static int skip_event(struct chrome *chrome, const char *code, const char *why)
{
    hpu_input_note(chrome->profile->input, code, 1, chrome->json.element_offset,
                   "an event is left out: %s", why);
    return 0;
}

static uint32_t find_thread(struct chrome *chrome, struct hpu_error *err)
{
    uint32_t thread = hpu_threads_find(&chrome->trace->threads, raw(chrome, PID), raw(chrome, TID));

    if (!thread)
        hpu_error_set(err, HPU_FAULT_LIMIT,
                      "byte %ju: more processes and threads than the limit of %d",
                      (uintmax_t)chrome->json.element_offset, HPU_THREAD_LIMIT);
    return thread;
}

static int accept_metadata(struct chrome *chrome, struct hpu_error *err)
{
    struct hpu_text what = raw(chrome, NAME), text = hpu_json_trim(text_of(chrome, ARGUMENT));
    uint32_t index = find_thread(chrome, err);

    if (!index)
        return -1;

    struct hpu_thread *threads = chrome->trace->threads.at, *thread = &threads[index];
    if (hpu_text_is(what, "thread_name"))
        thread->name = hpu_profile_label(chrome->profile, text);
    else if (hpu_text_is(what, "process_name"))
        threads[thread->process].name = hpu_profile_label(chrome->profile, text);
    else if (hpu_text_is(what, "process_labels") && hpu_text_starts(text, "GPU"))
        threads[thread->process].device = hpu_profile_label(chrome->profile, text);
    return 0;
}

/* Sets the item's name, category and track. Returns its thread, or NULL. */
static struct hpu_thread *describe(struct chrome *chrome, struct hpu_item *item,
                                   struct hpu_error *err)
{
    struct hpu_text name = text_of(chrome, NAME);
    bool is_step = hpu_text_starts(name, HPU_STEP_PREFIX);
    bool is_total = chrome->event.start == 0 && hpu_text_starts(name, "Total ");

    chrome->trace->has_steps |= is_step;
    item->name = (is_step ? hpu_profile_label : hpu_profile_name)(chrome->profile, name);
    item->category = hpu_profile_label(
        chrome->profile, text_of(chrome, chrome->event.sizes[CATEGORY] ? CATEGORY : TASK_TYPE));
    if (!(item->track = find_thread(chrome, err)))
        return NULL;

    struct hpu_thread *thread = &chrome->trace->threads.at[item->track];
    thread->has_work |= !is_total;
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

static int accept_span(struct chrome *chrome, struct hpu_error *err)
{
    struct event *event = &chrome->event;

    if (event->has_duration == ABSENT && event->has_thread_duration == PRESENT) {
        hpu_input_note(chrome->profile->input, "thread-duration", 1, chrome->json.element_offset,
                       "an event has no dur; its tdur, the time on the processor, stands in");
        event->duration = event->thread_duration;
    } else if (event->has_duration == ABSENT || event->duration == -1000) {
        return skip_event(chrome, "unmatched-begin", "it has no dur, so it never ended");
    }
    if (event->has_duration == UNREADABLE || !hpu_times_fit(event->start, event->duration))
        return skip_event(chrome, "invalid-event", "its dur is negative, too large or no number");

    struct hpu_item item = hpu_item_at(HPU_ITEM_SPAN, event->start, (uint64_t)event->duration);
    struct hpu_thread *thread = describe(chrome, &item, err);

    if (!thread)
        return -1;
    item.value = event->correlation;
    item.rank = rank_span(thread, event->start, event->start + event->duration);
    return hpu_pile_add(&chrome->trace->spans, &item, err);
}

static uint64_t hash_field(const struct chrome *chrome, enum field field, uint64_t seed)
{
    struct hpu_text text = raw(chrome, field);

    return XXH3_64bits_withSeed(text.data, text.size, seed);
}

static int accept_edge(struct chrome *chrome, enum hpu_item_kind kind, struct hpu_error *err)
{
    const struct event *event = &chrome->event;
    struct hpu_item item = {.minor = hpu_key_of_time(event->start), .kind = (uint8_t)kind};
    struct hpu_thread *thread = describe(chrome, &item, err);

    if (!thread)
        return -1;
    if (kind == HPU_ITEM_BEGIN || kind == HPU_ITEM_END) {
        item.major = item.track;
        item.value = event->correlation;
        thread->surplus_ends += kind == HPU_ITEM_END ? 1 : -1;
    } else {
        uint64_t scope = hash_field(chrome, CATEGORY, event->local_id ? thread->process : 0);

        item.major = hash_field(chrome, ID, scope) | ASYNC_KEY;
    }
    return hpu_pile_add(&chrome->trace->edges, &item, err);
}

/* torch_npu draws an arrow from an operator to each of its tasks, with the task's start as id. */
static int accept_arrow(struct chrome *chrome, struct hpu_error *err)
{
    struct hpu_item item = hpu_item_at(HPU_ITEM_LAUNCH, chrome->event.start, 0);

    if (!hpu_text_is(raw(chrome, CATEGORY), "async_npu") ||
        !hpu_json_whole(raw(chrome, ID), &item.value) || item.value == 0)
        return 0;
    return hpu_pile_add(&chrome->trace->spans, &item, err);
}

static int accept_event(struct chrome *chrome, struct hpu_error *err)
{
    char phase = chrome->event.phase;

    if (!phase)
        return skip_event(chrome, "invalid-event", "it has no ph");
    chrome->is_trace = true;
    if (phase == 'M')
        return accept_metadata(chrome, err);
    if (chrome->event.has_start != PRESENT)
        return strchr("XBEbeSF", phase) ? skip_event(chrome, "invalid-event",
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
        return accept_arrow(chrome, err);
    default:
        return 0;
    }
}

static int read_wrapper_member(struct chrome *chrome, struct hpu_text key, struct hpu_error *err)
{
    struct hpu_json *json = &chrome->json;

    if (hpu_json_is(key, "baseTimeNanoseconds")) {
        hpu_json_take_scaled(json, 0, &chrome->trace->base_ns);
    } else if (!hpu_json_is(key, "traceEvents")) {
        hpu_json_skip(json);
    } else if (hpu_json_enter(json, HPU_JSON_ARRAY)) {
        chrome->is_trace = true;
        if (read_list(chrome, err) < 0)
            return -1;
        chrome->event.is_wrapper = true;
    }
    return 0;
}

static int read_object(struct chrome *chrome, struct hpu_error *err)
{
    struct hpu_json *json = &chrome->json;
    bool at_top = json->depth == 0, empty = true;
    struct hpu_text key;

    chrome->event = (struct event){0};
    if (!hpu_json_enter(json, HPU_JSON_OBJECT))
        return hpu_json_ok(json) ? skip_event(chrome, "invalid-event", "it is no object") : 0;
    for (; hpu_json_member(json, &key); empty = false) {
        if (HPU_LIKELY(read_member(chrome, key)))
            continue;
        if (!at_top)
            hpu_json_skip(json);
        else if (read_wrapper_member(chrome, key, err) < 0)
            return -1;
    }
    /* Writers close a list with {} to be rid of its last comma. */
    return hpu_json_ok(json) && !empty && !chrome->event.is_wrapper ? accept_event(chrome, err) : 0;
}

static int read_list(struct chrome *chrome, struct hpu_error *err)
{
    struct hpu_json *json = &chrome->json;

    for (unsigned depth = json->depth; hpu_json_element(json, depth);) {
        bool nested = depth == 0 && hpu_json_peek(json) == HPU_JSON_ARRAY &&
                      hpu_json_enter(json, HPU_JSON_ARRAY);

        if ((nested ? read_list(chrome, err) : read_object(chrome, err)) < 0)
            return -1;
    }
    return 0;
}

int hpu_trace_load_chrome(struct hpu_trace *trace, struct hpu_error *err)
{
    struct chrome chrome = {trace, trace->profile};
    struct hpu_input *input = trace->profile->input;

    hpu_json_init(&chrome.json, input->source);

    int result = read_list(&chrome, err);
    if (result == 0)
        result = hpu_json_finish(&chrome.json, input, err);
    if (result == 0 && !chrome.is_trace && input->note_count > 0 &&
        chrome.json.status != HPU_JSON_CUT)
        result = hpu_fail_as(err, HPU_FAULT_NOT_FOUND,
                             "not a trace: it has no traceEvents and no whole event with a ph");
    hpu_json_fini(&chrome.json);
    for (size_t i = 0; i < FIELDS; i++)
        hpu_buf_fini(&chrome.fields[i]);
    return result;
}

static int read_chrome(struct hpu_input *input, struct hpu_error *err)
{
    return hpu_trace_read(input, hpu_trace_load_chrome, err);
}

static bool detect(const struct hpu_source *head)
{
    /* All but the first two can be long, and may come before the events. */
    static const char *const keys[] = {"ph",          "traceEvents",      "systemTraceEvents",
                                       "stackFrames", "deviceProperties", "otherData"};

    for (size_t i = 0; i < HPU_COUNT(keys); i++)
        if (hpu_json_head_has(head, keys[i]))
            return true;
    return false;
}

const struct hpu_reader hpu_chrome_reader = {"chrome", detect, read_chrome};

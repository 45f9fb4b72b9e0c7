/* Chrome's Trace Event JSON: an array of events, an object with one under "traceEvents", or events
 * as JSON Lines. This is the first pass of trace.h.
 *
 * An event's keys come in any order and most of its texts matter only for some phases, so they are
 * copied, and looked up once it is whole. Its phase, category and thread are then fixed text in a
 * stencil, so that later events like it cost neither scanning nor those lookups. */
#include <strings.h>
#include <xxhash.h>

#include "base/random.h"
#include "clients/feed/json/ahead.h"
#include "clients/feed/json/stencil.h"
#include "clients/feed/profiles/conventions.h"
#include "clients/feed/profiles/values.h"
#include "clients/feed/reader.h"

#define MIDDLE_RANK 0x8000
#define ASYNC_KEY (UINT64_C(1) << 63) /* Keeps ids apart from the numbers of threads. */

enum field {
    NAME,
    ID,
    CATEGORY,
    PID,
    TID,
    ARGUMENT,
    TASK_TYPE,
    TYPE,
    DETAIL,
    DEVICE,
    STEP,
    IN_STEP,
    FIELDS
};
enum slot { START = ID + 1, DURATION, THREAD_DURATION, CORRELATION }; /* After NAME and ID. */
enum presence { ABSENT, PRESENT, UNREADABLE };

struct event {
    struct hpu_stencil_values slots;
    uint32_t category, thread, type;
    uint32_t detail;  /* Unless it is in the slot. */
    uint32_t step;    /* Its number plus one, if it is a step by its arguments. */
    uint32_t in_step; /* Likewise, of the step that it says it belongs to. */
    uint8_t in_slot;  /* ID or DETAIL: the first to come has the slot that they share. */
    char phase;
    uint8_t has_start, has_duration, has_thread_duration;
    bool local_id;
    bool is_launch;
    bool is_wrapper; /* It is the object around the events. */
};

struct chrome {
    struct hpu_trace *trace;
    struct hpu_profile *profile;
    struct hpu_json json;
    struct event event;
    const char *type_from;
    struct hpu_text name, id, detail; /* The event's, still escaped. */
    bool has_lengthless;              /* Events of a kind that makes no span. */
    struct hpu_buf fields[FIELDS];    /* Of one that was scanned, still escaped. */
    bool is_trace;                    /* It has had an event, or a list for them. */
};

static int read_list(struct chrome *chrome, struct hpu_error *err);

static void take_field(struct chrome *chrome, enum field field)
{
    struct hpu_json *json = &chrome->json;
    struct hpu_text text;
    const bool shares = (field == ID || field == DETAIL) && !chrome->event.in_slot;
    enum hpu_json_type type = field == NAME || shares
                                  ? hpu_stencil_text(json, shares ? ID : NAME, &text)
                                  : hpu_json_value(json, &text);

    if (shares)
        chrome->event.in_slot = (uint8_t)field;
    else if (field == ID)
        hpu_stencil_refuse(json);
    chrome->fields[field].size = 0;
    if (type != HPU_JSON_NULL)
        hpu_buf_append(&chrome->fields[field], text.data, text.size);
}

static struct hpu_text raw(const struct chrome *chrome, enum field field)
{
    return hpu_text_in(&chrome->fields[field]);
}

static struct hpu_text text_of(struct chrome *chrome, enum field field)
{
    return hpu_profile_unescape(chrome->profile, raw(chrome, field));
}

static uint8_t take_time(struct chrome *chrome, enum slot slot)
{
    int64_t *time = (int64_t *)&chrome->event.slots.at[slot];

    return hpu_stencil_thousandths(&chrome->json, slot, time) ? PRESENT : UNREADABLE;
}

static int64_t time_of(const struct chrome *chrome, enum slot slot)
{
    return (int64_t)chrome->event.slots.at[slot];
}

/* FIELDS for one that is not known. */
static enum field field_of_argument(struct hpu_text key)
{
    if (hpu_json_is(key, "Task Type") || hpu_json_is(key, "task_type") ||
        hpu_json_is(key, "taskType"))
        return TASK_TYPE;
    if (hpu_json_is(key, "detail"))
        return DETAIL;
    if (hpu_json_is(key, "op_name"))
        return TYPE;
    if (hpu_json_is(key, "device"))
        return DEVICE;
    if (hpu_json_is(key, "step"))
        return IN_STEP;
    return hpu_json_is(key, "step_num") ? STEP : FIELDS;
}

/* An argument that means something of itself goes on meaning it. */
static void take_type(struct chrome *chrome, struct hpu_text key)
{
    const enum field field = field_of_argument(key);
    struct hpu_buf *type = &chrome->fields[TYPE];

    type->size = 0;
    hpu_json_take_printed(&chrome->json, type);
    chrome->trace->has_type_argument = true;
    if (field != FIELDS && field != TYPE) {
        chrome->fields[field].size = 0;
        hpu_buf_append(&chrome->fields[field], type->data, type->size);
    }
}

static void read_arguments(struct chrome *chrome)
{
    enum field field;
    struct hpu_json *json = &chrome->json;
    bool may_be_metadata = !chrome->event.phase || chrome->event.phase == 'M';
    struct hpu_text key;

    if (!hpu_json_enter(json, HPU_JSON_OBJECT))
        return;
    while (hpu_json_member(json, &key))
        if (HPU_UNLIKELY(chrome->type_from) && key.size == strlen(chrome->type_from) &&
            strncasecmp(key.data, chrome->type_from, key.size) == 0)
            take_type(chrome, key);
        else if (hpu_json_is(key, "correlation"))
            hpu_stencil_number(json, CORRELATION, 0, 64, &chrome->event.slots.at[CORRELATION]);
        else if ((hpu_json_is(key, "name") || hpu_json_is(key, "labels")) && may_be_metadata)
            take_field(chrome, ARGUMENT);
        else if ((field = field_of_argument(key)) != FIELDS &&
                 !(field == TYPE && chrome->type_from))
            take_field(chrome, field);
        else
            hpu_stencil_ignore(json);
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
        event->has_start = take_time(chrome, START);
    else if (hpu_json_is(key, "dur"))
        event->has_duration = take_time(chrome, DURATION);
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
        event->has_thread_duration = take_time(chrome, THREAD_DURATION);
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

static void accept_metadata(struct chrome *chrome)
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
HPU_INLINE struct hpu_thread *describe(struct chrome *chrome, struct hpu_sort_item *item)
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

static int accept_span(struct chrome *chrome, struct hpu_error *err)
{
    const struct event *event = &chrome->event;
    int64_t start = time_of(chrome, START), duration = time_of(chrome, DURATION);

    if (event->has_duration == ABSENT && event->has_thread_duration == PRESENT) {
        hpu_input_note(chrome->profile->input, "thread-duration", 1, chrome->json.element_offset,
                       "an event has no dur; its tdur, the time on the processor, stands in");
        duration = time_of(chrome, THREAD_DURATION);
    } else if (event->has_duration == ABSENT || duration == -1000) {
        return skip_event(chrome, "unmatched-begin", "it has no dur, so it never ended");
    }
    if (event->has_duration == UNREADABLE || !hpu_times_fit(start, duration))
        return skip_event(chrome, "invalid-event", "its dur is negative, too large or no number");

    struct hpu_sort_item item = hpu_sort_item_at(HPU_ITEM_SPAN, start, (uint64_t)duration);

    item.rank = rank_span(describe(chrome, &item), start, start + duration);
    return hpu_disk_sort_add(&chrome->trace->spans, &item, err);
}

static int accept_edge(struct chrome *chrome, enum hpu_item_kind kind, struct hpu_error *err)
{
    const struct event *event = &chrome->event;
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
static int accept_launch(struct chrome *chrome, struct hpu_error *err)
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

static int accept_event(struct chrome *chrome, struct hpu_error *err)
{
    char phase = chrome->event.phase;

    if (chrome->event.has_start != PRESENT)
        return is_timed(phase) ? skip_event(chrome, "invalid-event",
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

static void accept_arguments(struct chrome *chrome)
{
    struct event *event = &chrome->event;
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

/* Completes an event that was scanned. Returns 1 if it can serve as a stencil. */
static int accept_scanned(struct chrome *chrome, struct hpu_error *err)
{
    struct event *event = &chrome->event;

    if (!event->phase)
        return skip_event(chrome, "invalid-event", "it has no ph");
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
        return accept_event(chrome, err) < 0 ? -1 : 1;
    accept_metadata(chrome);
    return 0;
}

static void read_distributed_info(struct chrome *chrome)
{
    struct hpu_text key;
    uint64_t rank;

    if (!hpu_json_enter(&chrome->json, HPU_JSON_OBJECT))
        return;
    while (hpu_json_member(&chrome->json, &key))
        if (!hpu_json_is(key, "rank"))
            hpu_json_skip(&chrome->json);
        else if (hpu_json_uint(&chrome->json, &rank) && hpu_site_field(rank)) {
            chrome->trace->site.rank = hpu_site_field(rank);
            chrome->trace->states_rank = true;
        }
}

static void pass_samples(struct chrome *chrome)
{
    uint64_t count = 0;

    if (!hpu_json_enter(&chrome->json, HPU_JSON_ARRAY))
        return;
    for (; hpu_json_item(&chrome->json); count++)
        hpu_json_skip(&chrome->json);
    if (count > 0)
        hpu_input_note(chrome->profile->input, "not-read", count, HPU_NONE,
                       "samples of the stack are not read, only events that have a duration");
}

static int read_wrapper_member(struct chrome *chrome, struct hpu_text key, struct hpu_error *err)
{
    struct hpu_json *json = &chrome->json;

    if (hpu_json_is(key, "baseTimeNanoseconds")) {
        hpu_json_take_scaled(json, 0, &chrome->trace->base_ns);
    } else if (hpu_json_is(key, "distributedInfo")) {
        read_distributed_info(chrome);
    } else if (hpu_json_is(key, "samples")) {
        pass_samples(chrome);
    } else if (!hpu_json_is(key, "traceEvents")) {
        hpu_stencil_ignore(json);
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
    for (size_t i = 0; i < FIELDS; i++)
        chrome->fields[i].size = 0;
    if (!hpu_json_enter(json, HPU_JSON_OBJECT))
        return hpu_json_ok(json) ? skip_event(chrome, "invalid-event", "it is no object") : 0;
    for (; hpu_json_member(json, &key); empty = false) {
        if (HPU_LIKELY(read_member(chrome, key)))
            continue;
        if (!at_top)
            hpu_stencil_ignore(json);
        else if (read_wrapper_member(chrome, key, err) < 0)
            return -1;
    }
    /* Writers close a list with {} to be rid of its last comma. */
    return hpu_json_ok(json) && !empty && !chrome->event.is_wrapper ? accept_scanned(chrome, err)
                                                                    : 0;
}

/* Scans one event, and then takes all that follow it for as long as they fit a stencil. */
static int take_events(struct chrome *chrome, struct hpu_error *err)
{
    struct hpu_json *json = &chrome->json;
    struct event *event = &chrome->event;
    int result = read_object(chrome, err);

    hpu_stencil_learn(json, result > 0 ? event : NULL);
    while (result >= 0 && hpu_stencil_match(json, event)) {
        chrome->name = hpu_stencil_slot_text(json, event->slots.at[NAME]);
        chrome->id = chrome->detail = hpu_stencil_slot_text(json, event->slots.at[ID]);
        chrome->id.size = event->in_slot == ID ? chrome->id.size : 0;
        result = accept_event(chrome, err);
    }
    return result;
}

static int read_list(struct chrome *chrome, struct hpu_error *err)
{
    struct hpu_json *json = &chrome->json;

    for (unsigned depth = json->depth; hpu_json_element(json, depth);) {
        bool nested = depth == 0 && hpu_json_peek(json) == HPU_JSON_ARRAY &&
                      hpu_json_enter(json, HPU_JSON_ARRAY);

        if ((nested ? read_list(chrome, err) : take_events(chrome, err)) < 0)
            return -1;
    }
    hpu_stencil_learn(json, NULL);
    return 0;
}

int hpu_trace_load_chrome(struct hpu_trace *trace, struct hpu_error *err)
{
    struct hpu_input *input = trace->profile->input;
    struct chrome chrome = {
        .trace = trace, .profile = trace->profile, .type_from = input->feed->type_from};

    hpu_json_init(&chrome.json, hpu_ahead_begin(input->source));
    hpu_stencils_attach(&chrome.json, sizeof chrome.event);

    int result = read_list(&chrome, err);
    if (result == 0)
        result = hpu_json_finish(&chrome.json, input, err);
    if (result == 0 && !chrome.is_trace && input->note_count > 0 &&
        chrome.json.status != HPU_JSON_CUT)
        result = hpu_fail_as(err, HPU_FAULT_NOT_FOUND,
                             "not a trace: it has no traceEvents and no whole event with a ph");
    if (result == 0 && !trace->has_spans && chrome.has_lengthless)
        hpu_input_note(input, "not-read", 1, HPU_NONE,
                       "it has only events with no duration, such as samples, counters and "
                       "instants, which are not read");
    hpu_ahead_end(chrome.json.source, input->source);
    hpu_stencils_detach(&chrome.json);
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
    static const char *const keys[] = {
        "ph",        "traceEvents",    "systemTraceEvents", "stackFrames", "deviceProperties",
        "otherData", "distributedInfo"};

    for (size_t i = 0; i < HPU_COUNT(keys); i++)
        if (hpu_json_head_has(head, keys[i]))
            return true;
    return false;
}

const struct hpu_reader hpu_chrome_reader = {"chrome", detect, read_chrome};

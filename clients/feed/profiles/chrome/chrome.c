/* Chrome's Trace Event JSON: an array of events, an object with one under "traceEvents", or events
 * as JSON Lines. This is the first pass of trace.h.
 *
 * An event's keys come in any order and most of its texts matter only for some phases, so they are
 * copied, and looked up once it is whole. Its phase, category and thread are then fixed text in a
 * stencil, so that later events like it cost neither scanning nor those lookups. */
#include <strings.h>

#include "clients/feed/json/ahead.h"
#include "clients/feed/profiles/chrome/event.h"
#include "clients/feed/profiles/values.h"
#include "clients/feed/reader.h"

static int read_list(struct hpu_chrome_pass *chrome, struct hpu_error *err);

static void take_field(struct hpu_chrome_pass *chrome, enum field field)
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

static uint8_t take_time(struct hpu_chrome_pass *chrome, enum slot slot)
{
    int64_t *time = (int64_t *)&chrome->event.slots.at[slot];

    return hpu_stencil_thousandths(&chrome->json, slot, time) ? PRESENT : UNREADABLE;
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
static void take_type(struct hpu_chrome_pass *chrome, struct hpu_text key)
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

static void read_arguments(struct hpu_chrome_pass *chrome)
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
static void read_scoped_id(struct hpu_chrome_pass *chrome)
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
HPU_INLINE bool read_member(struct hpu_chrome_pass *chrome, struct hpu_text key)
{
    struct hpu_json *json = &chrome->json;
    struct hpu_chrome_event *event = &chrome->event;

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

static void read_distributed_info(struct hpu_chrome_pass *chrome)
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

static void pass_samples(struct hpu_chrome_pass *chrome)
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

static int read_wrapper_member(struct hpu_chrome_pass *chrome, struct hpu_text key,
                               struct hpu_error *err)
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

static int read_object(struct hpu_chrome_pass *chrome, struct hpu_error *err)
{
    struct hpu_json *json = &chrome->json;
    bool at_top = json->depth == 0, empty = true;
    struct hpu_text key;

    chrome->event = (struct hpu_chrome_event){0};
    for (size_t i = 0; i < FIELDS; i++)
        chrome->fields[i].size = 0;
    if (!hpu_json_enter(json, HPU_JSON_OBJECT))
        return hpu_json_ok(json) ? hpu_chrome_skip(chrome, "invalid-event", "it is no object") : 0;
    for (; hpu_json_member(json, &key); empty = false) {
        if (HPU_LIKELY(read_member(chrome, key)))
            continue;
        if (!at_top)
            hpu_stencil_ignore(json);
        else if (read_wrapper_member(chrome, key, err) < 0)
            return -1;
    }
    /* Writers close a list with {} to be rid of its last comma. */
    return hpu_json_ok(json) && !empty && !chrome->event.is_wrapper
               ? hpu_chrome_accept_scanned(chrome, err)
               : 0;
}

/* Scans one event, and then takes all that follow it for as long as they fit a stencil. */
static int take_events(struct hpu_chrome_pass *chrome, struct hpu_error *err)
{
    struct hpu_json *json = &chrome->json;
    struct hpu_chrome_event *event = &chrome->event;
    int result = read_object(chrome, err);

    hpu_stencil_learn(json, result > 0 ? event : NULL);
    while (result >= 0 && hpu_stencil_match(json, event)) {
        chrome->name = hpu_stencil_slot_text(json, event->slots.at[NAME]);
        chrome->id = chrome->detail = hpu_stencil_slot_text(json, event->slots.at[ID]);
        chrome->id.size = event->in_slot == ID ? chrome->id.size : 0;
        result = hpu_chrome_accept(chrome, err);
    }
    return result;
}

static int read_list(struct hpu_chrome_pass *chrome, struct hpu_error *err)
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
    struct hpu_chrome_pass chrome = {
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

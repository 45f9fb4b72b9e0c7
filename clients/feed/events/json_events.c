/* The JSON dialects H0, H1 and H2 of a board's dump, and M of upstream's mockup. Their keys do not
 * clash, so one reader takes them all, as an array or as JSON Lines. */
#include "clients/feed/events/json_insn.h"
#include "clients/feed/events/timeline.h"
#include "clients/feed/json/ahead.h"
#include "clients/feed/reader.h"
#include "hpu/program/insn.h"

#define UNWRITTEN 0xff /* As a kind: H2's cmd None. */
#define ELEMENTS_JUDGED 16

enum {
    WORD = HPU_INSN_SLOT,
    TIME,
    SYNC_ID,
    RAW_WORD,
    ARGUMENT /* of a simulator's event */,
    PE_RESERVED
};

/* What one element says. */
struct element {
    struct hpu_stencil_values slots;
    struct hpu_json_insn insn;
    uint8_t kind;
    bool has_time, has_raw_word, valid, simulated;
    const char *fault;
};

struct dump {
    struct hpu_input *input;
    struct hpu_timeline *timeline;
    struct hpu_decoder decoder;
    struct hpu_json json;
    uint64_t malformed;      /* Of the scanner's count, those that are marked as lost. */
    const char *first_fault; /* Of an element that is well formed. */
};

static bool read_slot(struct hpu_json *json, struct element *element, unsigned slot, unsigned bits)
{
    return hpu_stencil_number(json, slot, 0, bits, &element->slots.at[slot]);
}

static void read_insn(struct hpu_json *json, struct element *element)
{
    element->insn = hpu_json_read_insn(json);
    element->slots.at[WORD] = element->insn.word;
}

static uint8_t read_cmd(struct hpu_json *json)
{
    struct hpu_text name;

    hpu_json_string(json, &name);
    name = hpu_json_trim(name);
    if (hpu_json_is(name, "Issue"))
        return HPU_ISSUE;
    if (hpu_json_is(name, "RdUnlock") || hpu_json_is(name, "Rd_Unlock"))
        return HPU_RD_UNLOCK;
    if (hpu_json_is(name, "Refill"))
        return HPU_REFILL;
    if (hpu_json_is(name, "Retire"))
        return HPU_RETIRE;
    return hpu_json_is(name, "None") ? UNWRITTEN : 0;
}

static void read_state(struct hpu_json *json, struct element *element)
{
    struct hpu_text key;

    if (!hpu_json_enter(json, HPU_JSON_OBJECT))
        return;
    while (hpu_json_member(json, &key)) {
        if (hpu_json_is(key, "vld")) {
            if (!hpu_json_bool(json, &element->valid))
                element->fault = "its vld is neither true nor false";
        } else if (hpu_json_is(key, "sync_id")) {
            if (!read_slot(json, element, SYNC_ID, 64))
                element->fault = "its sync_id is no whole number";
        } else if (hpu_json_is(key, "cmd")) {
            element->kind = read_cmd(json);
        } else {
            hpu_stencil_ignore(json);
        }
    }
}

/* M's {"cmd": C, "slot": {"inst": {"op": INSN}, "state": STATE}}, and the objects within it. */
static void read_query(struct hpu_json *json, struct element *element)
{
    struct hpu_text key;

    if (!hpu_json_enter(json, HPU_JSON_OBJECT))
        return;
    while (hpu_json_member(json, &key))
        if (hpu_json_is(key, "cmd"))
            element->kind = read_cmd(json);
        else if (hpu_json_is(key, "slot") || hpu_json_is(key, "inst"))
            read_query(json, element);
        else if (hpu_json_is(key, "op"))
            read_insn(json, element);
        else if (hpu_json_is(key, "state"))
            read_state(json, element);
        else
            hpu_stencil_ignore(json);
}

static void read_batch_start(struct hpu_json *json, struct element *element)
{
    uint64_t unit = HPU_NONE, size = HPU_NONE;
    struct hpu_text key;

    if (hpu_json_enter(json, HPU_JSON_OBJECT)) {
        while (hpu_json_member(json, &key))
            if (hpu_json_is(key, "pe_id"))
                hpu_json_uint(json, &unit);
            else if (hpu_json_is(key, "issued"))
                hpu_json_uint(json, &size);
            else
                hpu_stencil_ignore(json);
    }
    element->kind = HPU_BATCH_START;
    element->slots.at[ARGUMENT] = unit << 16 | size;
    if ((unit | size) > UINT16_MAX)
        element->fault = "its BatchStart lacks pe_id or issued";
}

static void read_simulated(struct hpu_json *json, struct element *element)
{
    struct hpu_text key;

    if (hpu_json_peek(json) != HPU_JSON_OBJECT) {
        hpu_json_string(json, &key);
        if (hpu_json_is(key, "Timeout") || hpu_json_is(key, "DelTimeout")) {
            element->kind = hpu_json_is(key, "Timeout") ? HPU_TIMEOUT : HPU_DEL_TIMEOUT;
            element->simulated = true;
        }
        return;
    }
    for (hpu_json_enter(json, HPU_JSON_OBJECT); hpu_json_member(json, &key);) {
        if (hpu_json_is(key, "Query")) {
            read_query(json, element);
        } else if (hpu_json_is(key, "BatchStart")) {
            read_batch_start(json, element);
        } else if (hpu_json_is(key, "ReqTimeout")) {
            element->kind = HPU_REQ_TIMEOUT;
            if (!read_slot(json, element, ARGUMENT, 64))
                element->fault = "its ReqTimeout is no whole number";
        } else {
            hpu_stencil_ignore(json);
            continue;
        }
        element->simulated = true;
    }
}

static void read_element(struct hpu_json *json, struct element *element)
{
    struct hpu_text key;

    *element = (struct element){.valid = true};
    if (!hpu_json_enter(json, HPU_JSON_OBJECT))
        return;
    while (hpu_json_member(json, &key))
        if (hpu_json_is(key, "state"))
            read_state(json, element);
        else if (hpu_json_is(key, "cmd"))
            element->kind = read_cmd(json);
        else if (hpu_json_is(key, "insn"))
            read_insn(json, element);
        else if (hpu_json_is(key, "timestamp"))
            element->has_time = read_slot(json, element, TIME, 64);
        else if (hpu_json_is(key, "insn_hex"))
            element->has_raw_word = read_slot(json, element, RAW_WORD, 32);
        else if (hpu_json_is(key, "pe_reserved"))
            read_slot(json, element, PE_RESERVED, 64);
        else if (hpu_json_is(key, "event"))
            read_simulated(json, element);
        else
            hpu_stencil_ignore(json);
}

static void use_raw_word(struct dump *dump, const struct element *element, struct hpu_event *event)
{
    event->word = (uint32_t)element->slots.at[RAW_WORD];
    if (hpu_insn_opcode(event->word) != HPU_OP_SYNC_17)
        return;
    if (element->insn.found == HPU_INSN_FOUND)
        event->flags = hpu_sync_flags(
            event->word, element->insn.flags & HPU_EVENT_SYNC_V2 ? HPU_SYNC_V2 : HPU_SYNC_17);
    else
        hpu_sync_guess(&dump->decoder, event);
}

/* Returns what is wrong with the element, or NULL. */
static const char *convert(struct dump *dump, const struct element *element,
                           struct hpu_event *event)
{
    const uint64_t *slots = element->slots.at;
    bool has_word = element->has_raw_word || element->insn.found != HPU_INSN_ABSENT;

    if (element->kind == 0)
        return "it has no known cmd or event";
    if (!element->has_time)
        return "its timestamp is missing or no whole number";
    if (element->fault)
        return element->fault;

    *event = (struct hpu_event){.time = slots[TIME],
                                .word = (uint32_t)slots[WORD],
                                .kind = element->kind,
                                .flags = element->insn.flags,
                                .sync_id = (uint8_t)slots[SYNC_ID]};
    if (element->kind == HPU_REQ_TIMEOUT)
        event->word =
            (uint32_t)HPU_MIN(HPU_MAX(slots[ARGUMENT], slots[TIME]) - slots[TIME], UINT32_MAX);
    else if (element->kind > HPU_RETIRE)
        event->word = (uint32_t)slots[ARGUMENT];
    else if (element->kind == HPU_REFILL && (!element->valid || !has_word))
        *event =
            (struct hpu_event){.time = slots[TIME], .kind = HPU_REFILL, .flags = HPU_EVENT_STALE};
    else if (element->has_raw_word)
        use_raw_word(dump, element, event);
    else if (element->insn.found != HPU_INSN_FOUND)
        return "its instruction is missing or incomplete";

    if (!element->simulated && slots[TIME] <= UINT32_MAX)
        event->time = hpu_unwrap_time(dump->decoder.time, (uint32_t)slots[TIME]);
    dump->decoder.time = event->time;
    return NULL;
}

/* The mockup names a file after its IOp, in capitals and padded with spaces: "ADD     .json". */
static struct hpu_text iop_name(const char *path)
{
    const char *name = basename(path);
    size_t size = strncmp(name, "IOP[", 4) == 0
                      ? strcspn(name, " .")
                      : strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");

    return (struct hpu_text){name, name[size + strspn(name + size, " ")] == '.' ? size : 0};
}

static int begin_simulated(struct dump *dump, struct hpu_error *err)
{
    struct hpu_mark label = {.kind = HPU_MARK_LABEL, .text = iop_name(dump->input->path)};

    dump->timeline->simulated = true;
    if (hpu_input_begin(dump->input, (struct hpu_target){.type = HPU_RECORD_EVENT, .clocked = true},
                        err) < 0)
        return -1;
    return label.text.size ? hpu_input_mark(dump->input, label, err) : 0;
}

/* Returns 1 if the element is good, even if it is no event. */
static int accept_element(struct dump *dump, const struct element *element, struct hpu_error *err)
{
    size_t room;

    if (element->kind == UNWRITTEN)
        return 1;

    const char *fault = convert(dump, element, hpu_timeline_space(dump->timeline, &room));
    if (HPU_UNLIKELY(fault)) {
        dump->first_fault = dump->first_fault ? dump->first_fault : fault;
        hpu_timeline_lose(dump->timeline, 1);
        hpu_input_note(dump->input, "invalid-event", 1, dump->json.element_offset,
                       "an element is skipped: %s", fault);
        return 0;
    }
    if (HPU_UNLIKELY(element->slots.at[PE_RESERVED]))
        hpu_flag_ipip(dump->timeline->events, dump->timeline->count + 1);
    if (HPU_UNLIKELY(element->simulated && !dump->input->begun) && begin_simulated(dump, err) < 0)
        return -1;
    return hpu_timeline_commit(dump->timeline, 1, err) < 0 ? -1 : 1;
}

/* Scans one element, and then takes all that follow it for as long as they fit a stencil. */
static int take_elements(struct dump *dump, struct hpu_error *err)
{
    struct hpu_json *json = &dump->json;
    struct element element;

    read_element(json, &element);
    hpu_timeline_lose(dump->timeline, json->malformed - dump->malformed);
    dump->malformed = json->malformed;

    int result = hpu_json_ok(json) ? accept_element(dump, &element, err) : 0;
    hpu_stencil_learn(json, result > 0 ? &element : NULL);
    while (result >= 0 && hpu_stencil_match(json, &element))
        result = accept_element(dump, &element, err);
    return result;
}

/* The top level holds arrays of events, or events. */
static int read_list(struct dump *dump, unsigned depth, struct hpu_error *err)
{
    while (hpu_json_element(&dump->json, depth)) {
        bool nested = depth == 0 && hpu_json_peek(&dump->json) == HPU_JSON_ARRAY &&
                      hpu_json_enter(&dump->json, HPU_JSON_ARRAY);

        if ((nested ? read_list(dump, 1, err) : take_elements(dump, err)) < 0)
            return -1;
    }
    hpu_stencil_learn(&dump->json, NULL);
    return 0;
}

static int read_dump(struct hpu_input *input, struct hpu_error *err)
{
    struct dump dump = {.input = input, .decoder.sync_format = input->feed->sync_format};

    dump.timeline = hpu_timeline_new(input, &dump.decoder);
    hpu_json_init(&dump.json, hpu_ahead_begin(input->source));
    hpu_stencils_attach(&dump.json, sizeof(struct element));

    int result = read_list(&dump, 0, err);
    if (result == 0)
        result = hpu_json_finish(&dump.json, input, err);
    if (result == 0 && dump.timeline->total == 0 && (dump.first_fault || dump.json.malformed))
        result =
            hpu_fail_as(err, HPU_FAULT_NOT_FOUND, "not a trace: no element is an HPU event (%s)",
                        dump.first_fault ? dump.first_fault : "the JSON is malformed");
    hpu_ahead_end(dump.json.source, input->source);
    hpu_stencils_detach(&dump.json);
    hpu_json_fini(&dump.json);
    return hpu_timeline_finish(dump.timeline, result, err);
}

/* Takes JSON that has an event among its first elements, or that ends before it has any element:
 * that is an empty trace, or one cut very short. */
static bool detect(const struct hpu_source *head)
{
    struct hpu_source *copy = hpu_source_of_memory(head->data, head->size, SIZE_MAX);
    struct element element = {0};
    struct hpu_json json;
    unsigned whole = 0, judged = 0;

    hpu_json_init(&json, copy);

    enum hpu_json_type type = hpu_json_peek(&json);
    bool is_array = type == HPU_JSON_ARRAY && hpu_json_enter(&json, type);

    while (type >= HPU_JSON_ARRAY && !element.kind && judged++ < ELEMENTS_JUDGED &&
           hpu_json_element(&json, is_array)) {
        read_element(&json, &element);
        whole += hpu_json_ok(&json);
    }

    bool is_stub = head->ended && whole == 0 && json.malformed == 0 &&
                   (is_array || element.has_time || hpu_json_head_has(head, "state"));
    /* Reading it gives the error that names the limit. */
    bool is_refused =
        json.status == HPU_JSON_FAILED || (is_array && whole == 0 && head->size >= HPU_HEAD_BYTES);

    hpu_json_fini(&json);
    hpu_source_close(copy);
    return element.kind || is_stub || is_refused;
}

const struct hpu_reader hpu_json_reader = {"json", detect, read_dump};
const struct hpu_reader hpu_h0_reader = {"h0", NULL, read_dump};
const struct hpu_reader hpu_h1_reader = {"h1", NULL, read_dump};
const struct hpu_reader hpu_h2_reader = {"h2", NULL, read_dump};
const struct hpu_reader hpu_m_reader = {"m", NULL, read_dump};

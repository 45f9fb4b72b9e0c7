/* The stencils of one list form a tree. Each step in it is a run of fixed text and the hole that
 * follows; the last step of a stencil has a result in place of a hole. A stencil starts where the
 * previous element ended, so it covers the comma and the indentation too.
 *
 * Whatever does not fit, an element that straddles the end of the window included, is left to the
 * scanner. The tree is bounded, and simply stops learning when it is full. */
#include "clients/feed/json/stencil.h"

#include "clients/feed/json/holes.h"

#define HOLE_LIMIT 64
#define STEP_LIMIT 4096
#define ALTERNATIVE_LIMIT 48
#define ELEMENT_LIMIT (4 * HPU_KIB)
#define TEXT_LIMIT HPU_MIB

/* Those before ANY_DIGITS fill a slot. */
enum hole_kind { NUMBER, THOUSANDTHS, DIGITS, STRING, ANY_DIGITS, ANY_STRING, ANY_ARRAY, END };

struct hole {
    uint8_t kind, slot, low, bits;
};

/* Sixteen bytes, in a vector register where there is one. */
typedef uint64_t chunk __attribute__((vector_size(16)));

struct step {
    chunk tail, tail_mask; /* The last bytes of the text, which tell most alternatives apart. */
    size_t size, tail_offset;
    const char *text;   /* At END, the result follows it. */
    struct step *next;  /* The first step after this one, */
    struct step *other; /* and the next to try in its place. */
    struct hole hole;
};

/* A hole in the element that is being read. */
struct draft {
    uint64_t offset;
    size_t size;
    struct hole hole;
    uint64_t value;
};

struct hpu_stencils {
    struct step *first;
    struct step steps[STEP_LIMIT];
    size_t step_count;
    char texts[TEXT_LIMIT];
    size_t text_size;
    size_t result_size;

    /* Where the previous element ended; HPU_NONE if this one does not follow a good one. */
    uint64_t start;
    uint64_t malformed; /* The scanner's count then. */
    unsigned depth;     /* Of the list that the tree is for. */
    struct draft drafts[HOLE_LIMIT];
    size_t draft_count;
    bool moved; /* Matching has gone ahead of the scanner. */
};

void hpu_stencils_attach(struct hpu_json *json, size_t result_size)
{
    struct hpu_stencils *stencils = json->stencils = hpu_alloc(1, sizeof *stencils);

    stencils->result_size = result_size;
    stencils->start = HPU_NONE;
}

void hpu_stencils_detach(struct hpu_json *json)
{
    hpu_free(json->stencils);
    json->stencils = NULL;
}

/* No stencil is made of the element that is being read. */
static void spoil(struct hpu_json *json)
{
    if (json->stencils)
        json->stencils->start = HPU_NONE;
}

/* A hole that is not declared is fixed text, which is safe unless the result lacks that text. */
static void declare(struct hpu_json *json, const char *text, size_t size, struct hole hole,
                    uint64_t value)
{
    struct hpu_stencils *stencils = json->stencils;

    if (!stencils)
        return;
    if (stencils->draft_count == HOLE_LIMIT)
        spoil(json);
    else
        stencils->drafts[stencils->draft_count++] =
            (struct draft){json->source->offset + (size_t)(text - json->text), size, hole, value};
}

static bool declare_array(struct hpu_json *json)
{
    const char *start = json->text + *json->at;
    const char *end = hpu_pass_array(start, json->text + json->source->size);

    if (!end || json->depth + HPU_HOLE_ARRAY_DEPTH > HPU_JSON_DEPTH_LIMIT)
        return false;
    declare(json, start, (size_t)(end - start), (struct hole){.kind = ANY_ARRAY}, 0);
    return true;
}

void hpu_stencil_ignore(struct hpu_json *json)
{
    enum hpu_json_type type = hpu_json_peek(json);
    struct hpu_text text;

    if (!json->stencils || type < HPU_JSON_NUMBER ||
        (type == HPU_JSON_ARRAY && declare_array(json))) {
        hpu_json_skip(json);
    } else if (type == HPU_JSON_NUMBER) {
        const char *digits = json->text + *json->at++, *end = hpu_pass_decimal(digits);

        if (end)
            declare(json, digits, (size_t)(end - digits), (struct hole){.kind = ANY_DIGITS}, 0);
    } else if (type == HPU_JSON_STRING) {
        if (hpu_json_string(json, &text))
            declare(json, text.data, text.size, (struct hole){.kind = ANY_STRING}, 0);
    } else if (hpu_json_enter(json, type)) {
        while (type == HPU_JSON_ARRAY ? hpu_json_item(json) : hpu_json_member(json, &text))
            hpu_stencil_ignore(json);
    }
}

bool hpu_stencil_number(struct hpu_json *json, unsigned slot, unsigned low, unsigned bits,
                        uint64_t *out)
{
    struct hpu_text text;
    uint64_t value;

    hpu_json_value(json, &text);

    bool plain = text.size > 0 && hpu_json_digits(text.data, &value) == text.size;
    if ((!plain && !hpu_json_whole(text, &value)) || value >> (bits - 1) > 1)
        return false;
    if (plain)
        declare(json, text.data, text.size,
                (struct hole){NUMBER, (uint8_t)slot, (uint8_t)low, (uint8_t)bits}, value);
    *out = value;
    return true;
}

bool hpu_stencil_thousandths(struct hpu_json *json, unsigned slot, int64_t *out)
{
    struct hpu_text text;
    uint64_t value;

    hpu_json_value(json, &text);
    if (text.size == 0 || hpu_pass_thousandths(text.data, &value) != text.data + text.size) {
        spoil(json);
        return hpu_json_scaled(text, 3, out);
    }
    declare(json, text.data, text.size, (struct hole){THOUSANDTHS, (uint8_t)slot, 0, 64}, value);
    *out = (int64_t)value;
    return true;
}

void hpu_stencil_refuse(struct hpu_json *json)
{
    spoil(json);
}

enum hpu_json_type hpu_stencil_text(struct hpu_json *json, unsigned slot, struct hpu_text *text)
{
    enum hpu_json_type type = hpu_json_value(json, text);
    struct hole hole = {type == HPU_JSON_STRING ? STRING : DIGITS, (uint8_t)slot, 0, 64};

    if (type == HPU_JSON_STRING ||
        (type == HPU_JSON_NUMBER && hpu_pass_digits(text->data) == text->data + text->size))
        declare(json, text->data, text->size, hole, 0);
    else
        spoil(json);
    return type;
}

/* Takes the declared numbers out of the slots. False unless each had its bits to itself. */
static bool clear_slots(const struct hpu_stencils *stencils, struct hpu_stencil_values *slots)
{
    struct hpu_stencil_values taken = {0};

    for (size_t i = 0; i < stencils->draft_count; i++) {
        struct hole hole = stencils->drafts[i].hole;

        if (hole.kind >= ANY_DIGITS)
            continue;

        uint64_t mask = UINT64_MAX >> (64 - hole.bits) << hole.low;
        if ((taken.at[hole.slot] & mask) ||
            (slots->at[hole.slot] & mask) != stencils->drafts[i].value << hole.low)
            return false;
        taken.at[hole.slot] |= mask;
        slots->at[hole.slot] &= ~mask;
    }
    return true;
}

static const char *keep_bytes(struct hpu_stencils *stencils, const void *bytes, size_t size)
{
    char *copy = stencils->texts + stencils->text_size;

    stencils->text_size += size;
    return memcpy(copy, bytes, size);
}

/* Returns the alternative with this text and hole, added if need be; NULL if there are too many. */
static struct step *find_step(struct hpu_stencils *stencils, struct step **link,
                              struct hpu_text text, struct hole hole)
{
    for (unsigned alternatives = 1; *link; link = &(*link)->other) {
        if ((*link)->size == text.size && memcmp(&(*link)->hole, &hole, sizeof hole) == 0 &&
            memcmp((*link)->text, text.data, text.size) == 0)
            return *link;
        if (++alternatives > ALTERNATIVE_LIMIT)
            return NULL;
    }

    struct step *step = *link = &stencils->steps[stencils->step_count++];
    size_t tail_size = HPU_MIN(text.size, sizeof(chunk));

    *step = (struct step){.size = text.size, .tail_offset = text.size - tail_size, .hole = hole};
    step->text = keep_bytes(stencils, text.data, text.size);
    memcpy(&step->tail, text.data + step->tail_offset, tail_size);
    memset(&step->tail_mask, 0xff, tail_size);
    return step;
}

static void add_stencil(struct hpu_stencils *stencils, const struct hpu_source *source,
                        uint64_t end, const void *result)
{
    struct hpu_stencil_values slots = *(const struct hpu_stencil_values *)result;
    struct step **link = &stencils->first;
    uint64_t at = stencils->start;

    if (end - at > ELEMENT_LIMIT || stencils->step_count + HOLE_LIMIT >= STEP_LIMIT ||
        stencils->text_size + ELEMENT_LIMIT + stencils->result_size > TEXT_LIMIT ||
        !clear_slots(stencils, &slots))
        return;
    for (size_t i = 0; i <= stencils->draft_count; i++) {
        struct draft draft = i < stencils->draft_count
                                 ? stencils->drafts[i]
                                 : (struct draft){.offset = end, .hole = {.kind = END}};
        struct hpu_text text = {(const char *)source->data + (at - source->offset),
                                draft.offset - at};
        size_t count = stencils->step_count;
        struct step *step = find_step(stencils, link, text, draft.hole);

        if (!step)
            return;
        link = &step->next;
        at = draft.offset + draft.size;
        if (draft.hole.kind == END && stencils->step_count > count) {
            keep_bytes(stencils, &slots, sizeof slots);
            keep_bytes(stencils, (const char *)result + sizeof slots,
                       stencils->result_size - sizeof slots);
        }
    }
}

void hpu_stencil_learn(struct hpu_json *json, const void *result)
{
    struct hpu_stencils *stencils = json->stencils;
    uint64_t end = json->source->offset + json->at[-1] + 1;

    if (result && json->depth != stencils->depth) {
        stencils->depth = json->depth;
        stencils->step_count = stencils->text_size = 0;
        stencils->first = NULL;
    } else if (result && stencils->start != HPU_NONE && stencils->start >= json->source->offset &&
               stencils->malformed == json->malformed) {
        add_stencil(stencils, json->source, end, result);
    }
    stencils->start = result ? end : HPU_NONE;
    stencils->malformed = json->malformed;
    stencils->draft_count = 0;
}

/* Returns the end of the hole that starts at `at`, or NULL if the text there does not suit it. */
HPU_INLINE const char *fill_hole(struct hole hole, const char *window, const char *at,
                                 const char *end, struct hpu_stencil_values *slots)
{
    if (hole.kind == NUMBER) {
        uint64_t value;
        size_t count = hpu_json_digits(at, &value);

        if (count == 0 || value >> (hole.bits - 1) > 1)
            return NULL;
        slots->at[hole.slot] |= value << hole.low;
        return at + count;
    }
    if (hole.kind == ANY_DIGITS)
        return hpu_pass_decimal(at);
    if (hole.kind == END)
        return at;
    if (hole.kind == ANY_STRING)
        return hpu_pass_string(at, end);
    if (hole.kind == THOUSANDTHS)
        return hpu_pass_thousandths(at, &slots->at[hole.slot]);
    if (hole.kind == ANY_ARRAY)
        return hpu_pass_array(at, end);

    const char *after = hole.kind == STRING ? hpu_pass_string(at, end) : hpu_pass_digits(at);
    if (after)
        slots->at[hole.slot] = (uint64_t)(at - window) << 32 | (uint64_t)(after - at);
    return after;
}

HPU_INLINE chunk load_chunk(const char *bytes)
{
    chunk value;

    memcpy(&value, bytes, sizeof value);
    return value;
}

/* The texts are short, so a call to memcmp would cost more than the comparing. */
HPU_INLINE bool has_text(const struct step *step, const char *at, const char *end)
{
    if (step->size > (size_t)(end - at))
        return false;

    chunk difference = (load_chunk(at + step->tail_offset) & step->tail_mask) ^ step->tail;
    if (difference[0] | difference[1])
        return false;
    for (size_t offset = 0; offset < step->tail_offset; offset += sizeof(chunk))
        difference |= load_chunk(at + offset) ^ load_chunk(step->text + offset);
    return !(difference[0] | difference[1]);
}

bool hpu_stencil_match(struct hpu_json *json, void *result)
{
    struct hpu_stencils *stencils = json->stencils;
    struct hpu_stencil_values slots = {0}, *out = result;

    if (stencils->start == HPU_NONE)
        return false;

    const char *at = json->text + (stencils->start - json->source->offset), *after;
    const char *end = json->text + json->source->size;

    for (const struct step *step = stencils->first; step;) {
        if (!has_text(step, at, end) ||
            !(after = fill_hole(step->hole, json->text, at + step->size, end, &slots))) {
            step = step->other;
        } else if (step->hole.kind != END) {
            at = after;
            step = step->next;
        } else {
            memcpy(result, step->text + step->size, stencils->result_size);
            for (size_t slot = 0; slot < HPU_STENCIL_SLOTS; slot++)
                out->at[slot] |= slots.at[slot];
            stencils->start = json->source->offset + (size_t)(after - json->text);
            stencils->moved = true;
            return true;
        }
    }
    if (stencils->moved)
        hpu_json_resume_after(json, stencils->start - 1);
    stencils->moved = false;
    return false;
}

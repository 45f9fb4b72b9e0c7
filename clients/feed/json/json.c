/* Keeps the scanner's list of tokens filled, and deals with faults. A token is one of {}[]:,
 * outside a string, the quote that opens a string, or the first byte of any other run of bytes.
 *
 * The source is indexed a slice at a time, so that text and tokens are still in the first-level
 * cache when the reader comes to them. A string or a number ends where the next token starts, less
 * white space; a refill therefore keeps the latest token's bytes, and nothing before them. A fault
 * empties the list and stops refills, which is all that makes it sticky. */
#include "clients/feed/json/json.h"

#include <inttypes.h>

#include "clients/feed/input.h"

#define SLICE_BYTES (8 * HPU_KIB)
#define FIRST_SLICE_BYTES 512 /* After a restart, since another may follow soon. */

const uint8_t hpu_json_types[256] = {
    ['n'] = HPU_JSON_NULL,
    ['t'] = HPU_JSON_BOOL,
    ['f'] = HPU_JSON_BOOL,
    ['"'] = HPU_JSON_STRING,
    ['['] = HPU_JSON_ARRAY,
    ['{'] = HPU_JSON_OBJECT,
    ['-'] = HPU_JSON_NUMBER,
    ['0'] = HPU_JSON_NUMBER,
    ['1'] = HPU_JSON_NUMBER,
    ['2'] = HPU_JSON_NUMBER,
    ['3'] = HPU_JSON_NUMBER,
    ['4'] = HPU_JSON_NUMBER,
    ['5'] = HPU_JSON_NUMBER,
    ['6'] = HPU_JSON_NUMBER,
    ['7'] = HPU_JSON_NUMBER,
    ['8'] = HPU_JSON_NUMBER,
    ['9'] = HPU_JSON_NUMBER,
    /* Python writes NaN and Infinity. They can be skipped, though not read. */
    ['N'] = HPU_JSON_NUMBER,
    ['I'] = HPU_JSON_NUMBER,
};

/* Starts afresh at the source's first byte. */
static void restart(struct hpu_json *json)
{
    json->tokens[0] = json->tokens[1] = json->indexed = 0;
    json->at = json->end = json->tokens + 1;
    json->text = (const char *)json->source->data;
    json->index_state = (struct hpu_index_state){0};
    json->slice = FIRST_SLICE_BYTES;
    json->status = HPU_JSON_OK;
}

void hpu_json_resume_after(struct hpu_json *json, uint64_t offset)
{
    hpu_source_consume(json->source, offset - json->source->offset);
    restart(json);
    json->indexed = 1;
    json->resumed_at = offset;
}

void hpu_json_init(struct hpu_json *json, struct hpu_source *source)
{
    *json = (struct hpu_json){.source = source, .element_offset = HPU_NONE};
    json->tokens = hpu_realloc(NULL, SLICE_BYTES + 2, sizeof *json->tokens);
    restart(json);
}

void hpu_json_fini(struct hpu_json *json)
{
    hpu_free(json->tokens);
}

static bool halt(struct hpu_json *json, enum hpu_json_status status)
{
    json->status = status;
    json->end = json->at;
    return false;
}

/* Drops the bytes before the latest token. If its text cannot be wanted, only the last byte stays,
 * to stand for it. */
static bool read_more(struct hpu_json *json)
{
    struct hpu_source *source = json->source;
    enum hpu_json_type latest = hpu_json_types[(uint8_t)json->text[json->tokens[0]]];
    bool wanted = latest != HPU_JSON_NOTHING && latest < HPU_JSON_ARRAY;
    uint32_t dropped = wanted ? json->tokens[0] : json->indexed - (json->indexed > 0);

    hpu_source_consume(source, dropped);
    json->indexed -= dropped;
    json->tokens[0] = 0;
    json->tokens[1] = json->indexed;
    if (source->size > HPU_JSON_TOKEN_LIMIT) {
        hpu_error_set(&json->error, HPU_FAULT_LIMIT,
                      "byte %" PRIu64 ": a string or number is longer than the limit of %zu MiB",
                      source->offset, HPU_JSON_TOKEN_LIMIT / HPU_MIB);
        return halt(json, HPU_JSON_FAILED);
    }

    int result = hpu_source_fill(source, source->size + 1, &json->error);
    json->text = (const char *)source->data;
    return result == 0 || halt(json, HPU_JSON_FAILED);
}

/* Appends the positions of the tokens in text[from, to) to `out`, and returns its new end. */
static uint32_t *find_tokens(struct hpu_index_state *state, const uint8_t *text, uint32_t from,
                             uint32_t to, uint32_t *out)
{
    enum byte_class { WORD, SPACE, PUNCTUATION, QUOTE };
    static const uint8_t classes[256] = {
        [' '] = SPACE,       ['\t'] = SPACE,      ['\n'] = SPACE,      ['\r'] = SPACE,
        ['{'] = PUNCTUATION, ['}'] = PUNCTUATION, ['['] = PUNCTUATION, [']'] = PUNCTUATION,
        [':'] = PUNCTUATION, [','] = PUNCTUATION, ['"'] = QUOTE,
    };
    bool in_string = state->in_string, escaped = state->escaped, in_word = state->in_word;

    for (uint32_t at = from; at < to; at++) {
        enum byte_class class = escaped && text[at] == '"' ? WORD : classes[text[at]];

        escaped = !escaped && text[at] == '\\';
        if (in_string) {
            in_string = class != QUOTE;
            continue;
        }
        *out = at;
        out += class == WORD ? !in_word : class != SPACE;
        in_word = class == WORD;
        in_string = class == QUOTE;
    }
    *state =
        (struct hpu_index_state){.in_string = in_string, .escaped = escaped, .in_word = in_word};
    return out;
}

char hpu_json_refill(struct hpu_json *json)
{
    struct hpu_source *source = json->source;

    if (!hpu_json_ok(json))
        return 0;
    json->tokens[0] = json->at[-1];
    json->at = json->end = json->tokens + 1;
    while (json->at == json->end) {
        json->tokens[1] = json->indexed;
        if (json->indexed == source->size && source->ended) {
            if (json->index_state.in_string)
                halt(json, HPU_JSON_CUT);
            return 0;
        }
        if (json->indexed == source->size && !read_more(json))
            return 0;

        uint32_t from = json->indexed;
        json->indexed = (uint32_t)HPU_MIN(source->size, from + json->slice);
        json->slice = HPU_MIN(2 * json->slice, SLICE_BYTES);
        json->end =
            find_tokens(&json->index_state, source->data, from, json->indexed, json->tokens + 1);
    }
    return json->text[*json->at];
}

static bool reject_at(struct hpu_json *json, uint32_t position, const char *expected)
{
    if (!hpu_json_ok(json))
        return false;
    json->fault = (struct hpu_json_fault){json->source->offset + position, expected};
    json->rescan = json->at[-1];
    return halt(json, json->at == json->end ? HPU_JSON_CUT : HPU_JSON_MALFORMED);
}

bool hpu_json_reject(struct hpu_json *json, const char *expected)
{
    return reject_at(json, *json->at, expected);
}

bool hpu_json_too_deep(struct hpu_json *json)
{
    hpu_error_set(&json->error, HPU_FAULT_LIMIT,
                  "byte %" PRIu64 ": nested deeper than the limit of %d levels",
                  hpu_json_offset(json), HPU_JSON_DEPTH_LIMIT);
    return halt(json, HPU_JSON_FAILED);
}

struct hpu_text hpu_json_member_slowly(struct hpu_json *json)
{
    struct hpu_text key = {0};

    if (!hpu_json_advance(json, '}') ||
        (hpu_json_look(json) != '"' && !hpu_json_reject(json, "a key")))
        return key;
    json->at++;
    if (hpu_json_look(json) != ':' && !hpu_json_reject(json, "':'"))
        return key;
    key = hpu_json_last_string(json);
    json->at++;
    return key;
}

void hpu_json_skip_nested(struct hpu_json *json)
{
    char opener = hpu_json_look(json);
    struct hpu_text key;

    if (opener == '{') {
        if (hpu_json_enter(json, HPU_JSON_OBJECT))
            while (hpu_json_member(json, &key))
                hpu_json_skip(json);
    } else if (opener == '[') {
        if (hpu_json_enter(json, HPU_JSON_ARRAY))
            while (hpu_json_item(json))
                hpu_json_skip(json);
    } else {
        hpu_json_reject(json, "a value");
    }
}

static const char *after_digits(const char *at)
{
    const char *start = at;

    while (*at >= '0' && *at <= '9')
        at++;
    return at > start ? at : NULL;
}

/* The byte after `text` is never part of a number, so this needs no other bound. */
static bool is_number(struct hpu_text text)
{
    const char *at = after_digits(text.data + (*text.data == '-'));

    if (at && *at == '.')
        at = after_digits(at + 1);
    if (at && (*at | 0x20) == 'e')
        at = after_digits(at + 1 + (at[1] == '-' || at[1] == '+'));
    return at == text.data + text.size || hpu_text_is(text, "NaN") ||
           hpu_text_is(text, "Infinity") || hpu_text_is(text, "-Infinity");
}

enum hpu_json_type hpu_json_value(struct hpu_json *json, struct hpu_text *text)
{
    enum hpu_json_type type = hpu_json_peek(json);

    *text = (struct hpu_text){"", 0};
    hpu_json_skip(json);
    if (type != HPU_JSON_NOTHING && type < HPU_JSON_ARRAY)
        hpu_json_look(json);
    if (!hpu_json_ok(json))
        return HPU_JSON_NOTHING;
    if (type == HPU_JSON_STRING)
        *text = hpu_json_last_string(json);
    if (type >= HPU_JSON_STRING)
        return type;

    struct hpu_text word = {json->text + json->at[-1], json->at[0] - json->at[-1]};
    while (hpu_json_is_space(word.data[word.size - 1]))
        word.size--;
    if (type == HPU_JSON_NUMBER ? !is_number(word)
                                : !hpu_text_is(word, "null") && !hpu_text_is(word, "true") &&
                                      !hpu_text_is(word, "false")) {
        reject_at(json, json->at[-1], "a value");
        return HPU_JSON_NOTHING;
    }
    *text = word;
    return type;
}

bool hpu_json_uint_slowly(struct hpu_json *json, uint64_t *out)
{
    struct hpu_text text;

    hpu_json_value(json, &text);
    return hpu_json_whole(text, out);
}

bool hpu_json_bool_slowly(struct hpu_json *json, bool *out)
{
    struct hpu_text text;

    hpu_json_value(json, &text);
    *out = hpu_json_is(text, "true") || hpu_text_is(text, "1");
    return *out || hpu_json_is(text, "false") || hpu_text_is(text, "0");
}

/* Looks for {" that follows no colon. A stray quote may have turned strings inside out, so this
 * goes by the bytes and not by the tokens. */
static bool find_element(struct hpu_json *json)
{
    struct hpu_source *source = json->source;
    char previous = 0;
    size_t at = 0;

    hpu_source_consume(source, json->rescan);
    for (bool after_brace = false;; at++) {
        if (at == source->size) {
            after_brace = after_brace && at < HPU_JSON_TOKEN_LIMIT;
            if (!after_brace) {
                hpu_source_consume(source, at);
                at = 0;
            }
            if (hpu_source_fill(source, at + 1, &json->error) < 0)
                return halt(json, HPU_JSON_FAILED);
            if (at == source->size)
                return halt(json, HPU_JSON_SPENT);
        }

        char c = (char)source->data[at];
        if (hpu_json_is_space(c))
            continue;
        if (after_brace && c == '"')
            return true;
        after_brace = c == '{' && previous != ':' && source->offset + at >= json->resumed_at;
        previous = c;
        if (after_brace) {
            hpu_source_consume(source, at);
            at = 0;
        }
    }
}

bool hpu_json_element(struct hpu_json *json, unsigned depth)
{
    if (HPU_LIKELY(hpu_json_ok(json))) {
        json->element_offset = HPU_NONE;
        if (hpu_json_item(json)) {
            json->element_offset = json->source->offset + *json->at;
            json->resumed_at = json->element_offset + 1;
            return true;
        }
    }
    if (json->status != HPU_JSON_MALFORMED)
        return false;
    if (json->malformed++ == 0)
        json->first_fault = json->fault;
    if (!find_element(json))
        return false;
    restart(json);
    json->depth = depth;
    json->fresh = false;
    json->element_offset = json->source->offset;
    json->resumed_at = json->element_offset + 1;
    return true;
}

int hpu_json_finish(struct hpu_json *json, struct hpu_input *input, struct hpu_error *err)
{
    uint64_t end = json->source->offset + json->source->size;

    if (json->malformed > 0)
        hpu_input_note(input, "malformed", json->malformed, json->first_fault.offset,
                       "expected %s; malformed JSON is skipped up to the next element",
                       json->first_fault.expected);
    if (json->status == HPU_JSON_MALFORMED)
        hpu_input_note(input, "malformed", 1, json->fault.offset,
                       "expected %s; the rest is not read", json->fault.expected);
    if (json->status == HPU_JSON_CUT && json->element_offset != HPU_NONE)
        hpu_input_note(input, "truncated", 1, end,
                       "the file is cut inside the element that starts at byte %" PRIu64,
                       json->element_offset);
    else if (json->status == HPU_JSON_CUT)
        hpu_input_note(input, "truncated", 1, end, "the file ends before its closing bracket");
    if (json->status != HPU_JSON_FAILED)
        return 0;
    *err = json->error;
    return -1;
}

bool hpu_json_head_has(const struct hpu_source *head, const char *key)
{
    const char *text = (const char *)head->data, *end = text + head->size;
    size_t length = strlen(key);

    text += strspn(text, " \t\r\n");
    if (*text != '[' && *text != '{')
        return false;
    for (; (text = memmem(text + 1, (size_t)(end - text - 1), key, length));) {
        const char *after = text + length;

        if (text[-1] == '"' && *after == '"' && after[1 + strspn(after + 1, " \t\r\n")] == ':')
            return true;
    }
    return false;
}

/* The JSON scanner, on every indexer that this processor runs, against yajl. */
#include <yajl/yajl_parse.h>

#include "base/random.h"
#include "clients/feed/json/json.h"
#include "tests/support/answer.h"

SUITE(json);

#define PICK(random, choices) ((choices)[hpu_random_below(random, HPU_COUNT(choices))])

static void put_space(struct hpu_buf *out, uint64_t *random)
{
    static const char *const spaces[] = {
        "", "", "", " ", "\n  ", "\r\n\t", "                      "};

    hpu_buf_puts(out, PICK(random, spaces));
}

static void put_string(struct hpu_buf *out, uint64_t *random)
{
    static const char *const pieces[] = {
        "a",     "name", " ",       "\\\"",    "\\\\", "\\\\\\\\\\\\",
        "\\n",   "\\/",  "\\u00e9", "\\u20AC", "é",    "\\ud83d\\ude00",
        "{\\\"", "}",    "[",       "]",       ":",    ","};

    hpu_buf_puts(out, "\"");
    for (uint64_t n = hpu_random_below(random, hpu_random_below(random, 8) ? 5 : 60); n > 0; n--)
        hpu_buf_puts(out, PICK(random, pieces));
    hpu_buf_puts(out, "\"");
}

static void put_value(struct hpu_buf *out, uint64_t *random, unsigned depth)
{
    static const char *const words[] = {"null", "true", "false",  "0",      "-7",
                                        "12",   "1.25", "-3e-10", "2.5E+3", "18446744073709551615"};
    uint64_t choice = depth == 0 ? 3 : hpu_random_below(random, depth < 5 ? 4 : 2);

    put_space(out, random);
    if (choice == 0) {
        hpu_buf_puts(out, PICK(random, words));
    } else if (choice == 1) {
        put_string(out, random);
    } else {
        hpu_buf_puts(out, choice == 2 ? "[" : "{");
        for (uint64_t n = hpu_random_below(random, 7); n > 0; n--) {
            if (choice == 3) {
                put_space(out, random);
                put_string(out, random);
                put_space(out, random);
                hpu_buf_puts(out, ":");
            }
            put_value(out, random, depth + 1);
            hpu_buf_puts(out, n > 1 ? "," : "");
        }
        hpu_buf_puts(out, choice == 2 ? "]" : "}");
    }
    put_space(out, random);
}

/* Both sides write what they see in the same form. */

static int log_text(void *log, const unsigned char *bytes, size_t size)
{
    hpu_buf_puts(log, "<");
    hpu_buf_append(log, bytes, size);
    hpu_buf_puts(log, ">");
    return 1;
}

static int log_word(void *log, const char *bytes, size_t size)
{
    hpu_buf_printf(log, "%.*s ", (int)size, bytes);
    return 1;
}

static int log_bool(void *log, int value)
{
    return value ? log_word(log, "true", 4) : log_word(log, "false", 5);
}

#define LOGGER(name, word)                            \
    static int name(void *log)                        \
    {                                                 \
        return log_word(log, word, sizeof(word) - 1); \
    }
LOGGER(log_null, "null")
LOGGER(log_object, "{")
LOGGER(log_array, "[")
LOGGER(log_end, "end")

static bool read_with_yajl(const struct hpu_buf *document, struct hpu_buf *log)
{
    static const yajl_callbacks callbacks = {log_null, log_bool,  NULL,       NULL,
                                             log_word, log_text,  log_object, log_text,
                                             log_end,  log_array, log_end};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, log);

    yajl_config(parser, yajl_dont_validate_strings, 1);

    bool valid = yajl_parse(parser, document->data, document->size) == yajl_status_ok &&
                 yajl_complete_parse(parser) == yajl_status_ok;
    yajl_free(parser);
    return valid;
}

static bool log_string(struct hpu_text raw, struct hpu_buf *log)
{
    hpu_buf_puts(log, "<");

    bool clean = hpu_json_unescape(raw, log);
    hpu_buf_puts(log, ">");
    return clean;
}

static void walk(struct hpu_json *json, struct hpu_buf *log)
{
    enum hpu_json_type type = hpu_json_peek(json);
    struct hpu_text text;

    if (type == HPU_JSON_STRING) {
        hpu_json_string(json, &text);
        log_string(text, log);
    } else if (type < HPU_JSON_STRING) {
        hpu_json_value(json, &text);
        log_word(log, text.data, text.size);
    } else if (hpu_json_enter(json, type)) {
        (type == HPU_JSON_ARRAY ? log_array : log_object)(log);
        while (type == HPU_JSON_ARRAY ? hpu_json_item(json) : hpu_json_member(json, &text)) {
            if (type == HPU_JSON_OBJECT)
                log_string(text, log);
            walk(json, log);
        }
        log_end(log);
    }
}

/* Skips the document if there is no log. Returns whether it is one good value. */
static bool scan(const struct hpu_buf *document, size_t step, struct hpu_buf *log)
{
    struct hpu_source *source = hpu_source_of_memory(document->data, document->size, step);
    struct hpu_json json;

    hpu_json_init(&json, source);
    if (log)
        walk(&json, log);
    else
        hpu_json_skip(&json);
    hpu_json_look(&json);

    bool valid = hpu_json_ok(&json) && json.at == json.end;
    hpu_json_fini(&json);
    hpu_source_close(source);
    return valid;
}

/* Returns yajl's verdict, which the scanner must share. */
static bool compare_with_yajl(struct hpu_buf *document, uint64_t *random)
{
    static const size_t steps[] = {1, 7, 64, 100, 1000, SIZE_MAX, SIZE_MAX};
    struct hpu_buf expected = {0}, log = {0};
    bool valid = read_with_yajl(document, &expected);

    if (scan(document, PICK(random, steps), &log) != valid ||
        (valid && (strcmp(hpu_buf_text(&log), hpu_buf_text(&expected)) != 0 ||
                   !scan(document, PICK(random, steps), NULL))))
        cr_assert_fail("they differ on: %s", hpu_buf_text(document));
    hpu_buf_fini(&expected);
    hpu_buf_fini(&log);
    return valid;
}

Test(json, sees_what_yajl_sees_in_random_documents)
{
    struct hpu_buf document = {0};
    uint64_t random = 1;

    for (int round = 0; round < 1500; round++) {
        document.size = 0;
        put_value(&document, &random, 0);
        cr_assert(compare_with_yajl(&document, &random));
    }
    hpu_buf_fini(&document);
}

/* Whether the two may differ: on what the scanner allows, or on an open string after the value,
 * which yajl overlooks. */
static bool is_tolerated(struct hpu_buf *document)
{
    const char *at = hpu_buf_text(document);
    bool in_string = false;

    for (; *at; at++) {
        if (in_string && (*at == '\\' ? !strchr("\"\\/n", at[1]) : (uint8_t)*at < ' '))
            return true;
        if (!in_string && *at == ',' && strchr("]}", at[1 + strspn(at + 1, " \r\n\t")]))
            return true;
        if (!in_string && *at == '0' && at[1] >= '0' && at[1] <= '9' && strchr(" \n\t,:[-", at[-1]))
            return true;
        in_string ^= *at == '"';
        at += *at == '\\' && at[1];
    }
    return in_string;
}

Test(json, rejects_what_yajl_rejects_in_damaged_documents)
{
    static const char bytes[] = "{}[]:,\"\\ x1.e-";
    struct hpu_buf document = {0};
    unsigned verdicts[2] = {0};
    uint64_t random = 2;

    for (int round = 0; round < 6000; round++) {
        document.size = 0;
        put_value(&document, &random, 3);
        if (document.size < 8 || !strchr("[{", document.data[0]))
            continue;

        size_t place = 1 + hpu_random_below(&random, document.size - 1);
        if (round % 4 == 0)
            document.size = place;
        else
            document.data[place] = (uint8_t)bytes[hpu_random_below(&random, sizeof bytes - 1)];
        if (!is_tolerated(&document))
            verdicts[compare_with_yajl(&document, &random)]++;
    }
    hpu_buf_fini(&document);
    cr_assert(verdicts[false] > 100 && verdicts[true] > 20, "%u %u", verdicts[0], verdicts[1]);
}

Test(json, scales_decimals_exactly)
{
    static const struct {
        const char *text;
        int scale;
        int64_t value;
    } good[] = {
        {"1700000000123456.789", 3, 1700000000123456789},
        {"1.5e-2", 3, 15},
        {"-0.0005", 3, -1},
        {"0.00049", 3, 0},
        {"5e-5", 3, 0},
        {" 12 ", 0, 12},
        {"0e999999999999", 0, 0},
        {"9223372036854775807.4", 0, INT64_MAX},
    };
    static const char *const bad[] = {"",    "-",   ".",    "1e",
                                      "1,5", "NaN", "1e19", "9223372036854775807.5"};
    int64_t value;
    uint64_t whole;

    for (size_t i = 0; i < HPU_COUNT(good); i++)
        cr_assert(hpu_json_scaled(hpu_text_of(good[i].text), good[i].scale, &value) &&
                      value == good[i].value,
                  "%s", good[i].text);
    for (size_t i = 0; i < HPU_COUNT(bad); i++)
        cr_assert_not(hpu_json_scaled(hpu_text_of(bad[i]), 0, &value), "%s", bad[i]);
    cr_assert(hpu_json_whole(hpu_text_of("18446744073709551615"), &whole) && whole == UINT64_MAX);
    cr_assert(hpu_json_whole(hpu_text_of("1.350109813E9"), &whole) && whole == 1350109813);
    cr_assert(hpu_json_whole(hpu_text_of("0xE0059e3d"), &whole) && whole == 0xe0059e3d);
    cr_assert_not(hpu_json_whole(hpu_text_of("18446744073709551616"), &whole));
    cr_assert_not(hpu_json_whole(hpu_text_of("1.5"), &whole));
    cr_assert_not(hpu_json_whole(hpu_text_of("-1"), &whole));
}

Test(json, reads_whole_numbers_of_every_length)
{
    for (uint64_t value = 0, digits = 1; digits <= 20; value = value * 10 + digits++ % 10) {
        const char *document = text("[%ju,%ju]", (uintmax_t)value, (uintmax_t)value);
        struct hpu_source *source = hpu_source_of_memory(document, strlen(document), SIZE_MAX);
        struct hpu_json json;
        uint64_t found;

        hpu_json_init(&json, source);
        for (hpu_json_enter(&json, HPU_JSON_ARRAY); hpu_json_item(&json);)
            cr_assert(hpu_json_uint(&json, &found) && found == value, "%s", document);
        cr_assert(hpu_json_ok(&json));
        hpu_json_fini(&json);
        hpu_source_close(source);
    }
}

Test(json, keeps_a_bad_escape_and_replaces_a_lone_surrogate)
{
    struct hpu_buf out = {0};

    cr_assert_not(hpu_json_unescape(hpu_text_of("C:\\dir\\u12 \\ud83d!\\"), &out));
    assert_same(hpu_buf_text(&out), "C:\\dir\\u12 \\ud83d!\\");
    out.size = 0;
    cr_assert_not(hpu_json_unescape(hpu_text_of("\\t\\ud83d!"), &out));
    assert_same(hpu_buf_text(&out), "\t\xef\xbf\xbd!");
    hpu_buf_fini(&out);
}

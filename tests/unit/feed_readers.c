/* The readers of HPU events, against what the mockup's encoder was given. */
#include <ctype.h>

#include "base/random.h"
#include "hpu/program/insn.h"
#include "tests/support/feeding.h"

SUITE(feed_readers);

/* The events as a format can hold them. */
static struct events as_written(struct events events, enum hpu_record_layout encoding,
                                struct events found)
{
    struct events expected = {keep(hpu_alloc(events.count, sizeof *events.at), free), events.count};
    bool board = hpu_encoder_for(encoding).board;

    cr_assert_eq(found.count, events.count, "%s", hpu_encoding_names[encoding]);
    for (size_t i = 0; i < events.count; i++) {
        struct hpu_event *event = memcpy(&expected.at[i], &events.at[i], sizeof *event);

        event->sync_id &= board ? 15 : 255;
        if (board && event->kind == HPU_REFILL)
            *event = (struct hpu_event){event->time, .kind = HPU_REFILL, .flags = HPU_EVENT_STALE};
        /* Each release has a SYNC word of its own. */
        if (hpu_insn_unit(event->word) == HPU_UNIT_SYNC &&
            hpu_insn_unit(found.at[i].word) == HPU_UNIT_SYNC)
            event->word = found.at[i].word;
    }
    return expected;
}

Test(feed_readers, read_back_every_layout_and_dialect)
{
    struct hpu_model_config config = hpu_model_defaults();

    config.first_cycle = UINT32_MAX - 3000000;
    config.gap = 3000000000;
    config.jitter = 3;

    struct events events = model_events(config, "mix", 0, 18);
    for (enum hpu_record_layout encoding = 0; encoding < HPU_ENCODINGS; encoding++) {
        struct hpu_text file = encode_events(events, encoding);
        struct reading *reading = read_bytes(file.data, file.size);

        assert_read(reading, as_written(events, encoding, reading->events), "");
        assert_same(hpu_buf_text(&reading->marks), "");
    }
}

Test(feed_readers, keep_the_simulators_own_events)
{
    struct hpu_model_config config = hpu_model_defaults();

    config.ground_truth = true;
    config.first_cycle = UINT64_C(1) << 40;

    struct events events = model_events(config, "div", 4, 2);
    struct hpu_text file = encode_events(events, HPU_ENCODE_M);
    struct reading *reading = read_bytes(file.data, file.size);

    assert_read(reading, as_written(events, HPU_ENCODE_M, reading->events), "");
}

Test(feed_readers, spell_each_instruction_as_the_board_dump_does)
{
    const char *path = sample("hardware/cmp-three-iops.json");
    yajl_val dump = parse_json(read_file(path, NULL));
    struct events events = read_path(path)->events;
    char ours[HPU_INSN_TEXT_SIZE];

    cr_assert_eq(events.count, dump->u.array.len);
    for (size_t i = 0; i < events.count; i++) {
        const char *theirs = YAJL_GET_STRING(member(dump->u.array.values[i], "insn_asm"));

        cr_assert_eq(!theirs, events.at[i].flags == HPU_EVENT_STALE);
        hpu_insn_text(events.at[i].word, events.at[i].flags, ours);
        for (char *rest = ours, *word; theirs && (word = strsep(&rest, " "));) {
            cr_assert(strncmp(theirs, text("%s ", word), strlen(word) + 1) == 0, "%s", theirs);
            theirs += strlen(word) + strspn(theirs + strlen(word), " ");
        }
    }
}

/* How many events lie whole in the first `size` bytes. */
static size_t whole_events(struct hpu_text file, size_t size, enum hpu_record_layout encoding)
{
    size_t count = 0, depth = 0;

    if (hpu_encoding_stride(encoding))
        return size / hpu_encoding_stride(encoding);
    if (encoding == HPU_ENCODE_HEX)
        return HPU_MIN((size + 1) / 33, file.size / 33);
    for (size_t i = 0; i < size; i++) {
        depth += file.data[i] == '{';
        count += file.data[i] == '}' && --depth == 0;
    }
    return count;
}

Test(feed_readers, give_every_whole_event_of_a_file_cut_at_any_byte)
{
    struct events events = few_events();

    for (enum hpu_record_layout encoding = 0; encoding < HPU_ENCODINGS; encoding++) {
        bool json = encoding >= HPU_ENCODE_H0;
        struct hpu_text file = encode_events((struct events){events.at, json ? 5 : 30}, encoding);
        struct events all = read_bytes(file.data, file.size)->events;
        size_t end = json ? (size_t)(strrchr(file.data, ']') - file.data) + 1 : file.size - 1;

        for (size_t size = json ? 1 : 32; size < end; size++) {
            size_t count = whole_events(file, size, encoding);
            bool cut = json || count == whole_events(file, size - 1, encoding);
            struct reading reading;

            cut = cut && (encoding != HPU_ENCODE_HEX || size % 33 != 0);
            read_bytes_into(&reading, (struct hpu_feed){0}, file.data, size, SIZE_MAX);
            assert_read(&reading, (struct events){all.at, count}, cut ? "truncated " : "");
            if (cut && !strstr(hpu_buf_text(&reading.notes), text("input: byte %zu: ", size)))
                cr_assert_fail("cut at %zu: %s", size, hpu_buf_text(&reading.notes));
            reading_fini(&reading);
        }
    }
}

struct style {
    bool reversed, extra_keys, quoted, lower_case, lines;
    const char *space;
};

static void restyle(struct hpu_buf *out, yajl_val value, struct style style, unsigned depth)
{
    bool object = YAJL_IS_OBJECT(value), bare = style.lines && depth == 0;

    if (YAJL_IS_STRING(value) || (YAJL_IS_NUMBER(value) && style.quoted)) {
        hpu_buf_puts(out, "\"");
        for (const char *at = scalar_text(value); *at; at++)
            hpu_buf_printf(out, "%c", style.lower_case ? tolower(*at) : *at);
        hpu_buf_puts(out, "\"");
        return;
    }
    if (!object && !YAJL_IS_ARRAY(value)) {
        hpu_buf_puts(out, scalar_text(value));
        return;
    }

    size_t count = object ? value->u.object.len : value->u.array.len;
    hpu_buf_puts(out, bare ? "" : object ? "{" : "[");
    if (object && style.extra_keys)
        hpu_buf_puts(out, "\"x\":{\"timestamp\":1,\"cmd\":[\"}\\\"\",-1.5e3,{\"rid\":9}]},");
    for (size_t n = 0; n < count; n++) {
        size_t i = object && style.reversed ? count - 1 - n : n;

        hpu_buf_printf(out, "%s%s", n == 0 ? "" : bare ? "\n" : ",", style.space);
        if (object)
            hpu_buf_printf(out, "\"%s\"%s:", value->u.object.keys[i], style.space);
        restyle(out, object ? value->u.object.values[i] : value->u.array.values[i], style,
                depth + 1);
    }
    hpu_buf_printf(out, "%s%s", style.space, bare ? "\n" : object ? "}" : "]");
}

Test(feed_readers, give_the_clean_result_however_the_json_is_spelt)
{
    struct events events = model_events(hpu_model_defaults(), "cmp", 4, 2);

    for (enum hpu_record_layout encoding = HPU_ENCODE_H0; encoding < HPU_ENCODINGS; encoding++) {
        const char *file = encode_events(events, encoding).data;
        struct events clean = read_string(file)->events;
        yajl_val tree = parse_json(file);

        cr_assert_eq(clean.count, events.count);
        for (unsigned mix = 0; mix < 64; mix += mix < 2 ? 1 : 5) {
            struct style style = {mix & 1, mix & 2,  mix & 4,
                                  mix & 8, mix & 16, mix & 32 ? "\r\n\t" : ""};
            struct hpu_buf out = {0};

            restyle(&out, tree, style, 0);
            assert_read(read_bytes(out.data, out.size), clean, "");
            hpu_buf_fini(&out);
        }
    }
}

/* An element that arrives a few bytes at a time is never whole in the window, and so is scanned. */
Test(feed_readers, stencils_give_what_scanning_gives_even_in_a_damaged_file)
{
    struct events events = model_events(hpu_model_defaults(), "cmp", 4, 1);
    struct hpu_feed by_name = {0};
    struct hpu_error err;
    uint64_t random = 5;

    cr_assert_eq(hpu_parse_input_format("json", &by_name.format, &err), 0);

    for (int round = 0; round < 200; round++) {
        struct hpu_text file = encode_events(events, HPU_ENCODE_H0 + round % 4);
        struct reading fast, slow;

        for (int edit = 0; edit < 20; edit++)
            ((char *)file.data)[2000 + hpu_random_below(&random, file.size - 2000)] =
                "0199\"\\{},. e"[hpu_random_below(&random, 12)];
        read_bytes_into(&fast, (struct hpu_feed){0}, file.data, file.size, SIZE_MAX);
        read_bytes_into(&slow, by_name, file.data, file.size, 37);
        assert_read(&fast, slow.events, hpu_buf_text(&slow.codes));
        assert_same(hpu_buf_text(&fast.marks), hpu_buf_text(&slow.marks));
        reading_fini(&fast);
        reading_fini(&slow);
    }
}

#define REFILL(time) "{\"cmd\":\"REFILL\",\"timestamp\":" #time "}"

Test(feed_readers, a_bad_element_costs_only_itself)
{
    static const char *const cases[][2] = {
        {"{\"cmd\":\"REFILL,\"timestamp\":2}", "malformed "},
        {"{\"cmd\":\"REFILL\",\"timestamp\":2", "malformed "},
        {"{\"cmd\" \"REFILL\",\"timestamp\":2}", "malformed "},
        {"{\"cmd\":\"REFILL\",\"timestamp\":2x}", "malformed "},
        {"{\"cmd\":\"REFILL\",\"timestamp\":2.5}", "invalid-event "},
        {"{\"cmd\":\"FLUSH\",\"timestamp\":2}", "invalid-event "},
        {"{\"cmd\":\"ISSUE\",\"timestamp\":2,\"insn\":null}", "invalid-event "},
        {"{\"cmd\":\"ISSUE\",\"timestamp\":2,\"insn\":{\"LD\":{\"rid\":128,\"slot\":{\"Addr\":0}}}"
         "}",
         "invalid-event "},
        {"null", "invalid-event "},
    };
    struct events expected = read_string("[" REFILL(1) "," REFILL(3) "," REFILL(4) "]")->events;

    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        struct reading *reading =
            read_string(text("[" REFILL(1) ",%s," REFILL(3) "," REFILL(4) "]", cases[i][0]));

        assert_read(reading, expected, cases[i][1]);
        assert_same(hpu_buf_text(&reading->marks), "loss@1=1 ");
        assert_contains(hpu_buf_text(&reading->notes), "input: byte ");
    }
}

static struct hpu_event issue_of(const char *members)
{
    struct reading *reading =
        read_string(text("[{\"state\":{\"cmd\":\"Issue\"},\"timestamp\":1,%s}]", members));

    cr_assert_eq(reading->events.count, 1, "%s", members);
    return reading->events.at[0];
}

Test(feed_readers, put_together_templates_and_each_format_of_sync)
{
    static const char *const cases[][2] = {
        {"{\"LD\":{\"rid\":3,\"slot\":{\"Heap\":{\"bid\":300}}}}", "LD R3 TH.300"},
        {"{\"LD\":{\"rid\":3,\"slot\":{\"Src\":{\"tid\":1,\"bid\":2}}}}", "LD R3 TS[1].2"},
        {"{\"ST\":{\"rid\":3,\"slot\":{\"Dst\":{\"bid\":4,\"tid\":0}}}}", "ST TD[0].4 R3"},
        {"{\"SSUB\":{\"dst_rid\":1,\"src_rid\":2,\"msg_cst\":{\"Var\":{\"tid\":1,\"bid\":7}}}}",
         "SSUB R1 R2 TI[1].7"},
        {"{\"NEW\":{\"opcode\":{\"optype\":\"PBS\",\"subtype\":15}}}", "UNKNOWN_0x3f 0xfc000000"},
        {"{\"SYNC\":{\"flag\":0,\"is_inner_sync\":false,\"iid\":1}}", "SYNC iid1"},
        {"{\"SYNC\":{\"flag\":3,\"is_inner_sync\":true,\"iid\":4,\"hid\":0}}", "SYNC iid4 F3"},
    };
    char spelt[HPU_INSN_TEXT_SIZE];

    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        struct hpu_event event = issue_of(text("\"insn\":%s", cases[i][0]));

        assert_same(hpu_insn_text(event.word, event.flags, spelt), cases[i][1]);
    }
    /* 0xbc020000 is an inner SYNC in 1.7, and the end of IOp 2 later. */
    cr_assert_eq(
        issue_of("\"insn_hex\":3154247680,\"insn\":{\"SYNC\":{\"iid\":0,\"is_inner_sync\":true}}")
            .flags,
        HPU_EVENT_INNER);
    cr_assert_eq(
        issue_of("\"insn_hex\":3154247680,\"insn\":{\"SYNC\":{\"iid\":2,\"hid\":0}}").flags,
        HPU_EVENT_SYNC_V2);
}

static void put_b16(struct hpu_buf *out, uint8_t cmd, uint8_t state, uint32_t word, uint32_t time)
{
    hpu_buf_append(
        out, (uint32_t[]){(uint32_t)cmd << 24 | (uint32_t)state << 16, 5 << 24, word, time}, 16);
}

static const char *sync_flags(const uint32_t *words, size_t count, enum hpu_sync_format format)
{
    struct hpu_buf file = {0};
    struct reading reading;
    const char *result = "";

    for (uint32_t i = 0; i < count; i++)
        put_b16(&file, 4, 7, words[i], 100000 * i);
    read_bytes_into(&reading, (struct hpu_feed){.sync_format = format}, file.data, file.size,
                    SIZE_MAX);
    for (size_t i = 0; i < reading.events.count; i++)
        result = text("%s%u ", result, reading.events.at[i].flags);
    result = text("%s%s", result, hpu_buf_text(&reading.codes));
    reading_fini(&reading);
    hpu_buf_fini(&file);
    return result;
}

Test(feed_readers, tell_the_formats_of_a_binary_sync_apart_or_say_that_they_cannot)
{
    assert_same(sync_flags((uint32_t[]){0xbc020000, 0xbc030001}, 2, 0), "4 4 ");
    assert_same(sync_flags((uint32_t[]){0xbc020000, 0xbc060800}, 2, 0), "2 2 ");
    assert_same(sync_flags((uint32_t[]){0xbc010000, 0xbd020000, 0xbc020000}, 3, 0), "4 6 4 ");
    assert_same(sync_flags((uint32_t[]){0xbd000000, 0xbd040000}, 2, 0), "0 0 ");
    assert_same(sync_flags((uint32_t[]){0xbc020000}, 1, 0), "2 sync-format ");
    assert_same(sync_flags((uint32_t[]){0xbc020000}, 1, HPU_SYNC_V2), "4 ");
}

Test(feed_readers, decode_b16_like_a_naive_model)
{
    static const uint8_t kinds[] = {0, HPU_RD_UNLOCK, HPU_RETIRE, HPU_REFILL, HPU_ISSUE};
    static struct hpu_event expected[20000];
    struct hpu_buf file = {0};
    uint64_t random = 6, time = 0, invalid = 0;
    size_t count = 0;

    while (count < HPU_COUNT(expected)) {
        uint64_t dice = hpu_random_below(&random, 100);
        uint8_t cmd = (uint8_t)(1 + hpu_random_below(&random, 4)), state = hpu_random(&random) & 7;
        uint32_t word = (uint32_t)hpu_random(&random) & ~(1U << 26);
        bool stale = cmd == 3 && state < 4;

        if (dice < 2) {
            memset(hpu_buf_reserve(&file, 16), dice ? 0xff : 0, 16);
            file.size += 16;
        } else if (dice < 4) {
            put_b16(&file, dice == 2 ? cmd + 4 : cmd, dice == 2 ? state : state + 8, word, 1);
            invalid++;
        } else {
            time += hpu_random_below(&random, dice == 4 ? UINT32_MAX : 100);
            put_b16(&file, cmd, state, word, (uint32_t)time);
            expected[count++] = (struct hpu_event){.time = time,
                                                   .word = stale ? 0 : word,
                                                   .kind = kinds[cmd],
                                                   .flags = stale,
                                                   .sync_id = stale ? 0 : 5};
        }
    }

    struct reading *reading = read_bytes(keep(file.data, free), file.size);
    cr_assert_eq(reading->lost, invalid);
    assert_read(reading, (struct events){expected, count}, "invalid-record discontinuous ");
}

Test(feed_readers, pass_over_unwritten_slots_in_silence)
{
    struct hpu_text file = encode_events(few_events(), HPU_ENCODE_P28);
    size_t blank = 3 * HPU_HEAD_BYTES + 16, size = 2 * blank + file.size;
    char *padded = keep(hpu_alloc(size, 1), free);

    assert_read(read_bytes(padded, size), (struct events){0}, "unwritten ");
    memcpy(padded + blank, file.data, file.size);
    memset(padded + blank + file.size, 0xff, blank);
    assert_read(read_bytes(padded, size), read_bytes(file.data, file.size)->events, "");
    assert_read(
        read_string("[{\"state\":{\"cmd\":\"None\"},\"insn\":null,\"timestamp\":0}," REFILL(7) "]"),
        read_string(REFILL(7))->events, "");
}

Test(feed_readers, read_hex_text_with_a_padded_last_line_and_mark_a_bad_one_as_lost)
{
    struct reading *reading = read_string(text(
        "# "
        "dump\r\n%1$s\r\n\r\n0x%1$s\r\n0000zz\r\n%1$s\r\nXXXXXXXXXXXXXXXX0000500100001800\r\n\r\n",
        "0000 0141 b03a a500 0050 0100 0000 1800"));

    cr_assert_eq(reading->events.count, 3, "%s", reading->err.message);
    cr_assert_eq(reading->events.at[2].word, 0x80002800);
    cr_assert_eq(reading->events.at[2].time, 2698517842);
    assert_same(hpu_buf_text(&reading->marks), "loss@2=1 ");
    assert_contains(hpu_buf_text(&reading->notes), "line 5: ");
    assert_contains(hpu_buf_text(&reading->codes), "truncated");
}

Test(feed_readers, say_what_a_file_that_is_no_trace_looks_like)
{
    static const char *const cases[][2] = {
        {"", "an empty file"},
        {"\x89PNG\r\n\x1a\n", "a PNG image"},
        {"{\"name\": \"package\", \"version\": 1}", "JSON, but"},
        {"{}", "JSON, but"},
        {"[1, 2, 3]", "JSON, but"},
        {"[{\"timestamp\": 1, \"event\": \"login\"}]", "JSON, but"},
        {"Report for IOp: ADD\n", "a report of the mockup"},
        {"80002800\n8400280d\n", "a DOp program"},
        {"Some notes\n", "plain text"},
    };
    uint64_t noise[1000], random = 7;

    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        struct reading *reading = read_string(cases[i][0]);

        cr_assert(reading->result < 0 && !reading->type, "%s", cases[i][0]);
        assert_contains(reading->err.message,
                        text("input: not a trace: it looks like %s", cases[i][1]));
    }
    for (size_t i = 0; i < HPU_COUNT(noise); i++)
        noise[i] = hpu_random(&random);
    assert_contains(read_bytes(noise, sizeof noise)->err.message, "fits none of the layouts");
}

Test(feed_readers, take_an_empty_array_for_an_empty_stream)
{
    struct reading *reading = read_string(" [ ]\n");

    assert_read(reading, (struct events){0}, "");
    cr_assert_eq(reading->type, HPU_RECORD_EVENT);
}

Test(feed_readers, refuse_deep_nesting_and_long_tokens_but_not_long_padding)
{
    const char *start = "[" REFILL(1) ",{\"x\":";
    size_t size = 9 * HPU_MIB;
    char *file = keep(hpu_alloc(size, 1), free), *rest = stpcpy(file, start);

    memset(rest, '[', size - strlen(start));
    assert_contains(read_bytes(file, size)->err.message, "nested deeper than the limit of 256");
    assert_contains(read_bytes(rest, 1000)->err.message, "nested deeper than the limit of 256");

    memset(rest, ' ', size - strlen(start));
    assert_same(hpu_buf_text(&read_bytes(file, size)->codes), "truncated ");
    *rest = '"';

    struct reading *reading = read_bytes(file, size);
    assert_contains(reading->err.message,
                    "input: byte 37: a string or number is longer than the limit");
    cr_assert_eq(reading->events.count, 1);
    assert_same(hpu_buf_text(&reading->codes), "unfinished ");
}

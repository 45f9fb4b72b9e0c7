#include "base/clock.h"
#include "base/parse.h"
#include "base/text_table.h"
#include "tests/support/answer.h"

SUITE(base);

static uint64_t parsed(hpu_parser *parse, const char *value)
{
    struct hpu_error err;
    uint64_t result;

    return parse(value, &result, &err) < 0 ? HPU_NONE : result;
}

Test(base, sizes_times_and_counts_parse_or_are_refused)
{
    static const char *const bad[] = {"", "-1", "1x", "MiB", " 1", "99999999999999999999999"};

    cr_assert_eq(parsed(hpu_parse_size, "2MiB"), 2097152);
    cr_assert_eq(parsed(hpu_parse_size, "1.5 gb"), 1500000000);
    cr_assert_eq(parsed(hpu_parse_duration, "3.3us"), 3300);
    cr_assert_eq(parsed(hpu_parse_duration, "30d"), 2592000 * HPU_SECOND);
    cr_assert_eq(parsed(hpu_parse_duration, "0"), 0);
    cr_assert_eq(parsed(hpu_parse_duration, "5"), HPU_NONE);
    cr_assert_eq(parsed(hpu_parse_count, "0x4460000000"), UINT64_C(293668388864));
    cr_assert_eq(parsed(hpu_parse_count, "010"), 10);
    for (size_t i = 0; i < HPU_COUNT(bad); i++)
        cr_assert((parsed(hpu_parse_size, bad[i]) & parsed(hpu_parse_duration, bad[i]) &
                   parsed(hpu_parse_count, bad[i])) == HPU_NONE,
                  "%s", bad[i]);
}

Test(base, text_is_made_valid_and_cut_between_characters)
{
    char out[16];

    hpu_text_copy(out, sizeof out, (struct hpu_text){"a\0\xc0\xaf\xc3\xa9", 6});
    assert_same(out, "a\xef\xbf\xbd\xef\xbf\xbd\xef\xbf\xbd\xc3\xa9");
    hpu_text_copy(out, 3, hpu_text_of("a\xc3\xa9"));
    assert_same(out, "a");
}

Test(base, controls_are_spelt_out)
{
    struct hpu_buf out = {0};

    hpu_text_escape(&out, hpu_text_of("\x1b[2J\n\xc2\x9b\xff\xc3\xa9"));
    assert_same(hpu_buf_text(&out), "\\x1b[2J\\n\\u009b\\xff\xc3\xa9");
    hpu_buf_fini(&out);
}

Test(base, numbers_in_names_sort_by_value)
{
    static const char *const ordered[] = {"", "2", "10", "run", "run2", "run02b", "run10"};

    for (size_t i = 0; i + 1 < HPU_COUNT(ordered); i++)
        cr_assert_lt(hpu_text_compare_natural(hpu_text_of(ordered[i]), hpu_text_of(ordered[i + 1])),
                     0);
}

Test(base, a_text_table_keeps_ids_and_items_as_it_grows)
{
    struct hpu_text_table table = {.item_size = sizeof(uint64_t)};
    const uint32_t limit = 1000;

    for (uint32_t n = 0; n < 3 * (limit + 1); n++) {
        const uint32_t key = n % (limit + 1); /* Its bytes include NUL. */
        const struct hpu_text text = {(const char *)&key, sizeof key};
        uint64_t *seen = hpu_text_table_get(&table, text, limit);

        cr_assert_eq(hpu_text_table_find(&table, text), key < limit ? key + 1 : 0);
        cr_assert(key < limit ? (*seen)++ == n / (limit + 1) : !seen);
    }
    hpu_text_table_fini(&table);
    cr_assert_eq(hpu_text_table_intern(&table, hpu_text_of("")), 1);
    cr_assert_eq(*(uint64_t *)hpu_text_table_item(&table, 1), 0);
    hpu_text_table_fini(&table);
}

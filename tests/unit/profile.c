/* The parts that the readers of profiles share, against naive models. */
#include "base/random.h"
#include "clients/feed/json/ahead.h"
#include "clients/feed/profiles/chrome/disk_sort.h"
#include "clients/feed/profiles/chrome/launches.h"
#include "clients/feed/profiles/chrome/nest.h"
#include "clients/feed/profiles/decimal.h"
#include "tests/support/profiles.h"

SUITE(profile);

static int compare_items(const void *left, const void *right)
{
    const struct hpu_sort_item *a = left, *b = right;
    const uint64_t keys[][2] = {
        {a->major, b->major}, {a->minor, b->minor}, {a->rank, b->rank}, {a->value, b->value}};

    for (size_t i = 0; i < HPU_COUNT(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

Test(profile, a_disk_sort_is_stable_however_much_it_spills)
{
    static const size_t cases[][2] = {{0, 4},  {1, 4},   {4, 4},   {5, 4},
                                      {64, 8}, {999, 0}, {999, 1}, {60000, 7000}};
    struct hpu_error err;
    uint64_t seed = 1;

    for (size_t c = 0; c < HPU_COUNT(cases); c++) {
        size_t count = cases[c][0], wrong = 0;
        struct hpu_sort_item *items = keep(hpu_alloc(count + 1, sizeof *items), free), item;
        struct hpu_disk_sort sort = {.run_items = cases[c][1]};

        for (size_t i = 0; i < count; i++) {
            items[i] = (struct hpu_sort_item){hpu_random_below(&seed, 50) + i / 900,
                                              hpu_random_below(&seed, 3), i,
                                              .rank = (uint16_t)hpu_random_below(&seed, 2)};
            wrong += hpu_disk_sort_add(&sort, &items[i], &err) != 0;
        }
        cr_assert_eq(sort.spool.has_file, count == 60000);
        qsort(items, count, sizeof *items, compare_items);
        for (size_t i = 0; i < count; i++)
            wrong +=
                hpu_disk_sort_take(&sort, &item, &err) != 1 || compare_items(&item, &items[i]) != 0;
        cr_assert_eq(wrong, 0, "with %zu items", count);
        cr_assert_eq(hpu_disk_sort_take(&sort, &item, &err), 0);
        hpu_disk_sort_fini(&sort);
    }
}

#define MODEL_SPANS 40
#define MODEL_TIME 60

/* No two are the same, so which contains which is never in doubt. */
struct model_span {
    int start, end, thread;
};

static bool contains(struct model_span a, struct model_span b)
{
    return a.thread == b.thread && a.start <= b.start && b.end <= a.end && b.start < a.end &&
           memcmp(&a, &b, sizeof a) != 0;
}

/* Of the spans that contain it, the last to start and then the shortest; or -1. */
static int parent_of(const struct model_span *spans, int child)
{
    int best = -1;

    for (int i = 0; i < MODEL_SPANS; i++)
        if (contains(spans[i], spans[child]) &&
            (best < 0 || spans[i].start > spans[best].start ||
             (spans[i].start == spans[best].start && spans[i].end < spans[best].end)))
            best = i;
    return best;
}

static void check_against_model(const struct model_span *spans, const struct hpu_span *span)
{
    int index = 0, depth = 0;
    uint64_t covered = 0;

    while (spans[index].start != span->start / 1000 ||
           spans[index].end - spans[index].start != (int)span->duration / 1000)
        cr_assert_lt(++index, MODEL_SPANS);
    for (int at = index; (at = parent_of(spans, at)) >= 0;)
        depth++;
    for (int i = 0; i < MODEL_SPANS; i++)
        if (parent_of(spans, i) == index)
            covered |= (UINT64_C(1) << spans[i].end) - (UINT64_C(1) << spans[i].start);
    if (span->depth != depth ||
        span->self != span->duration - 1000 * (uint64_t)__builtin_popcountll(covered))
        cr_assert_fail("span %d has depth %u and self time %ju", index, span->depth, span->self);
}

static struct model_span draw_span(uint64_t *seed, bool taken[][MODEL_TIME])
{
    for (;;) {
        int a = (int)hpu_random_below(seed, MODEL_TIME),
            b = (int)hpu_random_below(seed, MODEL_TIME);

        if (a <= b && !taken[a][b]) {
            taken[a][b] = true;
            return (struct model_span){a, b, (int)hpu_random_below(seed, 2)};
        }
    }
}

Test(profile, nesting_agrees_with_a_naive_model)
{
    for (uint64_t round = 0, seed = 2; round < 40; round++) {
        struct model_span spans[MODEL_SPANS];
        bool taken[MODEL_TIME][MODEL_TIME] = {0};
        const char *json = "[";

        for (int i = 0; i < MODEL_SPANS; i++) {
            spans[i] = draw_span(&seed, taken);
            json = text("%s{'ph':'X','tid':%d,'ts':%d,'dur':%d},", json, spans[i].thread,
                        spans[i].start, spans[i].end - spans[i].start);
        }

        struct reading *reading = read_string(with_double_quotes(json));
        int64_t end = 0;

        cr_assert_eq(reading->events.count, MODEL_SPANS);
        for (const struct hpu_span *span = spans_of(reading);
             span < spans_of(reading) + MODEL_SPANS; span++) {
            check_against_model(spans, span);
            if (span->start + (int64_t)span->duration < end)
                cr_assert_fail("a span is sent after one that ends later");
            end = span->start + (int64_t)span->duration;
        }
    }
}

/* Each event has two numbers: the first counts down to 1, and the second up from 0. */
static struct reading *read_repeated(const char *before, const char *between, const char *after,
                                     size_t count)
{
    struct hpu_buf json = {0};

    before = with_double_quotes(before);
    between = with_double_quotes(between);
    after = with_double_quotes(after);
    hpu_buf_puts(&json, "[");
    for (size_t i = 0; i < count; i++)
        hpu_buf_printf(&json, "%s%zu%s%zu%s,", before, count - i, between, i, after);
    hpu_buf_puts(&json, "]");
    return read_bytes(keep(json.data, free), json.size);
}

Test(profile, names_past_the_limit_are_pooled_and_no_time_is_lost)
{
    size_t count = HPU_PROFILE_NAME_LIMIT + 10, pooled = 0, misplaced = 0;
    struct reading *reading = read_repeated("{'ph':'X','dur':1,'ts':", ",'name':'n", "'}", count);
    const struct hpu_span *spans = spans_of(reading);

    assert_same(hpu_buf_text(&reading->codes), "names-pooled ");
    assert_contains(hpu_buf_text(&reading->marks), "name@0=(other) ");
    cr_assert_eq(reading->events.count, count);
    for (size_t i = 0; i < count; i++) {
        pooled += spans[i].name == spans[0].name;
        misplaced += spans[i].start != (int64_t)(i + 1) * 1000 || spans[i].self != 1000;
    }
    cr_assert_eq(pooled, 10);
    cr_assert_eq(misplaced, 0);
}

static void assert_refused(const struct reading *reading, const char *cause)
{
    cr_assert_eq(reading->result, -1);
    cr_assert_eq(reading->err.fault, HPU_FAULT_LIMIT);
    assert_contains(reading->err.message, cause);
}

Test(profile, past_a_limit_a_trace_is_refused)
{
    size_t deep = HPU_NEST_DEPTH_LIMIT + 2;

    assert_refused(read_repeated("{'ph':'B','ts':", ",'x':", "}", deep), "begins nest deeper");
    assert_refused(read_repeated("{'ph':'X','ts':0,'dur':", ",'x':", "}", deep),
                   "spans nest deeper");
    assert_refused(read_repeated("{'ph':'X','cat':'kernel','ts':0,'dur':", ",'x':", "}",
                                 HPU_NEST_OPEN_LIMIT + 1),
                   "under way at one time");
    assert_refused(read_repeated("{'ph':'M','pid':", ",'tid':", "}", 125001), "threads");
}

/* Read a byte at a time, no event is ever in the window whole, so none fits a stencil. */
Test(profile, stencils_give_what_the_scanner_does)
{
    static const char *const times[] = {"7", "7.5", "0.0005", "12.77049", "1e2", "'3.25'", "-4"};
    static const char *const shapes[] = {"[]", "[[1, 2], []]", "['a]', -1.5]", "[{'k':1}]",
                                         "[1 2]"};
    static const char *const names[] = {"'a'", "'b\\u0041'", "'q\\''", "''", "5", "null"};
    struct hpu_buf json = {0};
    struct reading slowly;
    uint64_t seed = 3;

    hpu_buf_puts(&json, "[");
    for (int i = 0; i < 2000; i++)
        hpu_buf_printf(
            &json, "{'ph':'%c','name':%s,'tid':%d,'id':%d,'ts':%d.%d,'dur':%s,'args':{'s':%s}},",
            "XXBEbe"[hpu_random_below(&seed, 6)], names[hpu_random_below(&seed, 6)], i % 2, i % 3,
            i, i % 1013, times[hpu_random_below(&seed, 7)], shapes[hpu_random_below(&seed, 5)]);

    const char *trace = with_double_quotes(hpu_buf_text(&json));
    struct reading *at_once = read_string(trace);

    read_bytes_into(&slowly, (struct hpu_feed){0}, trace, json.size, 1);
    cr_assert_gt(at_once->events.count, 500);
    cr_assert_eq(slowly.records.size, at_once->records.size);
    cr_assert_arr_eq(slowly.records.data, at_once->records.data, slowly.records.size);
    assert_same(hpu_buf_text(&slowly.marks), hpu_buf_text(&at_once->marks));
    reading_fini(&slowly);
    hpu_buf_fini(&json);
}

Test(profile, a_trace_cut_anywhere_gives_its_whole_events)
{
    const char *json = with_double_quotes(
        "{'traceEvents':[{'ph':'X','name':'a','ts':1,'dur':10},{'ph':'X','name':'b','ts':2,'dur':"
        "20},"
        "{'ph':'X','name':'c','ts':3,'dur':30},{'ph':'X','name':'d','ts':4,'dur':40}]}");

    for (size_t size = strlen("{'traceEvents':["), whole = 0; size < strlen(json); size++) {
        struct reading *reading = read_bytes(json, size);

        whole += json[size - 1] == '}';
        cr_assert_eq(reading->result, 0, "%s", reading->err.message);
        cr_assert_eq(reading->events.count, whole);
        assert_contains(hpu_buf_text(&reading->codes), "truncated");
    }
}

static int fail_at_two_mib(const struct hpu_feed *feed, const char *path,
                           const struct hpu_origin *origin, struct hpu_error *err)
{
    (void)feed;
    (void)path;
    return origin->position < 2 * HPU_MIB ? 0 : hpu_fail(err, "stopped");
}

Test(profile, a_file_that_is_read_ahead_gives_what_memory_does)
{
    struct hpu_buf json = {0};
    struct hpu_error err;

    hpu_buf_puts(&json, "\xef\xbb\xbf[");
    for (int i = 0; json.size < 7 * HPU_AHEAD_LEAST_BYTES; i++)
        hpu_buf_printf(&json, "{\"ph\":\"X\",\"ts\":%d,\"dur\":0.%d},", i, i % 997);

    const char *path = write_file("large.json", json.data, json.size);
    struct reading *file = read_path(path), *memory = read_bytes(json.data, json.size);

    cr_assert_gt(memory->events.count, HPU_DISK_SORT_RUN_ITEMS);
    cr_assert_eq(file->records.size, memory->records.size);
    cr_assert_eq(memcmp(file->records.data, memory->records.data, file->records.size), 0);
    assert_contains(hpu_buf_text(&file->notes), text(": byte %zu: ", json.size));

    /* Either thread may be the one that gives up. */
    cr_assert_eq(
        hpu_feed_path(&(struct hpu_feed){&file->sink, .watch = fail_at_two_mib}, path, &err), -1);
    assert_contains(err.message, "stopped");
    memcpy(json.data + 4, "{\"ph\":\"X\",\"a\":", 14);
    memset(json.data + 18, '[', 1000);
    assert_refused(read_path(write_file("deep.json", json.data, json.size)), "nested deeper");
    hpu_buf_fini(&json);
}

Test(profile, long_texts_may_straddle_the_blocks_that_are_read_ahead)
{
    struct hpu_buf json = {0};

    for (int i = 0; i < 200; i++)
        hpu_buf_printf(&json, "%c{\"name\":\"%d%*s\",\"ph\":\"X\",\"ts\":%d,\"dur\":%d}",
                       i ? ',' : '[', i, i % 50 == 7 ? 400000 : 130 * i, "x", 1000 * i, i);
    hpu_buf_puts(&json, "]");

    struct reading *file = read_path(write_file("long.json", json.data, json.size));
    struct reading *memory = read_bytes(json.data, json.size);

    cr_assert_gt(json.size, HPU_AHEAD_LEAST_BYTES);
    cr_assert_eq(file->records.size, 200 * sizeof(struct hpu_span));
    cr_assert_eq(memcmp(file->records.data, memory->records.data, file->records.size), 0);
    hpu_buf_fini(&json);
}

Test(profile, the_latest_launches_are_remembered)
{
    struct hpu_launches launches = {0};
    uint32_t count = 5 * HPU_LAUNCHES_KEPT + 7, wrong = 0, step;

    for (uint32_t link = 1; link <= count; link++)
        hpu_launches_add(&launches, link, link / 100);
    for (uint32_t link = count; link > count - HPU_LAUNCHES_KEPT; link--) {
        step = 0;
        hpu_launches_find(&launches, link, &step);
        wrong += step != link / 100;
    }
    cr_assert_eq(wrong, 0);
    step = 77;
    hpu_launches_find(&launches, count + 1, &step);
    cr_assert_eq(step, 77);
    hpu_launches_fini(&launches);
}

Test(profile, decimals_are_read_under_either_mark)
{
    static const struct {
        const char *text;
        int64_t with_point, with_comma; /* Thousandths; -1 if it is no number. */
    } cases[] = {
        {"1,234", 1234000, 1234},
        {"1.234", 1234, 1234000},
        {"0,234", 234, 234},
        {"1234,567", 1234567, 1234567},
        {"1.234.567", 1234567000, 1234567000},
        {"1.234,5", 1234500, 1234500},
        {"1'234.5", 1234500, 1234500},
        {"1\xc2\xa0"
         "234,5",
         1234500, 1234500},
        {"1,234E+3", 1234000, 1234000},
        {"=\"2.0005\"", 2001, 2001},
        {"1.2.3", -1, -1},
        {"N/A", -1, -1},
        {"", -1, -1},
        {"1e30", -1, -1},
    };

    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        int64_t point = -1, comma = -1;

        hpu_decimal_read(hpu_text_of(cases[i].text), HPU_DECIMAL_POINT, 3, &point);
        hpu_decimal_read(hpu_text_of(cases[i].text), HPU_DECIMAL_COMMA, 3, &comma);
        cr_assert(point == cases[i].with_point && comma == cases[i].with_comma, "%s",
                  cases[i].text);
        cr_assert_eq(hpu_decimal_is_ambiguous(hpu_text_of(cases[i].text)), point != comma);
    }
}

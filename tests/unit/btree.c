/* Pages that we write, judged by SQLite: its integrity check, and the same rows by INSERT. */
#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include "base/random.h"
#include "clients/query/export/index_sort.h"
#include "tests/support/harness.h"

SUITE(btree);

enum { NUMBER, NAME, ANY, COLUMNS = HPU_COLUMN_LIMIT, TABLE_ROOT = 2, NUMBER_ROOT, NAME_ROOT };

struct plan {
    unsigned page_size, rows, columns, run_rows;
    unsigned longest;   /* Of the texts that are not indexed. */
    unsigned lock_page; /* 0 for the usual one. */
    bool ascending;
};

static char noise[1 << 18];

static struct hpu_value random_integer(uint64_t *seed)
{
    const uint64_t power = UINT64_C(1) << hpu_random_below(seed, 63);
    const int64_t value = (int64_t)(power - 1 + hpu_random_below(seed, 3));

    if (hpu_random_below(seed, 8) == 0)
        return hpu_null();
    return hpu_int(hpu_random_below(seed, 2) ? value : -value);
}

static struct hpu_value random_text(uint64_t *seed, size_t starts, size_t longest)
{
    const char *start = noise + hpu_random_below(seed, starts);

    if (hpu_random_below(seed, 8) == 0)
        return hpu_null();
    return (struct hpu_value){HPU_TEXT, .text = {start, hpu_random_below(seed, longest + 1)}};
}

static struct hpu_value random_cell(uint64_t *seed, size_t longest)
{
    const struct hpu_value kinds[] = {
        random_integer(seed),       random_text(seed, 1000, longest),
        hpu_uint(hpu_random(seed)), hpu_real((double)hpu_random(seed) / -1e9),
        hpu_bool(*seed & 1),        hpu_int(INT64_MIN),
    };

    return kinds[hpu_random_below(seed, HPU_COUNT(kinds))];
}

static void execute(sqlite3 *database, const char *sql)
{
    cr_assert_eq(sqlite3_exec(database, sql, NULL, NULL, NULL), SQLITE_OK, "%s",
                 sqlite3_errmsg(database));
}

static const char *ask(sqlite3 *database, const char *sql)
{
    sqlite3_stmt *statement;

    sqlite3_prepare_v2(database, sql, -1, &statement, NULL);
    cr_assert_eq(sqlite3_step(statement), SQLITE_ROW, "%s", sqlite3_errmsg(database));

    const char *answer = text("%s", (const char *)sqlite3_column_text(statement, 0));
    sqlite3_finalize(statement);
    return answer;
}

static void insert(sqlite3_stmt *statement, const struct hpu_value *cells, int count)
{
    for (int i = 0; i < count; i++) {
        const struct hpu_value *cell = &cells[i];

        if (cell->kind == HPU_NULL)
            sqlite3_bind_null(statement, i + 1);
        else if (cell->kind == HPU_TEXT)
            sqlite3_bind_text(statement, i + 1, cell->text.data, (int)cell->text.size, NULL);
        else if (cell->kind == HPU_BOOL)
            sqlite3_bind_int(statement, i + 1, cell->boolean);
        else if (cell->kind == HPU_REAL || (cell->kind == HPU_UINT && cell->uint > INT64_MAX))
            sqlite3_bind_double(statement, i + 1, hpu_value_number(cell));
        else
            sqlite3_bind_int64(statement, i + 1, cell->negative);
    }
    if (sqlite3_step(statement) != SQLITE_DONE)
        cr_assert_fail("cannot insert");
    sqlite3_reset(statement);
}

/* Fills `ours` by pages and the model by `inserting`. Returns the depth of the shallowest tree. */
static size_t fill(int fd, sqlite3_stmt *inserting, struct plan plan)
{
    struct hpu_error err;
    struct hpu_pages pages;
    struct hpu_btree tree;
    uint64_t seed = plan.rows;

    cr_assert_eq(hpu_pages_open(&pages, fd, false, &err), 0);
    if (plan.lock_page)
        pages.lock_page = plan.lock_page;

    const size_t limit = hpu_btree_key_limit(&pages);
    struct hpu_index_sort sorts[] = {
        {.text_limit = limit, .run_rows = plan.run_rows},
        {.of_text = true, .text_limit = limit, .run_rows = plan.run_rows}};

    hpu_btree_open(&tree, &pages, TABLE_ROOT, false);
    for (unsigned row = 0; row < plan.rows; row++) {
        struct hpu_value cells[COLUMNS] = {plan.ascending ? hpu_uint(row / 3)
                                                          : random_integer(&seed),
                                           random_text(&seed, 3, limit)};

        for (size_t i = ANY; i < plan.columns; i++)
            cells[i] = random_cell(&seed, plan.longest);
        insert(inserting, cells, (int)plan.columns);
        hpu_btree_add(&tree, cells, plan.columns);
        if (hpu_index_sort_add(&sorts[NUMBER], &cells[NUMBER], &err) < 0 ||
            hpu_index_sort_add(&sorts[NAME], &cells[NAME], &err) < 0)
            cr_assert_fail("%s", err.message);
    }

    size_t depth = tree.depth;
    hpu_btree_close(&tree);
    for (uint32_t i = NUMBER; i <= NAME; i++) {
        hpu_btree_open(&tree, &pages, NUMBER_ROOT + i, true);
        cr_assert_eq(hpu_index_sort_drain(&sorts[i], &tree, &err), 0);
        depth = HPU_MIN(depth, tree.depth);
        hpu_btree_close(&tree);
        hpu_index_sort_fini(&sorts[i]);
    }
    cr_assert_gt(pages.count, plan.lock_page);
    cr_assert_eq(hpu_pages_close(&pages, &err), 0);
    return depth;
}

static size_t check(struct plan plan)
{
    const char *path = write_file("pages.db", "", 0), *columns = "c0", *marks = "?";
    const int fd = open(path, O_RDWR);
    sqlite3 *database;
    sqlite3_stmt *inserting;

    for (size_t i = 0; !noise[sizeof noise - 1] && i < sizeof noise; i++)
        noise[i] = (char)(i % 7 == 5 ? 0 : hpu_mix64(i) | 1);
    for (unsigned i = 1; i < plan.columns; i++) {
        columns = text("%s, c%u", columns, i);
        marks = text("%s, ?", marks);
    }
    cr_assert_eq(sqlite3_open(path, &database), SQLITE_OK);
    execute(database, text("PRAGMA page_size = %u; PRAGMA synchronous = OFF; PRAGMA temp_store = 2;"
                           "CREATE TABLE ours (%s); CREATE INDEX by_number ON ours (c0);"
                           "CREATE INDEX by_name ON ours (c1); CREATE TEMP TABLE model (%s)",
                           plan.page_size, columns, columns));
    sqlite3_prepare_v2(database, text("INSERT INTO model VALUES (%s)", marks), -1, &inserting,
                       NULL);

    const size_t depth = fill(fd, inserting, plan);
    sqlite3_finalize(inserting);
    cr_assert_str_eq(ask(database, "PRAGMA integrity_check"), "ok", "%u rows", plan.rows);
    cr_assert_str_eq(ask(database, "SELECT count(*) FROM ours"), text("%u", plan.rows));
    cr_assert_str_eq(ask(database, "SELECT count(*) FROM (SELECT rowid, * FROM model EXCEPT "
                                   "SELECT rowid, * FROM ours)"),
                     "0");
    execute(database, "INSERT INTO ours SELECT * FROM model WHERE rowid % 5 = 0;"
                      "DELETE FROM ours WHERE rowid % 3 = 0");
    cr_assert_str_eq(ask(database, "PRAGMA integrity_check"), "ok", "after changes");
    sqlite3_close(database);
    close(fd);
    return depth;
}

Test(btree, may_end_at_any_row)
{
    for (unsigned rows = 0; rows < 130; rows++)
        check((struct plan){512, rows, 3, .run_rows = 16, .longest = 900, .ascending = rows % 2});
}

Test(btree, grows_to_three_levels_and_more)
{
    cr_assert_geq(check((struct plan){512, 20000, 4, .run_rows = 7000, .longest = 20}), 3);
    cr_assert_geq(check((struct plan){512, 5000, 3, .run_rows = 3, .ascending = true}), 3);
}

Test(btree, takes_wide_and_long_rows_on_any_size_of_page)
{
    check((struct plan){1024, 200, COLUMNS, .run_rows = 64, .longest = 20000});
    check((struct plan){16384, 300, 4, .run_rows = 64, .longest = 70000});
    check((struct plan){65536, 100, 4, .run_rows = 1000, .longest = 200000});
}

/* SQLite lets a test move it down from 1 GiB. Some of these fall inside a chain of overflow. */
Test(btree, leaves_the_lock_page_alone)
{
    for (unsigned page = 20; page < 36; page++) {
        sqlite3_test_control(SQLITE_TESTCTRL_PENDING_BYTE, (page - 1) * 512);
        check((struct plan){512, 100, 4, .run_rows = 64, .longest = 3000, .lock_page = page});
    }
}

Test(btree, a_sort_gives_up_on_what_it_cannot_order)
{
    const struct {
        bool of_text;
        struct hpu_value cell;
    } cases[] = {
        {false, hpu_real(0.5)},   {false, hpu_int(INT64_MIN)}, {false, hpu_uint(UINT64_MAX - 1)},
        {false, hpu_string("1")}, {true, hpu_uint(1)},         {true, hpu_string("too long")},
    };
    struct hpu_error err;

    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        struct hpu_index_sort sort = {cases[i].of_text, .text_limit = 4, .run_rows = 1};
        const struct hpu_value null = hpu_null();

        cr_assert(hpu_index_sort_add(&sort, &null, &err) == 0 && !sort.given_up);
        cr_assert(hpu_index_sort_add(&sort, &cases[i].cell, &err) == 0 && sort.given_up);
        cr_assert_eq(hpu_index_sort_drain(&sort, NULL, &err), 0);
        hpu_index_sort_fini(&sort);
    }
}

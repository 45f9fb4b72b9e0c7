/* SQLite creates the tables and indexes, empty, and we write their pages. Its own INSERT and CREATE
 * INDEX would take several times as long as everything else in the export. */
#include <unistd.h>

#include "clients/query/export/database.h"
#include "clients/query/export/index_sort.h"
#include "clients/query/export/writers.h"

#define COPY_SIZE (256 * HPU_KIB)
#define RUN_ROWS 65536

struct loader {
    sqlite3 *database;
    struct hpu_pages pages;
    struct hpu_buf left_over; /* SQL for the indexes whose sorts gave up. */

    /* Of the table in hand. */
    struct hpu_btree tree;
    size_t column_count, index_count;
    struct index {
        int column;
        struct hpu_index_sort sort;
    } indexes[HPU_DATABASE_INDEXES];
};

static int create_indexes(sqlite3 *database, struct hpu_error *err)
{
    struct hpu_buf sql = {0};

    for (const struct hpu_database_table *table = hpu_database_tables; table->name; table++)
        for (const char *const *column = table->indexes; *column; column++)
            hpu_buf_printf(&sql, "CREATE INDEX %s_by_%s ON %s (%s);", table->name, *column,
                           table->name, *column);

    const int status = hpu_database_execute(database, hpu_buf_text(&sql), err);
    hpu_buf_fini(&sql);
    return status;
}

static int load_row(void *context, const struct hpu_value *cells, struct hpu_error *err)
{
    struct loader *loader = context;

    hpu_btree_add(&loader->tree, cells, loader->column_count);
    for (struct index *index = loader->indexes; index < loader->indexes + loader->index_count;
         index++)
        if (hpu_index_sort_add(&index->sort, &cells[index->column], err) < 0)
            return -1;
    return loader->pages.failure ? hpu_pages_check(&loader->pages, err) : 0;
}

static int load_rows(struct loader *loader, struct hpu_export *job,
                     const struct hpu_database_table *table, sqlite3_stmt *shape,
                     struct hpu_error *err)
{
    uint32_t root;

    if (hpu_database_root(loader->database, table->name, &root, err) < 0)
        return -1;
    hpu_btree_open(&loader->tree, &loader->pages, root, false);

    const int status = hpu_database_list(job, table, shape, load_row, loader, err);
    hpu_btree_close(&loader->tree);
    return status;
}

static int load_index(struct loader *loader, const char *table, const char *column,
                      struct hpu_index_sort *sort, struct hpu_error *err)
{
    char *name = hpu_format("%s_by_%s", table, column);
    uint32_t root;
    int status = hpu_database_root(loader->database, name, &root, err);

    if (sort->given_up) {
        hpu_buf_printf(&loader->left_over, "REINDEX %s;", name);
    } else if (status == 0) {
        hpu_btree_open(&loader->tree, &loader->pages, root, true);
        status = hpu_index_sort_drain(sort, &loader->tree, err);
        hpu_btree_close(&loader->tree);
    }
    hpu_free(name);
    return status;
}

static struct index plan_index(const struct loader *loader, sqlite3_stmt *shape, const char *name)
{
    int column = 0;

    while (strcmp(sqlite3_column_name(shape, column), name) != 0)
        column++;
    return (struct index){column,
                          {.of_text = strcmp(sqlite3_column_decltype(shape, column), "TEXT") == 0,
                           .text_limit = hpu_btree_key_limit(&loader->pages),
                           .run_rows = RUN_ROWS}};
}

static int load_table(struct loader *loader, struct hpu_export *job,
                      const struct hpu_database_table *table, struct hpu_error *err)
{
    sqlite3_stmt *shape;

    if (hpu_database_shape(loader->database, table, &shape, err) < 0)
        return -1;
    loader->column_count = (size_t)sqlite3_column_count(shape);
    loader->index_count = 0;
    for (const char *const *column = table->indexes; *column; column++)
        loader->indexes[loader->index_count++] = plan_index(loader, shape, *column);

    int status = load_rows(loader, job, table, shape, err);
    for (size_t i = 0; i < loader->index_count; i++) {
        struct hpu_index_sort *sort = &loader->indexes[i].sort;

        if (status == 0)
            status = load_index(loader, table->name, table->indexes[i], sort, err);
        hpu_index_sort_fini(sort);
    }
    sqlite3_finalize(shape);
    return status;
}

static int load(struct loader *loader, struct hpu_export *job, const struct hpu_outfile *file,
                struct hpu_error *err)
{
    struct hpu_error later;
    int status = 0;

    if (create_indexes(loader->database, err) < 0 ||
        hpu_pages_open(&loader->pages, file->fd, file == &job->file, err) < 0)
        return -1;
    for (const struct hpu_database_table *table = hpu_database_tables; status == 0 && table->name;
         table++)
        status = load_table(loader, job, table, err);
    if (hpu_pages_close(&loader->pages, status == 0 ? err : &later) < 0 || status < 0 ||
        hpu_database_execute(loader->database, hpu_buf_text(&loader->left_over), err) < 0)
        return -1;
    return hpu_database_describe(loader->database, job->source, err);
}

static int build(struct hpu_export *job, const struct hpu_outfile *file, struct hpu_error *err)
{
    struct loader loader = {0};
    int status = hpu_database_open(file->temporary, &loader.database, err);

    if (status == 0)
        status = load(&loader, job, file, err);
    sqlite3_close(loader.database);
    hpu_buf_fini(&loader.left_over);
    return status;
}

static int copy(int fd, struct hpu_outfile *file, struct hpu_error *err)
{
    for (;;) {
        const ssize_t got = read(fd, hpu_buf_reserve(&file->out, COPY_SIZE), COPY_SIZE);

        if (got <= 0)
            return got == 0 ? 0 : hpu_fail_errno(err, "cannot read the database back");
        file->out.size += (size_t)got;
        if (hpu_outfile_drain(file, err) < 0)
            return -1;
    }
}

int hpu_export_sqlite(struct hpu_export *job, struct hpu_error *err)
{
    struct hpu_outfile scratch;

    if (job->file.temporary)
        return build(job, &job->file, err);

    /* A database cannot be built in a pipe. */
    int status = hpu_outfile_open_scratch(&scratch, err);
    if (status == 0)
        status = build(job, &scratch, err) < 0 ? -1 : copy(scratch.fd, &job->file, err);
    hpu_outfile_close(&scratch);
    return status;
}

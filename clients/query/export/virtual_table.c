#include "clients/query/export/virtual_table.h"

struct connection {
    sqlite3_vtab base;
    struct hpu_virtual_table *virtual;
};

struct cursor {
    sqlite3_vtab_cursor base;
    struct hpu_virtual_table *virtual;
    size_t row; /* Of those in the scan's hand. */
    sqlite3_int64 rowid;
};

static int connect_table(sqlite3 *database, void *context, int count, const char *const *arguments,
                         sqlite3_vtab **out, char **message)
{
    struct hpu_virtual_table *virtual = context;
    const int result = sqlite3_declare_vtab(database, virtual->declaration);

    (void)count, (void)arguments, (void)message;
    if (result == SQLITE_OK) {
        struct connection *connection = hpu_alloc(1, sizeof *connection);

        connection->virtual = virtual;
        *out = &connection->base;
    }
    return result;
}

static int disconnect_table(sqlite3_vtab *connection)
{
    hpu_free(connection);
    return SQLITE_OK;
}

/* The integer of 0 or more with which a constraint compares its column, or HPU_NONE. */
static uint64_t constant_of(sqlite3_index_info *info, int constraint)
{
    sqlite3_value *value;

    if (!info->aConstraint[constraint].usable || info->aConstraint[constraint].iColumn < 0 ||
        sqlite3_vtab_rhs_value(info, constraint, &value) != SQLITE_OK ||
        sqlite3_value_type(value) != SQLITE_INTEGER || sqlite3_value_int64(value) < 0)
        return HPU_NONE;
    return (uint64_t)sqlite3_value_int64(value);
}

/* SQLite still tests each row, so these need only be wide enough. Claiming a constraint makes it
 * ask again without, if that one may not drop rows, as in the ON of a LEFT JOIN. */
static struct hpu_export_bounds bounds_of(const struct hpu_listing_table *table,
                                          sqlite3_index_info *info)
{
    struct hpu_export_bounds bounds = HPU_EXPORT_UNBOUNDED;
    int claimed = 0;

    for (int i = 0; i < info->nConstraint; i++) {
        const unsigned op = info->aConstraint[i].op;
        const bool equal = op == SQLITE_INDEX_CONSTRAINT_EQ;
        const bool above = op == SQLITE_INDEX_CONSTRAINT_GE || op == SQLITE_INDEX_CONSTRAINT_GT;
        const bool below = op == SQLITE_INDEX_CONSTRAINT_LE || op == SQLITE_INDEX_CONSTRAINT_LT;
        const uint64_t constant = equal || above || below ? constant_of(info, i) : HPU_NONE;

        if (constant == HPU_NONE)
            continue;

        const char *column = table->columns[info->aConstraint[i].iColumn];
        if (table->by_iop && equal && strcmp(column, "iop") == 0) {
            bounds.iop = constant;
        } else if (table->by_time && strcmp(column, "timestamp") == 0) {
            bounds.since_time = below ? bounds.since_time : constant;
            bounds.until_time = above ? bounds.until_time : constant;
        } else {
            continue;
        }
        info->aConstraintUsage[i].argvIndex = ++claimed;
    }
    return bounds;
}

/* SQLite asks about each way in which it might read each mention of the table. Whichever it takes,
 * the widest of them is enough. */
static int note_need(sqlite3_vtab *connection, sqlite3_index_info *info)
{
    struct hpu_virtual_table *virtual = ((struct connection *)connection)->virtual;
    const struct hpu_export_bounds more = bounds_of(&virtual->table, info);
    struct hpu_export_bounds *bounds = &virtual->need.bounds;

    if (virtual->job)
        return SQLITE_OK;
    if (!virtual->is_needed)
        *bounds = more;
    virtual->is_needed = true;
    virtual->need.columns |= info->colUsed;
    if (more.iop != bounds->iop)
        bounds->iop = HPU_NONE;
    if (bounds->since_time != HPU_NONE &&
        (more.since_time == HPU_NONE || more.since_time < bounds->since_time))
        bounds->since_time = more.since_time;
    bounds->until_time = HPU_MAX(bounds->until_time, more.until_time);
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *connection, sqlite3_vtab_cursor **out)
{
    struct cursor *cursor = hpu_alloc(1, sizeof *cursor);

    cursor->virtual = ((struct connection *)connection)->virtual;
    *out = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *cursor)
{
    hpu_free(cursor);
    return SQLITE_OK;
}

static void rewind_scan(struct hpu_virtual_table *virtual)
{
    hpu_listing_scan_fini(&virtual->scan);
    virtual->scan = (struct hpu_listing_scan){
        .job = virtual->job, .table = &virtual->table, .need = virtual->need};
}

static int read_chunk(struct cursor *cursor)
{
    struct hpu_virtual_table *virtual = cursor->virtual;

    cursor->row = 0;
    virtual->failed = hpu_listing_scan_next(&virtual->scan, &virtual->error) < 0;
    return virtual->failed ? SQLITE_ERROR : SQLITE_OK;
}

static int first_row(sqlite3_vtab_cursor *base, int plan, const char *text, int count,
                     sqlite3_value **arguments)
{
    struct cursor *cursor = (struct cursor *)base;

    (void)plan, (void)text, (void)count, (void)arguments;
    rewind_scan(cursor->virtual);
    cursor->rowid = 1;
    return read_chunk(cursor);
}

static int next_row(sqlite3_vtab_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;

    cursor->rowid++;
    return ++cursor->row < cursor->virtual->scan.row_count ? SQLITE_OK : read_chunk(cursor);
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
    return ((struct cursor *)base)->virtual->scan.row_count == 0;
}

static int give_cell(sqlite3_vtab_cursor *base, sqlite3_context *out, int column)
{
    const struct cursor *cursor = (struct cursor *)base;
    const struct hpu_listing_scan *scan = &cursor->virtual->scan;
    const struct hpu_value cell = column == 0 ? hpu_uint(scan->stream_id)
                                  : scan->arrays[column]
                                      ? hpu_array_cell(scan->arrays[column], cursor->row)
                                      : hpu_null();

    if (cell.kind == HPU_NEGATIVE || (cell.kind == HPU_UINT && cell.uint <= INT64_MAX))
        sqlite3_result_int64(out, cell.negative);
    else if (cell.kind == HPU_TEXT) /* SQLite may hold it for longer than the dictionary does. */
        sqlite3_result_text(out, cell.text.data, (int)cell.text.size, SQLITE_TRANSIENT);
    else if (cell.kind == HPU_BOOL)
        sqlite3_result_int(out, cell.boolean);
    else if (cell.kind != HPU_NULL)
        sqlite3_result_double(out, hpu_value_number(&cell));
    return SQLITE_OK;
}

static int give_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
    *rowid = ((struct cursor *)base)->rowid;
    return SQLITE_OK;
}

int hpu_virtual_table_init(struct hpu_virtual_table *virtual, sqlite3 *database)
{
    struct hpu_listing_table *table = &virtual->table;
    char *select = hpu_format("SELECT * FROM %s", table->name);
    struct hpu_buf declaration = {0};
    sqlite3_stmt *shape;
    const int result = sqlite3_prepare_v2(database, select, -1, &shape, NULL);

    table->column_count = (size_t)sqlite3_column_count(shape);
    for (int i = 0; i < (int)table->column_count; i++) {
        hpu_text_copy(table->columns[i], sizeof *table->columns,
                      hpu_text_of(sqlite3_column_name(shape, i)));
        hpu_buf_printf(&declaration, "%s%s %s", i ? ", " : "CREATE TABLE x (", table->columns[i],
                       sqlite3_column_decltype(shape, i));
    }
    virtual->declaration = hpu_format("%s)", hpu_buf_text(&declaration));
    hpu_buf_fini(&declaration);
    sqlite3_finalize(shape);
    hpu_free(select);
    return result;
}

int hpu_virtual_table_offer(struct hpu_virtual_table *virtual, sqlite3 *database, const char *name)
{
    static const sqlite3_module module = {.xConnect = connect_table,
                                          .xBestIndex = note_need,
                                          .xDisconnect = disconnect_table,
                                          .xOpen = open_cursor,
                                          .xClose = close_cursor,
                                          .xFilter = first_row,
                                          .xNext = next_row,
                                          .xEof = is_at_end,
                                          .xColumn = give_cell,
                                          .xRowid = give_rowid};

    return sqlite3_create_module(database, name, &module, virtual);
}

int hpu_virtual_table_finish(struct hpu_virtual_table *virtual, struct hpu_error *err)
{
    int more = 1;

    if (virtual->failed) {
        *err = virtual->error;
        return -1;
    }
    if (!virtual->scan.job)
        rewind_scan(virtual);
    while (more > 0)
        more = hpu_listing_scan_next(&virtual->scan, err);
    return more;
}

void hpu_virtual_table_fini(struct hpu_virtual_table *virtual)
{
    hpu_listing_scan_fini(&virtual->scan);
    hpu_free(virtual->declaration);
}

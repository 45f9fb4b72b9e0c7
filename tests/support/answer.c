#include "tests/support/answer.h"

#include "base/buf.h"
#include "clients/common/range_end.h"

yajl_val query(const char *const *arguments)
{
    const char *all[64] = {"hputrace-query", "--format", "json", "--unit", "cycles"};

    for (size_t i = 0; arguments[i]; i++)
        all[5 + i] = arguments[i];
    return parse_json(succeeded(finish(start(all)))->out);
}

/* A passing Criterion assertion is slow, and these run for every cell. */
#define require(condition, ...)          \
    do {                                 \
        if (!(condition)) {              \
            cr_assert_fail(__VA_ARGS__); \
            abort();                     \
        }                                \
    } while (0)

yajl_val member(yajl_val object, const char *key)
{
    yajl_val value = yajl_tree_get(object, (const char *[]){key, NULL}, yajl_t_any);

    require(value, "no member named %s", key);
    return value;
}

size_t row_count(yajl_val answer)
{
    return member(answer, "rows")->u.array.len;
}

yajl_val cell(yajl_val answer, size_t row, const char *column)
{
    require(row < row_count(answer), "no row %zu", row);
    return member(member(answer, "rows")->u.array.values[row], column);
}

static int64_t integer(yajl_val value, const char *name)
{
    require(YAJL_IS_INTEGER(value), "%s is %s, not an integer", name, scalar_text(value));
    return YAJL_GET_INTEGER(value);
}

static double real(yajl_val value, const char *name)
{
    require(YAJL_IS_NUMBER(value), "%s is %s, not a number", name, scalar_text(value));
    return YAJL_GET_DOUBLE(value);
}

int64_t cell_int(yajl_val answer, size_t row, const char *column)
{
    return integer(cell(answer, row, column), column);
}

double cell_real(yajl_val answer, size_t row, const char *column)
{
    return real(cell(answer, row, column), column);
}

int64_t total_int(yajl_val answer, const char *name)
{
    return integer(member(member(answer, "totals"), name), name);
}

double total_real(yajl_val answer, const char *name)
{
    return real(member(member(answer, "totals"), name), name);
}

size_t find_row(yajl_val answer, const char *column, const char *value)
{
    size_t row = 0;

    while (row < row_count(answer) && strcmp(scalar_text(cell(answer, row, column)), value) != 0)
        row++;
    require(row < row_count(answer), "no row whose %s is %s", column, value);
    return row;
}

const char *scalar_text(yajl_val value)
{
    switch (value->type) {
    case yajl_t_string:
        return value->u.string;
    case yajl_t_number:
        return value->u.number.r;
    case yajl_t_true:
        return "true";
    case yajl_t_false:
        return "false";
    case yajl_t_null:
        return "null";
    default:
        return "(container)";
    }
}

static const char *kept_text(struct hpu_buf *buf)
{
    hpu_buf_text(buf);
    return keep(buf->data, free);
}

static const char *join(yajl_val array, const char *key)
{
    struct hpu_buf joined = {0};

    for (size_t i = 0; i < array->u.array.len; i++)
        hpu_buf_printf(&joined, "%s%s", i ? " " : "",
                       scalar_text(member(array->u.array.values[i], key)));
    return kept_text(&joined);
}

const char *column_text(yajl_val answer, const char *column)
{
    return join(member(answer, "rows"), column);
}

static bool is_listed(const char *word, const char *list)
{
    const size_t length = strlen(word);

    for (const char *at = list; (at = strstr(at, word)); at++)
        if ((at == list || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

const char *rows_text(yajl_val answer, const char *except)
{
    yajl_val rows = member(answer, "rows");
    struct hpu_buf lines = {0};

    for (size_t r = 0; r < rows->u.array.len; r++) {
        yajl_val row = rows->u.array.values[r];

        for (size_t i = 0; i < row->u.object.len; i++)
            if (!except || !is_listed(row->u.object.keys[i], except))
                hpu_buf_printf(&lines, "%s=%s ", row->u.object.keys[i],
                               scalar_text(row->u.object.values[i]));
        hpu_buf_puts(&lines, "\n");
    }
    return kept_text(&lines);
}

int64_t warning_count(yajl_val answer, const char *code)
{
    yajl_val warnings = member(answer, "warnings");

    for (size_t i = 0; i < warnings->u.array.len; i++)
        if (strcmp(scalar_text(member(warnings->u.array.values[i], "code")), code) == 0)
            return integer(member(warnings->u.array.values[i], "count"), code);
    return 0;
}

const char *warning_codes(yajl_val answer)
{
    return join(member(answer, "warnings"), "code");
}

void assert_same_at(const char *actual, const char *expected, const char *file, int line)
{
    size_t start = 0, at = 0;

    for (; actual[at] && actual[at] == expected[at]; at++)
        if (actual[at] == '\n')
            start = at + 1;
    cr_assert(actual[at] == expected[at], "%s:%d: at byte %zu\n     got %.400s\nexpected %.400s",
              file, line, at, actual + start, expected + start);
}

uint64_t timestamp_ns(yajl_val value)
{
    struct hpu_range_end end;
    struct hpu_error err;

    cr_assert_eq(hpu_parse_moment(scalar_text(value), &end, &err), 0);
    return end.wall_ns;
}

uint64_t wall_ns_of(yajl_val iops, size_t row)
{
    return timestamp_ns(cell(iops, row, "wall_time"));
}

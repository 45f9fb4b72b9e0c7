/* calibrate -o: the daemon's answer, as a parameter file too. */
#include <unistd.h>

#include "clients/common/outfile.h"
#include "clients/query/cli/commands.h"
#include "hpu/model/hardware_text.h"

static const char *path;

const struct hpu_option hpu_calibrate_options[] = {
    HPU_OPTION("output", "FILE", hpu_parse_text, &path,
               "write the parameters there too, for --params; - prints them in place of the table",
               .letter = 'o'),
    {.name = NULL},
};

static bool has(const struct hpu_table *table, size_t row, const char *column)
{
    return hpu_table_cell(table, row, column).kind != HPU_NULL;
}

static void describe(struct hpu_buf *comment, const struct hpu_table *table, size_t row)
{
    const uintmax_t low = hpu_table_count(table, row, "low");
    const uintmax_t high = hpu_table_count(table, row, "high");
    const uintmax_t usual = hpu_table_count(table, row, "default");

    if (has(table, row, "value"))
        hpu_buf_puts(comment, "measured");
    else if (hpu_table_count(table, row, "chosen") == usual)
        hpu_buf_puts(comment, "not known, so the default");
    else
        hpu_buf_printf(
            comment,
            "not known; chosen to fit the capture with the rest, in place of the default %ju",
            usual);
    if (has(table, row, "high") && low < high)
        hpu_buf_printf(comment, " (it is from %ju to %ju)", low, high);
    else if (!has(table, row, "high") && low > 1)
        hpu_buf_printf(comment, " (it is at least %ju)", low);
    if (has(table, row, "note"))
        hpu_buf_printf(comment, ": %s", hpu_table_text(table, row, "note"));
    hpu_buf_append(comment, "", 1);
}

static int print_parameters(struct hpu_buf *out, const struct hpu_table *table,
                            struct hpu_error *err)
{
    const struct hpu_value shown = hpu_table_total(table, HPU_SCHEDULER_KEY);
    char name[16] = "";

    if (shown.kind == HPU_TEXT)
        hpu_text_copy(name, sizeof name, shown.text);

    const int scheduler = hpu_parse_choice(name, hpu_scheduler_names, err);
    struct hpu_hardware machine = {.scheduler = (enum hpu_scheduler_kind)scheduler};
    struct hpu_buf comment = {0};

    if (scheduler < 0)
        return hpu_fail(err, "there is nothing to calibrate from, so %s is not written", path);
    hpu_buf_puts(out, "# From hputrace-query calibrate, on the stream ");
    hpu_text_escape(out, hpu_text_of(table->heading.stream));
    hpu_buf_puts(out, ". Times are in cycles.\n");
    hpu_hardware_print_key(out, &machine, HPU_SCHEDULER_KEY, "measured");
    machine.params.freq_mhz = table->heading.freq_mhz;
    hpu_hardware_print_key(out, &machine, HPU_FREQ_KEY,
                           "not measured: the stream's, or --freq-mhz");
    for (size_t row = 0; row < table->row_count; row++) {
        for (const struct hpu_hardware_key *key = hpu_hardware_keys; key->name; key++) {
            if (strcmp(key->name, hpu_table_text(table, row, "parameter")) != 0)
                continue;
            *hpu_hardware_field(&machine, key) = hpu_table_count(table, row, "chosen");
            comment.size = 0;
            describe(&comment, table, row);
            hpu_hardware_print_key(out, &machine, key->name, (const char *)comment.data);
        }
    }
    hpu_buf_fini(&comment);
    return 0;
}

static int save(const struct hpu_table *table, struct hpu_error *err)
{
    struct hpu_outfile file;
    const bool failed = hpu_outfile_open(&file, path, err) < 0 ||
                        print_parameters(&file.out, table, err) < 0 ||
                        (hpu_outfile_commit(&file, err) < 0 && !file.abandoned);

    hpu_outfile_close(&file);
    return failed ? -1 : 0;
}

int hpu_calibrate_run(struct hpu_session *session, struct hpu_error *err)
{
    struct hpu_result result;

    if (path && (session->request.limit != HPU_NONE || session->request.columns))
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "-o writes every parameter, so it takes no --limit or --columns");
    if ((path && hpu_session_spare_inputs(session, path, err) < 0) ||
        hpu_session_fetch(session, &session->request, &result, err) < 0)
        return -1;

    int status = path ? save(result.tables, err) : 0;
    if (status == 0 && !(path && strcmp(path, "-") == 0)) {
        session->style.unit = HPU_IN_CYCLES;
        status = hpu_render_result(&session->style, STDOUT_FILENO, &result, err);
    } else {
        for (size_t i = 0; i < result.warning_count; i++)
            hpu_warning_log(&result.warnings[i]);
    }
    hpu_result_fini(&result);
    return status;
}

#include "clients/query/cli/commands.h"
#include "clients/query/export/writers.h"

static struct {
    const struct hpu_export_format *format;
    const char *path, *table;
} given;

static int parse_format(const char *text, void *target, struct hpu_error *err)
{
    const struct hpu_export_format **format = target;

    return (*format = hpu_export_format_named(hpu_text_of(text), err)) ? 0 : -1;
}

static int parse_table(const char *text, void *target, struct hpu_error *err)
{
    static const char *const names[] = {"instructions", "batches", "iops", "events", "spans", NULL};

    *(const char **)target = text;
    return hpu_parse_choice(text, names, err);
}

#define NAME(name, ...) " " #name

const struct hpu_option hpu_export_options[] = {
    HPU_OPTION("to", "FORMAT", parse_format, &given.format, "one of:" HPU_EXPORT_FORMATS(NAME)),
    HPU_OPTION("output", "PATH", hpu_parse_text, &given.path, "the file, or - for standard output",
               .letter = 'o'),
    HPU_OPTION("table", "NAME", parse_table, &given.table,
               "for csv: instructions, batches, iops, events or spans"),
    {.name = NULL},
};

static int check_usage(const struct hpu_session *session, struct hpu_error *err)
{
    if (!given.format || !given.path)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "export needs --to FORMAT and -o PATH");
    if (given.format->write != hpu_export_csv && (given.table || session->unit_given))
        return hpu_fail_as(err, HPU_FAULT_USAGE, "--table and --unit apply only to --to csv");
    if (given.format->one_stream && session->request.streams.count > 1)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "--to %s takes one stream", given.format->name);
    return hpu_session_spare_inputs(session, given.path, err);
}

static int write_file(struct hpu_export *job, struct hpu_error *err)
{
    const bool as_spans =
        given.format->spans_only || (given.table && strcmp(given.table, "spans") == 0);

    job->table = given.table;
    if ((!as_spans && hpu_export_check_filters(job->source, err) < 0) ||
        hpu_outfile_open(&job->file, given.path, err) < 0)
        return -1;
    if (given.format->write(job, err) < 0 || hpu_outfile_commit(&job->file, err) < 0)
        return job->file.abandoned ? 0 : -1;
    return 0;
}

int hpu_export_run(struct hpu_session *session, struct hpu_error *err)
{
    struct hpu_export_source source;
    struct hpu_export job;

    if (check_usage(session, err) < 0)
        return -1;
    hpu_export_init(&job, &source);

    const int status =
        hpu_export_source_open(&source, session, err) < 0 ? -1 : write_file(&job, err);
    hpu_export_fini(&job);
    hpu_export_log_warnings(&source);
    hpu_export_source_close(&source);
    return status;
}

#include "clients/query/export/export.h"

#include "base/log.h"
#include "clients/query/export/outfile.h"

static const char *format, *output;

const struct hpu_option hpu_export_options[] = {
    {"to", "FORMAT", hpu_parse_text, &format, "capture"},
    {"output", "PATH", hpu_parse_text, &output, "the file to write, or - for standard output", 'o'},
    {NULL},
};

static int take_data(void *context, const void *bytes, size_t size, struct hpu_error *err)
{
    struct hpu_outfile *file = context;

    hpu_buf_append(&file->out, bytes, size);
    return hpu_outfile_drain(file, err);
}

static int take_warning(void *context, const struct hpu_warning *warning, struct hpu_error *err)
{
    (void)context, (void)err;
    hpu_warn("%s", warning->message);
    return 0;
}

int hpu_export_run(struct hpu_session *session, struct hpu_error *err)
{
    static const struct hpu_receiver receiver = {.warning = take_warning, .data = take_data};
    struct hpu_outfile file;

    if (!format || !output)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "export needs --to FORMAT and -o PATH");
    if (hpu_parse_choice(format, (const char *[]){"capture", NULL}, err) < 0 ||
        hpu_outfile_spare_inputs(output, &session->files, err) < 0)
        return -1;
    session->request.command = "capture";

    int status = hpu_outfile_open(&file, output, err);
    if (status == 0)
        status = hpu_session_query(session, &session->request, &receiver, &file, err);
    if (status == 0)
        status = hpu_outfile_commit(&file, err);
    hpu_outfile_close(&file);
    return status;
}

/* `export --to sqlite`: every table of database.h, with its indexes. */
#include <unistd.h>

#include "clients/query/export/database.h"
#include "clients/query/export/writers.h"

#define COPY_SIZE (256 * HPU_KIB)

static int build(struct hpu_export *job, const struct hpu_outfile *file, struct hpu_error *err)
{
    struct hpu_database database;
    int status = hpu_database_open(&database, file->temporary, err);

    hpu_database_need_all(&database);
    if (status == 0)
        status = hpu_database_fill(&database, job, err);
    if (status == 0)
        status = hpu_database_index(&database, err);
    hpu_database_close(&database);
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

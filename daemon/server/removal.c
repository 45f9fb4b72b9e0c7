#include "daemon/server/removal.h"

bool hpu_removal_is(const char *command)
{
    return strcmp(command, "prune") == 0 || strcmp(command, "delete") == 0;
}

int hpu_removal_begin(struct hpu_removal *removal, struct hpu_streams *streams,
                      const struct hpu_request *request, uid_t user, struct hpu_error *err)
{
    if (request->streams.count != 1 || hpu_request_has_range(request))
        return hpu_fail_as(err, HPU_FAULT_USAGE, "'%s' takes one whole stream, named with --stream",
                           request->command);

    struct hpu_stream *stream = hpu_streams_find(streams, request->streams.items[0], err);
    if (!stream || hpu_streams_authorise(stream, user, err) < 0)
        return -1;
    stpcpy(removal->name, stream->ledger.name);
    removal->bytes_before = hpu_stream_view(stream).stored_bytes;

    if (strcmp(request->command, "prune") == 0) {
        if (stream->archive)
            hpu_stream_submit(stream, HPU_JOB_PRUNE);
    } else if (stream->writer) {
        return hpu_fail_as(err, HPU_FAULT_BUSY, "stream %s has a writer; stop that first",
                           removal->name);
    } else {
        hpu_streams_delete(streams, stream);
    }
    return 0;
}

void hpu_removal_job_done(struct hpu_removal *removal, const struct hpu_job *job)
{
    removal->bytes_after = job->action == HPU_JOB_PRUNE ? job->stored_bytes : 0;
    removal->failed = job->problem != NULL;
    if (job->problem)
        hpu_error_set(&removal->error, HPU_FAULT_FAILED, "stream %s%s: %s", removal->name,
                      job->action != HPU_JOB_DELETE ? ""
                      : job->deleted ? " is deleted, but files are left until a restart"
                                     : " is not deleted",
                      job->problem);
}

const struct hpu_error *hpu_removal_answer(const struct hpu_removal *removal,
                                           struct hpu_answer *answer)
{
    static const struct hpu_column columns[] = {
        {"name", HPU_TYPE_TEXT},
        {"freed_bytes", HPU_TYPE_INTEGER},
    };
    uint64_t freed = removal->bytes_before - HPU_MIN(removal->bytes_before, removal->bytes_after);

    if (removal->failed)
        return &removal->error;
    hpu_answer_table(answer, NULL, columns, HPU_COUNT(columns));
    hpu_answer_row(answer, (struct hpu_value[]){hpu_string(removal->name), hpu_uint(freed)});
    return NULL;
}

#include "daemon/server/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "daemon/store/recover.h"

#define STREAMS_DIRECTORY "%s/streams"

static char *directory_of(const struct hpu_streams *streams, uint64_t number, const char *suffix)
{
    return hpu_format(STREAMS_DIRECTORY "/%010" PRIu64 "%s", streams->config->data_dir, number,
                      suffix);
}

static struct hpu_archive *new_archive(const struct hpu_streams *streams, uint64_t number)
{
    return hpu_archive_new(directory_of(streams, number, ""), !streams->config->is_private);
}

static struct hpu_stream *add(struct hpu_streams *streams, const struct hpu_ledger *ledger,
                              struct hpu_archive *archive)
{
    streams->all =
        hpu_grow(streams->all, &streams->capacity, streams->count + 1, sizeof(struct hpu_stream *));
    return streams->all[streams->count++] = hpu_stream_new(streams, ledger, archive);
}

/* One stream that cannot be read does not keep the others from being served. */
static void recover_stream(struct hpu_streams *streams, uint64_t number,
                           struct hpu_archive **archives)
{
    struct hpu_archive *archive = new_archive(streams, number);
    struct hpu_ledger ledger = {0};
    struct hpu_error err;
    int found = hpu_recover(archive, &ledger, &err);

    streams->last_number = number;
    if (found > 0) {
        archive->next = *archives;
        *archives = archive;
        add(streams, &ledger, archive)->logged_state = HPU_FEED_LOST;
        return;
    }
    if (found < 0)
        hpu_warn("a stream is left out, and untouched: %s", err.message);
    else if (rmdir(archive->directory) < 0)
        hpu_warn("%s holds no stream that can be read, and is left untouched", archive->directory);
    hpu_archive_free(archive);
}

static int recover_all(struct hpu_streams *streams, const char *directory,
                       struct hpu_archive **archives, struct hpu_error *err)
{
    uint64_t *numbers;
    size_t count;

    if (hpu_list_numbered(directory, HPU_DELETED_SUFFIX, &numbers, &count, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        char *path = directory_of(streams, numbers[i], HPU_DELETED_SUFFIX);

        hpu_file_remove_tree(path);
        free(path);
    }
    free(numbers);

    if (hpu_list_numbered(directory, "", &numbers, &count, err) < 0)
        return -1;
    /* A private daemon removes its streams when it ends. */
    bool refused = streams->config->is_private && count > 0;
    for (size_t i = 0; i < count && !refused; i++)
        recover_stream(streams, numbers[i], archives);
    free(numbers);
    return refused ? hpu_fail(err, "--private needs a data directory with no streams in it") : 0;
}

/* The lock is on the directory itself, so that taking it needs no room on the disk. */
static int lock_data_dir(struct hpu_streams *streams, const char *directory, struct hpu_error *err)
{
    const char *data_dir = streams->config->data_dir;

    if (hpu_file_make_directories(directory, 0750) < 0 ||
        (streams->lock_fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return hpu_fail_errno(err, "cannot use the data directory %s", data_dir);
    if (flock(streams->lock_fd, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK
                   ? hpu_fail(err, "another daemon is using the data directory %s", data_dir)
                   : hpu_fail_errno(err, "cannot lock the data directory %s", data_dir);
    if (!streams->config->is_private) {
        hpu_sync_parent(directory);
        hpu_sync_parent(data_dir);
    }
    return 0;
}

int hpu_streams_open(struct hpu_streams *streams, const struct hpu_config *config,
                     void (*wake)(void *), void *context, struct hpu_error *err)
{
    struct hpu_archive *archives = NULL;

    *streams = (struct hpu_streams){.config = config, .lock_fd = -1};
    if (!config->data_dir)
        return 0;

    char *directory = hpu_format(STREAMS_DIRECTORY, config->data_dir);
    if (lock_data_dir(streams, directory, err) == 0 &&
        recover_all(streams, directory, &archives, err) == 0)
        streams->recorder = hpu_recorder_start(&config->retention, archives, wake, context, err);
    free(directory);
    return streams->recorder ? 0 : -1;
}

void hpu_streams_stop(struct hpu_streams *streams)
{
    if (!streams->recorder)
        return;
    for (size_t i = 0; i < streams->count; i++)
        if (streams->all[i]->has_segment)
            hpu_stream_submit(streams->all[i], HPU_JOB_CLOSE);
    hpu_recorder_stop(streams->recorder);
}

/* Only what a daemon makes: --private given by mistake must not take the user's files with it. */
static void remove_private_data(const struct hpu_streams *streams)
{
    char *directory = hpu_format(STREAMS_DIRECTORY, streams->config->data_dir);

    for (size_t i = 0; i < streams->count; i++)
        hpu_file_remove_tree(streams->all[i]->archive->directory);
    rmdir(directory);
    rmdir(streams->config->data_dir);
    free(directory);
}

void hpu_streams_close(struct hpu_streams *streams)
{
    if (streams->recorder) {
        hpu_recorder_free(streams->recorder);
        if (streams->config->is_private)
            remove_private_data(streams);
    }
    for (size_t i = 0; i < streams->count; i++)
        hpu_stream_free(streams->all[i]);
    free(streams->all);
    if (streams->lock_fd >= 0)
        close(streams->lock_fd);
}

struct hpu_stream *hpu_streams_find(const struct hpu_streams *streams, const char *name,
                                    struct hpu_error *err)
{
    struct hpu_stream *latest = NULL;

    for (size_t i = 0; i < streams->count; i++) {
        struct hpu_stream *stream = streams->all[i];

        if (name && strcmp(stream->ledger.name, name) == 0)
            return stream;
        if (!latest || stream->ledger.written_wall_ns >= latest->ledger.written_wall_ns)
            latest = stream;
    }
    if (name)
        hpu_error_set(err, HPU_FAULT_NOT_FOUND,
                      "there is no stream named '%s'; 'hputrace-query streams' lists them", name);
    else if (!latest)
        hpu_error_set(err, HPU_FAULT_NOT_FOUND,
                      "the daemon has no stream yet: send it one with hputrace-feed or "
                      "hputrace-mockup, or use --file");
    return name ? NULL : latest;
}

struct hpu_stream *hpu_streams_create(struct hpu_streams *streams, const char *name,
                                      enum hpu_record_type type, uid_t owner, struct hpu_error *err)
{
    struct hpu_ledger ledger = {.owner = owner};

    if (streams->count >= streams->config->stream_limit) {
        hpu_error_set(err, HPU_FAULT_LIMIT,
                      "the daemon has its limit of %" PRIu64 " streams: delete one, or raise "
                      "--max-streams",
                      streams->config->stream_limit);
        return NULL;
    }
    if (!(ledger.analysis = hpu_analysis_new(type))) {
        hpu_error_set(err, HPU_FAULT_PROTOCOL, "this daemon takes no records of that type");
        return NULL;
    }
    hpu_text_copy(ledger.name, sizeof ledger.name, hpu_text_of(name));
    return add(streams, &ledger,
               streams->recorder ? new_archive(streams, ++streams->last_number) : NULL);
}

void hpu_streams_delete(struct hpu_streams *streams, struct hpu_stream *stream)
{
    size_t at = 0;

    while (streams->all[at] != stream)
        at++;
    memmove(streams->all + at, streams->all + at + 1,
            (--streams->count - at) * sizeof(struct hpu_stream *));
    if (stream->archive)
        hpu_stream_submit(stream, HPU_JOB_DELETE);
    else
        hpu_stream_free(stream);
}

int hpu_streams_authorise(const struct hpu_stream *stream, uid_t user, struct hpu_error *err)
{
    if (user == stream->ledger.owner || user == geteuid() || user == 0)
        return 0;
    return hpu_fail_as(err, HPU_FAULT_DENIED,
                       "stream %s belongs to user %u; only they, the daemon's user and root may "
                       "change it",
                       stream->ledger.name, (unsigned)stream->ledger.owner);
}

struct hpu_stream *hpu_streams_job_done(struct hpu_streams *streams, struct hpu_job *job)
{
    struct hpu_stream *stream = job->owner;

    streams->completed++;
    if (job->action != HPU_JOB_DELETE) {
        hpu_stream_job_done(stream, job);
        return stream;
    }
    hpu_stream_free(stream);
    return NULL;
}

#include "daemon/server/streams.h"
#include "daemon/names/computed.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "daemon/store/recovery.h"

static char *directory_of(const struct hpu_streams *streams, uint64_t number, const char *suffix)
{
    return hpu_format("%s/%010" PRIu64 "%s", streams->lock.directory, number, suffix);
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
        streams->latest_wall_ns = HPU_MAX(streams->latest_wall_ns, ledger.latest_wall_ns);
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
        hpu_free(path);
    }
    hpu_free(numbers);

    if (hpu_list_numbered(directory, "", &numbers, &count, err) < 0)
        return -1;
    /* A private daemon removes its streams when it ends. */
    bool refused = streams->config->is_private && count > 0;
    for (size_t i = 0; i < count && !refused; i++)
        recover_stream(streams, numbers[i], archives);
    hpu_free(numbers);
    return refused ? hpu_fail(err, "--private needs a data directory with no streams in it") : 0;
}

/* A copied directory, or one that a delete left behind, may bring a name twice. The stream written
 * last keeps it; the other gets its directory's number too, and a roll to store that. */
static void rename_twin(struct hpu_streams *streams, struct hpu_stream *twin)
{
    char *name = twin->ledger.name, stem[HPU_STREAM_NAME_SIZE - 24], fresh[HPU_STREAM_NAME_SIZE];
    uint64_t number = strtoull(strrchr(twin->archive->directory, '/') + 1, NULL, 10);
    struct hpu_error ignored;

    hpu_text_copy(stem, sizeof stem, hpu_text_of(name));
    do
        snprintf(fresh, sizeof fresh, "%s~%" PRIu64, stem, number++);
    while (hpu_streams_find(streams, fresh, &ignored));
    hpu_warn("two streams are named %s; the one in %s is now %s", name, twin->archive->directory,
             fresh);
    stpcpy(name, fresh);
    hpu_stream_submit(twin, HPU_JOB_ROLL);
}

static void rename_twins(struct hpu_streams *streams)
{
    for (size_t i = 0; i < streams->count; i++) {
        for (size_t j = 0; j < i; j++) {
            struct hpu_stream *first = streams->all[j], *second = streams->all[i];

            if (strcmp(first->ledger.name, second->ledger.name) == 0)
                rename_twin(streams, second->ledger.latest_wall_ns > first->ledger.latest_wall_ns
                                         ? first
                                         : second);
        }
    }
}

int hpu_streams_open(struct hpu_streams *streams, const struct hpu_config *config,
                     void (*wake)(void *), void *context, struct hpu_error *err)
{
    struct hpu_archive *archives = NULL;

    *streams = (struct hpu_streams){.config = config};
    streams->trials = hpu_trials_new();
    streams->trials->memory.disabled = config->no_trials;
    if (config->data_dir && !config->is_private)
        hpu_computed_load(streams->trials, config->data_dir);
    hpu_names_file_open(&streams->names, config->is_private ? NULL : config->data_dir);
    if (!config->data_dir)
        return 0;

    if (hpu_lock_take(&streams->lock, config->data_dir, !config->is_private, err) < 0 ||
        recover_all(streams, streams->lock.directory, &archives, err) < 0 ||
        !(streams->recorder = hpu_recorder_start(&config->retention, &streams->lock, archives,
                                                 streams->trials, wake, context, err)))
        return -1;
    rename_twins(streams);
    return 0;
}

void hpu_streams_stop(struct hpu_streams *streams)
{
    if (!streams->recorder)
        return;
    for (size_t i = 0; i < streams->count; i++)
        if (streams->all[i]->has_segment && !streams->all[i]->deleting)
            hpu_stream_submit(streams->all[i], HPU_JOB_CLOSE);
    hpu_recorder_stop(streams->recorder);
}

/* Only what a daemon makes: --private given by mistake must not take the user's files with it. */
static void remove_private_data(const struct hpu_streams *streams)
{
    for (size_t i = 0; i < streams->count; i++)
        hpu_file_remove_tree(streams->all[i]->archive->directory);
    rmdir(streams->lock.directory);
    rmdir(streams->config->data_dir);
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
    hpu_free(streams->all);
    hpu_names_file_close(&streams->names);
    hpu_trials_free(streams->trials);
    hpu_lock_release(&streams->lock);
}

struct hpu_stream *hpu_streams_find(const struct hpu_streams *streams, const char *name,
                                    struct hpu_error *err)
{
    struct hpu_stream *latest = NULL;

    for (size_t i = 0; i < streams->count; i++) {
        struct hpu_stream *stream = streams->all[i];

        if (name && strcmp(stream->ledger.name, name) == 0)
            return stream;
        if (!latest || stream->ledger.latest_wall_ns >= latest->ledger.latest_wall_ns)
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

/* Passes over a directory that has been copied in since the start. */
static struct hpu_archive *next_archive(struct hpu_streams *streams)
{
    for (;;) {
        struct hpu_archive *archive = new_archive(streams, ++streams->last_number);

        if (access(archive->directory, F_OK) < 0)
            return archive;
        hpu_archive_free(archive);
    }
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
    return add(streams, &ledger, streams->recorder ? next_archive(streams) : NULL);
}

static void forget(struct hpu_streams *streams, struct hpu_stream *stream)
{
    size_t at = 0;

    while (streams->all[at] != stream)
        at++;
    memmove(streams->all + at, streams->all + at + 1,
            (--streams->count - at) * sizeof(struct hpu_stream *));
    hpu_stream_free(stream);
}

void hpu_streams_delete(struct hpu_streams *streams, struct hpu_stream *stream)
{
    stream->deleting = true;
    if (stream->archive)
        hpu_stream_submit(stream, HPU_JOB_DELETE);
    else
        forget(streams, stream);
}

int hpu_streams_authorise(const struct hpu_stream *stream, uid_t user, struct hpu_error *err)
{
    if (stream->deleting)
        return hpu_fail_as(err, HPU_FAULT_BUSY, "stream %s is being deleted", stream->ledger.name);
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
    if (job->deleted) {
        forget(streams, stream);
        return NULL;
    }
    stream->deleting &= job->action != HPU_JOB_DELETE;
    hpu_stream_job_done(stream, job);
    return stream;
}

/* The mockup truncates and rewrites a file each time that its IOp runs, with no sign of when it is
 * done. So a changed file is copied, and the copy read twice: into a sink that only checks that it
 * is whole, and then for real. inotify is just an alarm clock; what has changed is always decided
 * by listing the directory, which also works where inotify does not.
 *
 * The stream's cursor is the time of change up to which all files have been fed, so that the next
 * feed repeats none. While a file is being fed, the cursor's text names it, and the daemon counts
 * the records after the cursor, so that the next feed can send the rest. */
#include "clients/feed/follow.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/file.h"
#include "clients/feed/listing.h"
#include "clients/feed/stop.h"

#define RESCAN_MS 200
#define COPY_LIMIT (32 * HPU_MIB) /* A larger file is read in place. */
/* A format with no closing bracket is finished when it has stopped changing. */
#define SETTLE_NS HPU_SECOND

/* The latest version of a file that has been seen. */
struct version {
    char *path;
    struct stat status;
    uint64_t seen_ns;
    bool listed; /* The latest scan found it, with something in it. */
    enum { FRESH, SETTLING, UNFINISHED, DONE } state;
};

/* Where the last feed ended, if that was in a file. */
struct cut {
    uint64_t file, records, newest_ns;
};

struct follower {
    const struct hpu_feed *feed;
    struct hpu_delivery *delivery;
    struct cut cut;
    struct hpu_input input; /* The directory, for notes. */
    struct hpu_mark cursor; /* Of kind HPU_MARK_CURSOR, unless the daemon is too old to keep one. */
    uint64_t
        fed_before_ns;  /* By an earlier feed. It bears only on what the directory held at first. */
    uint64_t newest_ns; /* Of the files that are done. */
    struct version *versions;
    size_t count, capacity;
    struct hpu_event last; /* Of the latest simulator's trace; of kind 0 if there is none. */
};

/* A sink that only looks. */
struct trial {
    struct hpu_sink sink;
    bool clocked, cut;
    struct hpu_event first, last; /* The Refills. */
};

static int try_begin(struct hpu_sink *sink, const struct hpu_target *target, struct hpu_error *err)
{
    HPU_OWNER(sink, struct trial, sink)->clocked = target->clocked;
    if (target->type != HPU_RECORD_EVENT)
        return hpu_fail_as(err, HPU_FAULT_NOT_FOUND, "a profile, not a trace of the HPU");
    return 0;
}

static int try_records(struct hpu_sink *sink, const void *records, size_t count,
                       struct hpu_error *err)
{
    struct trial *trial = HPU_OWNER(sink, struct trial, sink);

    (void)err;
    for (const struct hpu_event *event = records; count > 0; event++, count--) {
        if (event->kind == HPU_REFILL && !trial->first.kind)
            trial->first = *event;
        if (event->kind == HPU_REFILL)
            trial->last = *event;
    }
    return 0;
}

static int try_mark(struct hpu_sink *sink, const struct hpu_mark *mark, struct hpu_error *err)
{
    (void)err;
    HPU_OWNER(sink, struct trial, sink)->cut |=
        mark->kind == HPU_MARK_NOTE && hpu_text_is(mark->code, "truncated");
    return 0;
}

static bool is_same(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           hpu_compare_times(a->st_mtim, b->st_mtim) == 0;
}

static uint64_t changed_ns(const struct stat *status)
{
    return (uint64_t)HPU_MAX(status->st_mtim.tv_sec, 0) * HPU_SECOND +
           (uint64_t)status->st_mtim.tv_nsec;
}

static uint64_t id_of(const struct stat *status)
{
    const uint64_t facts[] = {status->st_ino, (uint64_t)status->st_size, changed_ns(status)};

    return XXH3_64bits(facts, sizeof facts);
}

static struct version *version_of(struct follower *follower, const struct hpu_listed_file *entry)
{
    struct version *version = follower->versions;

    for (size_t i = 0; i < follower->count; i++, version++) {
        if (strcmp(version->path, entry->path) != 0)
            continue;
        if (!is_same(&version->status, &entry->status))
            *version = (struct version){
                .path = version->path, .status = entry->status, .seen_ns = hpu_now_ns()};
        return version;
    }
    follower->versions =
        hpu_grow(follower->versions, &follower->capacity, follower->count + 1, sizeof *version);
    version = &follower->versions[follower->count++];
    *version = (struct version){
        .path = hpu_strdup(entry->path), .status = entry->status, .seen_ns = hpu_now_ns()};
    return version;
}

static bool has_settled(const struct version *version)
{
    return hpu_now_ns() - version->seen_ns >= SETTLE_NS;
}

static bool is_due(const struct version *version)
{
    return version->listed && (version->state == FRESH || version->state == SETTLING);
}

/* `copy` is empty if the file was too large for one. */
static int read_version(const struct hpu_feed *feed, const char *path, const struct hpu_buf *copy,
                        struct hpu_error *err)
{
    if (copy->size == 0)
        return hpu_feed_file(feed, path, err);
    return hpu_feed_source(feed, path, hpu_source_of_memory(copy->data, copy->size, SIZE_MAX), err);
}

static bool ends_with_bracket(const struct hpu_buf *copy)
{
    size_t size = copy->size;

    while (size > 0 && strchr(" \r\n", copy->data[size - 1]))
        size--;
    return size > 0 && copy->data[0] == '[' && copy->data[size - 1] == ']';
}

/* The mockup numbers its IOps, so a gap shows that a file was rewritten before we came to it. */
static void check_sequence(struct follower *follower, const char *path, const struct trial *trial)
{
    if (!trial->clocked || !trial->first.kind)
        return;

    uint8_t missed = (uint8_t)(trial->first.sync_id - follower->last.sync_id - 1);
    if (follower->last.kind && trial->first.time > follower->last.time && missed < UINT8_MAX / 2 &&
        missed > 0)
        hpu_input_note(&follower->input, "overwritten", missed, HPU_NONE,
                       "IOps before %s were overwritten before they could be read", path);
    follower->last = trial->last;
}

/* The text is the file's id, and the time of change of the newest that has been fed. */
static int announce(struct follower *follower, const struct version *version, struct hpu_error *err)
{
    struct hpu_mark cursor = follower->cursor;
    char text[HPU_CURSOR_TEXT_SIZE];

    if (cursor.kind != HPU_MARK_CURSOR)
        return 0;
    sprintf(text, "%" PRIu64 " %" PRIu64, id_of(&version->status), follower->newest_ns);
    cursor.text = hpu_text_of(text);
    return hpu_input_mark(&follower->input, cursor, err);
}

static int offer(struct follower *follower, struct version *version, const struct hpu_buf *copy,
                 struct hpu_error *err)
{
    struct trial trial = {.sink = {try_begin, try_records, try_mark}};
    struct hpu_feed rehearsal = {.sink = &trial.sink, .format = follower->feed->format};

    if (!ends_with_bracket(copy) && !has_settled(version)) {
        version->state = SETTLING;
        return 0;
    }
    version->state = DONE;
    if (read_version(&rehearsal, version->path, copy, err) < 0) {
        hpu_input_note(&follower->input, "skipped-file", 1, HPU_NONE, "passed over %s",
                       err->message);
        return 0;
    }
    if (trial.cut) {
        version->state = UNFINISHED;
        return 0;
    }
    check_sequence(follower, version->path, &trial);
    if (announce(follower, version, err) < 0)
        return -1;

    /* A simulator writes an IOp's file as it finishes the IOp. */
    struct hpu_feed dated = *follower->feed;
    if (trial.clocked)
        dated.tie = (struct hpu_tie){.time = trial.last.time,
                                     .wall_ns = changed_ns(&version->status),
                                     .error_ns = HPU_SECOND};
    return read_version(&dated, version->path, copy, err);
}

static int examine(struct follower *follower, struct version *version, struct hpu_error *err)
{
    struct hpu_buf copy = {0};
    struct stat after;
    int result = 0;

    if ((size_t)version->status.st_size > COPY_LIMIT ||
        hpu_file_read(version->path, COPY_LIMIT, &copy, err) < 0)
        copy.size = 0;
    if (stat(version->path, &after) == 0 && is_same(&after, &version->status))
        result = offer(follower, version, &copy, err);
    hpu_buf_fini(&copy);
    return result;
}

/* As far as it can go without passing a file that is still to be fed. */
static int move_cursor(struct follower *follower, struct hpu_error *err)
{
    uint64_t done_ns = follower->newest_ns;

    for (const struct version *version = follower->versions;
         version < follower->versions + follower->count; version++)
        if (is_due(version))
            done_ns = HPU_MIN(done_ns, changed_ns(&version->status) - 1);
    if (follower->cursor.kind != HPU_MARK_CURSOR || done_ns <= follower->cursor.count)
        return 0;
    follower->cursor.count = done_ns;
    if (done_ns < follower->newest_ns)
        return 0; /* Only the text of the last one tells which of the newer files were fed. */
    return hpu_input_mark(&follower->input, follower->cursor, err);
}

/* If the last feed ended in one of these files, returns its index and arranges to send its rest.
 * Those before it have been fed, unless they are newer; such ones are left for the next scan. */
static size_t find_cut_file(struct follower *follower, const struct hpu_listing *due)
{
    const struct cut cut = follower->cut;
    size_t at = 0;

    follower->cut = (struct cut){0};
    while (at < due->count && id_of(&due->entries[at].status) != cut.file)
        at++;
    if (at == due->count)
        return 0;
    for (size_t i = 0; i < at; i++)
        if (changed_ns(&due->entries[i].status) <= cut.newest_ns)
            version_of(follower, &due->entries[i])->state = DONE;
    version_of(follower, &due->entries[at])->seen_ns -= SETTLE_NS;
    follower->newest_ns = cut.newest_ns;
    follower->delivery->skip = cut.records;
    return at;
}

static int scan(struct follower *follower, struct hpu_error *err)
{
    struct hpu_listing all = {0}, due = {0};
    int result = 0;

    /* The directory may be removed and made again between runs. */
    hpu_listing_read(&all, follower->input.path, err);
    for (size_t i = 0; i < follower->count; i++)
        follower->versions[i].listed = false;
    for (size_t i = 0; i < all.count; i++) {
        struct version *version = version_of(follower, &all.entries[i]);

        if (changed_ns(&version->status) < follower->fed_before_ns)
            version->state = DONE;
        version->listed = version->status.st_size > 0;
        if (is_due(version))
            hpu_listing_add(&due, version->path, &version->status);
    }
    follower->fed_before_ns = 0;
    hpu_listing_sort(&due);
    for (size_t i = find_cut_file(follower, &due); result == 0 && i < due.count; i++) {
        struct version *version = version_of(follower, &due.entries[i]);

        result = examine(follower, version, err);
        follower->delivery->skip = 0;
        if (version->state == SETTLING)
            break; /* The others wait, so that the cursor can say which have been fed. */
        if (version->state == DONE)
            follower->newest_ns = HPU_MAX(follower->newest_ns, changed_ns(&version->status));
        if (result == 0)
            result = move_cursor(follower, err);
    }
    hpu_listing_fini(&all);
    hpu_listing_fini(&due);
    return result < 0 ? -1 : hpu_input_send_notes(&follower->input, err);
}

static void wait_for_change(int alarm)
{
    char events[4096];

    poll(&(struct pollfd){.fd = alarm, .events = POLLIN}, 1, RESCAN_MS);
    while (read(alarm, events, sizeof events) > 0)
        continue;
}

static void forget_versions(struct follower *follower)
{
    for (size_t i = 0; i < follower->count; i++) {
        const struct version *version = &follower->versions[i];

        if (version->state == SETTLING || version->state == UNFINISHED)
            hpu_input_note(&follower->input, "unfinished", 1, HPU_NONE,
                           "%s was not finished when following stopped", version->path);
        hpu_free(version->path);
    }
    hpu_free(follower->versions);
}

static int read_cursor(struct follower *follower, struct hpu_error *err)
{
    struct hpu_delivery *delivery = follower->delivery;
    const msgpack_object *opened;
    uint64_t source = 0, cursor = HPU_NONE;
    char text[HPU_CURSOR_TEXT_SIZE] = "", *rest;

    if (hpu_delivery_opened(delivery, &opened, err) < 0 ||
        hpu_get_uint(opened, "source", &source, err) < 0 ||
        hpu_get_uint(opened, "cursor", &cursor, err) < 0 ||
        hpu_get_uint(opened, "past_cursor", &follower->cut.records, err) < 0 ||
        hpu_get_string(opened, "cursor_text", text, sizeof text, err) < 0)
        return -1;
    if (cursor != HPU_NONE)
        follower->cursor = (struct hpu_mark){.kind = HPU_MARK_CURSOR, .id = delivery->source};
    if (source != delivery->source)
        return 0;
    follower->cursor.count = cursor;
    follower->fed_before_ns = cursor + 1;
    follower->cut.file = strtoull(text, &rest, 10);
    follower->cut.newest_ns = strtoull(rest, NULL, 10);
    delivery->has_records = *text; /* The daemon has then left the break to us. */
    return 0;
}

static uint64_t source_of(const char *directory)
{
    char *real = realpath(directory, NULL);
    const char *path = real ? real : directory;
    const uint64_t source = XXH3_64bits(path, strlen(path));

    hpu_free(real);
    return source;
}

int hpu_follow(const struct hpu_feed *feed, struct hpu_delivery *delivery, const char *directory,
               struct hpu_error *err)
{
    struct follower follower = {
        .feed = feed, .delivery = delivery, .input = {.feed = feed, .path = directory}};
    struct hpu_listing listing = {0};
    int result = hpu_listing_read(&listing, directory, err);

    hpu_listing_fini(&listing);
    delivery->source = source_of(directory);
    if (result < 0 ||
        hpu_input_begin(&follower.input, (struct hpu_target){.type = HPU_RECORD_EVENT}, err) < 0 ||
        read_cursor(&follower, err) < 0)
        return -1;

    int alarm = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    do {
        inotify_add_watch(alarm, directory, IN_CLOSE_WRITE | IN_MOVED_TO);
        result = scan(&follower, err);
        if (result == 0 && !hpu_stop_requested())
            wait_for_change(alarm);
    } while (result == 0 && !hpu_stop_requested());
    if (result == 0)
        result = scan(&follower, err);
    if (alarm >= 0)
        close(alarm);
    forget_versions(&follower);
    return result < 0 ? -1 : hpu_input_send_notes(&follower.input, err);
}

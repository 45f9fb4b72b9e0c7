#include "clients/common/bytes/source.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Large enough to hide the system call, small enough to be decoded from the second-level cache. */
#define READ_BYTES (128 * HPU_KIB)
#define SILENCE_MS 100
#define CACHE_LINE 64

static int call(struct hpu_hook hook, struct hpu_error *err)
{
    return hook.call ? hook.call(hook.context, err) : 0;
}

static bool is_ready(const struct hpu_origin *origin, int timeout_ms)
{
    struct pollfd watch = {.fd = origin->fd, .events = POLLIN};

    return origin->seekable || origin->fd < 0 || poll(&watch, 1, timeout_ms) > 0;
}

static int await_bytes(struct hpu_origin *origin, struct hpu_error *err)
{
    if (!is_ready(origin, 1) && call(origin->on_pause, err) < 0)
        return -1;
    do {
        if (call(origin->on_read, err) < 0)
            return -1;
    } while (!is_ready(origin, SILENCE_MS));
    return 0;
}

static ssize_t read_origin(struct hpu_source *source, uint8_t *out, size_t room,
                           struct hpu_error *err)
{
    struct hpu_origin *origin = source->origin;
    ssize_t got;

    room = HPU_MIN(room, origin->step);
    do {
        if (await_bytes(origin, err) < 0)
            return -1;
        if (origin->fd >= 0)
            got = read(origin->fd, out, room);
        else if ((got = (ssize_t)HPU_MIN(room, origin->size - origin->position)) > 0)
            memcpy(out, origin->memory + origin->position, (size_t)got);
    } while (got < 0 && (errno == EINTR || errno == EAGAIN));
    if (got < 0)
        return hpu_fail_errno(err, "byte %ju", (uintmax_t)origin->position);
    origin->position += (uint64_t)got;
    return got;
}

static void release_origin(void *state)
{
    struct hpu_origin *origin = state;

    if (origin->fd >= 0)
        close(origin->fd);
    hpu_free(origin);
}

void hpu_source_push(struct hpu_source **source, const struct hpu_layer *layer, void *state)
{
    static const uint8_t nothing[HPU_SOURCE_PADDING];
    struct hpu_source *top = hpu_alloc(1, sizeof *top), *below = *source;

    *top = (struct hpu_source){.data = nothing, .below = below, .layer = layer, .state = state};
    top->origin = below ? below->origin : state;
    *source = top;
}

static struct hpu_source *source_of(struct hpu_origin origin)
{
    static const struct hpu_layer bottom = {
        .name = "file", .produce = read_origin, .release = release_origin};
    struct hpu_origin *copy = hpu_alloc(1, sizeof *copy);
    struct hpu_source *source = NULL;

    *copy = origin;
    hpu_source_push(&source, &bottom, copy);
    return source;
}

struct hpu_source *hpu_source_open(const char *path, struct hpu_error *err)
{
    int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (fd < 0) {
        hpu_error_set_errno(err, "%s", path);
        return NULL;
    }
    bool regular = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    return source_of((struct hpu_origin){.fd = fd,
                                         .step = READ_BYTES,
                                         .seekable = regular,
                                         .size = regular ? (uint64_t)status.st_size : HPU_NONE});
}

struct hpu_source *hpu_source_of_memory(const void *bytes, size_t size, size_t step)
{
    return source_of((struct hpu_origin){
        .fd = -1, .memory = bytes, .step = step, .seekable = true, .size = size});
}

void hpu_source_close(struct hpu_source *source)
{
    while (source) {
        struct hpu_source *below = source->below;

        if (source->layer->release)
            source->layer->release(source->state);
        hpu_free(source->buffer);
        hpu_free(source);
        source = below;
    }
}

/* Moves what is left to the front of the buffer, so that it ends on a cache line. On AMD's Zen 3,
 * the kernel copies a file five times more slowly to the first bytes after the start of a page,
 * which is where malloc puts a large buffer. Returns where the next bytes go. */
static uint8_t *make_room(struct hpu_source *source)
{
    size_t start = source->size ? (size_t)(source->data - source->buffer) : CACHE_LINE;

    source->buffer = hpu_grow(source->buffer, &source->capacity,
                              CACHE_LINE + source->size + READ_BYTES + HPU_SOURCE_PADDING, 1);
    if (start >= CACHE_LINE) {
        const uint8_t *left = source->buffer + start;

        start = -(uintptr_t)(source->buffer + source->size) % CACHE_LINE;
        memmove(source->buffer + start, left, source->size);
    }
    source->data = source->buffer + start;
    return source->buffer + start + source->size;
}

static int read_more(struct hpu_source *source, struct hpu_error *err)
{
    if (source->layer->extend)
        return source->layer->extend(source, err);

    uint8_t *room = make_room(source);
    const ssize_t got = source->layer->produce(source, room, READ_BYTES, err);

    source->size += (size_t)HPU_MAX(got, 0);
    source->ended = got == 0;
    memset(room + HPU_MAX(got, 0), 0, HPU_SOURCE_PADDING);
    return got < 0 ? -1 : 0;
}

int hpu_source_fill(struct hpu_source *source, size_t wanted, struct hpu_error *err)
{
    while (source->size < wanted && !source->ended)
        if (read_more(source, err) < 0)
            return -1;
    return 0;
}

static bool has_more_at_hand(const struct hpu_source *source)
{
    for (const struct hpu_source *below = source->below; below; below = below->below)
        if (below->size > 0)
            return true;
    return is_ready(source->origin, SILENCE_MS);
}

int hpu_source_peek(struct hpu_source *source, size_t wanted, struct hpu_error *err)
{
    while (source->size < wanted && !source->ended && (!source->size || has_more_at_hand(source)))
        if (read_more(source, err) < 0)
            return -1;
    return 0;
}

ssize_t hpu_source_read(struct hpu_source *source, uint8_t *out, size_t room, struct hpu_error *err)
{
    const size_t held = HPU_MIN(room, source->size);

    if (held > 0 || source->ended) {
        memcpy(out, source->data, held);
        hpu_source_consume(source, held);
        return (ssize_t)held;
    }

    const ssize_t got = source->layer->produce(source, out, room, err);
    source->offset += (uint64_t)HPU_MAX(got, 0);
    source->ended = got == 0;
    return got;
}

int hpu_source_skip(struct hpu_source *source, uint64_t count, struct hpu_error *err)
{
    while (count > source->size && !source->ended) {
        count -= source->size;
        hpu_source_consume(source, source->size);
        if (read_more(source, err) < 0)
            return -1;
    }
    hpu_source_consume(source, HPU_MIN(count, source->size));
    return 0;
}

void hpu_source_damaged(struct hpu_source *source, const char *code, const char *format, ...)
{
    va_list arguments;

    source->damage_code = code;
    va_start(arguments, format);
    vsnprintf(source->damage, sizeof source->damage, format, arguments);
    va_end(arguments);
}

/* A ring of bytes between two threads. Each copies outside the lock, in the part of the ring that
 * the counters give it. The filler sleeps until half of the ring is free, so it wakes seldom. */
#include "clients/feed/profiles/ahead.h"

#include <pthread.h>

#define RING_BYTES (2 * HPU_MIB)

struct ahead {
    struct hpu_source *source;
    pthread_t filler;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t filled, taken;
    bool ended, abandoned;
    int result; /* With `error`, the filler's until `ended`. */
    struct hpu_error error;
    uint8_t ring[RING_BYTES];
};

/* Publishes `added` bytes, and returns how many more fit in one piece; 0 if nobody wants them. */
static size_t await_room(struct ahead *ahead, size_t added)
{
    pthread_mutex_lock(&ahead->lock);
    ahead->filled += added;
    pthread_cond_signal(&ahead->changed);
    if (ahead->filled - ahead->taken == RING_BYTES)
        while (!ahead->abandoned && ahead->filled - ahead->taken > RING_BYTES / 2)
            pthread_cond_wait(&ahead->changed, &ahead->lock);

    size_t used = HPU_MAX(ahead->filled - ahead->taken, ahead->filled % RING_BYTES);
    size_t room = ahead->abandoned ? 0 : RING_BYTES - used;

    pthread_mutex_unlock(&ahead->lock);
    return room;
}

static void raise_flag(struct ahead *ahead, bool *flag)
{
    pthread_mutex_lock(&ahead->lock);
    *flag = true;
    pthread_cond_signal(&ahead->changed);
    pthread_mutex_unlock(&ahead->lock);
}

static void *fill(void *context)
{
    struct ahead *ahead = context;
    struct hpu_source *source = ahead->source;

    for (size_t size = 0, room; (room = await_room(ahead, size)) > 0;) {
        if ((ahead->result = hpu_source_fill(source, 1, &ahead->error)) < 0 || source->size == 0)
            break;
        size = HPU_MIN(room, source->size);
        memcpy(ahead->ring + ahead->filled % RING_BYTES, source->data, size);
        hpu_source_consume(source, size);
    }
    raise_flag(ahead, &ahead->ended);
    return NULL;
}

static ssize_t produce(struct hpu_source *view, uint8_t *out, size_t room, struct hpu_error *err)
{
    struct ahead *ahead = view->state;
    size_t at = ahead->taken % RING_BYTES;

    pthread_mutex_lock(&ahead->lock);
    while (ahead->filled == ahead->taken && !ahead->ended)
        pthread_cond_wait(&ahead->changed, &ahead->lock);

    size_t size = HPU_MIN(ahead->filled - ahead->taken, HPU_MIN(room, RING_BYTES - at));
    pthread_mutex_unlock(&ahead->lock);
    if (size == 0 && ahead->result < 0) {
        *err = ahead->error;
        return -1;
    }
    memcpy(out, ahead->ring + at, size);

    pthread_mutex_lock(&ahead->lock);
    ahead->taken += size;
    if (ahead->filled - ahead->taken <= RING_BYTES / 2)
        pthread_cond_signal(&ahead->changed);
    pthread_mutex_unlock(&ahead->lock);
    return (ssize_t)size;
}

static void release(void *state)
{
    struct ahead *ahead = state;

    pthread_mutex_destroy(&ahead->lock);
    pthread_cond_destroy(&ahead->changed);
    free(ahead);
}

struct hpu_source *hpu_ahead_begin(struct hpu_source *source)
{
    static const struct hpu_layer layer = {"ahead", produce, release};
    const struct hpu_origin *origin = source->origin;
    struct hpu_source *view = source;

    if (origin->fd < 0 || !origin->seekable || origin->size < HPU_AHEAD_LEAST_BYTES)
        return source;

    struct ahead *ahead = hpu_alloc(1, sizeof *ahead);
    ahead->source = source;
    pthread_mutex_init(&ahead->lock, NULL);
    pthread_cond_init(&ahead->changed, NULL);
    hpu_source_push(&view, &layer, ahead);
    view->below = NULL; /* It is only borrowed. */
    view->offset = source->offset;
    if (pthread_create(&ahead->filler, NULL, fill, ahead) == 0)
        return view;
    hpu_source_close(view);
    return source;
}

void hpu_ahead_end(struct hpu_source *view, const struct hpu_source *source)
{
    if (view == source)
        return;

    struct ahead *ahead = view->state;
    raise_flag(ahead, &ahead->abandoned);
    pthread_join(ahead->filler, NULL);
    hpu_source_close(view);
}

/* A ring of blocks between two threads. The reader's window is the block itself: only what is left
 * of the last window is copied, to just before the next block's bytes. The filler sleeps until half
 * of the ring is free, so it wakes seldom. */
#include "clients/feed/json/ahead.h"

#include <pthread.h>

#define BLOCKS 12
#define BLOCK_BYTES (128 * HPU_KIB)
#define LEAD_BYTES (4 * HPU_KIB)

struct block {
    size_t size;
    uint8_t room[LEAD_BYTES + BLOCK_BYTES + HPU_SOURCE_PADDING];
};

struct ahead {
    struct hpu_source *source;
    pthread_t filler;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t filled, taken; /* Blocks. The reader still uses the last that it took. */
    bool ended, abandoned;
    int result; /* With `error`, the filler's until `ended`. */
    struct hpu_error error;
    struct hpu_buf joined; /* Holds the window instead, when more than LEAD_BYTES were left. */
    bool in_joined;
    struct block ring[BLOCKS];
};

/* Publishes `added` blocks, and returns the next to fill; NULL if nobody wants it. */
static struct block *await_room(struct ahead *ahead, size_t added)
{
    pthread_mutex_lock(&ahead->lock);
    ahead->filled += added;
    pthread_cond_signal(&ahead->changed);
    if (ahead->filled - ahead->taken == BLOCKS - 1)
        while (!ahead->abandoned && ahead->filled - ahead->taken > BLOCKS / 2)
            pthread_cond_wait(&ahead->changed, &ahead->lock);

    struct block *block = ahead->abandoned ? NULL : &ahead->ring[ahead->filled % BLOCKS];
    pthread_mutex_unlock(&ahead->lock);
    return block;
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

    for (struct block *block = await_room(ahead, 0); block; block = await_room(ahead, 1)) {
        uint8_t *bytes = block->room + LEAD_BYTES;
        const ssize_t got = hpu_source_read(ahead->source, bytes, BLOCK_BYTES, &ahead->error);

        if (got <= 0) {
            ahead->result = (int)got;
            break;
        }
        block->size = (size_t)got;
        memset(bytes + got, 0, HPU_SOURCE_PADDING);
    }
    raise_flag(ahead, &ahead->ended);
    return NULL;
}

static void add_to_window(struct ahead *ahead, struct hpu_source *view, struct block *block)
{
    struct hpu_buf *joined = &ahead->joined;
    uint8_t *bytes = block->room + LEAD_BYTES;

    if (view->size <= LEAD_BYTES) {
        view->data = memcpy(bytes - view->size, view->data, view->size);
    } else {
        if (ahead->in_joined) {
            hpu_buf_consume(joined, (size_t)(view->data - joined->data));
        } else {
            joined->size = 0;
            hpu_buf_append(joined, view->data, view->size);
        }
        hpu_buf_append(joined, bytes, block->size + HPU_SOURCE_PADDING);
        joined->size -= HPU_SOURCE_PADDING;
        view->data = joined->data;
    }
    ahead->in_joined = view->size > LEAD_BYTES;
    view->size += block->size;
}

static int extend(struct hpu_source *view, struct hpu_error *err)
{
    struct ahead *ahead = view->state;

    pthread_mutex_lock(&ahead->lock);
    while (ahead->filled == ahead->taken && !ahead->ended)
        pthread_cond_wait(&ahead->changed, &ahead->lock);

    const bool has_block = ahead->filled > ahead->taken;
    pthread_mutex_unlock(&ahead->lock);
    if (!has_block) {
        view->ended = ahead->result == 0;
        if (!view->ended)
            *err = ahead->error;
        return ahead->result;
    }
    add_to_window(ahead, view, &ahead->ring[ahead->taken % BLOCKS]);

    pthread_mutex_lock(&ahead->lock);
    if (ahead->filled - ++ahead->taken <= BLOCKS / 2)
        pthread_cond_signal(&ahead->changed);
    pthread_mutex_unlock(&ahead->lock);
    return 0;
}

static void release(void *state)
{
    struct ahead *ahead = state;

    pthread_mutex_destroy(&ahead->lock);
    pthread_cond_destroy(&ahead->changed);
    hpu_buf_fini(&ahead->joined);
    hpu_free(ahead);
}

struct hpu_source *hpu_ahead_begin(struct hpu_source *source)
{
    static const struct hpu_layer layer = {"ahead", NULL, release, extend};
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

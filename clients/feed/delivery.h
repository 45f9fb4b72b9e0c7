/* The sink that leads to the daemon. It names streams, keeps one open from input to input with a
 * break between them, holds records to --rate, and prints notes. */
#pragma once

#include "clients/common/pace.h"
#include "clients/feed/sink.h"
#include "clients/lib/writer.h"
#include "proto/message.h"

struct hpu_delivery {
    struct hpu_sink sink;

    /* Settings. The texts are borrowed. */
    const char *socket;
    const char *stream;       /* --stream, or NULL; */
    const char *default_name; /* then this, for an input that does not name itself. */
    struct hpu_params params; /* These override the input's own. */
    struct hpu_pace pace;
    bool quiet;
    uint64_t source; /* The id of its cursors, or 0. With one, a signal hurries an input's rest. */
    uint64_t skip;   /* The stream has this many records of the next input, and their marks. */
    /* If set, adjusts each writer before it is opened. */
    void (*configure)(struct hputrace *writer);

    struct hputrace *writer; /* NULL while no stream is open. */
    char *name;
    struct hpu_buf opened_bytes;
    struct hpu_message opened;
    enum hpu_record_type type;
    bool has_records, needs_break;
    bool failed;         /* The daemon has failed us, so further inputs are pointless. */
    uint64_t latest_end; /* Of the spans so far. */
};

/* Sets the sink's functions and zeroes the rest. */
void hpu_delivery_init(struct hpu_delivery *delivery);

/* The daemon's `opened` message, which says where the open stream ends. It is borrowed until the
 * stream is closed. Returns 1, or 0 if the daemon has yet to answer. */
int hpu_delivery_opened(struct hpu_delivery *delivery, const msgpack_object **opened,
                        struct hpu_error *err);

/* Ends the open stream, if any, and waits until the daemon has acknowledged all of it. */
int hpu_delivery_close(struct hpu_delivery *delivery, struct hpu_error *err);

/* A stream's name for a path: "runs/ADD     .json.zst" gives "ADD". The caller frees it. */
char *hpu_stream_name_of(const char *path);

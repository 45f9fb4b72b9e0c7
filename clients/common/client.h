/* A blocking connection that asks the daemon questions. */
#pragma once

#include "proto/chunk.h"
#include "proto/message.h"
#include "proto/request.h"

struct hpu_client {
    int fd; /* -1 when closed. */
    char *path;
    bool greeted;
    uint64_t check_ns;    /* The longest that one read waits. */
    uint64_t patience_ns; /* For a daemon that shows no life; 0 if one such read is the end. */
    struct hpu_buf input;
    size_t consumed; /* Of `input`. */
    struct hpu_message message;
    struct hpu_chunk chunk; /* Of the table in hand. */
};

/* What precedes a table's rows. An answer's first table is its main one; more may follow. */
struct hpu_heading {
    char name[HPU_COLUMN_NAME_SIZE]; /* The command's for the main table, else the section's. */
    char title[256];                 /* May be empty, like the next two. */
    char stream[256];
    char record[16];
    double freq_mhz; /* 0 if the stream has no clock. */
    struct hpu_column columns[HPU_COLUMN_LIMIT];
    size_t column_count;
};

/* Any of these may be NULL. Arguments are borrowed for the call. A failure ends the answer and
 * closes the connection. */
struct hpu_receiver {
    int (*heading)(void *context, const struct hpu_heading *heading, struct hpu_error *err);
    /* The rows come to the first of these two that is set. */
    int (*chunk)(void *context, const struct hpu_chunk *chunk, struct hpu_error *err);
    int (*row)(void *context, const struct hpu_value *cells, struct hpu_error *err);
    int (*total)(void *context, const struct hpu_total *total, struct hpu_error *err);
    int (*warning)(void *context, const struct hpu_warning *warning, struct hpu_error *err);
    int (*data)(void *context, const void *bytes, size_t size, struct hpu_error *err);
};

/* Gives the rows to whichever callback takes them. */
int hpu_receive_chunk(const struct hpu_receiver *receiver, void *context,
                      const struct hpu_chunk *chunk, struct hpu_error *err);

/* A NULL path means the default socket. With a `timeout_ns` above 0, any longer silence fails.
 * With 0 an answer may take any time, but a daemon that shows no life is waited for aloud, and only
 * for $HPUTRACE_TIMEOUT. */
int hpu_client_open(struct hpu_client *client, const char *socket_path, uint64_t timeout_ns,
                    struct hpu_error *err);
void hpu_client_close(struct hpu_client *client);

/* Passes on the answer as it arrives. After the daemon's own refusal the connection stays open. */
int hpu_client_query(struct hpu_client *client, const struct hpu_request *request,
                     const struct hpu_receiver *receiver, void *context, struct hpu_error *err);

/* The same, at the caller's pace: ask, and then step while that returns 1. A step takes one
 * message, and a chunk that it passes on holds until the next. To stop early, close the client. */
int hpu_client_ask(struct hpu_client *client, const struct hpu_request *request,
                   struct hpu_error *err);
int hpu_client_step(struct hpu_client *client, const struct hpu_receiver *receiver, void *context,
                    struct hpu_error *err);

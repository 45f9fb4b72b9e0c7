/* A query. Each field has a row in request.c, which gives its key in the message and its option. */
#pragma once

#include "proto/params.h"

#define HPU_LIST_LIMIT 256

struct hpu_list {
    const char *items[HPU_LIST_LIMIT];
    size_t count;
};

/* Not set: NULL for text, HPU_NONE for integers, 0 for the rest. */
struct hpu_request {
    const char *command;
    struct hpu_list streams; /* None: the one last written. */
    struct hpu_params params;

    /* Filters, which change totals and shares. Both ends of a range are included. */
    uint64_t iop;
    uint64_t since_wall_ns, until_wall_ns;
    uint64_t since_time, until_time; /* On the stream's own clock. */
    uint64_t until_record;           /* Only so many of the stream's first records. */
    /* If it is `loaded` and has no time of day, these ages stand in for the ends in `*_wall_ns`,
     * and count back from its last record. */
    uint64_t since_age_ns, until_age_ns;
    uint64_t batch_size;
    struct hpu_list names, types, categories, tracks, excluded_categories;
    struct hpu_list name_patterns;
    uint64_t rank, device;
    uint64_t warmup;
    const char *step;
    struct hpu_list communication; /* Patterns for the names of tasks. */

    const char *by; /* Keys to group by, joined by commas. */
    const char *stage;
    const char *app;    /* throughput: the stream of the application's spans. */
    bool loaded;        /* The stream is from a file, so when it arrived says nothing. */
    bool retime;        /* Give what ran under an earlier clock in cycles of the present one. */
    uint64_t nth_clock; /* Lifetime latencies of just this one of the stream's clocks. */
    bool details;
    bool distribution; /* Add a column that draws it. */
    bool brief;        /* Leave out what is kept only for scripts. */

    /* These only order and hide rows and columns. */
    const char *section; /* The table that the rest of these apply to; NULL for the main one. */
    const char *sort;
    bool reverse;
    uint64_t limit;
    uint64_t min_avg_ns, min_avg_cycles;
    double min_avg_bare; /* In the table's own unit, for when no clock converts those. */
    const char *columns; /* Names, joined by commas. */

    bool chunks; /* Rows travel as in chunk.h. */

    double fail_above; /* compare: a fraction of 1. */
    bool gate;         /* compare: whether `fail_above` is set, since 0 is a valid bound. */
    bool strict, allow_unjudged;
    uint64_t min_change_ns, min_change_cycles;
    uint64_t split_wall_ns, split_time, split_age_ns; /* A moment, given like a range's ends. */
    const char *on, *pair;

    const char *fingerprint, *label; /* names: one to give, */
    struct hpu_list shapes, remove;  /* programs to add, and names to forget. */

    const char *board; /* explain: the streams are a cluster's, and it is about this one. */
    uint64_t link_delay, start_skew; /* Cycles. */

    char *storage; /* Owned; holds the texts of an unpacked request. */
};

enum hpu_key_type {
    HPU_TEXT_KEY,
    HPU_LIST_KEY,
    HPU_COUNT_KEY,
    HPU_POSITIVE_KEY, /* An integer that is not set while it is 0. */
    HPU_REAL_KEY,
    HPU_FLAG_KEY,
    HPU_PBS_MODE_KEY, /* It travels as its name. */
};

struct hpu_key {
    const char *name; /* NULL ends the table. */
    enum hpu_key_type type;
    size_t offset;      /* Of its field. */
    const char *option; /* NULL if none sets it. Of several rows for one, the first describes it. */
    const char *argument, *help;
};

extern const struct hpu_key hpu_keys[];

/* What reads an option's value into a field of the key's type. */
hpu_parser *hpu_key_parser(const struct hpu_key *key);

bool hpu_request_sets(const struct hpu_request *request, const struct hpu_key *key);

void hpu_request_init(struct hpu_request *request, const char *command);
void hpu_request_fini(struct hpu_request *request);

/* Appends the whole query message. */
void hpu_request_pack(struct hpu_buf *buf, const struct hpu_request *request);

/* `message_size` bounds its texts. The caller finishes `request` even on failure. */
int hpu_request_unpack(const msgpack_object *map, size_t message_size, struct hpu_request *request,
                       struct hpu_error *err);

/* Whether it selects a part of the stream's history. */
bool hpu_request_has_range(const struct hpu_request *request);

static inline bool hpu_request_splits(const struct hpu_request *request)
{
    return (request->split_wall_ns & request->split_time) != HPU_NONE;
}

/* Adds the borrowed text to a struct hpu_list. */
hpu_parser hpu_parse_list;

/* What every export is made of: the streams that were asked for, and jobs that each turn the
 * daemon's listings of them into one file. Jobs may run side by side. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "clients/common/outfile.h"
#include "clients/query/cli/session.h"

struct hpu_export_stream {
    char *name; /* Owned. */
    bool hpu;   /* It holds HPU events, not spans. */
    enum hpu_column_type time_type;
    double freq_mhz; /* 0 if it has no clock. */
    uint64_t events, instructions, batches, iops, ranks;
    /* These keep the listings of a stream that still grows in step. */
    uint64_t until_wall_ns, until_record;
};

struct hpu_export_source {
    const struct hpu_session *session;
    struct hpu_export_stream *streams;
    size_t stream_count;

    pthread_mutex_t lock;
    struct hpu_result said; /* Only its warnings are used, each once. Under `lock`. */
};

struct hpu_export {
    struct hpu_export_source *source;
    const char *table; /* Which listing, for a format that holds only one. May be NULL. */
    struct hpu_outfile file;
    struct hpu_client client; /* Opened by the first question. */
    _Atomic uint64_t rows;    /* Received so far. */
};

/* Appends to the job's file, and leaves committing it to the caller. */
typedef int hpu_export_writer(struct hpu_export *job, struct hpu_error *err);

/* The caller closes the source even on failure. */
int hpu_export_source_open(struct hpu_export_source *source, struct hpu_session *session,
                           struct hpu_error *err);
void hpu_export_source_close(struct hpu_export_source *source);

/* These keep a warning for the end, unless it has been given already. `stream` is NULL if it is
 * about all of them. */
void hpu_export_note(struct hpu_export_source *source, const struct hpu_export_stream *stream,
                     const struct hpu_warning *given);
HPU_PRINTF(4, 5)
void hpu_export_warn(struct hpu_export_source *source, const struct hpu_export_stream *stream,
                     const char *code, const char *format, ...);
void hpu_export_log_warnings(const struct hpu_export_source *source);

void hpu_export_init(struct hpu_export *job, struct hpu_export_source *source);
void hpu_export_fini(struct hpu_export *job);

/* A question about one stream, with the filters of the command line. */
void hpu_export_request(const struct hpu_export *job, const struct hpu_export_stream *stream,
                        const char *command, struct hpu_request *request);
/* Opens the job's connection, unless it is open. */
int hpu_export_connect(struct hpu_export *job, struct hpu_error *err);
/* As hpu_client_query and hpu_result_fetch, on the job's connection. The second notes the warnings.
 */
int hpu_export_query(struct hpu_export *job, const struct hpu_request *request,
                     const struct hpu_receiver *receiver, void *context, struct hpu_error *err);
int hpu_export_fetch(struct hpu_export *job, const struct hpu_request *request,
                     struct hpu_result *result, struct hpu_error *err);

/* Both ends of the range are included. HPU_NONE is no bound. */
struct hpu_export_bounds {
    uint64_t iop, since_time, until_time;
};

#define HPU_EXPORT_UNBOUNDED \
    ((struct hpu_export_bounds){.iop = HPU_NONE, .since_time = HPU_NONE, .until_time = HPU_NONE})

struct hpu_export_listing {
    const char *command;
    const char *const *columns; /* Ends with NULL. If it is NULL itself, all of them come. */
    bool details;
    struct hpu_receiver receiver;           /* Of the main table; warnings go to the source. */
    const struct hpu_export_bounds *bounds; /* In place of the command line's range. May be NULL. */
};

/* Drains the job's file as it goes. */
int hpu_export_list(struct hpu_export *job, const struct hpu_export_stream *stream,
                    const struct hpu_export_listing *listing, void *context, struct hpu_error *err);

struct hpu_export_reading {
    struct hpu_export *job;
    const struct hpu_export_stream *stream;
    const struct hpu_export_listing *listing;
    void *context;
    size_t tables;
};

/* The same in steps, as hpu_client_ask and hpu_client_step. */
int hpu_export_start(struct hpu_export_reading *reading, struct hpu_export *job,
                     const struct hpu_export_stream *stream,
                     const struct hpu_export_listing *listing, void *context,
                     struct hpu_error *err);
int hpu_export_step(struct hpu_export_reading *reading, struct hpu_error *err);

/* For a format that knows only real time. Without a clock, a cycle is taken for a nanosecond. */
struct hpu_scale hpu_export_scale(struct hpu_export *job, const struct hpu_export_stream *stream,
                                  enum hpu_time_unit unit);

/* Whether a cell of the `role` column says that the span counts as work. */
bool hpu_export_is_work(const struct hpu_value *role);

static inline struct hpu_text hpu_cell_text(const struct hpu_value *cell)
{
    return cell->kind == HPU_TEXT ? cell->text : hpu_text_of("");
}

static inline uint64_t hpu_cell_count(const struct hpu_value *cell)
{
    return cell->kind == HPU_UINT ? cell->uint : 0;
}

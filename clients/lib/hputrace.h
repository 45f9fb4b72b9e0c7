/* libhputrace: sends HPU events, or the times of a program's own work, to hputraced.
 *
 *     struct hputrace *trace = hputrace_new("fpga0");
 *
 *     if (hputrace_open(trace) < 0 || hputrace_events(trace, events, count) < 0 ||
 *         hputrace_close(trace) < 0)
 *         fprintf(stderr, "%s\n", hputrace_error(trace));
 *     hputrace_free(trace);
 *
 * What is sent stays in a bounded buffer until the daemon acknowledges it, so a restart of the
 * daemon leaves no gap and no repeat. A thread of the library's own sends heartbeats and whatever
 * has waited for a moment. Calls return 0, or -1 with the reason in hputrace_error; any thread may
 * make them. In a forked child, calls on the parent's handle do nothing. */
#ifndef HPUTRACE_H
#define HPUTRACE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HPUTRACE_API __attribute__((visibility("default")))

enum hputrace_kind {
    HPUTRACE_REFILL = 1,
    HPUTRACE_ISSUE,
    HPUTRACE_RD_UNLOCK,
    HPUTRACE_RETIRE,
    HPUTRACE_BATCH_START, /* word: the processing element << 16 | the batch's size */
    HPUTRACE_REQ_TIMEOUT, /* word: cycles until the timer fires */
    HPUTRACE_DEL_TIMEOUT,
    HPUTRACE_TIMEOUT
};

enum hputrace_flag {
    HPUTRACE_STALE = 1,   /* A board's Refill: word and sync_id say nothing. */
    HPUTRACE_INNER = 2,   /* A SYNC that does not end its IOp. */
    HPUTRACE_SYNC_V2 = 4, /* A SYNC word in the format that follows tfhe-rs 1.7. */
    HPUTRACE_IPIP = 8     /* The Retire of a PBS that is known to have run in IPIP. */
};

struct hputrace_event {
    uint64_t time; /* Cycles, unwrapped. */
    uint32_t word; /* The instruction. */
    uint8_t kind;
    uint8_t flags;
    uint8_t sync_id;
    uint8_t reserved; /* 0. */
};

enum hputrace_option {
    /* How much may await acknowledgement. Default 16 MiB. */
    HPUTRACE_BUFFER_BYTES = 1,
    /* How long a call waits for a daemon that has gone away before it fails. Default 30000. */
    HPUTRACE_PATIENCE_MS,
    /* If 1, only hputrace_flush and hputrace_close ever wait: hputrace_open needs no daemon, and
     * what does not fit the buffer is dropped and reported to the daemon as lost. */
    HPUTRACE_NEVER_WAIT,
    /* For spans: which process of a distributed job this is, from 0. Default none. */
    HPUTRACE_RANK
};

struct hputrace;

HPUTRACE_API const char *hputrace_version(void);

/* Does no I/O yet. Returns NULL if there is no memory; the other calls then fail harmlessly. */
HPUTRACE_API struct hputrace *hputrace_new(const char *stream);

/* Before hputrace_open. A NULL path means $HPUTRACE_SOCKET, the user's socket, the system's. */
HPUTRACE_API int hputrace_set_socket(struct hputrace *trace, const char *path);
HPUTRACE_API int hputrace_set(struct hputrace *trace, enum hputrace_option option, uint64_t value);

/* Becomes the stream's writer. Fails at once if there is no daemon or the stream has one. */
HPUTRACE_API int hputrace_open(struct hputrace *trace);

/* Sets the stream's parameters from here on. 0 leaves one as it is. */
HPUTRACE_API int hputrace_params(struct hputrace *trace, double freq_mhz, uint64_t threshold,
                                 uint64_t batch_capacity, uint64_t batch_timeout);

/* Waits while the daemon is behind. */
HPUTRACE_API int hputrace_events(struct hputrace *trace, const struct hputrace_event *events,
                                 size_t count);

/* Names the next IOp. */
HPUTRACE_API int hputrace_label(struct hputrace *trace, const char *label);
/* Says that `count` events are missing here. */
HPUTRACE_API int hputrace_loss(struct hputrace *trace, uint64_t count);
/* Says that what follows does not continue what came before, as after a board reset. */
HPUTRACE_API int hputrace_break(struct hputrace *trace);
/* Says that `cycle` ran at `wall_ns` since the Unix epoch, give or take `error_ns`. It dates the
 * events that follow, up to a break or a loss. Call it again every second or so, as clocks drift.
 */
HPUTRACE_API int hputrace_clock(struct hputrace *trace, uint64_t cycle, uint64_t wall_ns,
                                uint64_t error_ns);
/* Adds a warning to every answer about the stream. Those with one `code` add up their counts. */
HPUTRACE_API int hputrace_note(struct hputrace *trace, const char *code, uint64_t count,
                               const char *message);

/* Waits until the daemon has acknowledged everything. Fails if some of it is not on disk. */
HPUTRACE_API int hputrace_flush(struct hputrace *trace);
/* Ends the stream, then does as hputrace_flush. */
HPUTRACE_API int hputrace_close(struct hputrace *trace);

/* Timing a program.
 *
 *     struct hputrace *trace = hputrace_new_spans("train");
 *
 *     hputrace_open(trace);
 *     hputrace_begin(trace, "forward");
 *     ...
 *     hputrace_end(trace);
 *
 * The calls below cannot fail. They do nothing unless the handle is open, and copy any text that
 * they are given. Times are nanoseconds since the Unix epoch; each `_at` call takes one in place of
 * reading the clock. */

#define HPUTRACE_NOW INT64_MIN /* As a time: read the clock after all. */

/* As hputrace_new, for a stream of spans. HPUTRACE_NEVER_WAIT is 1 unless it is set otherwise. */
HPUTRACE_API struct hputrace *hputrace_new_spans(const char *stream);

/* The clock that the other calls read: the time of day at hputrace_new_spans, plus the monotonic
 * time since. */
HPUTRACE_API int64_t hputrace_now(const struct hputrace *trace);

/* Spans nest within a thread: an end closes the thread's latest begin. `type` and `category` may
 * be NULL. */
HPUTRACE_API void hputrace_begin(struct hputrace *trace, const char *name);
HPUTRACE_API void hputrace_end(struct hputrace *trace);
HPUTRACE_API void hputrace_begin_at(struct hputrace *trace, const char *name, const char *type,
                                    const char *category, int64_t time);
HPUTRACE_API void hputrace_end_at(struct hputrace *trace, int64_t time);

/* Names the calling thread's track, which is otherwise "thread 1", "thread 2" and so on. */
HPUTRACE_API void hputrace_name_thread(struct hputrace *trace, const char *name);

/* A handle has one run and one epoch at a time, and each thread has one batch. Epochs and batches
 * are numbered from 1 in each run. One that begins again before it has ended is not counted.
 * `samples` is 0 if it is not known. */
HPUTRACE_API void hputrace_run_begin(struct hputrace *trace);
HPUTRACE_API void hputrace_run_end(struct hputrace *trace);
HPUTRACE_API void hputrace_epoch_begin(struct hputrace *trace);
HPUTRACE_API void hputrace_epoch_end(struct hputrace *trace);
HPUTRACE_API void hputrace_batch_begin(struct hputrace *trace);
HPUTRACE_API void hputrace_batch_end(struct hputrace *trace, uint64_t samples);

HPUTRACE_API void hputrace_run_begin_at(struct hputrace *trace, int64_t time);
HPUTRACE_API void hputrace_run_end_at(struct hputrace *trace, int64_t time);
HPUTRACE_API void hputrace_epoch_begin_at(struct hputrace *trace, int64_t time);
HPUTRACE_API void hputrace_epoch_end_at(struct hputrace *trace, int64_t time);
HPUTRACE_API void hputrace_batch_begin_at(struct hputrace *trace, int64_t time);
HPUTRACE_API void hputrace_batch_end_at(struct hputrace *trace, uint64_t samples, int64_t time);

/* Why the latest failed call failed. */
HPUTRACE_API const char *hputrace_error(const struct hputrace *trace);

/* Without hputrace_close before it, the stream reads as feed-lost. */
HPUTRACE_API void hputrace_free(struct hputrace *trace);

#ifdef __cplusplus
}
#endif

#endif

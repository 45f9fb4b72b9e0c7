/* Helpers for tests of the daemon: a bare connection, a workload, and what the daemon holds. */
#pragma once

#include "clients/lib/hputrace.h"
#include "proto/message.h"
#include "tests/support/answer.h"

/* Connected, and closed when the test ends. */
int peer_connect(void);
/* The same, and past the hello. */
int peer_greeted(void);

/* JSON with ` for ", sent as MessagePack. */
void peer_send(int fd, const char *json);
/* The next message as msgpack-c prints it, {"type"=>"ack", ...}; "" once the daemon hangs up. */
const char *peer_receive(int fd);

/* Runs the mockup flat out into a stream. */
#define MOCKUP(...) start(ARGS("hputrace-mockup", "--rate", "max", __VA_ARGS__))
#define RUN_MOCKUP(...) succeeded(finish(MOCKUP(__VA_ARGS__)))

/* An open writer, freed when the test ends. */
struct hputrace *open_writer(const char *stream);
/* Sends an IOp of one load, in four events. Its span is 500 cycles. */
int send_small_iop(struct hputrace *writer, uint64_t number, const char *label);

/* A cell of `streams` or `status`; "" while there is no such stream. */
const char *stream_cell(const char *command, const char *stream, const char *column);
int64_t stream_count(const char *stream, const char *column);
bool stream_is(const char *stream, const char *state);

/* All that `latency`, `latency --batch-size`, `batches` and `iops` say, warnings included. */
const char *stream_tables(const char *stream);

/* From now on, daemons run on the disk and the clock of tests/faults/disk.c. */
void use_faulty_disk(void);
off_t size_of(const char *path);

/* The paths of all segments, in order, then NULL. */
char **segment_paths(void);
/* A line of /proc/PID/status, such as VmRSS, in KiB. */
int64_t process_status(const struct process *process, const char *field);

/* Runs a program that was copied to scratch as another user. It takes root. */
struct process *as_user(const char *id, const char *const *arguments);

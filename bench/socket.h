/* The ceiling of any ingest: bytes through a bare Unix socket, from one process to another that
 * discards them. */
#pragma once

#include "bench/bench.h"

/* Sends `size` bytes of the file, going round it if need be, in writes of 64 KiB. They are in
 * memory before the clock starts. `buffer_bytes` is the socket's buffer, or 0 for the default. */
struct hpu_bench_cost hpu_bench_bare_socket(const char *path, uint64_t size, int buffer_bytes);

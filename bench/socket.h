/* The ceiling of any ingest: bytes through a bare Unix socket, from one process to another that
 * discards them. */
#pragma once

#include "bench/bench.h"

/* Sends `size` bytes in writes of 64 KiB. Each is the start of the file, so that the sender works
 * from its cache and pays for nothing but the socket. `buffer_bytes` is 0 for the default. */
struct hpu_bench_cost hpu_bench_bare_socket(const char *path, uint64_t size, int buffer_bytes);

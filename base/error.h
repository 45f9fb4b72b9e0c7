/* A function that can fail returns a negative number and fills the caller's hpu_error. Callers add
 * context on the way up, and the last one reports it. */
#pragma once

#include "base/util.h"

/* The names of these travel in the protocol's error message. */
enum hpu_fault {
    HPU_FAULT_FAILED,
    HPU_FAULT_USAGE,
    HPU_FAULT_PROTOCOL,
    HPU_FAULT_NOT_FOUND,
    HPU_FAULT_DENIED,
    HPU_FAULT_BUSY,
    HPU_FAULT_LIMIT,
    HPU_FAULT_NO_CAPTURE,
    HPU_FAULT_NO_DAEMON,
    HPU_FAULT_COUNT,
};

struct hpu_error {
    enum hpu_fault fault;
    char message[1024];
};

HPU_PRINTF(3, 4)
void hpu_error_set(struct hpu_error *err, enum hpu_fault fault, const char *format, ...);
HPU_PRINTF(2, 3) void hpu_error_set_errno(struct hpu_error *err, const char *format, ...);
HPU_PRINTF(2, 3) void hpu_error_prefix(struct hpu_error *err, const char *format, ...);

/* Macros, so that compilers and analysers see the -1. */
#define hpu_fail(err, ...) (hpu_error_set(err, HPU_FAULT_FAILED, __VA_ARGS__), -1)
#define hpu_fail_as(err, fault, ...) (hpu_error_set(err, fault, __VA_ARGS__), -1)
#define hpu_fail_errno(err, ...) (hpu_error_set_errno(err, __VA_ARGS__), -1) /* "...: cause" */
#define hpu_error_wrap(err, ...) (hpu_error_prefix(err, __VA_ARGS__), -1)    /* "...: message" */

const char *hpu_fault_name(enum hpu_fault fault);
enum hpu_fault hpu_fault_named(const char *name);

#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const fault_names[HPU_FAULT_COUNT] = {
    "failed", "usage", "protocol",   "not-found", "denied",
    "busy",   "limit", "no-capture", "no-daemon",
};

HPU_PRINTF(3, 0)
static void compose(struct hpu_error *err, const char *cause, const char *format, va_list arguments)
{
    char text[sizeof err->message];
    int length = vsnprintf(text, sizeof text, format, arguments);

    if (*cause && length >= 0 && (size_t)length < sizeof text)
        snprintf(text + length, sizeof text - (size_t)length, ": %.1000s", cause);
    memcpy(err->message, text, strlen(text) + 1);
}

void hpu_error_set(struct hpu_error *err, enum hpu_fault fault, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    compose(err, "", format, arguments);
    va_end(arguments);
    err->fault = fault;
}

void hpu_error_set_errno(struct hpu_error *err, const char *format, ...)
{
    int number = errno;
    char cause[128];
    va_list arguments;

    va_start(arguments, format);
    compose(err, strerror_r(number, cause, sizeof cause), format, arguments);
    va_end(arguments);
    err->fault = HPU_FAULT_FAILED;
    errno = number;
}

void hpu_error_prefix(struct hpu_error *err, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    compose(err, err->message, format, arguments);
    va_end(arguments);
}

const char *hpu_fault_name(enum hpu_fault fault)
{
    return fault_names[fault];
}

enum hpu_fault hpu_fault_named(const char *name)
{
    for (enum hpu_fault fault = 0; fault < HPU_FAULT_COUNT; fault++)
        if (strcmp(name, fault_names[fault]) == 0)
            return fault;
    return HPU_FAULT_FAILED;
}

/* The one kind of answer: typed columns, rows, totals and warnings. */
#pragma once

#include "proto/pack.h"
#include "proto/unpack.h"

enum hpu_column_type {
    HPU_TYPE_TEXT,
    HPU_TYPE_INTEGER,
    HPU_TYPE_NUMBER,
    HPU_TYPE_SHARE, /* A fraction of 1. */
    HPU_TYPE_BOOLEAN,
    HPU_TYPE_CYCLES,       /* "time" on the wire, like the next, with a unit. */
    HPU_TYPE_NANOSECONDS,  /* A time is an integer, unless it is an average. */
    HPU_TYPE_DISTRIBUTION, /* Text: a digit from 0 to 8 for each bar, from min to max. */
    HPU_TYPE_TIMESTAMP,    /* Text: a time of day, from hpu_timestamp. */
    HPU_TYPES,
};

#define HPU_COLUMN_LIMIT 64
#define HPU_COLUMN_NAME_SIZE 48

struct hpu_column {
    char name[HPU_COLUMN_NAME_SIZE];
    enum hpu_column_type type;
};

/* The numbers are the protocol's. */
enum hpu_value_kind { HPU_NULL, HPU_UINT, HPU_NEGATIVE, HPU_REAL, HPU_BOOL, HPU_TEXT };

struct hpu_value {
    enum hpu_value_kind kind;
    union {
        uint64_t uint;
        int64_t negative;
        double real;
        bool boolean;
        struct hpu_text text; /* Borrowed. */
    };
};

struct hpu_total {
    struct hpu_column column;
    struct hpu_value value;
};

struct hpu_warning {
    char code[32];
    uint64_t count;
    char message[1024];
};

static inline struct hpu_value hpu_null(void)
{
    return (struct hpu_value){.kind = HPU_NULL};
}

/* HPU_NONE gives null. */
static inline struct hpu_value hpu_uint(uint64_t value)
{
    return (struct hpu_value){.kind = value == HPU_NONE ? HPU_NULL : HPU_UINT, .uint = value};
}

static inline struct hpu_value hpu_int(int64_t value)
{
    return (struct hpu_value){.kind = value < 0 ? HPU_NEGATIVE : HPU_UINT, .negative = value};
}

/* Infinity and NaN give null. */
static inline struct hpu_value hpu_real(double value)
{
    return (struct hpu_value){.kind = __builtin_isfinite(value) ? HPU_REAL : HPU_NULL,
                              .real = value};
}

/* Null if `whole` is 0. */
static inline struct hpu_value hpu_ratio(uint64_t part, uint64_t whole)
{
    return whole && whole != HPU_NONE && part != HPU_NONE ? hpu_real((double)part / (double)whole)
                                                          : hpu_null();
}

static inline struct hpu_value hpu_bool(bool value)
{
    return (struct hpu_value){.kind = HPU_BOOL, .boolean = value};
}

/* NULL gives null. */
static inline struct hpu_value hpu_string(const char *value)
{
    return value ? (struct hpu_value){.kind = HPU_TEXT, .text = hpu_text_of(value)} : hpu_null();
}

/* As hpu_text_of_time. 0 and HPU_NONE give null. */
struct hpu_value hpu_timestamp(uint64_t wall_ns, char out[HPU_TIMESTAMP_SIZE]);

/* Any number or boolean; NaN for null and text. */
double hpu_value_number(const struct hpu_value *value);

void hpu_value_pack(struct hpu_buf *buf, const struct hpu_value *value);
/* NULL, and any type that a cell cannot have, give null. */
struct hpu_value hpu_value_unpack(const msgpack_object *object);

/* "integer", "time" and so on. */
const char *hpu_column_type_name(enum hpu_column_type type);

/* As entries of a larger map. A type from a later release reads as text. */
void hpu_column_pack(struct hpu_map map, const struct hpu_column *column);
int hpu_column_unpack(const msgpack_object *map, struct hpu_column *column, struct hpu_error *err);

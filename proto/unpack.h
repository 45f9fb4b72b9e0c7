/* Reading MessagePack that may be hostile. */
#pragma once

#include <msgpack.h>

#include "base/error.h"
#include "base/text.h"

#define HPU_NESTING_LIMIT 16

/* Parses exactly one value. Its strings borrow from `bytes`. `out` starts zeroed, may be used
 * again, and is released with msgpack_unpacked_destroy. */
int hpu_unpack(msgpack_unpacked *out, const void *bytes, size_t size, struct hpu_error *err);
/* The memory that this would take. */
size_t hpu_unpacked_size(const void *bytes, size_t size);

/* The value under `key`; NULL if it is absent or nil, or if `map` is NULL or no map. */
const msgpack_object *hpu_get(const msgpack_object *map, const char *key);

/* These leave `*out` alone if the key is absent, and fail if its value has another type. */
int hpu_get_bool(const msgpack_object *map, const char *key, bool *out, struct hpu_error *err);
int hpu_get_uint(const msgpack_object *map, const char *key, uint64_t *out, struct hpu_error *err);
int hpu_get_double(const msgpack_object *map, const char *key, double *out, struct hpu_error *err);
int hpu_get_text(const msgpack_object *map, const char *key, struct hpu_text *out,
                 struct hpu_error *err);
int hpu_get_array(const msgpack_object *map, const char *key, msgpack_object_array *out,
                  struct hpu_error *err);
/* Copies the text as hpu_text_copy does. */
int hpu_get_string(const msgpack_object *map, const char *key, char *out, size_t capacity,
                   struct hpu_error *err);

/* Reads an array of at least `count` unsigned integers; later items are ignored. */
bool hpu_unpack_uints(const msgpack_object *array, uint64_t *out, size_t count);

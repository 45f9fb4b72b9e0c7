/* Packs a struct as a map of its fields by name, so that what is stored owes nothing to layout.
 *
 * A struct is described by a macro that lists its fields in order, each as X(type, KIND, name,
 * ...):
 *
 *   NUMBER, NUMBERS   an integer or a bool, and an array of them
 *   BYTES             an array of bytes or characters
 *   STRUCT, STRUCTS   a struct that is described already, and an array of them
 *
 * The last argument is the nested struct's fields, or NULL. X(..., .optional = true) marks a field
 * that stored maps may lack: it is then zero, so zero must mean "not known".
 *
 * HPU_DESCRIBE does not compile if the list leaves a field out, or names one twice. */
#pragma once

#include "proto/pack.h"
#include "proto/unpack.h"

enum hpu_stored_kind {
    HPU_STORED_UNSIGNED,
    HPU_STORED_SIGNED,
    HPU_STORED_BYTES,
    HPU_STORED_STRUCT
};

struct hpu_stored_field {
    const char *name; /* NULL ends a list. */
    uint32_t offset;
    enum hpu_stored_kind kind;
    uint32_t size, count; /* Of an element; `count` is 0 unless it is packed as an array. */
    const struct hpu_stored_field *fields;
    bool optional;
};

#define HPU_STORED_SIGN(value)               \
    _Generic(value, bool                     \
             : HPU_STORED_UNSIGNED, uint8_t  \
             : HPU_STORED_UNSIGNED, uint16_t \
             : HPU_STORED_UNSIGNED, uint32_t \
             : HPU_STORED_UNSIGNED, uint64_t \
             : HPU_STORED_UNSIGNED, int64_t  \
             : HPU_STORED_SIGNED)

#define HPU_SHAPE_NUMBER(member) HPU_STORED_SIGN(member), sizeof(member), 0
#define HPU_SHAPE_NUMBERS(member) HPU_STORED_SIGN(*(member)), sizeof *(member), HPU_COUNT(member)
#define HPU_SHAPE_BYTES(member) HPU_STORED_BYTES, sizeof(member), 0
#define HPU_SHAPE_STRUCT(member) HPU_STORED_STRUCT, sizeof(member), 0
#define HPU_SHAPE_STRUCTS(member) HPU_STORED_STRUCT, sizeof *(member), HPU_COUNT(member)

/* clang-format off */
#define HPU_ZERO_NUMBER 0
#define HPU_ZERO_NUMBERS {0}
#define HPU_ZERO_BYTES {0}
#define HPU_ZERO_STRUCT {0}
#define HPU_ZERO_STRUCTS {{0}}

#define HPU_STORED_ENTRY(type, kind_, member, ...) \
    {.name = #member, .offset = offsetof(struct type, member), \
     .kind = HPU_SHAPE_##kind_(((struct type *)NULL)->member), __VA_ARGS__},
#define HPU_STORED_ZERO(type, kind, name, ...) HPU_ZERO_##kind,
#define HPU_STORED_ONCE(type, kind, name, ...) type##_has_##name,

/* Defines TYPE_fields. The compiler counts the fields for us, in an initializer with one zero each. */
#define HPU_DESCRIBE(type, LIST)                                                                \
    enum { LIST(HPU_STORED_ONCE, type) };                                                        \
    _Pragma("GCC diagnostic push")                                                              \
    _Pragma("GCC diagnostic error \"-Wmissing-field-initializers\"")                            \
    _Static_assert(sizeof((struct type){LIST(HPU_STORED_ZERO, type)}), "every field is listed"); \
    _Pragma("GCC diagnostic pop")                                                               \
    static const struct hpu_stored_field type##_fields[] = {LIST(HPU_STORED_ENTRY, type) {0}}
/* clang-format on */

/* A struct that is all zeros is packed as nil. */
void hpu_fields_pack(struct hpu_buf *buf, const struct hpu_stored_field *fields,
                     const void *object);

/* Into a zeroed object. Returns false, having filled some of it, if a field is unknown or absent,
 * a number does not fit, or an array has another length. */
bool hpu_fields_unpack(const msgpack_object *map, const struct hpu_stored_field *fields,
                       void *object);

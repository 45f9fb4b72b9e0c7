/* The PBS look-up tables of tfhe-rs 1.2 to 1.7, by number. Forks add their own. */
#pragma once

#include "base/text.h"

#define HPU_LUT_NAME_SIZE 32
#define HPU_LUT_ENTRIES 16

/* The tables that a program's own text defines. In its words they have the numbers from
 * HPU_FIRST_OWN_LUT on, except those that are upstream's in name and values. All zeros is none. */
#define HPU_FIRST_OWN_LUT 3072
#define HPU_MOST_OWN_LUTS 512
#define HPU_OWN_LUT_NAME_SIZE 128

struct hpu_own_luts {
    struct hpu_own_lut {
        char name[HPU_OWN_LUT_NAME_SIZE];
        uint8_t values[HPU_LUT_ENTRIES];
    } * items;
    size_t count, capacity;
};

/* The table's name, or "Lut123" written into `spare`. */
const char *hpu_lut_name(unsigned lut, char spare[HPU_LUT_NAME_SIZE]);

/* Any letter case; -1 if no table has that name. */
int hpu_lut_named(struct hpu_text name);

/* 1, 2, 4 or 8; 0 for a table that is not known. */
unsigned hpu_lut_outputs(unsigned lut);

/* For both, `own` may be NULL, and a table that is not known gives NULL. Values are modulo 32. */
const struct hpu_own_lut *hpu_own_lut(const struct hpu_own_luts *own, unsigned lut);
const uint8_t *hpu_lut_values(const struct hpu_own_luts *own, unsigned lut);

/* The number that words give the table of that name, in any letter case; or -1. */
int hpu_own_lut_named(const struct hpu_own_luts *own, struct hpu_text name);

/* For comparing two programs, of which `lut` is in the `which`th: one number for all the tables
 * that have its values, when used with that many outputs. */
unsigned hpu_lut_by_values(const struct hpu_own_luts *const own[2], size_t which, unsigned lut,
                           unsigned outputs);

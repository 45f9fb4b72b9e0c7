/* The PBS look-up tables of tfhe-rs 1.2 to 1.7, by number. Forks add their own. */
#pragma once

#include "base/text.h"

#define HPU_LUT_NAME_SIZE 32

/* The table's name, or "Lut123" written into `spare`. */
const char *hpu_lut_name(unsigned lut, char spare[HPU_LUT_NAME_SIZE]);

/* Any letter case; -1 if no table has that name. */
int hpu_lut_named(struct hpu_text name);

/* 1, 2, 4 or 8; 0 for a table that is not known. */
unsigned hpu_lut_outputs(unsigned lut);

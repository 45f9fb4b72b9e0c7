/* The block of comments that zhc puts before a program. Its tables override upstream's.
 *
 *     ; !preamble {
 *     ; [signature]
 *     ; Ciphertext<8, 2, 2> -> Ciphertext<8, 2, 2>
 *     ; [lut]
 *     ; Twice: [0,2,4,6,0,2,4,6,0,2,4,6,0,2,4,6]
 *     ; }
 */
#pragma once

#include "base/error.h"
#include "hpu/program/lut.h"

/* All zeros is none. */
struct hpu_preamble {
    struct hpu_buf text; /* Its lines, to be written again. */
    struct hpu_own_luts luts;
    bool open, in_luts; /* While it is read. */
};

bool hpu_preamble_starts(const char *line);
/* Takes such a line, and then each line for as long as the preamble is `open`. */
int hpu_preamble_add_line(struct hpu_preamble *preamble, const char *line, struct hpu_error *err);
void hpu_preamble_fini(struct hpu_preamble *preamble);

/* A program as text: assembly, or an instruction word a line in hexadecimal. */
#pragma once

#include "hpu/program/preamble.h"
#include "hpu/program/program.h"

#define HPU_PROGRAM_TEXT_LIMIT (256 * HPU_MIB)

/* Opcode 0x10 is SYNC up to tfhe-rs 1.6 and NOTIFY after it, and a hex file names no version. */
enum hpu_hex_version {
    HPU_HEX_AUTO, /* NOTIFY if the word names a board, a flag or the heap; no dumped SYNC does. */
    HPU_HEX_16,
    HPU_HEX_17,
};

/* All zeros is an empty one. */
struct hpu_program_text {
    struct hpu_program program;
    uint32_t *lines; /* For each word, its line, from 1. NULL if it came from no text. */
    struct hpu_preamble preamble;
};

/* Tells assembly from hex by the first instruction, and adds no SYNC. Fills an empty `listing`,
 * which stays empty on failure. Errors name the line. */
int hpu_program_text_parse(struct hpu_program_text *listing, struct hpu_text content,
                           enum hpu_hex_version version, struct hpu_error *err);
void hpu_program_text_fini(struct hpu_program_text *listing);

/* "line 7", or "instruction 6" where there are no lines. Returns `out`. */
#define HPU_PLACE_TEXT_SIZE 40
char *hpu_program_text_place(const struct hpu_program_text *listing, size_t index,
                             char out[HPU_PLACE_TEXT_SIZE]);

/* These append a line for each word. Assembly fails on a word with bits that no text stands for.
 * `own` may be NULL. */
void hpu_program_text_put_hex(struct hpu_buf *out, const uint32_t *words, size_t count);
int hpu_program_text_put_assembly(struct hpu_buf *out, const uint32_t *words, size_t count,
                                  const struct hpu_own_luts *own, struct hpu_error *err);

/* Fails if the words name a table of `own`, which hex cannot hold. */
int hpu_program_text_check_hex(const struct hpu_program *program, const struct hpu_own_luts *own,
                               struct hpu_error *err);

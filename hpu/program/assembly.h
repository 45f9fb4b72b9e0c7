/* One instruction in upstream's assembly language, both ways. hpu/program/program_text.h does whole
 * files.
 */
#pragma once

#include "base/error.h"
#include "hpu/program/insn.h"
#include "hpu/program/lut.h"

/* `line` has no comment, and spaces are its only blanks. On failure `*column` is the fault's, from
 * 1. `own` may be NULL. */
int hpu_assemble(struct hpu_text line, const struct hpu_own_luts *own, uint32_t *word,
                 size_t *column, struct hpu_error *err);

/* The opcode of a mnemonic in any letter case, those of transfers included; or -1. */
int hpu_assembly_opcode(struct hpu_text mnemonic);

/* "ADD R2 R0 R1". Unlike hpu_insn_text, it knows transfers and keeps an inner SYNC inner. */
char *hpu_assembly_text(uint32_t word, char out[HPU_INSN_TEXT_SIZE]);

/* The word that such a text stands for: the same, less any bits that no operand shows. */
uint32_t hpu_assembly_spelt_bits(uint32_t word);

/* Appends such a text in upstream's columns. */
void hpu_assembly_pad(struct hpu_buf *out, const char *text);

/* Why upstream's loader would not take the word's text, or NULL. */
const char *hpu_assembly_objection(uint32_t word);

/* A list of instruction words for the model to run. All zeros is an empty one. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "hpu/event.h"
#include "hpu/program/insn.h"

#define HPU_PROGRAM_SYNC HPU_WORD(HPU_OP_SYNC)

struct hpu_program {
    uint32_t *words;
    size_t count, capacity;
    char label[HPU_LABEL_SIZE]; /* May be empty. */
};

void hpu_program_append(struct hpu_program *program, uint32_t word);
/* Replaces the words of `to`. */
void hpu_program_assign(struct hpu_program *to, const struct hpu_program *from);
void hpu_program_fini(struct hpu_program *program);

/* Appends a SYNC unless the last word already ends an IOp. */
void hpu_program_close(struct hpu_program *program);

/* How many words precede the closing SYNC, if it has one. */
size_t hpu_program_body(const struct hpu_program *program);

/* Fails on a word that the machine cannot run. It runs NOTIFY, as an inner SYNC. */
int hpu_program_check_word(uint32_t word, uint64_t registers, struct hpu_error *err);

/* Fails on a PBS whose outputs are not those of its table, or not an aligned group. */
int hpu_program_check_group(uint32_t word, struct hpu_error *err);

/* The flags of this word's events: HPU_EVENT_INNER and HPU_EVENT_SYNC_V2, or 0. */
uint8_t hpu_program_word_flags(uint32_t word);
bool hpu_program_word_ends_iop(uint32_t word);

/* `index` counts every instruction, from 0. Fails unless it names a PBS. */
int hpu_program_add_flush(struct hpu_program *program, uint64_t index, struct hpu_error *err);
void hpu_program_remove_flushes(struct hpu_program *program);

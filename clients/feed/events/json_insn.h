/* An instruction as the JSON dialects spell it out, field by field. */
#pragma once

#include "clients/feed/json/stencil.h"

/* The slot of the caller's result that must receive the word. */
#define HPU_INSN_SLOT 0

enum hpu_insn_found { HPU_INSN_ABSENT, HPU_INSN_INVALID, HPU_INSN_FOUND };

struct hpu_json_insn {
    enum hpu_insn_found found;
    uint32_t word;
    uint8_t flags; /* The event's, for a SYNC. */
};

/* Takes the value of "insn" or "op", and puts the word together again. */
struct hpu_json_insn hpu_json_read_insn(struct hpu_json *json);

/* Upstream's mockup dumps each program as dop/dop_e5.hex, by its IOp's opcode, and each call as
 * iop/iop_5.hex and iop/iop_5.asm. Opcodes change between releases, so only the calls beside a
 * program can say that e5 is DIV. */
#pragma once

#include "hpu/event.h"

/* All zeros is a new one. */
struct hpu_dump {
    char *directory; /* Of the programs whose calls have been read. */
    struct {
        char name[HPU_LABEL_SIZE];
        bool disputed;
    } opcodes[256];
};

void hpu_dump_fini(struct hpu_dump *dump);

bool hpu_dump_is_call(const char *path);

/* What to call the program at `path`, whose file has this `stem`. Valid until the next call. */
const char *hpu_dump_name(struct hpu_dump *dump, const char *path, const char *stem);

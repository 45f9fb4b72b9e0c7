#pragma once

#include "daemon/store/archive.h"
#include "daemon/store/ledger.h"

/* Loads the stream in a new archive's directory into a zeroed ledger, and repairs what a crash
 * left. Returns 1; 0 if no stream is there; -1, having changed nothing, if it cannot be read. */
int hpu_recover(struct hpu_archive *archive, struct hpu_ledger *ledger, struct hpu_error *err);

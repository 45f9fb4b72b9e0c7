/* A program as an input: the trace of one run of it on the model. */
#pragma once

#include "clients/feed/reader.h"

extern const struct hpu_reader hpu_program_reader;

/* Only the first instructions are read, so that a later mistake is reported with its line. */
bool hpu_looks_like_program(const struct hpu_source *head);

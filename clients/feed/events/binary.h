#pragma once

#include "clients/feed/reader.h"

/* Reads input->source as records of a layout, or with HPU_LAYOUTS of the one that fits. */
int hpu_read_records(struct hpu_input *input, enum hpu_layout layout, struct hpu_error *err);

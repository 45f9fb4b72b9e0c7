/* The part of check's answer that shows a difference on clear integers. */
#pragma once

#include "clients/tune/input.h"
#include "hpu/program/check.h"

/* Adds the sections `inputs` and `results` if it finds such inputs. Otherwise it says why not in
 * `outcome`. The inputs' programs may be changed. */
void hpu_tune_add_counterexample(struct hpu_tune *tune, struct hpu_tune_input inputs[2],
                                 const struct hpu_verdict *verdict, struct hpu_buf *outcome);

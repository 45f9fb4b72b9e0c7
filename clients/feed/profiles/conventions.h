/* What profilers mean by their names, categories, threads and processes. */
#pragma once

#include "clients/feed/profiles/chrome/trace.h"

enum hpu_task_place {
    HPU_ON_HOST,
    HPU_ON_DEVICE, /* Its tasks do not nest. */
};

/* While reading: the thread has a span of this category. */
void hpu_trace_note_category(struct hpu_trace *trace, uint32_t thread, uint32_t category);
/* Before the sweep: gives every thread its traits and its site. */
void hpu_trace_survey(struct hpu_trace *trace);

/* Sets the span's role and flags, and the number of a step that has it in its name. */
enum hpu_task_place hpu_trace_interpret(struct hpu_trace *trace, uint32_t thread,
                                        struct hpu_span *span);

/* The flags of a row of the kernel table. */
uint8_t hpu_trace_kernel_flags(struct hpu_trace *trace, uint32_t name, uint32_t core);

/* Whether it is a frame of Python's stack. */
bool hpu_trace_is_frame(struct hpu_trace *trace, const struct hpu_span *span);
/* Whether two spans of a thread are bound to cross, by the way in which they were recorded. */
bool hpu_trace_may_cross(struct hpu_trace *trace, const struct hpu_span *a,
                         const struct hpu_span *b);

/* The number after `word`, as in "rank3", "RANK-03" or "GPU:3", as a field of a site. The last
 * counts, and only a whole word. */
uint32_t hpu_number_after(const char *text, const char *word);
/* The rank that a file's or a folder's name gives, likewise. */
uint32_t hpu_rank_in_name(const char *name);

/* What a timeline gains when its streams are the boards of a cluster: one clock, each board's
 * NOTIFYs and waits, and an arrow from each NOTIFY to the work that it is known to have released.
 */
#pragma once

#include "clients/query/export/chrome.h"

/* Sets `chrome->cluster`, unless the streams are no cluster. The rest do nothing without it. */
int hpu_chrome_cluster_open(struct hpu_chrome *chrome, struct hpu_error *err);
/* Draws the arrows whose ends have both been written. */
void hpu_chrome_cluster_close(struct hpu_chrome *chrome);

/* These three are about the stream in hand. What to add to the times of one of its IOps: */
uint64_t hpu_chrome_cluster_offset(const struct hpu_chrome *chrome, uint64_t iop);
/* The latest slice starts at this time, so an arrow may end on it. */
void hpu_chrome_cluster_anchor(struct hpu_chrome *chrome, int64_t time);
int hpu_chrome_cluster_write(struct hpu_chrome *chrome, struct hpu_error *err);

/* For how many cycles before 0 on the common clock the earliest capture has run. */
uint64_t hpu_chrome_cluster_lead(const struct hpu_chrome *chrome);

/* Prometheus's text format. docs/monitoring.md lists the metrics. */
#pragma once

#include "clients/exporter/scrape.h"

/* NULL stands for a daemon that did not answer. */
void hpu_metrics_put(struct hpu_buf *out, const struct hpu_scrape *scrape);

/* Writes Prometheus's text format. Every name gets the prefix "shoal_" here. */
#pragma once

#include "common/base/buf.h"
#include "common/base/histogram.h"

enum metric_type { METRIC_COUNTER, METRIC_GAUGE, METRIC_HISTOGRAM };

struct metrics {
    struct buf *out;
    const char *name;  /* of the current family */
    const char *label; /* which tells its samples apart; NULL if it has only one */
};

/* Begins a family. Its samples follow, each with its own value of `label`, which may be any text. */
void metrics_family(struct metrics *metrics, enum metric_type type, const char *name, const char *label,
                    const char *help);
void metrics_sample(struct metrics *metrics, const char *label_value, double value);
void metrics_histogram_sample(struct metrics *metrics, const char *label_value, const struct histogram *histogram);

/* Families of one sample. A histogram is in seconds. */
void metrics_counter(struct metrics *metrics, const char *name, double value, const char *help);
void metrics_gauge(struct metrics *metrics, const char *name, double value, const char *help);
void metrics_histogram(struct metrics *metrics, const char *name, const struct histogram *histogram, const char *help);

#include "common/node/metrics.h"

#include <stdio.h>

#define PREFIX "shoal_"
#define US_PER_SECOND 1e6

void metrics_family(struct metrics *metrics, enum metric_type type, const char *name, const char *label,
                    const char *help)
{
    static const char *const type_names[] = {
        [METRIC_COUNTER] = "counter", [METRIC_GAUGE] = "gauge", [METRIC_HISTOGRAM] = "histogram"};
    metrics->name = name;
    metrics->label = label;
    buf_printf(metrics->out, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name, help, name, type_names[type]);
}

static void put_label(struct buf *out, char separator, const char *name, const char *value)
{
    buf_printf(out, "%c%s=\"", separator, name);
    for (const char *next = value; *next != '\0'; next++) {
        if (*next == '\\' || *next == '"' || *next == '\n')
            buf_put_byte(out, '\\');
        buf_put_byte(out, *next == '\n' ? 'n' : (uint8_t)*next);
    }
    buf_put_byte(out, '"');
}

/* `bound` is NULL but for a bucket. */
static void put_line(struct metrics *metrics, const char *suffix, const char *label_value, const char *bound,
                     double value)
{
    bool has_label = metrics->label != NULL;
    buf_printf(metrics->out, PREFIX "%s%s", metrics->name, suffix);
    if (has_label)
        put_label(metrics->out, '{', metrics->label, label_value);
    if (bound != NULL)
        put_label(metrics->out, has_label ? ',' : '{', "le", bound);
    buf_printf(metrics->out, "%s %.15g\n", has_label || bound != NULL ? "}" : "", value);
}

void metrics_sample(struct metrics *metrics, const char *label_value, double value)
{
    put_line(metrics, "", label_value, NULL, value);
}

void metrics_histogram_sample(struct metrics *metrics, const char *label_value, const struct histogram *histogram)
{
    uint64_t count = 0;
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        char bound[32] = "+Inf";
        if (i < HISTOGRAM_BUCKETS - 1)
            snprintf(bound, sizeof(bound), "%.15g", (double)histogram_bound_us(i) / US_PER_SECOND);
        count += histogram->counts[i];
        put_line(metrics, "_bucket", label_value, bound, (double)count);
    }
    put_line(metrics, "_sum", label_value, NULL, (double)histogram->sum_us / US_PER_SECOND);
    put_line(metrics, "_count", label_value, NULL, (double)count);
}

void metrics_counter(struct metrics *metrics, const char *name, double value, const char *help)
{
    metrics_family(metrics, METRIC_COUNTER, name, NULL, help);
    metrics_sample(metrics, NULL, value);
}

void metrics_gauge(struct metrics *metrics, const char *name, double value, const char *help)
{
    metrics_family(metrics, METRIC_GAUGE, name, NULL, help);
    metrics_sample(metrics, NULL, value);
}

void metrics_histogram(struct metrics *metrics, const char *name, const struct histogram *histogram, const char *help)
{
    metrics_family(metrics, METRIC_HISTOGRAM, name, NULL, help);
    metrics_histogram_sample(metrics, NULL, histogram);
}

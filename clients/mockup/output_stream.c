#include "clients/lib/writer.h"
#include "clients/mockup/output.h"

struct stream_output {
    struct hpu_event_output output;
    struct hputrace *trace;
};

static int report(const struct hputrace *trace, struct hpu_error *err)
{
    *err = *hpu_writer_error(trace);
    return -1;
}

static int write_stream(struct hpu_event_output *output, const char *label,
                        const struct hpu_event *events, size_t count, struct hpu_error *err)
{
    struct hputrace *trace = HPU_OWNER(output, struct stream_output, output)->trace;

    if ((label && *label && hputrace_label(trace, label) < 0) ||
        hputrace_events(trace, (const struct hputrace_event *)events, count) < 0)
        return report(trace, err);
    return 0;
}

static int close_stream(struct hpu_event_output *output, bool abandoned, struct hpu_error *err)
{
    struct stream_output *stream = HPU_OWNER(output, struct stream_output, output);
    int status = !abandoned && hputrace_close(stream->trace) < 0 ? report(stream->trace, err) : 0;

    hputrace_free(stream->trace);
    free(stream);
    return status;
}

struct hpu_event_output *hpu_output_stream(const char *socket, const char *name,
                                           const struct hpu_params *params, struct hpu_error *err)
{
    struct hputrace *trace = hputrace_new(name);

    if (hputrace_set_socket(trace, socket) < 0 || hputrace_open(trace) < 0 ||
        hputrace_params(trace, params->freq_mhz, params->threshold, params->batch_capacity,
                        params->batch_timeout) < 0) {
        report(trace, err);
        hputrace_free(trace);
        return NULL;
    }

    struct stream_output *stream = hpu_alloc(1, sizeof *stream);
    *stream = (struct stream_output){{write_stream, close_stream}, trace};
    return &stream->output;
}

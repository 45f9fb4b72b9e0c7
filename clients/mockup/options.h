/* hputrace-mockup's command line. */
#pragma once

#include "clients/common/hardware_options.h"
#include "clients/common/pace.h"
#include "clients/mockup/encode.h"
#include "clients/mockup/workload.h"
#include "hpu/model/model.h"
#include "hpu/program/program_text.h"

struct hpu_mockup_options {
    const char *socket, *stream;
    const char *output, *ring, *save_program; /* At most one; with none, the stream is used. */
    enum hpu_record_layout encoding;
    uint64_t ring_size;

    const char *workload;
    uint64_t width;
    struct hpu_buf programs; /* const char *: paths, which replace the workload. */
    enum hpu_hex_version hex_version;
    bool no_flush;
    struct hpu_buf flushes; /* uint64_t: indexes of instructions. */

    struct hpu_buf clusters; /* const char *: bases, which replace the workload too. */

    struct hpu_hardware_options hardware;
    struct hpu_model_config model;
    struct hpu_cluster_config cluster; /* With `clusters`, this is run instead. */
    struct hpu_pace pace;
};

/* Exits on wrong usage. */
void hpu_mockup_options_parse(struct hpu_mockup_options *options, int argc, char **argv);
void hpu_mockup_options_fini(struct hpu_mockup_options *options);

/* Fails if writing to `path` would change a program or the file of parameters. */
int hpu_mockup_spare_inputs(const struct hpu_mockup_options *options, const char *path,
                            struct hpu_error *err);

/* Someone at a terminal is told that the run has no end. */
void hpu_mockup_tell_if_endless(const struct hpu_mockup_options *options);

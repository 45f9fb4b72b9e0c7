/* The timeline of an HPU stream, from four listings in turn.
 *
 * A stream's clock steps back when a board is reset or a second file follows the first. Drawn as it
 * is, the later part would lie on top of the earlier. So the events come first, and each step back
 * that they show moves all IOps from there on to just after what went before.
 *
 * Beside other streams, one that has a time of day is drawn by that instead: a listing ahead of the
 * rest moves each IOp to where its tie puts it. */
#include <inttypes.h>

#include "clients/query/export/chrome_cluster.h"
#include "hpu/program/insn.h"

#define SHIFT_GAP_CYCLES 100000
#define ROUNDING_CYCLES UINT64_C(4)

struct shift {
    uint64_t first_iop, cycles;
};

struct process {
    struct hpu_chrome *chrome;
    uint32_t iops, batches, waits; /* Tracks. */
    struct hpu_buf name;
    struct shift *shifts;
    size_t shift_count, shift_capacity;
    uint64_t time, shift, pool; /* At the latest event. */
    bool dated;
    int64_t base_ns;
};

/* Every listing starts with these. */
enum { IOP, TIME };

static int64_t time_of(const struct process *process, const struct hpu_value *cells)
{
    const uint64_t iop = hpu_cell_count(&cells[IOP]);
    size_t low = 0, high = process->shift_count;

    while (low < high) {
        const size_t middle = (low + high) / 2;

        if (process->shifts[middle].first_iop <= iop)
            low = middle + 1;
        else
            high = middle;
    }
    return (int64_t)(hpu_cell_count(&cells[TIME]) + (low ? process->shifts[low - 1].cycles : 0) +
                     hpu_chrome_cluster_offset(process->chrome, iop));
}

static int64_t earlier(int64_t time, uint64_t cycles)
{
    return (int64_t)((uint64_t)time - cycles);
}

static void push_shift(struct process *process, uint64_t iop)
{
    process->shifts = hpu_grow(process->shifts, &process->shift_capacity, process->shift_count + 1,
                               sizeof *process->shifts);
    process->shifts[process->shift_count++] =
        (struct shift){.first_iop = iop, .cycles = process->shift};
}

static void add_shift(struct process *process, uint64_t iop, uint64_t time)
{
    if (process->shift_count == 0)
        hpu_export_warn(process->chrome->job->source, process->chrome->stream, "shifted",
                        "the clock steps back at IOp %" PRIu64
                        "; on the timeline, what follows each such step is moved later",
                        iop);
    process->shift += process->time - time + SHIFT_GAP_CYCLES;
    push_shift(process, iop);
}

enum { WALL_NS = TIME + 1 };
static const char *const date_columns[] = {"iop", "start", "wall_ns", NULL};

/* An IOp that has no time of day goes with those before it, and the first ones with those after. */
static int take_date(void *context, const struct hpu_value *cells, struct hpu_error *err)
{
    struct process *process = context;
    const uint64_t start = hpu_cell_count(&cells[TIME]), iop = hpu_cell_count(&cells[IOP]);

    (void)err;
    if (cells[TIME].kind == HPU_NULL)
        return 0;
    if (cells[WALL_NS].kind == HPU_UINT) {
        if (!process->dated || cells[WALL_NS].negative < process->base_ns)
            process->base_ns = hpu_chrome_base(process->chrome, cells[WALL_NS].negative);

        const long double ns = cells[WALL_NS].negative - process->base_ns;
        const uint64_t shift = (uint64_t)(ns * process->chrome->stream->freq_mhz / 1000) - start;
        /* Under one tie, shifts differ only by their rounding. */
        if (!process->dated || shift - process->shift + ROUNDING_CYCLES > 2 * ROUNDING_CYCLES) {
            process->shift = shift;
            push_shift(process, process->dated ? iop : 0);
        }
        process->dated = true;
    } else if (process->dated && start < process->time) {
        add_shift(process, iop, start);
    }
    process->time = start;
    return 0;
}

enum { POOL = TIME + 1 };
static const char *const event_columns[] = {"iop", "timestamp", "pool", NULL};

static int put_pool(void *context, const struct hpu_value *cells, struct hpu_error *err)
{
    struct process *process = context;
    const uint64_t time = hpu_cell_count(&cells[TIME]);

    (void)err;
    if (cells[IOP].kind == HPU_NULL || cells[POOL].kind == HPU_NULL)
        return 0;
    if (time < process->time && !process->dated)
        add_shift(process, cells[IOP].uint, time);
    process->time = time;
    if (cells[POOL].uint == process->pool)
        return 0;
    process->pool = cells[POOL].uint;
    hpu_chrome_begin_counter(
        process->chrome, "Pool",
        process->dated ? time_of(process, cells)
                       : (int64_t)(time + process->shift +
                                   hpu_chrome_cluster_offset(process->chrome, cells[IOP].uint)));
    hpu_chrome_argument(process->chrome, "instructions", &cells[POOL]);
    return hpu_chrome_end(process->chrome);
}

enum { SPAN = TIME + 1, UNCERTAINTY, LABEL };
static const char *const iop_columns[] = {"iop",      "start",        "span", "uncertainty",
                                          "label",    "instructions", "pbs",  "batches",
                                          "timeouts", "fingerprint",  NULL};

static int put_iop(void *context, const struct hpu_value *cells, struct hpu_error *err)
{
    struct process *process = context;
    const struct hpu_text label = hpu_cell_text(&cells[LABEL]);
    const bool complete = cells[SPAN].kind == HPU_UINT;

    if (cells[TIME].kind == HPU_NULL)
        return 0;
    process->name.size = 0;
    if (label.size > 0)
        hpu_buf_append(&process->name, label.data, label.size);
    else
        hpu_buf_printf(&process->name, "IOp %" PRIu64, hpu_cell_count(&cells[IOP]));
    hpu_buf_puts(&process->name, complete ? "" : " (incomplete)");

    const struct hpu_chrome_slice slice = {.track = process->iops,
                                           .name = hpu_text_in(&process->name),
                                           .category = hpu_text_of(HPU_CHROME_SUMMARY),
                                           .start = time_of(process, cells),
                                           .duration = complete ? cells[SPAN].uint : HPU_NONE};
    if (hpu_chrome_begin(process->chrome, &slice, err) < 0)
        return -1;
    hpu_chrome_argument(process->chrome, "iop", &cells[IOP]);
    if (process->dated && cells[UNCERTAINTY].kind == HPU_UINT) {
        const struct hpu_value us = hpu_real((double)cells[UNCERTAINTY].uint / 1000);

        hpu_chrome_argument(process->chrome, "uncertainty_us", &us);
    }
    for (size_t i = LABEL + 1; iop_columns[i]; i++)
        hpu_chrome_argument(process->chrome, iop_columns[i], &cells[i]);
    return hpu_chrome_end(process->chrome);
}

enum { START = TIME + 1, SERVICE, TIMEOUT_LOST, PERIOD, SIZE, CAUSE };
static const char *const batch_columns[] = {
    "iop", "timestamp", "start", "service", "timeout_lost", "latency", "size", "cause", NULL};

static int put_batch_slice(struct process *process, const struct hpu_chrome_slice *slice,
                           const struct hpu_value *cells, struct hpu_error *err)
{
    if (hpu_chrome_begin(process->chrome, slice, err) < 0)
        return -1;
    hpu_chrome_argument(process->chrome, "iop", &cells[IOP]);
    hpu_chrome_argument(process->chrome, "size", &cells[SIZE]);
    hpu_chrome_argument(process->chrome, "cause", &cells[CAUSE]);
    hpu_chrome_time_argument(process->chrome, "timeout_wait_us", &cells[TIMEOUT_LOST]);
    hpu_chrome_time_argument(process->chrome, "latency_us", &cells[PERIOD]);
    return hpu_chrome_end(process->chrome);
}

/* One whose start is not known is an instant, at its last Retire. */
static int put_batch(void *context, const struct hpu_value *cells, struct hpu_error *err)
{
    struct process *process = context;
    const struct hpu_text cause = hpu_cell_text(&cells[CAUSE]);
    const uint64_t wait = hpu_cell_count(&cells[TIMEOUT_LOST]);
    struct hpu_chrome_slice slice = {.track = process->batches,
                                     .category = hpu_text_of(HPU_CHROME_SUMMARY),
                                     .start = time_of(process, cells),
                                     .duration = HPU_NONE};

    process->name.size = 0;
    hpu_buf_printf(&process->name, "%" PRIu64 " PBS%s%.*s", hpu_cell_count(&cells[SIZE]),
                   cause.size ? ", " : "", (int)cause.size, cause.data);
    slice.name = hpu_text_in(&process->name);
    if (cells[START].kind == HPU_UINT && cells[SERVICE].kind == HPU_UINT) {
        slice.start = earlier(slice.start, hpu_cell_count(&cells[TIME]) - cells[START].uint);
        slice.duration = cells[SERVICE].uint;
    }
    if (put_batch_slice(process, &slice, cells, err) < 0)
        return -1;
    slice = (struct hpu_chrome_slice){.track = process->waits,
                                      .name = hpu_text_of("timeout wait"),
                                      .category = slice.category,
                                      .start = earlier(slice.start, wait),
                                      .duration = wait};
    return wait > 0 ? put_batch_slice(process, &slice, cells, err) : 0;
}

enum { LATENCY = TIME + 1, UNIT, OPCODE, ARGS };
static const char *const instruction_columns[] = {"iop",    "timestamp", "latency", "unit",
                                                  "opcode", "args",      NULL};

static int put_instruction(void *context, const struct hpu_value *cells, struct hpu_error *err)
{
    struct process *process = context;
    const struct hpu_text opcode = hpu_cell_text(&cells[OPCODE]),
                          args = hpu_cell_text(&cells[ARGS]);

    if (cells[LATENCY].kind != HPU_UINT)
        return 0;
    process->name.size = 0;
    hpu_buf_append(&process->name, opcode.data, opcode.size);
    hpu_buf_append(&process->name, " ", args.size > 0);
    hpu_buf_append(&process->name, args.data, args.size);

    const struct hpu_chrome_slice slice = {
        .track = hpu_chrome_track(process->chrome, hpu_cell_text(&cells[UNIT])),
        .name = hpu_text_in(&process->name),
        .category = hpu_cell_text(&cells[UNIT]),
        .start = earlier(time_of(process, cells), cells[LATENCY].uint),
        .duration = cells[LATENCY].uint,
        .summed = process->chrome->stream->freq_mhz > 0,
    };
    if (hpu_chrome_begin(process->chrome, &slice, err) < 0)
        return -1;
    hpu_chrome_cluster_anchor(process->chrome, slice.start);
    hpu_chrome_argument(process->chrome, "iop", &cells[IOP]);
    return hpu_chrome_end(process->chrome);
}

int hpu_chrome_write_hpu(struct hpu_chrome *chrome, struct hpu_error *err)
{
    static const struct hpu_export_listing listings[] = {
        {"events", event_columns, true, .receiver.row = put_pool},
        {"iops", iop_columns, .details = true, .receiver.row = put_iop},
        {"batches", batch_columns, .receiver.row = put_batch},
        {"instructions", instruction_columns, .receiver.row = put_instruction},
    };
    static const struct hpu_export_listing dates = {
        .command = "iops", .columns = date_columns, .details = true, .receiver.row = take_date};
    struct process process = {.chrome = chrome};
    int status = 0;

    if (chrome->job->source->stream_count > 1 && !chrome->cluster)
        status = hpu_export_list(chrome->job, chrome->stream, &dates, &process, err);
    process.time = 0;
    process.iops = hpu_chrome_track(chrome, hpu_text_of("IOps"));
    process.batches = hpu_chrome_track(chrome, hpu_text_of("PBS batches"));
    process.waits = hpu_chrome_track(chrome, hpu_text_of("PBS timeout waits"));
    for (enum hpu_unit unit = 0; unit < HPU_UNITS; unit++)
        hpu_chrome_track(chrome, hpu_text_of(hpu_unit_name(unit)));
    for (size_t i = 0; status == 0 && i < HPU_COUNT(listings); i++)
        status = hpu_export_list(chrome->job, chrome->stream, &listings[i], &process, err);
    hpu_buf_fini(&process.name);
    hpu_free(process.shifts);
    return status < 0 ? -1 : hpu_chrome_cluster_write(chrome, err);
}

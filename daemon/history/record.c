/* A stored format, which docs/development/capture.md describes. Each field is a varint of its
 * difference from a value that is likely to be near it. One list of fields serves both writing and
 * reading. */
#include "daemon/history/record.h"

#include "daemon/analysis/clocks.h"

#define RECORD_BYTES 512 /* No record takes more. */
#define SHAPE_HEAD 17    /* A fingerprint, a family and the size of an operation. */

enum {
    HEADLESS = 1,
    HAS_GAP = 2,
    HAS_IID = 4,
    UNKNOWN_BUDGET = 8,
    DATED = 16,
    PROVISIONAL = 32,
    REPEATED = 64,
};

struct coder {
    uint8_t *at;
    const uint8_t *end;
    bool writes, failed;
};

HPU_INLINE void code(struct coder *coder, uint64_t *value, uint64_t base)
{
    if (coder->writes) {
        uint64_t step = *value - base, bits = step << 1 ^ -(step >> 63);

        for (; bits >= 0x80; bits >>= 7)
            *coder->at++ = (uint8_t)(bits | 0x80);
        *coder->at++ = (uint8_t)bits;
        return;
    }

    uint64_t bits = 0;
    for (unsigned shift = 0;; shift += 7) {
        if (HPU_UNLIKELY(coder->at == coder->end || shift > 63)) {
            coder->failed = true;
            break;
        }
        bits |= (uint64_t)(*coder->at & 0x7f) << shift;
        if (*coder->at++ < 0x80)
            break;
    }
    *value = base + (bits >> 1 ^ -(bits & 1));
}

HPU_INLINE void code_label(struct coder *coder, char *label)
{
    uint64_t size = coder->writes ? strlen(label) : 0;

    code(coder, &size, 0);
    if (size >= HPU_LABEL_SIZE || size > (size_t)(coder->end - coder->at)) {
        coder->failed = true;
        return;
    }
    if (size > 0)
        memcpy(coder->writes ? (char *)coder->at : label, coder->writes ? label : (char *)coder->at,
               size);
    label[size] = '\0';
    coder->at += size;
}

/* When reading, `last` may be `record` itself. */
HPU_INLINE void code_record(struct coder *coder, struct hpu_iop_record *record,
                            const struct hpu_iop_record *last)
{
    struct hpu_iop *iop = &record->iop;
    uint64_t iid = iop->iid;
    uint64_t flags = (iop->headless ? HEADLESS : 0U) | (iop->has_gap ? HAS_GAP : 0U) |
                     (iop->has_iid ? HAS_IID : 0U) |
                     (record->budget.unknown ? UNKNOWN_BUDGET : 0U) |
                     (iop->wall_ns != HPU_UNDATED ? DATED : 0U) |
                     (record->provisional ? PROVISIONAL : 0U) | (record->repeated ? REPEATED : 0U);

    code(coder, &flags, 0);
    code(coder, &record->lost, 0);
    code(coder, &iop->number, last->iop.number);
    code(coder, &record->oldest_open, iop->number);
    code(coder, &iop->position, last->end_position);
    code(coder, &record->end_position, iop->position);
    code(coder, &iop->start, last->iop.end);
    code(coder, &iop->end, iop->start);
    code(coder, &iop->first_retire, iop->start);
    code(coder, &iop->latest[HPU_RETIRE], iop->end);
    code(coder, &record->busy_from, iop->start);
    code(coder, &record->busy_to, iop->end);
    code(coder, &record->own, record->busy_to - record->busy_from);
    code(coder, &iop->gap, 0);
    code(coder, &iid, 0);
    code(coder, &iop->instructions, 0);
    code(coder, &iop->pbs, 0);
    code(coder, &iop->batches, 0);
    code(coder, &iop->timeouts, 0);
    code(coder, &iop->members, iop->pbs);
    code(coder, &iop->places, iop->members);
    code(coder, &iop->timeout_lost, 0);
    for (enum hpu_part part = 0; part < HPU_PARTS; part++)
        code(coder, &record->budget.parts[part], 0);
    for (enum hpu_use use = 0; use < HPU_USES; use++)
        code(coder, &record->uses.time[use],
             use == HPU_USE_IDLE      ? iop->gap
             : use == HPU_USE_TIMEOUT ? iop->timeout_lost
                                      : 0);
    code(coder, &record->hz, last->hz);
    code(coder, &record->clock_hz, last->clock_hz);
    code(coder, &record->at_ns, last->at_ns);
    code(coder, &iop->wall_error_ns, last->iop.wall_error_ns);
    code_label(coder, iop->label);

    iop->iid = (uint8_t)iid;
    iop->headless = flags & HEADLESS;
    iop->has_gap = flags & HAS_GAP;
    iop->has_iid = flags & HAS_IID;
    record->budget.unknown = flags & UNKNOWN_BUDGET;
    record->provisional = flags & PROVISIONAL;
    record->repeated = flags & REPEATED;
    iop->wall_ns = flags & DATED ? record->at_ns : HPU_UNDATED;
}

void hpu_record_list_add(struct hpu_record_list *list, struct hpu_iop_record *previous,
                         const struct hpu_iop_record *record)
{
    struct hpu_iop_record copy = *record;
    uint8_t *start = hpu_buf_reserve(&list->fields, RECORD_BYTES);
    struct coder coder = {.at = start, .end = start + RECORD_BYTES, .writes = true};

    code_record(&coder, &copy, previous);
    list->fields.size += (size_t)(coder.at - start);
    list->count++;
    *previous = copy;
}

void hpu_record_list_fini(struct hpu_record_list *list)
{
    hpu_buf_fini(&list->fields);
    hpu_buf_fini(&list->shapes);
    list->count = 0;
}

void hpu_record_put_shape(struct hpu_buf *shapes, uint64_t fingerprint, uint64_t family,
                          const char *operation)
{
    const uint8_t size = (uint8_t)strlen(operation);

    hpu_buf_append(shapes, (uint64_t[]){fingerprint, family}, 2 * sizeof family);
    hpu_buf_append(shapes, &size, sizeof size);
    hpu_buf_append(shapes, operation, size);
}

bool hpu_record_take_shape(const struct hpu_buf *shapes, size_t *offset,
                           struct hpu_iop_record *record)
{
    if (shapes->size - *offset < SHAPE_HEAD)
        return false;

    const uint8_t *at = shapes->data + *offset;
    const size_t size = at[SHAPE_HEAD - 1];
    if (size >= sizeof record->operation || size > shapes->size - *offset - SHAPE_HEAD)
        return false;
    memcpy(&record->fingerprint, at, sizeof record->fingerprint);
    memcpy(&record->family, at + sizeof record->fingerprint, sizeof record->family);
    memcpy(record->operation, at + SHAPE_HEAD, size);
    record->operation[size] = '\0';
    *offset += SHAPE_HEAD + size;
    return true;
}

struct hpu_iop_record *hpu_record_next(struct hpu_record_reader *reader)
{
    const struct hpu_record_list *list = reader->list;
    struct hpu_iop_record *record = &reader->record;

    if (reader->count == list->count || !list->fields.data)
        return NULL;

    struct coder coder = {.at = list->fields.data + reader->fields_offset,
                          .end = list->fields.data + list->fields.size};
    code_record(&coder, record, record);
    if (coder.failed || !hpu_record_take_shape(&list->shapes, &reader->shapes_offset, record))
        return NULL;
    reader->fields_offset = (size_t)(coder.at - list->fields.data);
    reader->count++;
    return record;
}

bool hpu_record_list_visit(const struct hpu_record_list *list, hpu_record_visitor *visit,
                           void *context)
{
    struct hpu_record_reader reader = {.list = list};

    while (hpu_record_next(&reader))
        visit(context, &reader.record);
    return reader.count == list->count;
}

uint64_t hpu_record_wall_ns(const struct hpu_iop_record *record, uint64_t time)
{
    const uint64_t start = record->iop.start;

    if (time == start || start == HPU_NONE || record->hz == 0)
        return record->at_ns;

    /* A double is exact to the nanosecond for a hundred days, and much quicker than a division of
     * 128 bits. */
    double ns = (double)(time > start ? time - start : start - time) * 1e9 / (double)record->hz;
    uint64_t step_ns = ns < 0x1p62 ? (uint64_t)(ns + 0.5) : UINT64_C(1) << 62;
    return time > start ? record->at_ns + step_ns : record->at_ns - HPU_MIN(step_ns, record->at_ns);
}

struct hpu_uses hpu_record_uses_ns(const struct hpu_iop_record *record)
{
    struct hpu_uses uses = record->uses;

    uses.time[HPU_USE_IDLE] = 0;
    return hpu_uses_fitted(&uses,
                           hpu_record_wall_ns(record, record->iop.start + hpu_uses_total(&uses)) -
                               record->at_ns);
}

/* Moves the end of an interval with its start, so that its length is rounded once. */
static uint64_t retime_end(uint64_t from, uint64_t to, uint64_t new_from, double ratio)
{
    return from <= to && to != HPU_NONE ? new_from + hpu_retime(to - from, ratio)
                                        : hpu_retime(to, ratio);
}

void hpu_record_retime(struct hpu_iop_record *record, double ratio, bool with_moments)
{
    const struct hpu_iop_record was = *record;
    struct hpu_iop *iop = &record->iop;

    if (with_moments) {
        iop->start = hpu_retime(iop->start, ratio);
        record->busy_from = hpu_retime(record->busy_from, ratio);
        record->busy_to = retime_end(was.busy_from, was.busy_to, record->busy_from, ratio);
        record->hz = hpu_retime(record->hz, ratio);
    }
    iop->end = retime_end(was.iop.start, iop->end, iop->start, ratio);
    iop->first_retire = retime_end(was.iop.start, iop->first_retire, iop->start, ratio);
    iop->latest[HPU_RETIRE] =
        retime_end(was.iop.first_retire, iop->latest[HPU_RETIRE], iop->first_retire, ratio);
    record->own = hpu_retime(record->own, ratio);
    iop->gap = hpu_retime(iop->gap, ratio);
    iop->timeout_lost = hpu_retime(iop->timeout_lost, ratio);

    /* The parts are rounded as a running sum, so that they still add up to the span. */
    uint64_t sum = 0;
    for (enum hpu_part part = 0; part < HPU_PARTS && !record->budget.unknown; part++) {
        const uint64_t before = hpu_retime(sum, ratio);

        record->budget.parts[part] = hpu_retime(sum += was.budget.parts[part], ratio) - before;
    }
}

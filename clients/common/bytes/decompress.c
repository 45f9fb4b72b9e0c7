/* The layers that hpu_source_decompress finds by itself: zstd, gzip and UTF-16. */
#define ZLIB_CONST
#include <errno.h>
#include <iconv.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "clients/common/bytes/source.h"

#define COMPRESSION_LAYERS 3
#define SNIFF_BYTES (4 * HPU_KIB)

static ssize_t end_compressed(struct hpu_source *source, bool whole)
{
    if (!whole)
        hpu_source_damaged(source, "truncated", "the %s data is cut short", source->layer->name);
    return 0;
}

static void corrupt(struct hpu_source *source, const char *cause)
{
    hpu_source_damaged(source, "corrupt", "the %s data is corrupt (%s); the rest is not read",
                       source->layer->name, cause);
}

struct zstd {
    ZSTD_DCtx *context;
    bool in_frame;
};

static ssize_t produce_zstd(struct hpu_source *source, uint8_t *out, size_t room,
                            struct hpu_error *err)
{
    struct zstd *zstd = source->state;
    struct hpu_source *below = source->below;
    ZSTD_outBuffer output = {out, room, 0};

    while (!source->damage_code) {
        ZSTD_inBuffer input = {below->data, below->size, 0};
        size_t result = ZSTD_decompressStream(zstd->context, &output, &input);

        hpu_source_consume(below, input.pos);
        if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
            return hpu_fail_as(err, HPU_FAULT_LIMIT,
                               "its zstd window is above the limit of %d MiB; pipe it through "
                               "`zstd -dc --long=31`",
                               1 << (HPU_ZSTD_WINDOW_LOG - 20));
        if (ZSTD_isError(result))
            corrupt(source, ZSTD_getErrorName(result));
        if (input.pos > 0 || output.pos > 0)
            zstd->in_frame = result != 0;
        if (output.pos > 0 || source->damage_code)
            break;
        if (hpu_source_fill(below, 1, err) < 0)
            return -1;
        if (below->size == 0)
            return end_compressed(source, !zstd->in_frame);
    }
    return (ssize_t)output.pos;
}

static void release_zstd(void *state)
{
    ZSTD_freeDCtx(((struct zstd *)state)->context);
    hpu_free(state);
}

static int push_zstd(struct hpu_source **source, struct hpu_error *err)
{
    static const struct hpu_layer layer = {
        .name = "zstd", .produce = produce_zstd, .release = release_zstd};
    struct zstd *zstd = hpu_alloc(1, sizeof *zstd);

    hpu_source_push(source, &layer, zstd);
    if (!(zstd->context = ZSTD_createDCtx()))
        return hpu_fail(err, "no memory for zstd");
    ZSTD_DCtx_setParameter(zstd->context, ZSTD_d_windowLogMax, HPU_ZSTD_WINDOW_LOG);
    return 0;
}

static ssize_t produce_gzip(struct hpu_source *source, uint8_t *out, size_t room,
                            struct hpu_error *err)
{
    z_stream *stream = source->state;
    struct hpu_source *below = source->below;

    stream->next_out = out;
    stream->avail_out = (uInt)room;
    while (!source->damage_code) {
        /* Tape and block devices pad the last member with zeros. */
        while (stream->total_in == 0 && below->size > 0 && below->data[0] == 0)
            hpu_source_consume(below, 1);
        stream->next_in = below->data;
        stream->avail_in = (uInt)below->size;

        int result = inflate(stream, Z_NO_FLUSH);
        hpu_source_consume(below, below->size - stream->avail_in);
        if (result == Z_STREAM_END)
            inflateReset(stream);
        else if (result != Z_OK && result != Z_BUF_ERROR)
            corrupt(source, stream->msg ? stream->msg : zError(result));
        if (stream->avail_out < room || source->damage_code)
            break;
        if (hpu_source_fill(below, 1, err) < 0)
            return -1;
        if (below->size == 0)
            return end_compressed(source, stream->total_in == 0);
    }
    return (ssize_t)(room - stream->avail_out);
}

static void release_gzip(void *state)
{
    inflateEnd(state);
    hpu_free(state);
}

static int push_gzip(struct hpu_source **source, struct hpu_error *err)
{
    static const struct hpu_layer layer = {
        .name = "gzip", .produce = produce_gzip, .release = release_gzip};
    z_stream *stream = hpu_alloc(1, sizeof *stream);

    hpu_source_push(source, &layer, stream);
    return inflateInit2(stream, MAX_WBITS + 16) == Z_OK ? 0 : hpu_fail(err, "no memory for gzip");
}

static uint32_t unit_at(const uint8_t *bytes, bool big_endian)
{
    return (uint32_t)bytes[!big_endian] << 8 | bytes[big_endian];
}

/* Half of a surrogate pair becomes U+FFFD. */
static ssize_t produce_utf16(struct hpu_source *source, uint8_t *out, size_t room,
                             struct hpu_error *err)
{
    struct hpu_source *below = source->below;
    char *next = (char *)out;

    for (size_t wanted = 2; next == (char *)out; wanted = below->size + 1) {
        if (hpu_source_fill(below, wanted, err) < 0)
            return -1;

        char *in = (char *)below->data;
        size_t left = below->size;
        const bool stuck =
            iconv(source->state, &in, &left, &next, &room) == (size_t)-1 && next == (char *)out;

        hpu_source_consume(below, below->size - left);
        if (stuck && left >= 2 && (errno == EILSEQ || below->ended)) {
            hpu_source_consume(below, 2);
            next = mempcpy(next, "\xef\xbf\xbd", 3);
        } else if (below->ended) {
            if (stuck)
                hpu_source_damaged(source, "truncated", "the UTF-16 text ends inside a character");
            break;
        }
    }
    return next - (char *)out;
}

static void release_utf16(void *state)
{
    iconv_close(state);
}

static bool starts_with(const struct hpu_source *source, const char *magic)
{
    return source->size >= strlen(magic) && memcmp(source->data, magic, strlen(magic)) == 0;
}

/* Every text format that we read opens with ASCII, and no binary one with anything like it. */
static bool is_utf16(const struct hpu_source *source, bool big_endian)
{
    size_t units = HPU_MIN(source->size / 2, 8);

    if (units > 0 && unit_at(source->data, big_endian) == 0xfeff)
        return true;
    for (size_t i = 0; i < units; i++) {
        uint32_t unit = unit_at(source->data + 2 * i, big_endian);

        if ((unit < ' ' || unit > '~') && unit != '\n' && unit != '\r' && unit != '\t')
            return false;
    }
    return units > 0;
}

/* A skippable frame opens what pzstd writes, but also a capture, which has a reader of its own. */
static bool is_zstd(const struct hpu_source *source)
{
    uint32_t magic;

    memcpy(&magic, source->data, sizeof magic);
    if ((magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START)
        return source->size >= 12 && !memmem(source->data, source->size, "HPUC", 4);
    return magic == ZSTD_MAGICNUMBER;
}

static int decompress(struct hpu_source **source, struct hpu_error *err)
{
    for (unsigned layers = 0;; layers++) {
        if (hpu_source_fill(*source, 4, err) < 0 || hpu_source_peek(*source, SNIFF_BYTES, err) < 0)
            return -1;

        bool gzip = starts_with(*source, "\x1f\x8b\x08");
        if (!gzip && !is_zstd(*source))
            return 0;
        if (layers == COMPRESSION_LAYERS)
            return hpu_fail_as(err, HPU_FAULT_LIMIT, "it is compressed more than %d times over",
                               COMPRESSION_LAYERS);
        if ((gzip ? push_gzip : push_zstd)(source, err) < 0)
            return -1;
    }
}

int hpu_source_decompress(struct hpu_source **source, struct hpu_error *err)
{
    static const struct hpu_layer utf16 = {
        .name = "UTF-16", .produce = produce_utf16, .release = release_utf16};

    if (decompress(source, err) < 0)
        return -1;
    if (is_utf16(*source, false) || is_utf16(*source, true)) {
        iconv_t decoder = iconv_open("UTF-8", is_utf16(*source, false) ? "UTF-16LE" : "UTF-16BE");

        if ((intptr_t)decoder == -1)
            return hpu_fail_errno(err, "cannot decode UTF-16");
        hpu_source_push(source, &utf16, decoder);
    }
    if (hpu_source_fill(*source, 3, err) < 0)
        return -1;
    if (starts_with(*source, "\xef\xbb\xbf"))
        hpu_source_consume(*source, 3);
    return 0;
}

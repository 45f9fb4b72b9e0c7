/* Compression and text encodings. */
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "tests/support/feeding.h"

SUITE(feed_source);

typedef void packer(struct hpu_buf *out, const char *bytes, size_t size);

static void put_zstd(struct hpu_buf *out, const char *bytes, size_t size)
{
    uint8_t *place = hpu_buf_reserve(out, ZSTD_compressBound(size));

    out->size += ZSTD_compress(place, ZSTD_compressBound(size), bytes, size, 1);
}

static void put_gzip(struct hpu_buf *out, const char *bytes, size_t size)
{
    z_stream stream = {(const uint8_t *)bytes, (uInt)size,
                       .next_out = hpu_buf_reserve(out, size + 99), .avail_out = (uInt)size + 99};

    deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
    cr_assert_eq(deflate(&stream, Z_FINISH), Z_STREAM_END);
    out->size += stream.total_out;
    deflateEnd(&stream);
}

static void put_utf16le(struct hpu_buf *out, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hpu_buf_append(out, (char[]){bytes[i], 0}, 2);
}

static void put_utf16be(struct hpu_buf *out, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hpu_buf_append(out, (char[]){0, bytes[i]}, 2);
}

static void put_plain(struct hpu_buf *out, const char *bytes, size_t size)
{
    hpu_buf_append(out, bytes, size);
}

/* In two parts, as a concatenation of two compressed files has them. */
static struct hpu_text pack(struct hpu_text file, const char *prefix, packer *put)
{
    struct hpu_buf out = {0};

    hpu_buf_puts(&out, prefix);
    put(&out, file.data, file.size / 2);
    put(&out, file.data + file.size / 2, file.size - file.size / 2);
    return (struct hpu_text){keep(out.data, free), out.size};
}

Test(feed_source, gives_the_clean_result_in_every_wrapping)
{
    struct hpu_text file =
        encode_events(model_events(hpu_model_defaults(), "add", 16, 3), HPU_ENCODE_H1);
    struct events clean = read_bytes(file.data, file.size)->events;
    const struct hpu_text forms[] = {
        pack(file, "\xef\xbb\xbf", put_plain),
        pack(file, "", put_zstd),
        pack(file, "", put_gzip),
        pack(file, "", put_utf16le),
        pack(file, "\xff\xfe", put_utf16le),
        pack(file, "", put_utf16be),
        pack(file, "\xfe\xff", put_utf16be),
        pack(pack(pack(file, "\xff\xfe", put_utf16le), "", put_zstd), "", put_gzip),
    };

    cr_assert_gt(file.size, 256 * HPU_KIB);
    for (size_t i = 0; i < 2 * HPU_COUNT(forms); i++) {
        struct reading reading;

        read_bytes_into(&reading, (struct hpu_feed){0}, forms[i / 2].data, forms[i / 2].size,
                        i % 2 ? 33 : SIZE_MAX);
        assert_read(&reading, clean, "");
        reading_fini(&reading);
    }
}

Test(feed_source, joins_surrogates_across_reads)
{
    static const char bytes[] = "\xff\xfe\xe9\x00\x3d\xd8\x00\xde\x00\xdc\x3d\xd8";
    struct hpu_source *source = hpu_source_of_memory(bytes, sizeof bytes - 1, 1);
    struct hpu_error err;

    cr_assert(hpu_source_decompress(&source, &err) == 0 && hpu_source_fill(source, 99, &err) == 0);
    assert_same((const char *)source->data, "é😀\xef\xbf\xbd\xef\xbf\xbd");
    hpu_source_close(source);
}

Test(feed_source, gives_what_there_is_of_compressed_data_cut_at_any_byte)
{
    struct hpu_text file = encode_events((struct events){few_events().at, 60}, HPU_ENCODE_B16);
    struct events all = read_bytes(file.data, file.size)->events;
    packer *const packers[] = {put_zstd, put_gzip};

    for (size_t i = 0; i < HPU_COUNT(packers); i++) {
        struct hpu_text packed = pack(file, "", packers[i]);
        struct hpu_buf first = {0};

        packers[i](&first, file.data, file.size / 2);
        for (size_t size = first.size + 1; size < packed.size; size++) {
            struct reading *reading = read_bytes(packed.data, size);

            cr_assert_geq(reading->events.count, all.count / 2);
            assert_read(reading, (struct events){all.at, reading->events.count}, "truncated ");
        }
        assert_contains(read_bytes(packed.data, 8)->err.message, "data is cut short");
        hpu_buf_fini(&first);
    }
}

Test(feed_source, warns_of_a_failed_checksum)
{
    struct hpu_text packed = pack(encode_events(few_events(), HPU_ENCODE_B16), "", put_gzip);

    ((char *)packed.data)[packed.size - 6] ^= 1;
    assert_same(hpu_buf_text(&read_bytes(packed.data, packed.size)->codes), "corrupt ");
}

Test(feed_source, refuses_a_huge_zstd_window_and_endless_wrapping)
{
    struct hpu_text file = hpu_text_of("[]");

    assert_contains(read_bytes("\x28\xb5\x2f\xfd\x00\x98", 6)->err.message,
                    "above the limit of 128 MiB");
    for (int layers = 0; layers < 4; layers++)
        file = pack(file, "", put_gzip);
    assert_contains(read_bytes(file.data, file.size)->err.message, "compressed more than 3 times");
}

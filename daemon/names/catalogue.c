#include "daemon/names/catalogue.h"

#include <xxhash.h>

#define VERSION 1

struct hpu_catalogue *hpu_catalogue_copy(const struct hpu_catalogue *original)
{
    struct hpu_catalogue *copy = hpu_alloc(1, sizeof *copy);

    for (size_t i = 0; original && i < original->count; i++)
        hpu_catalogue_add(copy, &original->names[i]);
    return hpu_catalogue_hold(copy);
}

struct hpu_catalogue *hpu_catalogue_hold(struct hpu_catalogue *catalogue)
{
    catalogue->holders++;
    return catalogue;
}

void hpu_catalogue_release(struct hpu_catalogue *catalogue)
{
    if (!catalogue || --catalogue->holders > 0)
        return;
    hpu_free(catalogue->names);
    hpu_free(catalogue);
}

void hpu_catalogue_add(struct hpu_catalogue *catalogue, const struct hpu_name *name)
{
    catalogue->names =
        hpu_grow(catalogue->names, &catalogue->capacity, catalogue->count + 1, sizeof *name);
    catalogue->names[catalogue->count++] = *name;
}

/* Of one fingerprint's, given names come first, and a user's own before that for all streams. */
static int compare(const void *left, const void *right)
{
    const struct hpu_name *a = left, *b = right;

    if (a->fingerprint != b->fingerprint)
        return a->fingerprint < b->fingerprint ? -1 : 1;
    if (a->source != b->source)
        return a->source < b->source ? -1 : 1;
    if (a->user != b->user)
        return a->user < b->user ? -1 : 1;
    return strcmp(a->label, b->label);
}

void hpu_catalogue_settle(struct hpu_catalogue *catalogue)
{
    struct hpu_name *names = catalogue->names;
    size_t kept = 0;

    if (catalogue->count > 0)
        qsort(names, catalogue->count, sizeof *names, compare);
    for (size_t i = 0; i < catalogue->count; i++)
        if (kept == 0 || compare(&names[kept - 1], &names[i]) != 0)
            names[kept++] = names[i];
    catalogue->count = kept;
}

static size_t first_from(const struct hpu_catalogue *catalogue, uint64_t fingerprint)
{
    size_t low = 0, high = catalogue->count;

    while (low < high) {
        const size_t middle = low + (high - low) / 2;

        if (catalogue->names[middle].fingerprint < fingerprint)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The first name that fits an IOp, and another of a different label. */
struct fit {
    const struct hpu_name *first, *second;
};

static void gather(const struct hpu_catalogue *catalogue, uint64_t owner,
                   enum hpu_name_source source, uint64_t key, struct fit *fit)
{
    for (size_t i = first_from(catalogue, key);
         i < catalogue->count && catalogue->names[i].fingerprint == key && !fit->second; i++) {
        const struct hpu_name *name = &catalogue->names[i];

        if (name->source != source || (name->user != owner && name->user != HPU_ANY_STREAM))
            continue;
        if (!fit->first)
            fit->first = name;
        else if (strcmp(name->label, fit->first->label) != 0)
            fit->second = name;
    }
}

static struct fit fit_of(const struct hpu_catalogue *catalogue, uint64_t owner,
                         uint64_t fingerprint, uint64_t family)
{
    struct fit fit = {0};

    gather(catalogue, owner, HPU_NAME_GIVEN, fingerprint, &fit);
    if (fit.first)
        return (struct fit){.first = fit.first};
    gather(catalogue, owner, HPU_NAME_PROGRAM, fingerprint, &fit);
    gather(catalogue, owner, HPU_NAME_TEMPLATE, family, &fit);
    return fit;
}

const char *hpu_catalogue_find(const struct hpu_catalogue *catalogue, uint64_t owner,
                               struct hpu_iop_kind kind)
{
    if (*kind.label)
        return kind.label;

    const struct fit fit =
        catalogue ? fit_of(catalogue, owner, kind.fingerprint, kind.family) : (struct fit){0};
    return fit.first && !fit.second ? fit.first->label : kind.operation;
}

const struct hpu_name *hpu_catalogue_rival(const struct hpu_catalogue *catalogue,
                                           const struct hpu_name *name)
{
    /* A template stands for many fingerprints, so no one name that is given settles it. */
    const uint64_t fingerprint = name->source == HPU_NAME_TEMPLATE ? HPU_NONE : name->fingerprint;
    const struct fit fit = fit_of(catalogue, name->user, fingerprint, name->family);

    if (!fit.second)
        return NULL;
    return strcmp(fit.first->label, name->label) != 0 ? fit.first : fit.second;
}

void hpu_catalogue_pack(struct hpu_buf *file, const struct hpu_catalogue *catalogue)
{
    struct hpu_map map = hpu_pack_map(file);

    hpu_map_uint(map, "version", VERSION);
    hpu_pack_array(hpu_map_key(map, "names"), catalogue->count);
    for (size_t i = 0; i < catalogue->count; i++) {
        const struct hpu_name *name = &catalogue->names[i];
        struct hpu_map entry = hpu_pack_map(file);

        hpu_map_uint(entry, "fingerprint", name->fingerprint);
        hpu_map_uint(entry, "source", name->source);
        hpu_map_text(entry, "label", name->label);
        if (name->family != HPU_NONE)
            hpu_map_uint(entry, "family", name->family);
        if (name->user != HPU_ANY_STREAM)
            hpu_map_uint(entry, "user", name->user);
    }

    const uint64_t hash = XXH3_64bits(file->data, file->size);
    hpu_buf_append(file, &hash, sizeof hash);
}

static int unpack_names(const msgpack_object *map, struct hpu_catalogue *catalogue,
                        struct hpu_error *err)
{
    msgpack_object_array entries = {0};
    uint64_t version = 0;

    if (hpu_get_uint(map, "version", &version, err) < 0)
        return -1;
    if (version != VERSION)
        return hpu_fail(err, "it is from a later release");
    if (hpu_get_array(map, "names", &entries, err) < 0)
        return -1;
    for (size_t i = 0; i < entries.size; i++) {
        const msgpack_object *entry = &entries.ptr[i];
        struct hpu_name name = {
            .fingerprint = HPU_NONE, .family = HPU_NONE, .user = HPU_ANY_STREAM};
        uint64_t source = HPU_NAME_SOURCES;

        if (hpu_get_uint(entry, "fingerprint", &name.fingerprint, err) < 0 ||
            hpu_get_uint(entry, "family", &name.family, err) < 0 ||
            hpu_get_uint(entry, "user", &name.user, err) < 0 ||
            hpu_get_uint(entry, "source", &source, err) < 0 ||
            hpu_get_string(entry, "label", name.label, sizeof name.label, err) < 0)
            return -1;
        if (name.fingerprint == HPU_NONE || source >= HPU_NAME_SOURCES)
            return hpu_fail(err, "name %zu is malformed", i);
        name.source = (enum hpu_name_source)source;
        hpu_catalogue_add(catalogue, &name);
    }
    return 0;
}

int hpu_catalogue_unpack(const struct hpu_buf *file, struct hpu_catalogue *catalogue,
                         struct hpu_error *err)
{
    msgpack_unpacked unpacked = {0};
    uint64_t hash;

    if (file->size <= sizeof hash)
        return hpu_fail(err, "it is cut short");

    const size_t size = file->size - sizeof hash;
    memcpy(&hash, file->data + size, sizeof hash);
    if (hash != XXH3_64bits(file->data, size))
        return hpu_fail(err, "its checksum is wrong");

    const bool read = hpu_unpack(&unpacked, file->data, size, err) == 0 &&
                      unpack_names(&unpacked.data, catalogue, err) == 0;
    msgpack_unpacked_destroy(&unpacked);
    catalogue->count = read ? catalogue->count : 0;
    hpu_catalogue_settle(catalogue);
    return read ? 0 : -1;
}

/* yajl's own tree grows a list by one element at a time. Under ASan each step is a copy, and a long
 * answer then takes many seconds. This builds the same tree by doubling. */
#include <errno.h>
#include <yajl/yajl_parse.h>

#include "tests/support/answer.h"

#define DEPTH_LIMIT 32

struct builder {
    yajl_val root, open[DEPTH_LIMIT];
    size_t depth;
};

static void *with_room(void *items, size_t count)
{
    return (count & (count - 1)) == 0 ? hpu_realloc(items, 2 * count, sizeof(void *)) : items;
}

static yajl_val add(struct builder *builder, yajl_type type)
{
    yajl_val value = hpu_alloc(1, sizeof *value);
    yajl_val parent = builder->depth ? builder->open[builder->depth - 1] : NULL;

    value->type = type;
    if (!parent) {
        builder->root = value;
    } else if (parent->type == yajl_t_object) {
        parent->u.object.values[parent->u.object.len - 1] = value;
    } else {
        parent->u.array.values = with_room(parent->u.array.values, parent->u.array.len);
        parent->u.array.values[parent->u.array.len++] = value;
    }
    return value;
}

static int on_null(void *builder)
{
    return add(builder, yajl_t_null) != NULL;
}

static int on_boolean(void *builder, int truth)
{
    return add(builder, truth ? yajl_t_true : yajl_t_false) != NULL;
}

static int on_number(void *builder, const char *digits, size_t size)
{
    yajl_val value = add(builder, yajl_t_number);
    char *end;

    value->u.number.r = strndup(digits, size);
    errno = 0;
    value->u.number.i = strtoll(value->u.number.r, &end, 10);
    value->u.number.flags = YAJL_NUMBER_DOUBLE_VALID | (errno || *end ? 0 : YAJL_NUMBER_INT_VALID);
    value->u.number.d = strtod(value->u.number.r, NULL);
    return 1;
}

static int on_string(void *builder, const unsigned char *bytes, size_t size)
{
    add(builder, yajl_t_string)->u.string = strndup((const char *)bytes, size);
    return 1;
}

static int on_key(void *context, const unsigned char *bytes, size_t size)
{
    struct builder *builder = context;
    yajl_val object = builder->open[builder->depth - 1];
    const size_t index = object->u.object.len++;

    object->u.object.keys = with_room(object->u.object.keys, index);
    object->u.object.values = with_room(object->u.object.values, index);
    object->u.object.keys[index] = strndup((const char *)bytes, size);
    object->u.object.values[index] = NULL;
    return 1;
}

static int enter(struct builder *builder, yajl_type type)
{
    if (builder->depth == DEPTH_LIMIT)
        return 0;

    yajl_val value = add(builder, type);
    builder->open[builder->depth++] = value;
    return 1;
}

static int on_object(void *builder)
{
    return enter(builder, yajl_t_object);
}

static int on_array(void *builder)
{
    return enter(builder, yajl_t_array);
}

static int on_end(void *builder)
{
    ((struct builder *)builder)->depth--;
    return 1;
}

static void release_tree(void *tree)
{
    yajl_tree_free(tree);
}

yajl_val parse_json(const char *json)
{
    static const yajl_callbacks callbacks = {.yajl_null = on_null,
                                             .yajl_boolean = on_boolean,
                                             .yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_object,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_end,
                                             .yajl_start_array = on_array,
                                             .yajl_end_array = on_end};
    struct builder builder = {0};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &builder);

    if (yajl_parse(parser, (const unsigned char *)json, strlen(json)) != yajl_status_ok ||
        yajl_complete_parse(parser) != yajl_status_ok)
        cr_assert_fail("%s in: %.2000s", yajl_get_error(parser, 0, NULL, 0), json);
    yajl_free(parser);
    return keep(builder.root, release_tree);
}

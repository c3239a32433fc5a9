#include "gateways/zookeeper/core/mapping/paths.h"

#include "common/api/path.h"

/* The cell's ACL files lie here. Only a root of "/" could reach them. */
#define CELL_OWN_DIRECTORY "/pawl"

static size_t prefix_size(const struct zk_context *context)
{
    return context->settings.root.size > 1 ? context->settings.root.size : 0;
}

struct text zk_path_to_cell(struct zk_context *context, struct text path, uint32_t flags)
{
    if (path.size == 0 || path.data[0] != '/' || path.size > PAWL_MAX_PATH) return (struct text){0};
    bool sequential = (flags & PAWL_SEQUENTIAL) != 0;
    if (path.size == 1 && !sequential) return context->settings.root;

    size_t size = prefix_size(context) + path.size;
    char *joined = decoder_allocate(&context->scratch, size + 1);
    memcpy(joined, context->settings.root.data, prefix_size(context));
    memcpy(joined + prefix_size(context), path.data, path.size);
    /* One digit stands for a sequential name's ten. The cell checks that they all fit. */
    joined[size] = '0';
    struct text whole = {joined, size + sequential};
    if (path_problem(whole, false) != NULL || path_is_within(whole, TEXT(CELL_OWN_DIRECTORY)))
        return (struct text){0};
    return (struct text){joined, size};
}

struct text zk_path_from_cell(const struct zk_context *context, struct text path)
{
    size_t skipped = prefix_size(context);
    return path.size > skipped ? (struct text){path.data + skipped, path.size - skipped}
                               : TEXT("/");
}

bool zk_path_is_portable(struct text path)
{
    for (size_t at = 0; at < path.size;) {
        uint32_t character = 0;
        size_t size =
            text_next_character((struct text){path.data + at, path.size - at}, &character);
        /* The private use area, the specials, and all that Java writes as a surrogate pair. */
        if (size == 0 || (character >= 0xe000 && character <= 0xf8ff) || character >= 0xfff0)
            return false;
        at += size;
    }
    return true;
}

bool zk_path_is_special(struct text path)
{
    return text_equal(path, TEXT("/")) || text_equal(path, TEXT(ZK_OWN_NODE)) ||
           text_equal(path, TEXT(ZK_CONFIG_NODE)) || text_equal(path, TEXT(ZK_QUOTA_NODE));
}

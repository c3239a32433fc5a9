#include "gateways/zookeeper/import/tree.h"

#include "common/base/clock.h"
#include "gateways/zookeeper/wire/jute.h"

#include <stdlib.h>
#include <sys/param.h>

#define LEAST_ENTRY_BYTES 12
/* How far the clocks of this host, the ensemble and the master may be apart. */
#define CLOCK_SKEW_MS 60000

struct import_node *import_node_create(struct import_node *parent, struct text name)
{
    size_t above = parent != NULL && parent->parent != NULL ? strlen(parent->path) : 0;
    struct import_node *node = memory_zeroed(sizeof *node + above + name.size + 2);
    node->parent = parent;
    if (above > 0) memcpy(node->path, parent->path, above);
    node->path[above] = '/';
    if (name.size > 0) memcpy(node->path + above + 1, name.data, name.size);
    return node;
}

void import_node_set_contents(struct import_node *node, struct bytes contents)
{
    if (contents.size > 0)
        node->contents = bytes_of(
            memcpy(memory_allocate(contents.size), contents.data, contents.size), contents.size);
    else if (contents.data != NULL)
        node->contents = bytes_of("", 0);
}

void import_node_attach(struct import_node *node)
{
    node->next_sibling = node->parent->first_child;
    node->parent->first_child = node;
    node->parent->child_count++;
}

void import_node_free(struct import_node *node)
{
    if (node->contents.size > 0) free((void *)node->contents.data);
    free(node);
}

bool import_node_may_have_lapsed(const struct import_node *node)
{
    if (node->lifetime == PAWL_PERMANENT) return false;
    if (node->lifetime == PAWL_CONTAINER && node->counters.children_created == 0) return false;
    if (node->lifetime == PAWL_WITH_TTL &&
        node->counters.modified_ms + node->ttl_ms > clock_wall_ms() + CLOCK_SKEW_MS)
        return false;
    for (struct import_node *child = node->first_child; child != NULL; child = child->next_sibling)
        if (!import_node_may_have_lapsed(child)) return false;
    return true;
}

static bool has_entry(acl_entry_array entries, const struct acl_entry *entry)
{
    /* The cell refuses a longer list anyway, and this bounds the work. */
    for (size_t i = 0; i < MIN(entries.count, (size_t)PAWL_MAX_ACL_ENTRIES); i++)
        if (entries.items[i].rights == entry->rights &&
            text_equal(entries.items[i].scheme, entry->scheme) &&
            text_equal(entries.items[i].id, entry->id))
            return true;
    return false;
}

static bool decode_entries(struct import_list *list)
{
    struct jute_reader reader = {bytes_of(list->encoded, list->size)};
    size_t count = jute_read_count(&reader, LEAST_ENTRY_BYTES);
    list->entries.items = memory_allocate((count + 1) * sizeof(struct acl_entry));
    for (size_t i = 0; i < count; i++) {
        /* ZooKeeper stores other bits too, but gives them no meaning. */
        struct acl_entry entry = {.rights = (uint32_t)jute_read_int(&reader) & PAWL_MAY_ALL};
        entry.scheme = jute_read_text(&reader);
        entry.id = jute_read_text(&reader);
        if (!has_entry(list->entries, &entry)) list->entries.items[list->entries.count++] = entry;
    }
    return !reader.failed && reader.rest.size == 0;
}

static void free_list(struct import_list *list)
{
    free(list->entries.items);
    free(list);
}

const struct import_list *import_tree_list(struct import_tree *tree, struct bytes encoded)
{
    if (encoded.size == 0) return NULL;
    struct import_list *list;
    HASH_FIND(hh, tree->lists, encoded.data, encoded.size, list);
    if (list != NULL) return list;
    list = memory_zeroed(sizeof *list + encoded.size);
    list->size = encoded.size;
    memcpy(list->encoded, encoded.data, encoded.size);
    if (!decode_entries(list)) {
        free_list(list);
        return NULL;
    }
    HASH_ADD_KEYPTR(hh, tree->lists, list->encoded, list->size, list);
    return list;
}

static const struct import_list *world_list(struct import_tree *tree, uint32_t rights)
{
    struct buffer encoded = {0};
    jute_write_int(&encoded, 1);
    jute_write_int(&encoded, (int32_t)rights);
    jute_write_text(&encoded, TEXT("world"));
    jute_write_text(&encoded, TEXT("anyone"));
    const struct import_list *list = import_tree_list(tree, buffer_bytes(&encoded));
    buffer_free(&encoded);
    return list;
}

static struct import_node *add_reserved(struct import_tree *tree, struct import_node *parent,
                                        struct text name, uint32_t rights)
{
    struct import_node *node = import_node_create(parent, name);
    node->is_reserved = true;
    node->list = world_list(tree, rights);
    node->contents = bytes_of("", 0);
    import_node_attach(node);
    return node;
}

/* The limit on a path's length bounds the depth. */
static void add_subtree(struct buffer *order, struct import_node *node)
{
    buffer_append(order, &node, sizeof node);
    for (struct import_node *child = node->first_child; child != NULL; child = child->next_sibling)
        add_subtree(order, child);
}

void import_tree_plant(struct import_tree *tree, struct import_node *root)
{
    /* A gateway makes these too, but the root's list may forbid it once that has been copied. It
     * looks for config, which comes last in the tree because it is attached first. */
    struct import_node *reserved = add_reserved(tree, root, TEXT("zookeeper"), PAWL_MAY_ALL);
    add_reserved(tree, reserved, TEXT("config"), PAWL_MAY_READ);
    add_reserved(tree, reserved, TEXT("quota"), PAWL_MAY_ALL);
    struct buffer order = {0};
    add_subtree(&order, root);
    tree->nodes.items = (struct import_node **)order.data;
    tree->nodes.count = order.size / sizeof root;
}

void import_tree_free(struct import_tree *tree)
{
    for (size_t i = 0; i < tree->nodes.count; i++) import_node_free(tree->nodes.items[i]);
    free(tree->nodes.items);
    struct import_list *list = tree->lists;
    HASH_CLEAR(hh, tree->lists);
    while (list != NULL) {
        struct import_list *next = list->hh.next;
        free_list(list);
        list = next;
    }
}

#include "handles/history/last_acls.h"

struct last_acl {
    RB_ENTRY(last_acl) by_path;
    struct last_acl *newer;
    struct text path;
    uint64_t revision;
    const struct acl *acl;
    char storage[];
};

static int compare_last_acls(const struct last_acl *left, const struct last_acl *right)
{
    int order = bytes_compare(text_bytes(left->path), text_bytes(right->path));
    return order != 0 ? order : ORDER_OF(left->revision, right->revision);
}

RB_PROTOTYPE(last_acl_tree, last_acl, by_path, compare_last_acls)
RB_GENERATE(last_acl_tree, last_acl, by_path, compare_last_acls)

size_t last_acls_add(struct last_acls *index, struct text path, uint64_t revision,
                     const struct acl *acl)
{
    struct last_acl *entry = memory_allocate(sizeof *entry + path.size);
    *entry = (struct last_acl){.revision = revision, .acl = acl};
    entry->path = text_place(entry->storage, path);
    if (RB_INSERT(last_acl_tree, &index->by_path, entry) != NULL) {
        free(entry);
        return 0;
    }
    *(index->oldest != NULL ? &index->newest->newer : &index->oldest) = entry;
    index->newest = entry;
    return sizeof *entry + path.size;
}

void last_acls_drop_oldest(struct last_acls *index)
{
    struct last_acl *entry = index->oldest;
    index->oldest = entry->newer;
    RB_REMOVE(last_acl_tree, &index->by_path, entry);
    free(entry);
}

const struct acl *last_acls_find(const struct last_acls *index, struct text path, uint64_t revision)
{
    struct last_acl key = {.path = path, .revision = revision};
    const struct last_acl *entry = TREE_FROM(last_acl_tree, &index->by_path, &key);
    return entry != NULL && text_equal(entry->path, path) ? entry->acl : NULL;
}

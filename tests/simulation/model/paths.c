#include "common/api/path.h"
#include "tests/simulation/model/parts.h"

struct bytes model_keep(struct model *model, struct bytes bytes)
{
    if (bytes.size == 0) return (struct bytes){0};
    void *copy = decoder_allocate(&model->memory, bytes.size);
    return bytes_of(memcpy(copy, bytes.data, bytes.size), bytes.size);
}

struct text model_keep_text(struct model *model, struct text text)
{
    return bytes_text(model_keep(model, text_bytes(text)));
}

struct model_path *paths_find(const struct model *model, struct text text)
{
    struct model_path *path = NULL;
    HASH_FIND(hh, model->paths, text.data, text.size, path);
    return path;
}

struct model_path *paths_name(struct model *model, struct text text)
{
    struct model_path *path = paths_find(model, text);
    if (path != NULL) return path;
    path = decoder_allocate(&model->memory, sizeof *path);
    path->text = model_keep_text(model, text);
    HASH_ADD_KEYPTR(hh, model->paths, path->text.data, text.size, path);
    if (text.size == 1) return path;
    path->parent = paths_name(model, path_parent(text));
    VECTOR_PUSH(path->parent->children, path);
    struct model_path **children = path->parent->children.items;
    size_t place = path->parent->children.count - 1;
    for (; place > 0 && bytes_compare(text_bytes(children[place - 1]->text), text_bytes(text)) > 0;
         place--)
        children[place] = children[place - 1];
    children[place] = path;
    return path;
}

const struct model_version *paths_at(const struct model_path *path, uint64_t revision)
{
    size_t count = path != NULL ? path->versions.count : 0;
    while (count > 0 && path->versions.items[count - 1].from > revision) count--;
    return count > 0 && path->versions.items[count - 1].exists ? &path->versions.items[count - 1]
                                                               : NULL;
}

const struct model_version *paths_now(const struct model_path *path)
{
    return paths_at(path, UINT64_MAX);
}

struct model_path *paths_nearest(const struct model *model, struct text text, uint64_t revision)
{
    for (;; text = path_parent(text)) {
        struct model_path *path = paths_find(model, text);
        if (paths_at(path, revision) != NULL) return path;
        if (text.size == 1) return NULL;
    }
}

struct model_version *paths_edit(struct model *model, struct model_path *path)
{
    struct model_version version = {0};
    if (path->versions.count > 0) version = path->versions.items[path->versions.count - 1];
    version.from = model->totals.revision;
    VECTOR_PUSH(path->versions, version);
    VECTOR_PUSH(model->edited, path);
    return &path->versions.items[path->versions.count - 1];
}

void paths_announce(struct model *model, struct model_path *path, enum pawl_change_type type,
                    uint64_t token)
{
    const struct model_version *now = paths_now(path);
    struct model_change change = {
        {model->totals.revision, type, path->text, .token = token, .kind = now->stat.kind},
        path,
        now->acl.read,
        now->creator,
        path->versions.count - 1,
        path->parent != NULL ? path->parent->versions.count - 1 : 0};
    if (type != PAWL_DELETED && type != PAWL_VACATED) change.entry.contents = now->contents;
    change.entry.writer = audit_writer(model);
    VECTOR_PUSH(model->changes, change);
    if (type <= PAWL_DELETED) audit_note_change(model, path, type);
}

void paths_commit(struct model *model)
{
    /* The list grows as this goes. */
    for (; model->committed_changes < model->changes.count; model->committed_changes++) {
        struct model_change change = model->changes.items[model->committed_changes];
        if (change.entry.type == PAWL_CREATED) nodes_remove_if_unused(model, change.path);
        if (change.entry.type != PAWL_DELETED) continue;
        locks_make_stale(model, change.path);
        nodes_remove_if_unused(model, change.path->parent);
    }
    model->edited.count = 0;
    model->committed_events = model->events.count;
}

void paths_undo(struct model *model)
{
    while (model->edited.count > 0) {
        struct model_path *path = model->edited.items[--model->edited.count];
        model->totals.nodes -= paths_now(path) != NULL;
        path->versions.count--;
        model->totals.nodes += paths_now(path) != NULL;
    }
    model->changes.count = model->committed_changes;
    model->events.count = model->committed_events;
}

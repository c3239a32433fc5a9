#include "tools/pawl/data/outline.h"

#include "common/api/path.h"

#include <stdlib.h>

void outline_begin(struct outline *outline, struct spool *spool, const char *top)
{
    spool_rewind(spool);
    *outline = (struct outline){spool, top, spool_next(spool)};
}

/* The highest node on the way to the next entry that has not been given. */
static struct text next_path(const struct outline *outline)
{
    if (outline->last[0] == '\0') return text_of(outline->top);
    struct text path = text_of(outline->ahead->path), last = text_of(outline->last);
    while (!path_is_within(last, path_parent(path))) path = path_parent(path);
    return path;
}

static struct import_entry *imply(struct text path)
{
    struct import_entry *entry = memory_zeroed(sizeof *entry + path.size + 1);
    *entry = (struct import_entry){{.is_directory = true, .is_implied = true},
                                   memcpy(entry + 1, path.data, path.size),
                                   {"", "", ""}};
    return entry;
}

/* The key "a/", with no value, only says that "a" is a directory. */
static bool is_bare_folder(const struct import_entry *entry)
{
    return entry->facts.is_key && entry->facts.is_directory && entry->contents.size == 0;
}

/* Frees one of the two. */
static struct import_entry *merge(struct import_entry *first, struct import_entry *second)
{
    bool agree = is_bare_folder(first) || is_bare_folder(second) ||
                 (first->facts.is_key && bytes_equal(first->contents, second->contents));
    struct import_entry *kept = is_bare_folder(first) ? second : first;
    kept->facts.is_ambiguous = first->facts.is_ambiguous || !agree;
    kept->facts.is_directory = first->facts.is_directory || second->facts.is_directory;
    free(kept == first ? second : first);
    return kept;
}

static struct import_entry *take_ahead(struct outline *outline)
{
    struct import_entry *entry = outline->ahead;
    while ((outline->ahead = spool_next(outline->spool)) != NULL &&
           strcmp(outline->ahead->path, entry->path) == 0)
        entry = merge(entry, outline->ahead);
    return entry;
}

struct import_entry *outline_next(struct outline *outline)
{
    if (outline->ahead == NULL) return NULL;
    struct text path = next_path(outline);
    struct import_entry *entry =
        path.size < strlen(outline->ahead->path) ? imply(path) : take_ahead(outline);
    entry->facts.has_children = outline->ahead != NULL &&
                                path_is_within(text_of(outline->ahead->path), text_of(entry->path));
    entry->facts.is_directory |= entry->facts.is_key && entry->facts.has_children;
    snprintf(outline->last, sizeof outline->last, "%s", entry->path);
    return entry;
}

void outline_end(struct outline *outline)
{
    free(outline->ahead);
}

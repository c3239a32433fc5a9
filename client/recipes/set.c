#include "client/recipes/set.h"

#include "common/base/buffer.h"
#include "common/base/memory.h"

#include <stdlib.h>

struct growing_set {
    struct pawl_set set;
    struct buffer entries;
    struct buffer modes;
};

struct pawl_set *set_create(void)
{
    return memory_zeroed(sizeof(struct growing_set));
}

void set_add(struct pawl_set *set, const char *name, struct bytes contents)
{
    struct buffer *entries = &CONTAINER_OF(set, struct growing_set, set)->entries;
    struct pawl_entry entry = {text_copy(text_of(name)), text_copy(bytes_text(contents)),
                               contents.size};
    buffer_append(entries, &entry, sizeof entry);
    set->entries = (const struct pawl_entry *)entries->data;
    set->count++;
}

void set_add_mode(struct pawl_set *set, struct text name, uint32_t mode, struct text group)
{
    struct buffer *modes = &CONTAINER_OF(set, struct growing_set, set)->modes;
    struct pawl_mode added = {text_copy(name), mode, group.size > 0 ? text_copy(group) : NULL};
    buffer_append(modes, &added, sizeof added);
    set->modes = (const struct pawl_mode *)modes->data;
    set->mode_count++;
}

static int compare_entries(const void *left_entry, const void *right_entry)
{
    const struct pawl_entry *left = left_entry, *right = right_entry;
    int order = bytes_compare(entry_contents(left), entry_contents(right));
    return order != 0 ? order : strcmp(left->name, right->name);
}

void set_sort(struct pawl_set *set)
{
    if (set->count > 1)
        qsort((void *)set->entries, set->count, sizeof *set->entries, compare_entries);
}

bool set_equal(const struct pawl_set *left, const struct pawl_set *right)
{
    if (left->count != right->count) return false;
    for (size_t i = 0; i < left->count; i++)
        if (compare_entries(&left->entries[i], &right->entries[i]) != 0) return false;
    return true;
}

void pawl_set_free(struct pawl_set *set)
{
    if (set == NULL) return;
    for (size_t i = 0; i < set->count; i++) {
        free((char *)set->entries[i].name);
        free((char *)set->entries[i].contents);
    }
    buffer_free(&CONTAINER_OF(set, struct growing_set, set)->entries);
    for (size_t i = 0; i < set->mode_count; i++) {
        free((char *)set->modes[i].name);
        free((char *)set->modes[i].group);
    }
    buffer_free(&CONTAINER_OF(set, struct growing_set, set)->modes);
    free(set);
}

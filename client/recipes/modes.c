#include "client/recipes/modes.h"

#include "client/recipes/recipe_call.h"
#include "client/recipes/set.h"

#include <stdlib.h>
#include <sys/stat.h>

#define LINE_START "modes"
#define KEPT_BITS ((uint32_t)(S_ISVTX | ACCESSPERMS))
#define PRIVATE_FILE 0600
#define PRIVATE_FOLDER 0700

/* A file or folder of a version. The name is a prefix of an entry's. */
struct member {
    struct text name;
    size_t parent;
    uint32_t mode;
    bool is_given;
};

struct member_list {
    struct member *items;
    size_t count;
};

static bool is_folder(struct text name)
{
    return name.size == 0 || name.data[name.size - 1] == '/';
}

static int compare_names(const void *left, const void *right)
{
    return bytes_compare(text_bytes(*(const struct text *)left),
                         text_bytes(*(const struct text *)right));
}

static size_t add_member(struct buffer *members, struct text name, size_t parent)
{
    struct member member = {name, parent, is_folder(name) ? PRIVATE_FOLDER : PRIVATE_FILE};
    buffer_append(members, &member, sizeof member);
    return members->size / sizeof member - 1;
}

/* The entries and every folder above them, in byte order of name. The caller frees `items`. */
static struct member_list list_members(const struct pawl_entry *files, size_t count)
{
    struct text *names = memory_allocate((count + 1) * sizeof *names);
    for (size_t i = 0; i < count; i++) names[i] = text_of(files[i].name);
    qsort(names, count, sizeof *names, compare_names);
    struct buffer members = {0};
    size_t last = add_member(&members, TEXT(""), 0);
    for (size_t i = 0; i < count; i++) {
        struct text name = names[i];
        const struct member *listed = (const struct member *)members.data;
        while (!is_folder(listed[last].name) ||
               !bytes_start_with(text_bytes(name), text_bytes(listed[last].name)))
            last = listed[last].parent;
        for (size_t size = listed[last].name.size + 1; size <= name.size; size++)
            if (size == name.size || name.data[size - 1] == '/')
                last = add_member(&members, (struct text){name.data, size}, last);
    }
    free(names);
    return (struct member_list){(struct member *)members.data,
                                members.size / sizeof(struct member)};
}

static enum pawl_status give_mode(struct member_list members, const struct pawl_mode *given)
{
    if (given->name == NULL) return library_fail_with(PAWL_INVALID, "a mode's name is NULL");
    struct text name = text_of(given->name);
    struct member *member =
        bsearch(&name, members.items, members.count, sizeof *members.items, compare_names);
    if (member == NULL)
        return library_fail(
            PAWL_INVALID,
            "there is a mode for \"%.200s\", but no such file or folder: a folder's "
            "name ends in \"/\", and the top folder's is empty",
            given->name);
    if (member->is_given)
        return library_fail(PAWL_INVALID, "\"%s\" has two modes: give one", given->name);
    if ((given->mode & ~(uint32_t)(S_IFMT | ALLPERMS)) != 0)
        return library_fail(PAWL_INVALID, "the mode of \"%s\" is not a file mode", given->name);
    member->mode = given->mode & KEPT_BITS;
    member->is_given = true;
    return PAWL_OK;
}

/* A readable file would be out of reach in a private folder. */
static void open_folders_without_modes(struct member_list members)
{
    for (size_t i = members.count; i-- > 1;) {
        struct member *folder = &members.items[members.items[i].parent];
        if (folder->is_given) continue;
        if ((members.items[i].mode & S_IRGRP) != 0) folder->mode |= S_IRGRP | S_IXGRP;
        if ((members.items[i].mode & S_IROTH) != 0) folder->mode |= S_IROTH | S_IXOTH;
    }
}

static void format_line(struct member_list members, struct buffer *line)
{
    buffer_format(line, LINE_START);
    for (size_t start = 0, end = 0; start < members.count; start = end) {
        while (end < members.count && members.items[end].mode == members.items[start].mode) end++;
        buffer_format(line, " %o", members.items[start].mode);
        if (end - start > 1) buffer_format(line, "*%zu", end - start);
    }
}

enum pawl_status modes_write(const struct pawl_entry *files, size_t count,
                             const struct pawl_mode *modes, size_t mode_count, struct buffer *line)
{
    if (modes == NULL && mode_count > 0)
        return library_fail_with(PAWL_INVALID, "the modes are NULL, but their count is not zero");
    struct member_list members = list_members(files, count);
    enum pawl_status status = PAWL_OK;
    for (size_t i = 0; i < mode_count && status == PAWL_OK; i++)
        status = give_mode(members, &modes[i]);
    open_folders_without_modes(members);
    if (status == PAWL_OK) format_line(members, line);
    free(members.items);
    return status;
}

static bool parse_line(const char *line, struct member_list members)
{
    if (strncmp(line, LINE_START, strlen(LINE_START)) != 0) return false;
    size_t done = 0;
    char *rest = (char *)line + strlen(LINE_START);
    while (rest[0] == ' ' && rest[1] >= '0' && rest[1] <= '7') {
        uint32_t mode = (uint32_t)strtoul(rest, &rest, 8) & KEPT_BITS;
        size_t repeats = *rest == '*' ? strtoul(rest + 1, &rest, 10) : 1;
        if (repeats > members.count - done) return false;
        while (repeats-- > 0) members.items[done++].mode = mode;
    }
    return *rest == '\0' && done == members.count;
}

void modes_read(const char *line, struct pawl_set *version)
{
    struct member_list members = list_members(version->entries, version->count);
    bool is_whole = parse_line(line, members);
    for (size_t i = 0; i < members.count; i++) {
        const struct member *member = &members.items[i];
        uint32_t private_mode = is_folder(member->name) ? PRIVATE_FOLDER : PRIVATE_FILE;
        set_add_mode(version, member->name, is_whole ? member->mode : private_mode);
    }
    free(members.items);
}

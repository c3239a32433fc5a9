#include "client/recipes/modes.h"

#include "client/recipes/recipe_call.h"
#include "client/recipes/set.h"

#include <stdlib.h>
#include <sys/stat.h>

#define LINE_START "modes"
#define KEPT_BITS ((uint32_t)(S_ISVTX | ACCESSPERMS))
#define PRIVATE_FILE 0600
#define PRIVATE_FOLDER 0700
#define MAX_GROUP_BYTES 255

/* A file or folder of a version. The name is a prefix of an entry's. */
struct version_member {
    struct text name;
    size_t parent;
    uint32_t mode;
    struct text group; /* Empty for none. */
    bool is_given;
};

struct member_list {
    struct version_member *items;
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
    struct version_member member = {name, parent, is_folder(name) ? PRIVATE_FOLDER : PRIVATE_FILE};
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
        const struct version_member *listed = (const struct version_member *)members.data;
        while (!is_folder(listed[last].name) ||
               !bytes_start_with(text_bytes(name), text_bytes(listed[last].name)))
            last = listed[last].parent;
        for (size_t size = listed[last].name.size + 1; size <= name.size; size++)
            if (size == name.size || name.data[size - 1] == '/')
                last = add_member(&members, (struct text){name.data, size}, last);
    }
    free(names);
    return (struct member_list){(struct version_member *)members.data,
                                members.size / sizeof(struct version_member)};
}

/* A mode that was written in decimal would open a file to all: 700 is 01274. One with a type came
 * from stat, so it is true however odd. */
static bool can_be_meant(uint32_t mode, struct text name)
{
    if (S_ISREG(mode) || S_ISDIR(mode)) return mode <= (S_IFMT | ALLPERMS);
    bool may_be_sticky = is_folder(name) && (mode & S_IRWXU) == S_IRWXU;
    if ((mode & ~(may_be_sticky ? KEPT_BITS : ACCESSPERMS)) != 0) return false;
    /* These are 0620 and 0764, the only usual modes whose slips the next rule lets by. */
    if (mode == 400 || mode == 500) return false;
    return ((mode >> 3 | mode) & ~(mode >> 6) & S_IRWXO) == 0;
}

static enum pawl_status give_mode(struct member_list members, const struct pawl_mode *given)
{
    if (given->name == NULL) return library_fail_with(PAWL_INVALID, "a mode's name is NULL");
    struct text name = text_of(given->name);
    struct version_member *member =
        bsearch(&name, members.items, members.count, sizeof *members.items, compare_names);
    if (member == NULL)
        return library_fail(
            PAWL_INVALID,
            "there is a mode for \"%.200s\", but no such file or folder: a folder's "
            "name ends in \"/\", and the top folder's is empty",
            given->name);
    if (member->is_given)
        return library_fail(PAWL_INVALID, "\"%s\" has two modes: give one", given->name);
    if (!can_be_meant(given->mode, name))
        return library_fail(PAWL_INVALID,
                            "the mode of \"%s\" is %u, or %o in octal, which is unlikely to be "
                            "meant: write a mode in octal, as 0640 in C or 0o640 in Python, up to "
                            "777 and with no right that the owner lacks",
                            given->name, given->mode, given->mode);
    struct text group = text_of(given->group);
    if (given->group != NULL &&
        (group.size == 0 || group.size > MAX_GROUP_BYTES || strpbrk(given->group, ":\n") != NULL))
        return library_fail(PAWL_INVALID,
                            "the group of \"%s\" must have 1 to 255 bytes, and no colon or newline",
                            given->name);
    if ((given->mode & S_IRWXG) >> 3 != (given->mode & S_IRWXO)) member->group = group;
    member->mode = given->mode & KEPT_BITS;
    member->is_given = true;
    return PAWL_OK;
}

/* A readable file would be out of reach in a private folder. */
static void open_folders_without_modes(struct member_list members)
{
    for (size_t i = members.count; i-- > 1;) {
        struct version_member *folder = &members.items[members.items[i].parent];
        if (folder->is_given) continue;
        if ((members.items[i].mode & S_IRGRP) != 0) {
            folder->mode |= S_IRGRP | S_IXGRP;
            if (folder->group.size == 0) folder->group = members.items[i].group;
        }
        if ((members.items[i].mode & S_IROTH) != 0)
            folder->mode |= S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH;
        if ((folder->mode & S_IROTH) != 0) folder->group = (struct text){0};
    }
}

static bool are_alike(const struct version_member *one, const struct version_member *other)
{
    return one->mode == other->mode && text_equal(one->group, other->group);
}

static void format_line(struct member_list members, struct buffer *line)
{
    buffer_format(line, LINE_START);
    for (size_t start = 0, end = 0; start < members.count; start = end) {
        const struct version_member *first = &members.items[start];
        while (end < members.count && are_alike(&members.items[end], first)) end++;
        buffer_format(line, " %o", first->mode);
        if (first->group.size > 0) buffer_format(line, ":%.*s:", TEXT_ARGUMENTS(first->group));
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
        struct text group = {0};
        if (*rest == ':') {
            group = (struct text){rest + 1, strcspn(rest + 1, ":")};
            if (group.data[group.size] != ':') return false;
            rest += group.size + 2;
        }
        size_t repeats = *rest == '*' ? strtoul(rest + 1, &rest, 10) : 1;
        if (repeats > members.count - done) return false;
        for (; repeats > 0; repeats--, done++) {
            members.items[done].mode = mode;
            members.items[done].group = group;
        }
    }
    return *rest == '\0' && done == members.count;
}

void modes_read(const char *line, struct pawl_set *version)
{
    struct member_list members = list_members(version->entries, version->count);
    bool is_whole = parse_line(line, members);
    for (size_t i = 0; i < members.count; i++) {
        const struct version_member *member = &members.items[i];
        uint32_t private_mode = is_folder(member->name) ? PRIVATE_FOLDER : PRIVATE_FILE;
        set_add_mode(version, member->name, is_whole ? member->mode : private_mode,
                     is_whole ? member->group : (struct text){0});
    }
    free(members.items);
}

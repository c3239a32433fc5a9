#include "common/api/acl_file.h"

#include <stdlib.h>

#define ROLE_FILE_PREFIX "role."

const char *role_file_name(enum role role)
{
    static const char *const names[ROLE_COUNT] = {
        [ROLE_AUDIT] = ROLE_FILE_PREFIX "audit",
        [ROLE_BACKUP] = ROLE_FILE_PREFIX "backup",
        [ROLE_GATEWAY] = ROLE_FILE_PREFIX "gateway",
        [ROLE_MONITOR] = ROLE_FILE_PREFIX "monitor",
    };
    return names[role];
}

const char *role_name(enum role role)
{
    return role_file_name(role) + strlen(ROLE_FILE_PREFIX);
}

struct text acl_file_lines(struct bytes file)
{
    struct bytes mark = text_bytes(TEXT("\xEF\xBB\xBF"));
    return bytes_text(bytes_start_with(file, mark) ? bytes_after(file, mark.size) : file);
}

static bool is_space(char byte)
{
    return byte == ' ' || byte == '\t';
}

struct text acl_file_take_line(struct text *rest)
{
    struct text line = {rest->data, 0};
    while (line.size < rest->size && line.data[line.size] != '\n' && line.data[line.size] != '\r')
        line.size++;
    struct bytes tail = bytes_after(text_bytes(*rest), line.size);
    *rest = bytes_text(bytes_after(tail, bytes_start_with(tail, text_bytes(TEXT("\r\n"))) ? 2 : 1));

    const char *comment = memchr(line.data, '#', line.size);
    if (comment != NULL) line.size = (size_t)(comment - line.data);
    while (line.size > 0 && is_space(line.data[line.size - 1])) line.size--;
    while (line.size > 0 && is_space(line.data[0]))
        line = (struct text){line.data + 1, line.size - 1};
    return line;
}

int acl_file_compare_names(const void *left, const void *right)
{
    return bytes_compare(text_bytes(*(const struct text *)left),
                         text_bytes(*(const struct text *)right));
}

void acl_file_list_names(struct bytes file, struct buffer *names)
{
    names->size = 0;
    for (struct text rest = acl_file_lines(file); rest.size > 0;) {
        struct text line = acl_file_take_line(&rest);
        if (line.size > 0) buffer_append(names, &line, sizeof line);
    }
    struct text *items = (struct text *)names->data;
    size_t count = names->size / sizeof *items, kept = 0;
    if (count > 0) qsort(items, count, sizeof *items, acl_file_compare_names);
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || !text_equal(items[kept - 1], items[i])) items[kept++] = items[i];
    names->size = kept * sizeof *items;
}

#include "gateways/zookeeper/import/logins.h"

#include "common/base/file.h"

#include <ctype.h>
#include <stdlib.h>

#define MAX_FILE_BYTES ((size_t)1024 * 1024)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static struct text trimmed(struct text text)
{
    while (text.size > 0 && isspace((unsigned char)text.data[0])) text.data++, text.size--;
    while (text.size > 0 && isspace((unsigned char)text.data[text.size - 1])) text.size--;
    return text;
}

static bool add_line(struct buffer *found, struct text line)
{
    struct text login = trimmed(line);
    if (login.size == 0 || login.data[0] == '#') return true;
    if (memchr(login.data, ':', login.size) == NULL) return false;
    buffer_append(found, &login, sizeof login);
    /* The spaces may be a slip or part of the password. A wrong login does no harm, so try both. */
    if (login.size < line.size) buffer_append(found, &line, sizeof line);
    return true;
}

char *logins_read(const char *path, struct logins *logins)
{
    int error = file_read(path, MAX_FILE_BYTES, &logins->file);
    if (error != 0)
        return memory_format("cannot read the logins in %s: %s", path, file_error_text(error));
    char *rest = (char *)logins->file.data;
    if (strlen(rest) < logins->file.size)
        return memory_format("%s is not plain text: save it as UTF-8", path);
    if (bytes_start_with(buffer_bytes(&logins->file), text_bytes(TEXT(BYTE_ORDER_MARK))))
        rest += strlen(BYTE_ORDER_MARK);

    struct buffer found = {0};
    char *problem = NULL;
    for (size_t number = 1; rest != NULL && problem == NULL; number++) {
        struct text line = text_of(strsep(&rest, "\n"));
        if (line.size > 0 && line.data[line.size - 1] == '\r') line.size--;
        if (!add_line(&found, line))
            problem = memory_format("%s, line %zu: write it as USER:PASSWORD", path, number);
    }
    logins->all.items = (struct text *)found.data;
    logins->all.count = found.size / sizeof(struct text);
    if (problem == NULL && logins->all.count == 0)
        return memory_format("%s has no login: write one USER:PASSWORD a line", path);
    return problem;
}

void logins_free(struct logins *logins)
{
    if (logins->file.size > 0) explicit_bzero(logins->file.data, logins->file.size);
    buffer_free(&logins->file);
    free(logins->all.items);
}

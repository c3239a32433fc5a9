#include "common/net/name_times.h"

#include "common/api/validate.h"
#include "common/base/duration.h"
#include "common/base/file.h"
#include "common/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>

#define MAX_FILE_BYTES ((size_t)64 << 20)
#define SPACES " \t\r"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static void add(struct name_times *list, const char *name, uint64_t time_us)
{
    if (list->count == list->capacity) {
        list->capacity = MAX(16, 2 * list->capacity);
        list->items = memory_resize(list->items, list->capacity * sizeof *list->items);
    }
    list->items[list->count++] = (struct name_time){text_copy(text_of(name)), time_us};
}

static bool parse_line(char *line, struct name_times *list)
{
    line[strcspn(line, "#")] = '\0';
    char *rest = NULL;
    const char *name = strtok_r(line, SPACES, &rest);
    if (name == NULL) return true;
    const char *digits = strtok_r(NULL, SPACES, &rest);
    uint64_t time_us = 0;
    if (!name_is_valid(text_of(name)) || digits == NULL || !number_parse(digits, &time_us) ||
        strtok_r(NULL, SPACES, &rest) != NULL)
        return false;
    add(list, name, time_us);
    return true;
}

static char *parse(const char *path, struct buffer *text, struct name_times *list)
{
    char *rest = (char *)text->data;
    if (strlen(rest) != text->size)
        return memory_format("%s is not a text file; put back a good copy", path);
    if (bytes_start_with(buffer_bytes(text), text_bytes(TEXT(BYTE_ORDER_MARK))))
        rest += strlen(BYTE_ORDER_MARK);
    for (size_t number = 1; rest != NULL; number++) {
        if (!parse_line(strsep(&rest, "\n"), list))
            return memory_format("%s:%zu: expected a principal and a time in microseconds; mend "
                                 "that line",
                                 path, number);
    }
    return NULL;
}

char *name_times_read(const char *path, struct name_times *list)
{
    *list = (struct name_times){0};
    struct stat facts;
    struct buffer text = {0};
    int error = file_inspect(path, &facts);
    if (error == 0 && facts.st_mode == 0) return NULL;
    if (error == 0) error = file_read(path, MAX_FILE_BYTES, &text);
    char *problem = error == 0 ? parse(path, &text, list)
                               : memory_format("cannot read %s: %s", path, file_error_text(error));
    buffer_free(&text);
    return problem;
}

uint64_t name_times_latest(const struct name_times *list, const char *name)
{
    uint64_t latest_us = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->items[i].name, name) == 0)
            latest_us = MAX(latest_us, list->items[i].time_us);
    }
    return latest_us;
}

static int write_with(const char *path, const struct name_times *list, const char *name,
                      uint64_t time_us)
{
    struct buffer text = {0};
    buffer_format(&text, "# Kept by pawl: a principal, and a time in microseconds since 1970.\n");
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->items[i].name, name) != 0)
            buffer_format(&text, "%s %" PRIu64 "\n", list->items[i].name, list->items[i].time_us);
    }
    buffer_format(&text, "%s %" PRIu64 "\n", name, MAX(time_us, name_times_latest(list, name)));
    int error = text.size > MAX_FILE_BYTES ? EFBIG : file_update(path, buffer_bytes(&text), 0644);
    buffer_free(&text);
    return error;
}

/* The folder is locked, since the file itself is replaced. */
char *name_times_raise(const char *path, const char *name, uint64_t time_us)
{
    char *folder = file_path_beside(path, ".");
    int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int error = lock >= 0 && TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) == 0 ? 0 : errno;
    struct name_times list = {0};
    char *problem = error == 0 ? name_times_read(path, &list) : NULL;
    if (error == 0 && problem == NULL) error = write_with(path, &list, name, time_us);
    if (error != 0) problem = memory_format("cannot write %s: %s", path, file_error_text(error));
    name_times_free(&list);
    if (lock >= 0) close(lock);
    free(folder);
    return problem;
}

void name_times_free(struct name_times *list)
{
    for (size_t i = 0; i < list->count; i++) free(list->items[i].name);
    free(list->items);
    *list = (struct name_times){0};
}

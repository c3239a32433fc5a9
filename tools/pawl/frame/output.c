#include "tools/pawl/frame/output.h"

#include "common/base/escape.h"
#include "common/base/invariant.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/report.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_COLUMNS = 16
};

/* stdio remembers that a write failed, but not why. */
static int write_error;
static struct buffer *diversion;

void output_divert(struct buffer *buffer)
{
    diversion = buffer;
}

static void put(const void *data, size_t size)
{
    if (diversion != NULL)
        buffer_append(diversion, data, size);
    else if (size > 0 && fwrite(data, 1, size, stdout) != size && write_error == 0)
        write_error = errno;
}

static void put_escaped(struct text text)
{
    char *safe = escape_copy(text);
    put(safe, strlen(safe));
    free(safe);
}

char *escaped(struct bytes bytes)
{
    return escape_copy(bytes_text(bytes));
}

void output_value_line(struct bytes value)
{
    put_escaped(bytes_text(value));
    put("\n", 1);
}

void output_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line;
    int size = vasprintf(&line, format, arguments);
    va_end(arguments);
    INVARIANT(size >= 0);
    output_value_line(bytes_of(line, (size_t)size));
    free(line);
}

void output_contents(struct bytes contents)
{
    if (diversion != NULL || !isatty(STDOUT_FILENO)) {
        put(contents.data, contents.size);
        return;
    }
    size_t start = 0;
    for (size_t i = 0; i < contents.size; i++) {
        if (contents.data[i] != '\n' && contents.data[i] != '\t') continue;
        put_escaped(bytes_text(bytes_of(contents.data + start, i - start)));
        put(&contents.data[i], 1);
        start = i + 1;
    }
    if (contents.size > 0 && contents.data[contents.size - 1] != '\n')
        output_value_line(bytes_after(contents, start));
}

/* Takes over the reference. */
static void put_json(json_t *value, size_t flags)
{
    char *line = json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | flags);
    INVARIANT(line != NULL);
    /* jansson leaves only one control character as it is. */
    for (const char *rest = line; *rest != '\0';) {
        size_t size = strcspn(rest, "\x7f");
        put(rest, size);
        if (rest[size] != '\0') put("\\u007F", 6);
        rest += size + (rest[size] != '\0');
    }
    free(line);
    json_decref(value);
}

void output_json(json_t *value)
{
    put_json(value, 0);
    put("\n", 1);
}

void output_json_list_begin(json_t *heading, const char *key)
{
    bool has_fields = json_object_size(heading) > 0;
    put("{", 1);
    put_json(heading, JSON_EMBED);
    if (has_fields) put(", ", 2);
    put_json(json_string(key), 0);
    put(": [", 3);
}

void output_json_list_item(json_t *item, bool is_first)
{
    if (!is_first) put(", ", 2);
    put_json(item, 0);
}

void output_json_list_end(void)
{
    put("]}\n", 3);
}

int output_flush(void)
{
    static bool reported;
    if (fflush(stdout) != 0 && write_error == 0) write_error = errno;
    if (!ferror(stdout)) return EXIT_DONE;
    if (reported) return EXIT_NO;
    reported = true;
    return report(EXIT_NO, "cannot write to standard output: %s",
                  strerror(write_error != 0 ? write_error : EIO));
}

static void *await_readers_end(void *unused)
{
    struct pollfd output = {.fd = STDOUT_FILENO};
    while (poll(&output, 1, -1) < 0 && errno == EINTR) continue;
    if ((output.revents & POLLERR) == 0) return unused;
    raise(SIGPIPE);
    _exit(report(EXIT_NO, "cannot write to standard output: %s", strerror(EPIPE)));
}

void output_end_with_reader(void)
{
    struct stat output;
    pthread_t thread;
    if (fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode) &&
        pthread_create(&thread, NULL, await_readers_end, NULL) == 0)
        pthread_detach(thread);
}

void table_row(struct table *table, const char *format, ...)
{
    table->rows = memory_resize((void *)table->rows, (table->count + 1) * sizeof(char *));
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&table->rows[table->count++], format, arguments);
    va_end(arguments);
    INVARIANT(size >= 0);
}

/* Moves `row` past its first cell, or to NULL after the last. The caller frees the result. */
static char *take_cell(const char **row, size_t column, size_t *width)
{
    size_t size = column + 1 < MAX_COLUMNS ? strcspn(*row, "\t") : strlen(*row);
    char *cell = escape_copy((struct text){*row, size});
    *row = (*row)[size] != '\0' ? *row + size + 1 : NULL;
    *width = 0;
    for (const char *byte = cell; *byte != '\0'; byte++) *width += (*byte & 0xC0) != 0x80;
    return cell;
}

void table_print(struct table *table)
{
    size_t widths[MAX_COLUMNS] = {0};
    size_t width;
    for (size_t i = 0; i < table->count; i++) {
        const char *row = table->rows[i];
        for (size_t column = 0; row != NULL; column++) {
            free(take_cell(&row, column, &width));
            widths[column] = MAX(widths[column], width);
        }
    }
    for (size_t i = 0; i < table->count; i++) {
        const char *row = table->rows[i];
        for (size_t column = 0; row != NULL; column++) {
            char *cell = take_cell(&row, column, &width);
            put(cell, strlen(cell));
            free(cell);
            while (row != NULL && *row != '\0' && width++ < widths[column] + 2) put(" ", 1);
        }
        put("\n", 1);
        free(table->rows[i]);
    }
    free((void *)table->rows);
    *table = (struct table){0};
}

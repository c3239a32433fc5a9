/* The usual library, inih, cannot read these files: it cuts a line at 200 bytes, and a quoted value
 * at a ';'. Its switches are global, so libpawl would have to change them for its host too. */
#include "common/base/ini.h"

#include "common/base/duration.h"
#include "common/base/escape.h"
#include "common/base/file.h"
#include "common/base/memory.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_FILE_BYTES = 1 << 20,
    IN_ENVIRONMENT = -1,
};

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const char spaces[] = " \t";

struct reader {
    const char *path;   /* NULL for no file. */
    const char *prefix; /* NULL for no environment. */
    const struct ini_key *keys;
    size_t key_count;
    char *settings;
    int *first_lines; /* Where each key was set: a line, IN_ENVIRONMENT, or zero. */
    int line_number;
};

static bool starts_comment(char character)
{
    return character == '#' || character == ';';
}

/* Takes what follows the separator, and drops its quotes, comment and outer spaces. */
static char *cut_value(char *value)
{
    value += strspn(value, spaces);
    char *quote = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
    const char *after = quote != NULL ? quote + 1 + strspn(quote + 1, spaces) : NULL;
    if (after != NULL && (*after == '\0' || starts_comment(*after))) {
        *quote = '\0';
        return value + 1;
    }
    char *end = value;
    while (*end != '\0' && !(starts_comment(*end) && isblank((unsigned char)end[-1]))) end++;
    while (end > value && isblank((unsigned char)end[-1])) end--;
    *end = '\0';
    return value;
}

static bool is_same_name(const char *known, const char *typed)
{
    for (; *known != '\0'; known++, typed++)
        if (*known != (*typed == '-' ? '_' : tolower((unsigned char)*typed))) return false;
    return *typed == '\0';
}

static char *describe_unknown(const struct reader *reader, const char *name)
{
    struct buffer message = {0};
    buffer_format(&message, "unknown key '%s'; the keys are", name);
    for (size_t i = 0; i < reader->key_count; i++)
        buffer_format(&message, "%s %s", i > 0 ? "," : "", reader->keys[i].name);
    return (char *)message.data;
}

static struct quantity_text format_number(uint64_t number)
{
    struct quantity_text result;
    snprintf(result.text, sizeof result.text, "%" PRIu64, number);
    return result;
}

static char *store_number(const struct ini_key *key, const char *value, uint64_t *field)
{
    static const struct {
        bool (*parse)(const char *string, uint64_t *result);
        struct quantity_text (*format)(uint64_t value);
        const char *examples;
    } kinds[] = {
        [INI_NUMBER] = {number_parse, format_number, "a whole number"},
        [INI_DURATION] = {duration_parse, duration_format, DURATION_EXAMPLES},
        [INI_SIZE] = {size_parse, size_format, SIZE_EXAMPLES},
    };
    if (!kinds[key->kind].parse(value, field))
        return memory_format("%s is '%.200s'; expected %s", key->name, value,
                             kinds[key->kind].examples);
    bool is_low = *field < key->minimum;
    if (!is_low && (key->maximum == 0 || *field <= key->maximum)) return NULL;
    return memory_format("%s is '%.200s'; it must be at %s %s", key->name, value,
                         is_low ? "least" : "most",
                         kinds[key->kind].format(is_low ? key->minimum : key->maximum).text);
}

static char *store(const struct reader *reader, const struct ini_key *key, const char *value)
{
    void *field = reader->settings + key->offset;
    if (*value == '\0') return memory_format("%s has no value; give one or remove it", key->name);
    const char *flaw = key->check != NULL ? key->check(value) : NULL;
    if (flaw != NULL) return memory_format("%s is '%.200s': %s", key->name, value, flaw);

    if (key->kind == INI_TEXT || (key->kind == INI_PATH && reader->line_number == 0)) {
        *(char **)field = text_copy(text_of(value));
    } else if (key->kind == INI_PATH) {
        *(char **)field = file_path_beside(reader->path, value);
    } else if (key->kind == INI_LIST) {
        struct ini_list *list = field;
        list->items = memory_resize(list->items, (list->count + 1) * sizeof *list->items);
        list->items[list->count++] = text_copy(text_of(value));
    } else {
        return store_number(key, value, field);
    }
    return NULL;
}

static char *take_setting(struct reader *reader, const char *name, const char *value)
{
    for (size_t i = 0; i < reader->key_count; i++) {
        const struct ini_key *key = &reader->keys[i];
        if (!is_same_name(key->name, name)) continue;
        if (reader->first_lines[i] == IN_ENVIRONMENT) return NULL;
        if (reader->first_lines[i] != 0 && key->kind != INI_LIST)
            return memory_format("%s is already set on line %d; remove one of the two", key->name,
                                 reader->first_lines[i]);
        reader->first_lines[i] = reader->line_number;
        return store(reader, key, value);
    }
    return describe_unknown(reader, name);
}

static char *take_line(struct reader *reader, char *line)
{
    while (isspace((unsigned char)*line) || strncmp(line, BYTE_ORDER_MARK, 3) == 0)
        line += isspace((unsigned char)*line) ? 1 : 3;
    bool is_heading = *line == '[';
    if (*line == '\0' || starts_comment(*line) || (is_heading && strchr(line, ']') != NULL))
        return NULL;
    char *end = line + strcspn(line, "=:");
    if (*end == '\0' || is_heading) return memory_format("expected a line like 'key = value'");
    const char *value = cut_value(end + 1);
    while (end > line && isspace((unsigned char)end[-1])) end--;
    *end = '\0';
    return take_setting(reader, line, value);
}

/* Lines pasted from a web page have them, and they look like any other space. */
static void replace_no_break_spaces(char *text)
{
    char *kept = text;
    for (; *text != '\0'; text++) {
        if (text[0] == '\xc2' && text[1] == '\xa0') *++text = ' ';
        *kept++ = *text;
    }
    *kept = '\0';
}

static char *parse(struct reader *reader, struct buffer *contents)
{
    if (memchr(contents->data, '\0', contents->size) != NULL)
        return memory_format("%s is UTF-16 or not text; save it as UTF-8", reader->path);
    char *next = (char *)contents->data;
    replace_no_break_spaces(next);

    while (*next != '\0') {
        char *line = next, *end = line + strcspn(line, "\r\n");
        next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
        *end = '\0';
        reader->line_number++;
        char *problem = take_line(reader, line);
        if (problem == NULL) continue;
        char *message = memory_format("%s:%d: %s", reader->path, reader->line_number, problem);
        free(problem);
        return message;
    }
    return NULL;
}

static char *read_file(struct reader *reader)
{
    const char *path = reader->path;
    struct buffer contents = {0};
    int error = file_read(path, MAX_FILE_BYTES, &contents);
    char *message = NULL;
    if (error == EFBIG)
        message = memory_format("%s is over 1 MiB, too large for a config file", path);
    else if (error != 0)
        message = memory_format("cannot read the config file %s: %s", path, strerror(error));
    else
        message = parse(reader, &contents);
    buffer_free(&contents);
    return message;
}

char *ini_variable(const char *prefix, const struct ini_key *key)
{
    char *name = memory_format("%s%s", prefix, key->name);
    /* Not toupper, which in a Turkish locale leaves 'i' as it is. */
    for (char *letter = name; *letter != '\0'; letter++)
        if (*letter >= 'a' && *letter <= 'z') *letter += 'A' - 'a';
    return name;
}

static char *take_variable(struct reader *reader, size_t index)
{
    char *name = ini_variable(reader->prefix, &reader->keys[index]);
    /* A set-user-id program does not let its user choose whom it trusts. */
    const char *given = secure_getenv(name);
    char *copy = memory_format(" %s", given != NULL ? given : "");
    for (char *end = copy; (end = strpbrk(end, "\r\n")) != NULL;) *end = ' ';
    const char *value = cut_value(copy);
    char *problem = NULL;
    if (*value != '\0') {
        reader->first_lines[index] = IN_ENVIRONMENT;
        problem = store(reader, &reader->keys[index], value);
    }
    char *message = problem != NULL ? memory_format("$%s: %s", name, problem) : NULL;
    free(problem);
    free(copy);
    free(name);
    return message;
}

static char *describe_missing(const struct reader *reader, const struct ini_key *key)
{
    if (reader->path != NULL)
        return memory_format("%s: %s is missing; add a line '%s = ...'", reader->path, key->name,
                             key->name);
    char *name = ini_variable(reader->prefix, key);
    char *message = memory_format("$%s is not set; set it, or name a config file", name);
    free(name);
    return message;
}

char *ini_read_with_environment(const char *path, const char *prefix, const struct ini_key *keys,
                                size_t key_count, void *settings)
{
    struct reader reader = {path,      prefix,   keys,
                            key_count, settings, memory_zeroed(key_count * sizeof(int))};
    char *message = NULL;
    for (size_t i = 0; i < key_count && prefix != NULL && message == NULL; i++)
        message = take_variable(&reader, i);
    if (message == NULL && path != NULL) message = read_file(&reader);
    for (size_t i = 0; i < key_count && message == NULL; i++)
        if (keys[i].required && reader.first_lines[i] == 0)
            message = describe_missing(&reader, &keys[i]);

    char *safe = message != NULL ? escape_copy(text_of(message)) : NULL;
    free(message);
    free(reader.first_lines);
    return safe;
}

char *ini_read(const char *path, const struct ini_key *keys, size_t key_count, void *settings)
{
    return ini_read_with_environment(path, NULL, keys, key_count, settings);
}

void ini_release(const struct ini_key *keys, size_t key_count, void *settings)
{
    for (size_t i = 0; i < key_count; i++) {
        void *field = (char *)settings + keys[i].offset;
        if (keys[i].kind == INI_TEXT || keys[i].kind == INI_PATH) {
            free(*(char **)field);
            *(char **)field = NULL;
        } else if (keys[i].kind == INI_LIST) {
            struct ini_list *list = field;
            for (size_t item = 0; item < list->count; item++) free(list->items[item]);
            free(list->items);
            *list = (struct ini_list){0};
        }
    }
}

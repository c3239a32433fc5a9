#include "tools/pawl/data/reader.h"

#include "client/json/json.h"
#include "common/api/path.h"
#include "common/base/escape.h"
#include "common/command/progress.h"
#include "tools/pawl/frame/report.h"

#include <stdlib.h>
#include <sys/param.h>

static const char *problem_with(const struct reader *reader, struct text path,
                                const struct import_entry *entry)
{
    const char *problem = path_problem(path, false);
    if (problem != NULL) return problem;
    if (path_is_within(path, TEXT("/pawl")) && strcmp(reader->top, "/") == 0)
        return "would lie under /pawl, which decides who is an administrator: import it elsewhere";
    if (entry->contents.size > PAWL_MAX_CONTENTS)
        return "has a value over the limit of 1 MiB: shrink it, or leave it out";
    return NULL;
}

void reader_add(struct reader *reader, struct text label, struct text relative,
                struct import_entry *entry)
{
    if (reader->stream.status != EXIT_DONE) return;
    reader->path.size = 0;
    buffer_append(&reader->path, reader->top, strlen(reader->top));
    if (relative.size > 0 && reader->path.size > 1) buffer_append(&reader->path, "/", 1);
    buffer_append(&reader->path, relative.data, relative.size);
    *buffer_reserve(&reader->path, 1) = '\0';
    const char *problem = problem_with(reader, bytes_text(buffer_bytes(&reader->path)), entry);
    if (problem != NULL) {
        char *shown = escape_copy((struct text){label.data, MIN(label.size, PAWL_MAX_PATH)});
        obstacles_add(reader->obstacles, EXIT_NO, "\"%s\" cannot be a node, because it %s", shown,
                      problem);
        free(shown);
        return;
    }
    entry->path = (const char *)reader->path.data;
    spool_add(reader->spool, entry);
    reader->stream.status = reader->spool->status;
    progress_show("Reading", reader->spool->count, 0);
}

struct text reader_text(struct reader *reader, const json_t *value, const char *key)
{
    if (json_is_string(value))
        return (struct text){json_string_value(value), json_string_length(value)};
    if (value != NULL && !json_is_null(value))
        json_stream_fail(&reader->stream, "\"%s\" must be a string, in quotes", key);
    return TEXT("");
}

void reader_base64(struct reader *reader, const json_t *value, const char *key,
                   struct buffer *bytes)
{
    if (!json_decode_base64(reader_text(reader, value, key), bytes))
        json_stream_fail(&reader->stream,
                         "\"%s\" is not base64 in the standard alphabet, with padding", key);
}

void reader_free(struct reader *reader)
{
    json_stream_free(&reader->stream);
    free(reader->namespace);
    buffer_free(&reader->path);
    buffer_free(&reader->key);
    buffer_free(&reader->contents);
    buffer_free(&reader->list);
}

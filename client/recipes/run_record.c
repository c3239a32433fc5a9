#include "client/recipes/run_record.h"

#include "common/base/duration.h"
#include "common/base/escape.h"
#include "common/base/memory.h"

#include <inttypes.h>
#include <stdlib.h>

struct run_record *run_record_begin(const char *key, const struct pawl_claim *holder,
                                    uint64_t now_ms)
{
    struct run_record *record = memory_zeroed(sizeof *record);
    record->run = (struct pawl_run){.key = text_copy(text_of(key)),
                                    .principal = escape_copy(text_of(holder->principal)),
                                    .host = escape_copy(text_of(holder->host)),
                                    .pid = holder->pid,
                                    .token = holder->token,
                                    .began_ms = now_ms,
                                    .state = PAWL_RUN_RUNNING};
    return record;
}

/* For the caller to free; empty if there is no such line. */
static char *read_text(const char *contents, const char *name)
{
    size_t name_size = strlen(name);
    for (const char *line = contents; *line != '\0'; line += *line == '\n') {
        size_t size = strcspn(line, "\n");
        if (strncmp(line, name, name_size) == 0 && line[name_size] == ' ')
            return text_copy((struct text){line + name_size + 1, size - name_size - 1});
        line += size;
    }
    return text_copy(TEXT(""));
}

static bool read_number(const char *contents, const char *name, uint64_t *number)
{
    char *text = read_text(contents, name);
    bool is_number = number_parse(text, number);
    free(text);
    return is_number;
}

struct run_record *run_record_read(const struct pawl_node *node)
{
    struct pawl_run run = {.state = PAWL_RUN_LOST};
    const char *contents = node->contents;
    if (!read_number(contents, "token", &run.token) || !read_number(contents, "pid", &run.pid) ||
        !read_number(contents, "began_ms", &run.began_ms))
        return NULL;
    uint64_t status;
    if (read_number(contents, "status", &status)) {
        run.state = status == 0 ? PAWL_RUN_SUCCEEDED : PAWL_RUN_FAILED;
        run.status = (uint32_t)status;
        run.ended_ms = node->stat.modified_ms;
    }
    run.key = read_text(contents, "key");
    run.principal = read_text(contents, "principal");
    run.host = read_text(contents, "host");
    struct run_record *record = memory_zeroed(sizeof *record);
    record->run = run;
    return record;
}

char *run_record_write(const struct pawl_run *run, const uint32_t *status)
{
    struct buffer text = {0};
    buffer_format(&text,
                  "key %s\nprincipal %s\nhost %s\npid %" PRIu64 "\ntoken %" PRIu64
                  "\nbegan_ms %" PRIu64 "\n",
                  run->key, run->principal, run->host, run->pid, run->token, run->began_ms);
    if (status != NULL) buffer_format(&text, "status %" PRIu32 "\n", *status);
    return (char *)text.data;
}

void run_record_free(struct run_record *record)
{
    if (record == NULL) return;
    free((char *)record->run.key);
    free((char *)record->run.principal);
    free((char *)record->run.host);
    free(record->job);
    free(record->node);
    free(record->sequencer);
    free(record);
}

void pawl_run_free(struct pawl_run *run)
{
    if (run != NULL) run_record_free(CONTAINER_OF(run, struct run_record, run));
}

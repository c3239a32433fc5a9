#include "client/recipes/hosts.h"

#include "common/base/escape.h"
#include "common/base/hash.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_REASON_BYTES 1024
#define DELETIONS_PER_TRANSACTION 1000

static const char *const verdict_words[] = {
    [PAWL_VERDICT_TOOK] = "took",
    [PAWL_VERDICT_REFUSED] = "refused",
    [PAWL_VERDICT_FAILED] = "failed",
};

/* Moves `*rest` past the line. */
static struct text take_line(const char **rest)
{
    struct text line = {*rest, strcspn(*rest, "\n")};
    *rest += line.size + (line.data[line.size] == '\n');
    return line;
}

static bool parse_verdict(struct text line, struct host_verdict *verdict)
{
    size_t digits = strspn(line.data, "0123456789");
    if (digits == 0 || line.data[digits] != ' ') return false;
    struct text word = {line.data + digits + 1, strcspn(line.data + digits + 1, " \n")};
    const char *reason = word.data + word.size + (word.data[word.size] == ' ');
    for (size_t i = 0; i < COUNT_OF(verdict_words); i++) {
        if (!text_equal(word, text_of(verdict_words[i]))) continue;
        *verdict = (struct host_verdict){strtoull(line.data, NULL, 10), (enum pawl_verdict)i,
                                         take_line(&reason)};
        return verdict->revision != 0;
    }
    return false;
}

struct host_record hosts_parse(const char *contents)
{
    struct host_record record = {.host = take_line(&contents)};
    record.place = take_line(&contents);
    record.in_place = strtoull(take_line(&contents).data, NULL, 10);
    /* Later releases may add lines of other kinds. */
    while (*contents != '\0' && record.count < HOST_MAX_VERDICTS)
        if (parse_verdict(take_line(&contents), &record.verdicts[record.count])) record.count++;
    return record;
}

enum pawl_status hosts_walk(struct recipe_call *recipe,
                            bool (*visit)(void *context, const struct pawl_node *node),
                            void *context)
{
    char *path = recipe_call_path(recipe, HOSTS_ALL);
    enum pawl_status status =
        recipe_call_walk(recipe, &(struct recipe_walk){.path = path,
                                                       .flags = PAWL_WITH_CONTENTS,
                                                       .is_live = true,
                                                       .visit = visit,
                                                       .context = context});
    free(path);
    return status == PAWL_NOT_FOUND ? PAWL_OK : status;
}

struct silent_host {
    char *path;
    uint64_t revision; /* Of its record. */
};

struct silence {
    uint64_t since;
    struct buffer hosts; /* Of struct silent_host. */
};

static bool add_if_silent(void *context, const struct pawl_node *node)
{
    struct silence *silence = context;
    if (node->stat.revision >= silence->since || node->stat.child_count > 0 ||
        hosts_parse(node->contents).count == 0)
        return true;
    struct silent_host host = {text_copy(text_of(node->path)), node->stat.revision};
    buffer_append(&silence->hosts, &host, sizeof host);
    return true;
}

void hosts_forget(struct recipe_call *recipe, uint64_t revision)
{
    struct silence silence = {.since = revision};
    enum pawl_status status = hosts_walk(recipe, add_if_silent, &silence);
    struct silent_host *hosts = (struct silent_host *)silence.hosts.data;
    size_t count = silence.hosts.size / sizeof *hosts;
    for (size_t next = 0; next < count && status == PAWL_OK;) {
        /* If a host reports meanwhile, its batch is left for the next publisher. */
        struct pawl_transaction *batch = pawl_transaction_create();
        for (size_t i = 0; i < DELETIONS_PER_TRANSACTION && next < count; i++, next++) {
            pawl_transaction_if(batch, PAWL_IF_REVISION, hosts[next].path, hosts[next].revision,
                                NULL, 0);
            pawl_transaction_then(batch, PAWL_DO_DELETE, hosts[next].path, NULL, 0, 0, 0);
        }
        struct pawl_call *call;
        status = recipe_call_transact(recipe, batch, &call);
        pawl_call_free(call);
    }
    for (size_t i = 0; i < count; i++) free(hosts[i].path);
    buffer_free(&silence.hosts);
}

struct report {
    struct buffer heading; /* The record's first two lines. */
    char *path;
    struct host_verdict verdict;
};

static void format_verdict(struct buffer *record, const struct host_verdict *verdict)
{
    buffer_format(record, "%" PRIu64 " %s%s%.*s\n", verdict->revision,
                  verdict_words[verdict->verdict], verdict->reason.size > 0 ? " " : "",
                  TEXT_ARGUMENTS(verdict->reason));
}

static void format_record(struct buffer *record, const struct report *report,
                          const struct host_record *former)
{
    const struct host_verdict *news = &report->verdict;
    uint64_t in_place = news->verdict == PAWL_VERDICT_REFUSED ? former->in_place : news->revision;
    buffer_append(record, report->heading.data, report->heading.size);
    buffer_format(record, "%" PRIu64 "\n", in_place);
    format_verdict(record, news);
    for (size_t i = 0, written = 1; i < former->count; i++) {
        const struct host_verdict *verdict = &former->verdicts[i];
        if (verdict->revision == news->revision) continue;
        if (written++ < PAWL_KEPT_VERSIONS || verdict->revision == in_place)
            format_verdict(record, verdict);
    }
}

/* Writing the same record again changes nothing, so an unknown outcome is simply tried again. */
static enum pawl_status write_record(struct recipe_call *recipe, const char *path,
                                     struct bytes record)
{
    struct pawl_transaction *transaction = pawl_transaction_create();
    pawl_transaction_then(transaction, PAWL_DO_SET, path, record.data, record.size,
                          PAWL_CREATE | PAWL_PARENTS, 0);
    struct pawl_call *call;
    enum pawl_status status = recipe_call_transact(recipe, transaction, &call);
    status = recipe_call_harmless(status, call);
    pawl_call_free(call);
    return status;
}

static enum pawl_status attempt_report(struct recipe_call *recipe, void *context)
{
    const struct report *report = context;
    struct pawl_call *call;
    enum pawl_status status =
        pawl_node_get(recipe->session, report->path, RECIPE_OPTIONS(recipe), &call);
    if (status == PAWL_OK || status == PAWL_NOT_FOUND) {
        const char *contents = pawl_call_result(call)->contents;
        struct host_record former = hosts_parse(contents);
        struct buffer record = {0};
        format_record(&record, report, &former);
        bool is_news = !text_equal(text_of(contents), bytes_text(buffer_bytes(&record)));
        status = is_news ? write_record(recipe, report->path, buffer_bytes(&record)) : PAWL_OK;
        buffer_free(&record);
    }
    pawl_call_free(call);
    return status;
}

/* A terminated copy that fits on one line of a record. The caller frees it. */
static char *shorten_reason(const char *reason)
{
    char *line = escape_copy(text_of(reason));
    size_t size = strnlen(line, MAX_REASON_BYTES);
    while (size > 0 && (line[size] & 0xC0) == 0x80) size--; /* Not within a character. */
    line[size] = '\0';
    return line;
}

static enum pawl_status format_heading(struct buffer *heading, const char *host, const char *place)
{
    char own_name[PAWL_MAX_LABEL + 1] = "";
    if (host == NULL) gethostname(own_name, sizeof own_name - 1);
    if (host != NULL && (host[0] == '\0' || strlen(host) > PAWL_MAX_LABEL))
        return library_fail(PAWL_INVALID, "a host's name must have 1 to %d bytes", PAWL_MAX_LABEL);
    if (text_of(place).size > PATH_MAX)
        return library_fail(PAWL_INVALID, "a place may have at most %d bytes", PATH_MAX);
    escape_append(heading, text_of(host != NULL ? host : own_name));
    buffer_format(heading, "\n");
    escape_append(heading, text_of(place));
    buffer_format(heading, "\n");
    return PAWL_OK;
}

enum pawl_status pawl_report_version(struct pawl_agent *agent, const char *directory,
                                     uint64_t revision, const char *host, const char *place,
                                     enum pawl_verdict verdict, const char *reason,
                                     const struct pawl_options *options)
{
    struct recipe_call recipe;
    RETURN_IF_FAILED(recipe_call_begin(&recipe, agent, directory, options, 0));
    if (revision == 0) return library_fail_with(PAWL_INVALID, "no version has the revision zero");
    if ((size_t)verdict >= COUNT_OF(verdict_words))
        return library_fail(PAWL_INVALID, "%u is not a verdict", verdict);
    struct report report = {0};
    RETURN_IF_FAILED(format_heading(&report.heading, host, place));
    char *all = recipe_call_path(&recipe, HOSTS_ALL), *line = shorten_reason(reason);
    report.path =
        memory_format("%s/%016" PRIx64, all, hash_checksum(buffer_bytes(&report.heading)));
    report.verdict = (struct host_verdict){revision, verdict, text_of(line)};
    recipe.directory = text_of(all);
    recipe.only_reads = false;
    enum pawl_status status = recipe_call_run(&recipe, attempt_report, &report);
    buffer_free(&report.heading);
    free(report.path);
    free(line);
    free(all);
    return status;
}

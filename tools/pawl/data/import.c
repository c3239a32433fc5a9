/* pawl import: reads all of its input into a spool, checks that against the cell, and then writes.
 */
#include "client/json/json.h"
#include "common/command/progress.h"
#include "tools/pawl/data/data.h"
#include "tools/pawl/data/formats.h"
#include "tools/pawl/data/merge.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <strings.h>
#include <sys/param.h>
#include <unistd.h>

static bool is_chosen(const struct invocation *call, const char *option, const char *word)
{
    return option_given(call, option) && strcasecmp(option_text(call, option), word) == 0;
}

static int read_input(const struct invocation *call, struct reader *reader)
{
    const char *file = call->operands[1];
    bool is_piped = strcmp(file, "-") == 0;
    struct json_stream *stream = &reader->stream;
    stream->name = is_piped ? "standard input" : file;
    stream->descriptor = is_piped ? STDIN_FILENO : open(file, O_RDONLY | O_CLOEXEC);
    if (stream->descriptor < 0)
        return report(EXIT_USAGE, "cannot read %s: %s", file, strerror(errno));
    if (json_stream_peek(stream) == EOF)
        json_stream_fail(stream, "the input is empty: see whether the command that made it failed");
    else if (is_chosen(call, "format", "etcd"))
        format_read_etcd(reader);
    else if (is_chosen(call, "format", "consul"))
        format_read_consul(reader);
    else
        format_read_export(reader);
    if (!is_piped) close(stream->descriptor);
    return stream->status;
}

static int check(struct invocation *call, struct reader *reader, struct merge_plan *plan,
                 struct merge_totals *totals)
{
    struct pawl_client *client;
    int status = connect_client(call, &client);
    if (status == EXIT_DONE) status = read_input(call, reader);
    if (status == EXIT_DONE) status = connect_session(call, &plan->session);
    if (status != EXIT_DONE) return status;
    plan->has_acls = reader->has_acls;
    plan->rules.target_is_open = plan->has_acls && access_everyone_is_all(call);
    status = merge_run(plan, NULL, totals);
    return status != EXIT_DONE ? status : plan->obstacles->status;
}

static int write_all(const struct merge_plan *plan, struct merge_totals *totals)
{
    /* A counter's node is missing if its transaction failed, which is reported by itself. */
    struct writer writer = {plan->session, {plan->timeout_ms, PAWL_NOT_FOUND}};
    int status = merge_run(plan, &writer, totals);
    writer.status = status != EXIT_DONE ? status : MAX(writer.status, plan->obstacles->status);
    status = writer_finish(&writer);
    if (status == EXIT_DONE) return status;
    if (!writer.has_sent) return report(status, "nothing was written");
    return report(exit_status_midway(status), "the import is unfinished: run it again to go on");
}

static void print_notes(const struct reader *reader, const struct merge_totals *totals)
{
    if (reader->flags_dropped > 0)
        report_note("%" PRIu64 " keys had flags, which a node does not keep",
                    reader->flags_dropped);
    if (totals->below_source > 0)
        report_note("%" PRIu64 " nodes allow less than they did where they came from; "
                    "\"pawl acl grant\" gives access, and --acl exact keeps it",
                    totals->below_source);
    if (totals->below_parent > 0 && reader->rules->mode == ACCESS_NARROW)
        report_note("%" PRIu64 " nodes allow less than their parents, as they did where they came "
                    "from; --acl inherit gives nodes their parents' ACLs",
                    totals->below_parent);
}

static void print_outcome(const struct invocation *call, const struct reader *reader,
                          const struct merge_totals *totals)
{
    bool is_dry = option_given(call, "dry-run");
    progress_clear();
    print_notes(reader, totals);
    if (!call->json)
        return output_line("%s %s: %" PRIu64 " created, %" PRIu64 " replaced, %" PRIu64
                           " unchanged, %" PRIu64 " skipped.",
                           is_dry ? "Would import to" : "Imported to", reader->top, totals->created,
                           totals->replaced, totals->unchanged, reader->skipped);
    json_t *object = json_object();
    json_put_text(object, "path", reader->top);
    json_put_flag(object, "written", !is_dry);
    json_put_number(object, "created", totals->created);
    json_put_number(object, "replaced", totals->replaced);
    json_put_number(object, "unchanged", totals->unchanged);
    json_put_number(object, "skipped", reader->skipped);
    output_json(object);
}

static int run_import(struct invocation *call)
{
    signal(SIGXFSZ, SIG_IGN);
    struct spool spool = {0};
    struct obstacles obstacles = {0};
    struct merge_plan plan = {.timeout_ms = call->timeout_ms,
                              .top = call->operands[0],
                              .spool = &spool,
                              .obstacles = &obstacles,
                              .may_overwrite = option_given(call, "overwrite")};
    if (is_chosen(call, "acl", "exact")) plan.rules.mode = ACCESS_EXACT;
    if (is_chosen(call, "acl", "inherit")) plan.rules.mode = ACCESS_INHERIT;
    struct reader reader = {
        .top = plan.top, .spool = &spool, .obstacles = &obstacles, .rules = &plan.rules};
    struct merge_totals totals = {0};
    int status = check(call, &reader, &plan, &totals);
    if (status != EXIT_DONE)
        report_note("nothing was written");
    else if (!option_given(call, "dry-run"))
        status = write_all(&plan, &totals);
    if (status == EXIT_DONE) print_outcome(call, &reader, &totals);
    reader_free(&reader);
    spool_free(&spool);
    return status;
}

const struct command import_command = {
    .name = "import",
    .summary = "Make nodes from an export, or from a dump of etcd or Consul",
    .details =
        "The exported root, or the top of the keys, becomes PATH. A FILE of - is standard input. "
        "All of it is checked first, through a copy in $TMPDIR, and nothing is written if it is "
        "cut short, a key cannot be a path, or a node exists with other contents. Nothing is ever "
        "deleted. If an import is interrupted, run it again.\n"
        "A new node allows only those whom both its exported ACL and its parent allow. Keys of "
        "etcd and Consul take their parent's ACL; those of a lease or a session are skipped.",
    .example = "pawl import /app-copy app.jsonl\n"
               "etcdctl get --prefix '' -w json | pawl import /etcd - --format etcd\n"
               "consul kv export | pawl import /consul - --format consul",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"PATH", ARGUMENT_PATH}, {"FILE", ARGUMENT_FILE}),
    .options = OPTIONS(
        {"format", ARGUMENT_CHOICE, "pawl|etcd|consul", "what made FILE (default pawl)"},
        {"overwrite", ARGUMENT_FLAG, NULL, "replace the contents of nodes that differ"},
        {"acl", ARGUMENT_CHOICE, "narrow|exact|inherit",
         "new nodes get what their exported ACL and their parent's both allow (the default), the "
         "first, or the second"},
        {"dry-run", ARGUMENT_FLAG, NULL, "only check"}),
    .run = run_import,
};

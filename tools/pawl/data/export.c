/* pawl export: lists a subtree at one revision, and asks for each node's ACL as it was then. */
#include "common/api/path.h"
#include "common/command/progress.h"
#include "common/wire/export_lines.h"
#include "tools/pawl/data/access.h"
#include "tools/pawl/data/data.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/listing.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/frame/scratch.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BATCH_NODES = 1000,
    BATCH_BYTES = 1024 * 1024,
    MAX_DEPTH = PAWL_MAX_PATH / 2 + 1
};

/* A node whose ACL has been asked for. Its path and contents follow it. */
struct waiting_node {
    struct node_entry node;
    struct pawl_call *names, *list, *later_stat;
};

/* A node on the way to the last one listed. */
struct ancestor {
    size_t path_size;
    uint64_t unseen_children;
};

struct exporter {
    const struct invocation *call;
    const char *root;
    uint64_t revision;
    bool has_past_acls; /* A master of the first release shows only the present ones. */
    int status;
    uint64_t nodes;
    struct buffer lines;
    struct waiting_node *waiting[BATCH_NODES];
    size_t waiting_count, waiting_bytes;
    char last[PAWL_MAX_PATH + 1];
    struct ancestor ancestors[MAX_DEPTH];
    size_t depth;
};

static bool succeeded(struct exporter *exporter, enum pawl_status status)
{
    if (exporter->status == EXIT_DONE && status == PAWL_HISTORY_GONE)
        exporter->status =
            report(EXIT_HISTORY_GONE,
                   "revision %" PRIu64 " left the cell's history before all was read; "
                   "export to a file or at a quieter time, or use \"pawl backup\" and "
                   "its --extract",
                   exporter->revision);
    if (exporter->status == EXIT_DONE) exporter->status = report_status(status);
    return exporter->status == EXIT_DONE;
}

static void on_hidden(struct exporter *exporter, const char *what, const char *path)
{
    if (exporter->status != EXIT_DONE) return;
    if (option_given(exporter->call, "skip-denied"))
        report_note("skipped %s%s, which you may not read", what, path);
    else
        exporter->status =
            report(EXIT_DENIED, "you may not read %s%s: ask for a grant, or give --skip-denied",
                   what, path);
}

/* Names that were read at the present count only if the node's ACL had not been set by then. */
static void require_same_acl(struct exporter *exporter, const struct waiting_node *waiting)
{
    enum pawl_status status = pawl_call_wait(waiting->later_stat, exporter->call->timeout_ms);
    if (status != PAWL_NOT_FOUND && !succeeded(exporter, status)) return;
    const struct pawl_stat *now = pawl_call_result(waiting->later_stat)->stat;
    if (now->instance != waiting->node.stat.instance ||
        now->acl_generation != waiting->node.stat.acl_generation)
        exporter->status =
            report(EXIT_HISTORY_GONE,
                   "%s has since been deleted or had its ACL set, and this master cannot say what "
                   "that was; export again, or use \"pawl backup\" and its --extract",
                   waiting->node.path.data);
}

static acl_entry_array read_list(struct exporter *exporter, const struct waiting_node *waiting,
                                 struct acl_entry entries[PAWL_MAX_ACL_ENTRIES])
{
    if (waiting->list == NULL ||
        !succeeded(exporter, pawl_call_wait(waiting->list, exporter->call->timeout_ms)))
        return (acl_entry_array){0};
    const struct pawl_node *then = pawl_call_result(waiting->list)->nodes[0];
    if (then->status != PAWL_OK)
        exporter->status = report(EXIT_DENIED, "%s was closed to you meanwhile: export again",
                                  waiting->node.path.data);
    for (size_t i = 0; i < then->acl_list_count; i++)
        entries[i] = (struct acl_entry){then->acl_list[i].rights, text_of(then->acl_list[i].scheme),
                                        text_of(then->acl_list[i].id)};
    return (acl_entry_array){entries, then->acl_list_count};
}

static void print_node(struct exporter *exporter, struct waiting_node *waiting)
{
    struct acl_entry entries[PAWL_MAX_ACL_ENTRIES];
    if (waiting->later_stat != NULL) require_same_acl(exporter, waiting);
    if (!succeeded(exporter, pawl_call_wait(waiting->names, exporter->call->timeout_ms))) return;
    waiting->node.acl_list = read_list(exporter, waiting, entries);
    if (exporter->status != EXIT_DONE) return;
    const struct pawl_acl *acl = pawl_call_result(waiting->names)->acl;
    struct acl_names names = {text_of(acl->read), text_of(acl->write), text_of(acl->change)};
    export_write_node(&exporter->lines, &waiting->node, names);
    exporter->nodes++;
}

static void flush_lines(struct exporter *exporter)
{
    if (exporter->status == EXIT_DONE) output_contents(buffer_bytes(&exporter->lines));
    if (exporter->status == EXIT_DONE) exporter->status = output_flush();
    exporter->lines.size = 0;
}

static void print_waiting(struct exporter *exporter)
{
    for (size_t i = 0; i < exporter->waiting_count; i++) {
        struct waiting_node *waiting = exporter->waiting[i];
        if (exporter->status == EXIT_DONE) print_node(exporter, waiting);
        pawl_call_free(waiting->names);
        pawl_call_free(waiting->list);
        pawl_call_free(waiting->later_stat);
        free(waiting);
    }
    exporter->waiting_count = exporter->waiting_bytes = 0;
    flush_lines(exporter);
    if (!isatty(STDOUT_FILENO)) progress_show("Exporting", exporter->nodes, 0);
}

static void ask_for_acl(struct exporter *exporter, const struct pawl_node *node)
{
    size_t path_size = strlen(node->path);
    struct waiting_node *waiting =
        memory_zeroed(sizeof *waiting + path_size + 1 + node->contents_size);
    char *path = memcpy(waiting + 1, node->path, path_size);
    char *contents = memcpy(path + path_size + 1, node->contents, node->contents_size);
    waiting->node =
        (struct node_entry){{path, path_size}, node->stat, bytes_of(contents, node->contents_size)};
    struct pawl_session *session = exporter->call->session;
    const struct pawl_options *options =
        PAWL_OPTIONS(.pipelined = true,
                     .revision = exporter->has_past_acls ? exporter->revision : 0);
    pawl_node_get_acl(session, path, options, &waiting->names);
    if (!exporter->has_past_acls) pawl_node_stat(session, path, options, &waiting->later_stat);
    if ((node->stat.marks & PAWL_HAS_ACL_LIST) != 0)
        pawl_read(session, &(struct pawl_query){path, PAWL_DO_GET_ACL_LIST}, 1, options,
                  &waiting->list);
    exporter->waiting[exporter->waiting_count++] = waiting;
    exporter->waiting_bytes += node->contents_size;
    if (exporter->waiting_count == BATCH_NODES || exporter->waiting_bytes >= BATCH_BYTES)
        print_waiting(exporter);
}

/* A listing leaves out what the caller may not read, and only the parent's count shows that. */
static void leave_ancestor(struct exporter *exporter)
{
    const struct ancestor *ancestor = &exporter->ancestors[--exporter->depth];
    exporter->last[ancestor->path_size] = '\0';
    if (ancestor->unseen_children > 0) on_hidden(exporter, "some children of ", exporter->last);
}

static void add_node(struct exporter *exporter, const struct pawl_node *node)
{
    struct text path = text_of(node->path);
    bool is_root = exporter->depth == 0;
    while (!is_root && exporter->ancestors[exporter->depth - 1].path_size > path_parent(path).size)
        leave_ancestor(exporter);
    /* /pawl is no part of an export of "/", so whether it can be read makes no difference. */
    if (exporter->root[1] == '\0' && path_is_within(path, TEXT("/pawl"))) return;
    if (!is_root) exporter->ancestors[exporter->depth - 1].unseen_children--;
    exporter->ancestors[exporter->depth++] =
        (struct ancestor){path.size, node->stat.child_count - (path.size == 1)};
    memcpy(exporter->last, path.data, path.size + 1);
    if (node->stat.instance == 0)
        on_hidden(exporter, "", node->path);
    else if (export_includes(text_of(exporter->root), path, node->stat.lifetime))
        ask_for_acl(exporter, node);
}

static void add_tree(struct exporter *exporter, const struct pawl_result *top)
{
    add_node(exporter, &(struct pawl_node){exporter->root, .contents = top->contents,
                                           top->contents_size, *top->stat});
    struct listing listing = {exporter->call->session, exporter->root,
                              PAWL_RECURSIVE | PAWL_WITH_CONTENTS, exporter->revision};
    for (const struct pawl_node *node; exporter->status == EXIT_DONE &&
                                       top->stat->child_count > 0 &&
                                       (node = listing_next(&listing)) != NULL;)
        add_node(exporter, node);
    succeeded(exporter, listing_end(&listing));
    while (exporter->depth > 0) leave_ancestor(exporter);
    print_waiting(exporter);
}

static int run_export(struct invocation *call)
{
    struct pawl_session *session;
    int status = connect_session(call, &session);
    if (status != EXIT_DONE) return status;
    struct exporter exporter = {call, call->operands[0], option_number(call, "at", 0)};
    bool everyone_is_all = access_everyone_is_all(call);
    struct pawl_call *top;
    if (succeeded(&exporter, pawl_node_get(session, exporter.root,
                                           PAWL_OPTIONS(.revision = exporter.revision), &top))) {
        scratch_close_output_to_others();
        exporter.revision = pawl_call_result(top)->revision;
        exporter.has_past_acls =
            pawl_node_get_acl(session, exporter.root, PAWL_OPTIONS(.revision = exporter.revision),
                              NULL) != PAWL_UNSUPPORTED;
        export_write_header(&exporter.lines, text_of(exporter.root), exporter.revision,
                            everyone_is_all);
        add_tree(&exporter, pawl_call_result(top));
        export_write_end(&exporter.lines, exporter.nodes);
        flush_lines(&exporter);
    }
    progress_clear();
    pawl_call_free(top);
    buffer_free(&exporter.lines);
    return exporter.status;
}

const struct command export_command = {
    .name = "export",
    .summary = "Print one revision of a subtree as JSON lines, for import",
    .details =
        "It has the lasting nodes with their contents and ACLs: not ephemeral ones, locks or "
        "the history, and from / not /pawl. An export that fails lacks its last line, so "
        "\"pawl import\" refuses it. If standard output is a new file, only its owner can "
        "read it afterwards.",
    .example = "pawl export /app > app.jsonl\n"
               "pawl export /app | pawl import /app - --config other-cell.conf",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"PATH", ARGUMENT_PATH, .browses = true}),
    .options =
        OPTIONS({"at", ARGUMENT_NUMBER, "REV", "as it was at this revision", .minimum = 1},
                {"skip-denied", ARGUMENT_FLAG, NULL, "leave out what you may not read, and go on"}),
    .run = run_export,
};

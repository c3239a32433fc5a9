#include "tools/pawl/operations/acl_tree.h"

#include "common/api/cell_version.h"
#include "common/api/path.h"
#include "tools/pawl/files/files.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/frame/sweep.h"
#include "tools/pawl/operations/operations.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

/* Also says, in `laggards`, what to do about any replicas that keep it from rising. */
static int read_cell_version(struct invocation *call, uint32_t *version, struct buffer *laggards)
{
    struct pawl_call *answer;
    int status = cell_ask(call, &answer);
    const struct pawl_cell *cell = status == EXIT_DONE ? pawl_call_result(answer)->cell : NULL;
    *version = 0;
    for (size_t i = 0; cell != NULL && i < cell->count; i++) {
        const struct pawl_replica *replica = cell->replicas[i];
        *version = MAX(*version, replica->cell_version);
        if (replica->status == PAWL_OK && replica->supported_version >= CELL_VERSION_2) continue;
        buffer_format(laggards, "%sreplica %" PRIu32 " (%s%s)",
                      laggards->size == 0 ? "upgrade " : ", ", replica->id, replica->address,
                      replica->status == PAWL_OK ? "" : ", which does not answer");
    }
    pawl_call_free(answer);
    return status;
}

static int edit_in_pages(const struct invocation *call, struct pawl_session *session,
                         const char *path, enum acl_edit edit, const struct pawl_acl *acl,
                         struct acl_tree_outcome *outcome)
{
    struct pawl_options options = guard_options(call);
    struct pawl_call *page = NULL;
    int status = EXIT_DONE;
    for (bool more = true; more;) {
        struct pawl_call *former = page;
        status = report_status(library_edit_acls(session, path, edit, acl, &options, &page));
        pawl_call_free(former);
        if (status != EXIT_DONE) break;
        const struct pawl_result *result = pawl_call_result(page);
        outcome->changed += result->position;
        outcome->revision = result->revision;
        outcome->created |= result->created != 0;
        if (outcome->kept_at[0] == '\0') {
            snprintf(outcome->kept_at, sizeof outcome->kept_at, "%s", result->path);
            snprintf(outcome->kept_through, sizeof outcome->kept_through, "%s", result->contents);
        }
        more = result->more;
        options.after = result->next;
        options.if_revision = 0;
    }
    pawl_call_free(page);
    return status;
}

/* What a cell of version 1 needs: it sets the names of one node at a time. */
struct node_by_node {
    const char *top;
    const struct pawl_acl *acl;
    size_t *deepest; /* The most parts that a path has had beyond the top's. */
};

/* As in a cell of version 2, opening the root does not let anyone write under /pawl. */
static const char *unless_reserved(const char *name, bool is_reserved)
{
    return is_reserved && name != NULL && strcmp(name, "admin") != 0 ? NULL : name;
}

static struct pawl_call *set_one(struct sweep *sweep, const char *path,
                                 const struct pawl_options *options)
{
    const struct node_by_node *work = sweep->context;
    size_t depth = 0;
    for (const char *rest = path + strlen(work->top); *rest != '\0'; rest++) depth += *rest == '/';
    *work->deepest = MAX(*work->deepest, depth);
    bool is_reserved = strcmp(work->top, "/") == 0 && path_is_within(text_of(path), TEXT("/pawl"));
    struct pawl_acl acl = {work->acl->read, unless_reserved(work->acl->write, is_reserved),
                           unless_reserved(work->acl->change, is_reserved)};
    struct pawl_call *sent;
    pawl_node_set_acl(sweep->session, path, &acl, options, &sent);
    return sent;
}

/* A pass does children before their parents, so it misses what is made meanwhile. But each pass
 * closes one more level for good, and one during which nobody else wrote misses nothing. */
static int set_node_by_node(const struct invocation *call, struct pawl_session *session,
                            const char *path, const struct pawl_acl *acl,
                            struct acl_tree_outcome *outcome)
{
    size_t deepest = 0;
    struct node_by_node work = {path, acl, &deepest};
    struct pawl_options options = guard_options(call);
    struct pawl_call *answer;
    pawl_node_stat(session, path, NULL, &answer);
    outcome->revision = pawl_call_result(answer)->revision;
    pawl_call_free(answer);
    int status = EXIT_DONE;
    for (size_t pass = 0; status == EXIT_DONE && pass <= deepest + 1; pass++) {
        struct sweep sweep = {session,
                              options.sequencer,
                              set_one,
                              &work,
                              {.timeout_ms = call->timeout_ms, .tolerated = PAWL_NOT_FOUND}};
        status = sweep_descendants(&sweep, path);
        outcome->changed = MAX(outcome->changed, sweep.pipeline.applied);
        if (status != EXIT_DONE) break;
        answer = set_one(&sweep, path, &options);
        status = report_status(pawl_call_result(answer)->status);
        uint64_t elapsed = pawl_call_result(answer)->revision - outcome->revision;
        outcome->revision += elapsed;
        pawl_call_free(answer);
        if (status == EXIT_DONE) outcome->changed = sweep.pipeline.applied + 1;
        if (elapsed == outcome->changed) break;
        options.if_revision = 0;
    }
    return status;
}

int acl_tree_edit(struct invocation *call, const char *path, enum acl_edit edit,
                  const struct pawl_acl *acl, struct acl_tree_outcome *outcome)
{
    *outcome = (struct acl_tree_outcome){0};
    struct pawl_session *session;
    uint32_t version = 0;
    struct buffer laggards = {0};
    int status = connect_session(call, &session);
    if (status == EXIT_DONE) status = require_revision(call, session, path);
    if (status == EXIT_DONE) status = read_cell_version(call, &version, &laggards);
    if (status != EXIT_DONE) return status;
    if (version >= CELL_VERSION_2)
        status = edit_in_pages(call, session, path, edit, acl, outcome);
    else if (edit == ACL_EDIT_SET)
        status = set_node_by_node(call, session, path, acl, outcome);
    else
        status = report(
            EXIT_NO,
            "the cell still runs at version 1, which has no grants: %s, or use \"pawl acl set\"",
            laggards.size > 0 ? (const char *)laggards.data : "try again in a moment");
    buffer_free(&laggards);
    if (status == EXIT_DONE || outcome->changed == 0) return status;
    return report(exit_status_midway(status),
                  "only part of %s was changed; run this again to change the rest", path);
}

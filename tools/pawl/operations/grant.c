/* acl grant and acl revoke. */
#include "client/json/json.h"
#include "client/recipes/versions.h"
#include "tools/pawl/frame/listing.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/operations/acl_tree.h"
#include "tools/pawl/operations/operations.h"

#include <stdio.h>

static json_t *outcome_json(const struct invocation *call, const struct acl_tree_outcome *outcome)
{
    json_t *object = json_object();
    json_put_text(object, "principal", call->operands[0]);
    json_put_text(object, "path", call->operands[1]);
    json_put_number(object, "cell_revision", outcome->revision);
    json_put_number(object, "changed", outcome->changed);
    return object;
}

/* The size of DIR in a path of the form DIR/versions/ID, with its final slash; else zero. */
static size_t published_directory_size(const struct pawl_node *node)
{
    size_t size = strlen(node->path), tail = strlen("/" VERSIONS_ALL "/") + strlen(node->name);
    bool is_version = node->stat.kind == PAWL_KIND_DIRECTORY && versions_is_name(node->name) &&
                      size >= tail &&
                      bytes_start_with(text_bytes(text_of(node->path + size - tail)),
                                       text_bytes(TEXT("/" VERSIONS_ALL "/")));
    return is_version ? size - tail + 1 : 0;
}

/* Older versions are nodes like any other, but whoever has replaced a secret may think it gone. */
static void mention_older_versions(const struct invocation *call)
{
    struct listing listing = {call->session, call->operands[1], PAWL_RECURSIVE, .is_live = true};
    char former[PAWL_MAX_PATH + 1] = "";
    for (const struct pawl_node *node; (node = listing_next(&listing)) != NULL;) {
        size_t size = published_directory_size(node);
        if (size == 0) continue;
        if (strlen(former) == size && strncmp(former, node->path, size) == 0) {
            report_note("%s can also read the older versions that are kept in %s" VERSIONS_ALL
                        ", and in any other published directory here; to delete them, publish "
                        "again with --keep 1",
                        call->operands[0], former);
            break;
        }
        snprintf(former, sizeof former, "%.*s", (int)size, node->path);
    }
    listing_end(&listing);
}

static int run_acl_grant(struct invocation *call)
{
    const char *principal = call->operands[0];
    struct pawl_acl acl = {principal, option_given(call, "read-only") ? NULL : principal};
    struct acl_tree_outcome outcome;
    int status = acl_tree_edit(call, call->operands[1], ACL_EDIT_GRANT, &acl, &outcome);
    if (status == EXIT_DONE && outcome.changed > 1) mention_older_versions(call);
    if (status != EXIT_DONE || !call->json) return status;
    json_t *object = outcome_json(call, &outcome);
    json_put_flag(object, "created", outcome.created);
    output_json(object);
    return EXIT_DONE;
}

const struct command acl_grant_command = {
    .name = "acl grant",
    .summary = "Let a principal use a path and all beneath it",
    .details = "Covers what is there and what is made later. PATH is made, as a directory, if it "
               "is absent. Nobody loses access, so --read-only leaves an earlier grant to write. "
               "A grant never reaches /pawl, nor what the nodes held before it. It does cover the "
               "older versions that \"pawl publish\" keeps, unless --keep 1 has deleted them.\n"
               "To close a root that is open to all, grant each principal its paths, and then "
               "empty the file /pawl/acl/everyone.",
    .example = "pawl acl grant billing /billing\npawl acl grant auditor /billing --read-only",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"PRINCIPAL", ARGUMENT_NAME}, {"PATH", ARGUMENT_PATH}),
    .options = OPTIONS(
        {"read-only", ARGUMENT_FLAG, NULL, "to read, list and watch, but not to write or lock"}),
    .run = run_acl_grant,
};

static int run_acl_revoke(struct invocation *call)
{
    const char *principal = call->operands[0];
    struct pawl_acl acl = {principal, principal};
    struct acl_tree_outcome outcome;
    int status = acl_tree_edit(call, call->operands[1], ACL_EDIT_REVOKE, &acl, &outcome);
    if (status != EXIT_DONE) return status;
    if (outcome.kept_at[0] != '\0')
        return report(EXIT_NO,
                      "%s has no grant left in %s, but keeps access to %s through /pawl/acl/%s: "
                      "edit that file, or give the node another with \"pawl acl set\"",
                      principal, call->operands[1], outcome.kept_at, outcome.kept_through);
    if (outcome.changed == 0)
        report_note("nothing was granted to %s at or beneath %s, so nothing changed; case matters, "
                    "and \"pawl acl get\" shows who has a grant",
                    principal, call->operands[1]);
    if (call->json) output_json(outcome_json(call, &outcome));
    return EXIT_DONE;
}

const struct command acl_revoke_command = {
    .name = "acl revoke",
    .summary = "Take away a principal's grants on a path and all beneath it",
    .details = "Deletes nothing, and ends no lock that is held. If an ACL file still lets the "
               "principal use one of the nodes, by name or through \"*\", the grants are removed "
               "all the same, and the exit status is 1.",
    .example = "pawl acl revoke auditor /billing",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"PRINCIPAL", ARGUMENT_NAME}, {"PATH", ARGUMENT_PATH}),
    .run = run_acl_revoke,
};

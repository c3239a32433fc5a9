/* acl grant and acl revoke. */
#include "tools/pawl/frame/json.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/operations/acl_tree.h"
#include "tools/pawl/operations/operations.h"

static json_t *outcome_json(const struct invocation *call, const struct acl_tree_outcome *outcome)
{
    json_t *object = json_object();
    json_put_text(object, "principal", call->operands[0]);
    json_put_text(object, "path", call->operands[1]);
    json_put_number(object, "cell_revision", outcome->revision);
    json_put_number(object, "changed", outcome->changed);
    return object;
}

static int run_acl_grant(struct invocation *call)
{
    const char *principal = call->operands[0];
    struct pawl_acl acl = {principal, option_given(call, "read-only") ? NULL : principal};
    struct acl_tree_outcome outcome;
    int status = acl_tree_edit(call, call->operands[1], ACL_EDIT_GRANT, &acl, &outcome);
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
               "A grant never reaches /pawl, nor what the nodes held before it.\n"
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

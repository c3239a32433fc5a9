/* role grant, role revoke and role list. A role's members are the lines of its ACL file. */
#include "client/json/json.h"
#include "common/api/acl_file.h"
#include "common/base/buffer.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/operations/operations.h"

#include <stdlib.h>

#define ROLE_OPERANDS OPERANDS({"PRINCIPAL", ARGUMENT_NAME}, {"ROLE", ARGUMENT_TEXT})

struct role_edit {
    char *path;
    struct text principal;
    bool grants;
    bool changed;
    bool lists_everyone;
};

/* Leaves the other lines as they are, with their comments. */
static void rewrite(struct role_edit *edit, struct bytes file, struct buffer *out)
{
    bool is_listed = false;
    edit->lists_everyone = false;
    for (struct text rest = acl_file_lines(file); rest.size > 0;) {
        struct text whole = rest;
        struct text name = acl_file_take_line(&rest);
        bool matches = text_equal(name, edit->principal);
        is_listed |= matches;
        edit->lists_everyone |= text_equal(name, TEXT("*"));
        if (edit->grants || !matches) buffer_append(out, whole.data, whole.size - rest.size);
    }
    edit->changed = is_listed != edit->grants;
    if (!edit->grants || is_listed) return;
    bool ends_line = out->size == 0 || out->data[out->size - 1] == '\n';
    buffer_format(out, "%s%.*s\n", ends_line ? "" : "\n", TEXT_ARGUMENTS(edit->principal));
}

static enum pawl_status try_edit(struct pawl_session *session, struct role_edit *edit,
                                 bool *was_raced)
{
    struct pawl_call *answer;
    enum pawl_status status = pawl_node_get(session, edit->path, NULL, &answer);
    const struct pawl_result *file = pawl_call_result(answer);
    bool is_absent = status == PAWL_NOT_FOUND;
    struct buffer lines = {0};
    if (status == PAWL_OK || is_absent) {
        rewrite(edit, bytes_of(file->contents, file->contents_size), &lines);
        if (!edit->changed)
            status = PAWL_OK;
        else if (is_absent)
            status = pawl_node_create(session, edit->path, lines.data, lines.size, NULL, NULL);
        else
            status = pawl_node_set(session, edit->path, lines.data, lines.size,
                                   PAWL_OPTIONS(.if_revision = file->stat->revision), NULL);
    }
    *was_raced = status == PAWL_EXISTS || status == PAWL_WRONG_REVISION || status == PAWL_NOT_FOUND;
    buffer_free(&lines);
    pawl_call_free(answer);
    return status;
}

static int report_edit(const struct invocation *call, const struct role_edit *edit)
{
    const char *principal = call->operands[0], *role = call->operands[1];
    if (!edit->grants && edit->lists_everyone)
        return report(EXIT_NO, "%s keeps the role %s, since %s has a line \"*\": edit that file",
                      principal, role, edit->path);
    if (!edit->grants && !edit->changed)
        report_note("%s did not have the role %s, so nothing changed; case matters, and \"pawl "
                    "role list\" shows who has it",
                    principal, role);
    if (!call->json) return EXIT_DONE;
    json_t *object = json_object();
    json_put_text(object, "principal", principal);
    json_put_text(object, "role", role);
    json_put_flag(object, "changed", edit->changed);
    output_json(object);
    return EXIT_DONE;
}

static int edit_role(struct invocation *call, bool grants)
{
    enum role role = 0;
    while (role < ROLE_COUNT && strcmp(role_name(role), call->operands[1]) != 0) role++;
    if (role == ROLE_COUNT)
        return report_usage(call,
                            "ROLE must be audit, backup, gateway or monitor, not \"%.200s\"; "
                            "administrators are listed in " ACL_DIRECTORY "/" ADMINISTRATOR,
                            call->operands[1]);
    struct pawl_session *session;
    int status = connect_session(call, &session);
    /* A replica of the first release would take the file, and give the role nothing. Asking this
     * fails until the cell has none. */
    if (status == EXIT_DONE) status = report_status(pawl_whoami(session, NULL, NULL));
    if (status != EXIT_DONE) return status;
    struct role_edit edit = {memory_format(ACL_DIRECTORY "/%s", role_file_name(role)),
                             text_of(call->operands[0]), grants};
    enum pawl_status edited = PAWL_OK;
    for (bool was_raced = true; was_raced;) edited = try_edit(session, &edit, &was_raced);
    status = report_status(edited);
    if (status == EXIT_DONE) status = report_edit(call, &edit);
    free(edit.path);
    return status;
}

static int run_role_grant(struct invocation *call)
{
    return edit_role(call, true);
}

const struct command role_grant_command = {
    .name = "role grant",
    .summary = "Let a principal do one job that would need an administrator",
    .details = "ROLE is one of four. \"audit\" reads the whole audit trail. \"backup\" takes "
               "backups, which hold all "
               "contents. \"gateway\" acts for its callers, so it may do all that any ordinary "
               "principal may. "
               "\"monitor\" lists everyone's sessions, locks and quotas, and sees no contents. No "
               "role lets a principal become an administrator.",
    .example = "pawl role grant vault-host backup\npawl role grant grafana monitor",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = ROLE_OPERANDS,
    .run = run_role_grant,
};

static int run_role_revoke(struct invocation *call)
{
    return edit_role(call, false);
}

const struct command role_revoke_command = {
    .name = "role revoke",
    .summary = "Take a role away from a principal",
    .details = "It takes effect at the principal's next request. If the role's file in /pawl/acl "
               "gives it to everyone, the exit status is 1.",
    .example = "pawl role revoke grafana monitor",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = ROLE_OPERANDS,
    .run = run_role_revoke,
};

static int add_members(struct pawl_session *session, enum role role, json_t *roles,
                       struct table *table)
{
    char *path = memory_format(ACL_DIRECTORY "/%s", role_file_name(role));
    struct pawl_call *answer;
    enum pawl_status status = pawl_node_get(session, path, NULL, &answer);
    const struct pawl_result *file = pawl_call_result(answer);
    json_t *members = json_array();
    for (struct text rest = acl_file_lines(bytes_of(file->contents, file->contents_size));
         rest.size > 0;) {
        struct text name = acl_file_take_line(&rest);
        if (name.size == 0) continue;
        json_array_append_new(members, json_stringn(name.data, name.size));
        if (table != NULL) table_row(table, "%s\t%.*s", role_name(role), TEXT_ARGUMENTS(name));
    }
    json_object_set_new(roles, role_name(role), members);
    pawl_call_free(answer);
    free(path);
    if (status == PAWL_DENIED)
        return report(EXIT_DENIED, "%s; \"pawl whoami\" shows your own roles", pawl_message());
    return report_status(status == PAWL_NOT_FOUND ? PAWL_OK : status);
}

static int run_role_list(struct invocation *call)
{
    struct pawl_session *session;
    int status = connect_session(call, &session);
    json_t *roles = json_object();
    struct table table = {0};
    for (enum role role = 0; role < ROLE_COUNT && status == EXIT_DONE; role++)
        status = add_members(session, role, roles, call->json ? NULL : &table);
    table_print(&table);
    if (status == EXIT_DONE && call->json) output_json(json_pack("{sO}", "roles", roles));
    json_decref(roles);
    return status;
}

const struct command role_list_command = {
    .name = "role list",
    .summary = "Show who has each role",
    .example = "pawl role list",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .run = run_role_list,
};

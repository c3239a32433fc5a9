#include "gateways/zookeeper/import/problems.h"

#include "common/base/escape.h"
#include "common/base/invariant.h"
#include "common/base/memory.h"
#include "common/command/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define NODES_SHOWN 10

static const struct {
    const char *name;
    const char *cause;
    const char *remedy;
    bool ends_with_root; /* The remedy is a command that takes the root. */
} causes[PROBLEM_CAUSES] = {
    [PROBLEM_UNREADABLE] = {"unreadable", "the ensemble does not let this caller read some nodes",
                            "put a login that may, or the superuser's, in the file of --logins"},
    [PROBLEM_HIDDEN_HASH] = {"hidden_hash", "the ensemble shows some password hashes as \"x\"",
                             "put a login with the admin right, or the superuser's, in the file "
                             "of --logins; if the list itself says \"x\", set it anew"},
    [PROBLEM_WRONG_PASSWORD] = {"wrong_password", "a password in the file of --logins is wrong",
                                "correct it there"},
    [PROBLEM_PATH] = {"path", "Pawl cannot hold some paths",
                      "delete or rename them in ZooKeeper, or choose a shorter --root"},
    [PROBLEM_CONTENTS] = {"contents", "some nodes hold more than Pawl's limit of 1 MiB",
                          "shrink or delete them in ZooKeeper"},
    [PROBLEM_LIST] = {"acl_list", "Pawl cannot enforce some ACL lists",
                      "give those nodes lists of world, digest, ip or x509 entries in ZooKeeper"},
    [PROBLEM_UNKNOWN_LIFETIMES] =
        {"unknown_lifetimes", "containers and TTL nodes would become permanent",
         "run this on the server's host as its user, or give --data-dir its dataDir; if there are "
         "no such nodes, or they may stay for ever, give --all-permanent"},
    [PROBLEM_NOT_IN_FOLDER] = {"not_in_data_dir", "the server's files lack some nodes",
                               "give --data-dir the present dataDir of one of this ensemble's "
                               "servers, and its dataLogDir too if it has one"},
    [PROBLEM_WRITTEN] = {"written", "the ensemble was written during the import",
                         "stop its writers and import again; if anything was copied, first run "
                         "pawl rm -r",
                         true},
    [PROBLEM_OTHER_DATA] = {"other_data", "the root holds other data than the ensemble",
                            "choose another --root, or stop its gateways and discard it with "
                            "pawl rm -r",
                            true},
    [PROBLEM_NO_ROOM] = {"no_room", "the cell has no room for the tree",
                         "raise a quota with pawl quota set, or the budget by giving the replicas "
                         "more memory"},
    [PROBLEM_BAD_COPY] = {"bad_copy", "the copy differs from what was written",
                          "stop whatever else writes there, and import again after pawl rm -r",
                          true},
};

static json_t *text_json(const char *text)
{
    if (text_is_utf8(text_of(text))) return json_string(text);
    char *safe = escape_copy(text_of(text));
    json_t *json = json_string(safe);
    free(safe);
    return json;
}

void problems_add(struct problems *problems, enum problem_cause cause, const char *path,
                  const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *detail;
    int size = vasprintf(&detail, format, arguments);
    va_end(arguments);
    INVARIANT(size >= 0);
    if (problems->nodes[cause] == NULL) problems->nodes[cause] = json_array();
    int failed =
        json_array_append_new(problems->nodes[cause], json_pack("{so so}", "path", text_json(path),
                                                                "detail", text_json(detail)));
    INVARIANT(!failed);
    free(detail);
}

bool problems_exist(const struct problems *problems)
{
    for (size_t i = 0; i < PROBLEM_CAUSES; i++)
        if (problems->nodes[i] != NULL) return true;
    return false;
}

/* For the caller to free. */
static char *remedy_of(size_t cause, const char *root)
{
    if (!causes[cause].ends_with_root) return memory_format("%s", causes[cause].remedy);
    bool is_plain = root[strspn(root, "/._-0123456789abcdefghijklmnopqrstuvwxyz"
                                      "ABCDEFGHIJKLMNOPQRSTUVWXYZ")] == '\0';
    /* Pasted into a shell, any other path could name something else to delete. */
    return memory_format("%s %s", causes[cause].remedy, is_plain ? root : "ROOT");
}

void problems_report(const struct problems *problems, const char *root)
{
    for (size_t cause = 0; cause < PROBLEM_CAUSES; cause++) {
        size_t count = json_array_size(problems->nodes[cause]);
        if (count == 0) continue;
        char *remedy = remedy_of(cause, root);
        report_note("%s: %s", causes[cause].cause, remedy);
        free(remedy);
        for (size_t i = 0; i < count && i < NODES_SHOWN; i++) {
            json_t *node = json_array_get(problems->nodes[cause], i);
            report_note("  %s: %s", json_string_value(json_object_get(node, "path")),
                        json_string_value(json_object_get(node, "detail")));
        }
        if (count > NODES_SHOWN)
            report_note("  and %zu more; --json lists them all", count - NODES_SHOWN);
    }
}

json_t *problems_json(const struct problems *problems, const char *root)
{
    json_t *all = json_array();
    for (size_t i = 0; i < PROBLEM_CAUSES; i++) {
        if (problems->nodes[i] == NULL) continue;
        char *remedy = remedy_of(i, root);
        json_array_append_new(all, json_pack("{ss ss ss sO}", "problem", causes[i].name, "cause",
                                             causes[i].cause, "remedy", remedy, "nodes",
                                             problems->nodes[i]));
        free(remedy);
    }
    return all;
}

void problems_free(struct problems *problems)
{
    for (size_t i = 0; i < PROBLEM_CAUSES; i++) json_decref(problems->nodes[i]);
}

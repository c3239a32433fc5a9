#include "gateways/zookeeper/import/import.h"

#include "common/api/path.h"
#include "common/base/duration.h"
#include "common/base/escape.h"
#include "common/base/invariant.h"
#include "common/command/progress.h"
#include "common/command/report.h"
#include "gateways/zookeeper/import/checks.h"
#include "gateways/zookeeper/import/copy.h"
#include "gateways/zookeeper/import/lifetimes.h"
#include "gateways/zookeeper/import/room.h"
#include "gateways/zookeeper/import/scan.h"
#include "gateways/zookeeper/import/server.h"
#include "gateways/zookeeper/import/survey.h"

#include <ev.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_ROOT "/zk"

struct import {
    const char *root;
    bool is_dry_run;
    bool knows_lifetimes; /* From a server's files. */
    bool is_all_permanent;
    struct address address;
    struct logins logins;
    struct lifetimes lifetimes;
    struct ensemble *ensemble;
    struct target *target;
    struct import_tree tree;
    struct problems problems;
    bool has_written;
    uint64_t revision; /* The cell's, once it has been lifted. */
};

struct totals {
    uint64_t nodes, bytes, containers, with_ttl;
};

static const char *read_server(const char *server, struct address *address)
{
    if (strpbrk(server, ",/") != NULL)
        return "name one server, with no chroot, since the whole tree is copied";
    /* ZooKeeper's clients take a bare host, and the usual complaint suggests a replica's port. */
    if (strchr(server, ':') == NULL)
        return "expected a server's host and client port, such as localhost:2181";
    return address_parse(server, address);
}

static int read_options(const struct invocation *call, struct import *import)
{
    const char *server = call->operands[0];
    const char *wrong = read_server(server, &import->address);
    if (wrong != NULL) return report_usage(call, "%s: %s", server, wrong);
    import->root = option_given(call, "root") ? option_text(call, "root") : DEFAULT_ROOT;
    if (strcmp(import->root, "/") == 0 || path_is_within(text_of(import->root), TEXT("/pawl")))
        return report_usage(call, "--root must lie apart from /pawl, as " DEFAULT_ROOT " does");
    import->is_dry_run = option_given(call, "dry-run");

    char *problem = NULL;
    if (option_given(call, "logins"))
        problem = logins_read(option_text(call, "logins"), &import->logins);
    const char *folders[COMMAND_MAX_REPEATS];
    size_t count = 0;
    for (const char *folder; (folder = option_text_at(call, "data-dir", count)) != NULL;)
        folders[count++] = folder;
    import->knows_lifetimes = count > 0;
    import->is_all_permanent = option_given(call, "all-permanent");
    if (problem == NULL && count > 0 && import->is_all_permanent)
        return report_usage(call, "--data-dir and --all-permanent do not go together");
    if (problem == NULL && count > 0) problem = lifetimes_read(folders, count, &import->lifetimes);
    return report_problem(EXIT_USAGE, problem);
}

/* The files of an unused server on this host have none of the nodes. */
static bool files_have_a_node(struct import *import)
{
    for (size_t i = 1; i < import->tree.nodes.count; i++) {
        struct import_node *node = import->tree.nodes.items[i];
        if (!node->is_reserved && lifetimes_apply(&import->lifetimes, node)) return true;
    }
    return false;
}

static void find_lifetimes(struct import *import)
{
    /* A dry run allows new nodes. Otherwise scan_confirm names those made since the scan began. */
    bool allows_new = import->is_dry_run && files_have_a_node(import);
    uint64_t last_czxid = allows_new ? import->lifetimes.last_czxid : import->tree.zxid;
    for (size_t i = 1; i < import->tree.nodes.count; i++) {
        struct import_node *node = import->tree.nodes.items[i];
        if (!node->is_reserved && !lifetimes_apply(&import->lifetimes, node) &&
            node->czxid <= last_czxid)
            problems_add(&import->problems, PROBLEM_NOT_IN_FOLDER, node->path,
                         "they do not have its creation, at zxid 0x%" PRIx64, node->czxid);
    }
}

static bool has_own_nodes(const struct import_tree *tree)
{
    for (size_t i = 1; i < tree->nodes.count; i++)
        if (!tree->nodes.items[i]->is_reserved) return true;
    return false;
}

static void check_lifetimes(struct import *import)
{
    if (import->knows_lifetimes)
        find_lifetimes(import);
    else if (!import->is_all_permanent && has_own_nodes(&import->tree) &&
             !server_predates_lifetimes(import->ensemble))
        problems_add(&import->problems, PROBLEM_UNKNOWN_LIFETIMES, "/",
                     "only the server's files show which nodes those are, and they cannot be read");
}

static int check(struct import *import, const char *config)
{
    int status = target_connect(import->target, config);
    if (status == EXIT_DONE) status = copy_check_permission(import->target);
    if (status == EXIT_DONE) status = ensemble_connect(import->ensemble, &import->logins);
    if (status == EXIT_DONE && !import->knows_lifetimes && !import->is_all_permanent)
        import->knows_lifetimes = server_read_lifetimes(import->ensemble, &import->lifetimes);
    if (status == EXIT_DONE)
        status = scan_read(import->ensemble, import->root, &import->tree, &import->problems);
    if (status != EXIT_DONE) return status;
    check_lifetimes(import);
    checks_run(&import->tree, &import->logins, &import->problems);
    /* A root that could not be read leaves nothing to compare. */
    if (import->tree.nodes.items[0]->list == NULL) return EXIT_DONE;
    status = survey_before(import->target, &import->tree, &import->problems);
    if (status == EXIT_DONE) status = room_check(import->target, &import->tree, &import->problems);
    if (status != EXIT_DONE || import->is_dry_run) return status;
    return scan_confirm(import->ensemble, &import->tree, &import->problems);
}

static int copy_and_verify(struct import *import)
{
    import->has_written = true;
    int status = copy_tree(import->target, &import->tree, &import->revision);
    if (status == EXIT_DONE)
        status = survey_after(import->target, &import->tree, &import->problems);
    if (status == EXIT_DONE)
        status = scan_confirm(import->ensemble, &import->tree, &import->problems);
    if (status == EXIT_DONE) return status;
    return report(exit_status_midway(status), "the import is unfinished: run it again to go on");
}

static struct totals totals_of(const struct import_tree *tree)
{
    struct totals totals = {0};
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const struct import_node *node = tree->nodes.items[i];
        totals.nodes += !node->is_reserved;
        totals.bytes += node->contents.size;
        totals.containers += node->lifetime == PAWL_CONTAINER;
        totals.with_ttl += node->lifetime == PAWL_WITH_TTL;
    }
    return totals;
}

static json_t *count_if_known(const struct import *import, uint64_t count)
{
    return import->knows_lifetimes ? json_integer((json_int_t)count) : json_null();
}

static void print_json(const struct import *import, struct totals totals)
{
    json_t *object = json_pack(
        "{sb sb ss sI sI so so sI sI so so}", "ok", !problems_exist(&import->problems), "written",
        import->has_written, "root", import->root, "nodes", (json_int_t)totals.nodes, "bytes",
        (json_int_t)totals.bytes, "containers", count_if_known(import, totals.containers),
        "ttl_nodes", count_if_known(import, totals.with_ttl), "skipped_ephemerals",
        (json_int_t)import->tree.ephemerals, "zxid", (json_int_t)import->tree.zxid, "revision",
        import->has_written ? json_integer((json_int_t)import->revision) : json_null(), "problems",
        problems_json(&import->problems, import->root));
    INVARIANT(object != NULL);
    json_dumpf(object, stdout, JSON_ENSURE_ASCII);
    putchar('\n');
    json_decref(object);
}

static void print_summary(const struct import *import, struct totals totals)
{
    char *root = escape_copy(text_of(import->root));
    printf("%s %" PRIu64 " nodes with %s of contents to %s.\n",
           import->is_dry_run ? "Would copy" : "Copied and verified", totals.nodes,
           size_format(totals.bytes).text, root);
    free(root);
    printf("Skipped: %" PRIu64 " ephemeral nodes, and the contents and quotas of /zookeeper.\n",
           import->tree.ephemerals);
    if (import->knows_lifetimes)
        printf("Containers: %" PRIu64 ". Nodes with a time to live: %" PRIu64 ".\n",
               totals.containers, totals.with_ttl);
    else if (import->is_all_permanent)
        puts("Any containers and TTL nodes become permanent.");
    if (import->has_written)
        printf("The cell's revision is at least 0x%" PRIx64 ", above the zxid 0x%" PRIx64 ".\n",
               import->revision, import->tree.zxid);
}

static int conclude(const struct import *import, bool as_json)
{
    progress_clear();
    checks_warn(&import->tree);
    bool failed = problems_exist(&import->problems);
    if (as_json)
        print_json(import, totals_of(&import->tree));
    else if (!failed)
        print_summary(import, totals_of(&import->tree));
    if (!failed) return EXIT_DONE;
    problems_report(&import->problems, import->root);
    return report(EXIT_NO, "%s",
                  import->has_written ? "do not use the copy" : "nothing was copied");
}

static int run_on_loop(struct invocation *call, struct import *import)
{
    struct ev_loop *events = ev_loop_new(EVFLAG_NOENV);
    if (events == NULL) return report(EXIT_NO, "cannot make an event loop");
    import->target = target_create(events, import->root, call->timeout_ms);
    import->ensemble = ensemble_create(events, &import->address, call->timeout_ms);
    int status = check(import, option_text(call, "config"));
    if (status == EXIT_DONE && !import->is_dry_run && !problems_exist(&import->problems))
        status = copy_and_verify(import);
    if (status == EXIT_DONE) status = conclude(import, call->json);
    ensemble_close(import->ensemble);
    target_close(import->target);
    ev_loop_destroy(events);
    return status;
}

static int run_import(struct invocation *call)
{
    struct import import = {0};
    int status = read_options(call, &import);
    if (status == EXIT_DONE) status = run_on_loop(call, &import);
    problems_free(&import.problems);
    import_tree_free(&import.tree);
    lifetimes_free(&import.lifetimes);
    logins_free(&import.logins);
    return status;
}

const struct command import_zookeeper_command = {
    .name = "import-zookeeper",
    .summary = "Copy a quiet ZooKeeper ensemble's lasting nodes into the cell",
    .details =
        "HOST:PORT is the plain-text client port of any one server. Nodes keep their contents, "
        "versions, times, sequence counters and ACL lists, and the cell's revision rises above the "
        "ensemble's zxid. Ephemeral nodes and /zookeeper are skipped. It needs an administrator.\n"
        "Only a server's files show which nodes are containers or have a time to live. On the "
        "server's host the import looks for them. If it finds none, it refuses without --data-dir "
        "or --all-permanent.\n"
        "It checks everything before it writes, overwrites nothing, and verifies the copy. It "
        "fails if the ensemble is written meanwhile. If it is interrupted, run it again.",
    .example = "pawl-gateway import-zookeeper zk1:2181 --dry-run\n"
               "pawl-gateway import-zookeeper localhost:2181 --logins logins.txt "
               "--data-dir /var/lib/zookeeper",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"HOST:PORT", ARGUMENT_TEXT}),
    .options = OPTIONS(
        {"root", ARGUMENT_PATH, "PATH", "where ZooKeeper's / goes (default " DEFAULT_ROOT ")"},
        {"logins", ARGUMENT_FILE, "FILE", "digest logins for the ensemble, USER:PASSWORD a line"},
        {"data-dir", ARGUMENT_FILE, "FOLDER", "a server's dataDir, and again for its dataLogDir",
         .repeats = true},
        {"all-permanent", ARGUMENT_FLAG, NULL,
         "read no server's files, and let containers and TTL nodes become permanent"},
        {"dry-run", ARGUMENT_FLAG, NULL, "only check; the ensemble may be in use"}),
    .run = run_import,
};

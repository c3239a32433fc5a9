#include "gateways/zookeeper/import/scan.h"

#include "common/api/path.h"
#include "common/command/progress.h"
#include "common/command/report.h"

#include <stdlib.h>

#define STAT_BYTES 68
#define MAX_TIME_MS (INT64_C(1) << 47)

struct remote_stat {
    uint64_t czxid, mzxid;
    struct node_counters counters;
    int64_t owner;
    uint32_t child_count;
};

struct scan {
    struct ensemble *ensemble;
    struct import_tree *tree;
    struct problems *problems;
    const char *root;
    struct buffer path;
    struct buffer found; /* Every node that was named. Those that are left out become NULL. */
    size_t asked;        /* How many of them have been asked for. */
};

static uint64_t read_time(struct jute_reader *reader)
{
    int64_t time_ms = jute_read_long(reader);
    return time_ms > 0 && time_ms < MAX_TIME_MS ? (uint64_t)time_ms : 0;
}

static struct remote_stat read_stat(struct jute_reader *reader)
{
    struct remote_stat stat;
    stat.czxid = (uint64_t)jute_read_long(reader);
    stat.mzxid = (uint64_t)jute_read_long(reader);
    stat.counters.created_ms = read_time(reader);
    stat.counters.modified_ms = read_time(reader);
    stat.counters.content_generation = (uint64_t)(uint32_t)jute_read_int(reader) + 1;
    uint32_t cversion = (uint32_t)jute_read_int(reader);
    stat.counters.acl_generation = (uint32_t)jute_read_int(reader);
    stat.owner = jute_read_long(reader);
    jute_read_int(reader);
    stat.child_count = (uint32_t)jute_read_int(reader);
    jute_read_long(reader);
    /* A cversion is twice the children created, less those that are left, and wraps at 32 bits. */
    stat.counters.children_created = (uint32_t)(cversion + stat.child_count) / 2;
    return stat;
}

static struct import_node **found_at(const struct scan *scan, size_t index)
{
    return (struct import_node **)scan->found.data + index;
}

static size_t found_count(const struct scan *scan)
{
    return scan->found.size / sizeof(struct import_node *);
}

static void ask(struct scan *scan, enum zk_opcode opcode, size_t index)
{
    ensemble_ask(scan->ensemble, opcode, (*found_at(scan, index))->path, (void *)index);
}

static void leave_out(struct scan *scan, size_t index)
{
    /* The tree needs its root, which a problem keeps from being written. */
    if (index == 0) return;
    import_node_free(*found_at(scan, index));
    *found_at(scan, index) = NULL;
}

static void on_unreadable(struct scan *scan, size_t index)
{
    problems_add(scan->problems, PROBLEM_UNREADABLE, (*found_at(scan, index))->path, "%s",
                 ensemble_has_logins(scan->ensemble)
                     ? "no login opens it; look for a wrong password, which ZooKeeper takes "
                       "without complaint"
                     : "it is closed, and so is the way to any nodes beneath it");
    leave_out(scan, index);
}

static void on_ephemeral(struct scan *scan, size_t index)
{
    scan->tree->ephemerals++;
    leave_out(scan, index);
}

/* The lowest number marks a container inside a server, and is no session's. */
static bool is_ephemeral(const struct remote_stat *stat, size_t index)
{
    return index > 0 && stat->owner != 0 && stat->owner != INT64_MIN;
}

static void on_data(struct scan *scan, size_t index, struct jute_reader *body)
{
    struct import_node *node = *found_at(scan, index);
    struct bytes contents = jute_read_bytes(body);
    struct remote_stat stat = read_stat(body);
    if (body->failed) return;
    if (is_ephemeral(&stat, index)) return on_ephemeral(scan, index);
    import_node_set_contents(node, contents);
    node->czxid = stat.czxid;
    node->counters = stat.counters;
    ask(scan, ZK_GET_ACL, index);
}

static void on_list(struct scan *scan, size_t index, struct jute_reader *body)
{
    size_t size = body->rest.size > STAT_BYTES ? body->rest.size - STAT_BYTES : 0;
    const struct import_list *list = import_tree_list(scan->tree, bytes_of(body->rest.data, size));
    (*found_at(scan, index))->list = list;
    body->rest = bytes_after(body->rest, size);
    body->failed = list == NULL;
    if (read_stat(body).child_count > 0) ask(scan, ZK_GET_CHILDREN, index);
}

/* Releases from 3.8.4 hide the stat too, so that an ephemeral node cannot be told from another. */
static void on_stat_of_closed(struct scan *scan, size_t index, struct jute_reader *body)
{
    struct remote_stat stat = read_stat(body);
    if (is_ephemeral(&stat, index))
        on_ephemeral(scan, index);
    else
        on_unreadable(scan, index);
}

static void add_child(struct scan *scan, struct import_node *parent, struct text name)
{
    if (parent->parent == NULL && text_equal(name, TEXT("zookeeper"))) return;
    struct import_node *child = import_node_create(parent, name);
    scan->path.size = 0;
    buffer_format(&scan->path, "%s%s", scan->root, child->path);
    const char *problem = path_problem(bytes_text(buffer_bytes(&scan->path)), false);
    if (problem == NULL) return buffer_append(&scan->found, &child, sizeof child);
    problems_add(scan->problems, PROBLEM_PATH, child->path, "beneath the root, the path %s",
                 problem);
    import_node_free(child);
}

static void on_children(struct scan *scan, size_t index, struct jute_reader *body)
{
    for (size_t left = jute_read_count(body, sizeof(int32_t)); left > 0; left--) {
        struct text name = jute_read_text(body);
        if (name.size == 0 || memchr(name.data, '/', name.size) != NULL ||
            memchr(name.data, '\0', name.size) != NULL)
            body->failed = true;
        if (body->failed) return;
        add_child(scan, *found_at(scan, index), name);
    }
}

static int on_reply(struct scan *scan, struct ensemble_reply *reply)
{
    size_t index = (size_t)reply->subject;
    if (reply->error == ZK_NO_NODE && index > 0)
        leave_out(scan, index);
    else if (reply->error == ZK_NO_AUTH && reply->opcode == ZK_GET_DATA)
        ask(scan, ZK_EXISTS, index);
    else if (reply->error == ZK_NO_AUTH)
        on_unreadable(scan, index);
    else if (reply->error != ZK_OK)
        reply->body.failed = true;
    else if (reply->opcode == ZK_GET_DATA)
        on_data(scan, index, &reply->body);
    else if (reply->opcode == ZK_GET_ACL)
        on_list(scan, index, &reply->body);
    else if (reply->opcode == ZK_GET_CHILDREN)
        on_children(scan, index, &reply->body);
    else
        on_stat_of_closed(scan, index, &reply->body);
    if (!reply->body.failed) return EXIT_DONE;
    const struct import_node *node = *found_at(scan, index);
    return ensemble_reject(scan->ensemble, reply, node != NULL ? node->path : "a node");
}

/* Each reply leads to at most one more request about its node, which takes the room that it made.
 */
static int read_nodes(struct scan *scan)
{
    for (;;) {
        while (scan->asked < found_count(scan) && ensemble_has_room(scan->ensemble))
            ask(scan, ZK_GET_DATA, scan->asked++);
        if (ensemble_is_idle(scan->ensemble)) return EXIT_DONE;
        progress_show("Reading the ensemble", scan->asked, 0);
        struct ensemble_reply reply;
        int status = ensemble_next(scan->ensemble, &reply);
        if (status == EXIT_DONE) status = on_reply(scan, &reply);
        if (status != EXIT_DONE) return status;
    }
}

int scan_read(struct ensemble *ensemble, const char *root, struct import_tree *tree,
              struct problems *problems)
{
    struct scan scan = {ensemble, tree, problems, root};
    struct import_node *top = import_node_create(NULL, TEXT(""));
    buffer_append(&scan.found, &top, sizeof top);
    int status = ensemble_sync(ensemble, &tree->zxid);
    if (status == EXIT_DONE) status = read_nodes(&scan);
    for (size_t i = found_count(&scan); i-- > 1;)
        if (*found_at(&scan, i) != NULL) import_node_attach(*found_at(&scan, i));
    import_tree_plant(tree, top);
    buffer_free(&scan.found);
    buffer_free(&scan.path);
    return status;
}

/* What has happened to the node; NULL for nothing. */
static const char *change_to(const struct import_tree *tree, const struct import_node *node,
                             struct ensemble_reply *reply)
{
    if (reply->error == ZK_NO_AUTH) return "its ACL list was set";
    if (reply->error == ZK_NO_NODE)
        return import_node_may_have_lapsed(node) ? NULL : "it was deleted";
    struct remote_stat stat = read_stat(&reply->body);
    if (stat.czxid > tree->zxid) return "it was created";
    if (stat.mzxid > tree->zxid) return "its contents were set";
    if (stat.counters.acl_generation != node->counters.acl_generation)
        return "its ACL list was set";
    if (stat.counters.children_created != node->counters.children_created)
        return "a child was created in it";
    return NULL;
}

int scan_confirm(struct ensemble *ensemble, const struct import_tree *tree,
                 struct problems *problems)
{
    uint64_t zxid;
    int status = ensemble_sync(ensemble, &zxid);
    if (status != EXIT_DONE || zxid == tree->zxid) return status;
    /* Sessions take zxids too, so only the nodes can tell. */
    for (size_t asked = 0;;) {
        for (; asked < tree->nodes.count && ensemble_has_room(ensemble); asked++) {
            struct import_node *node = tree->nodes.items[asked];
            if (!node->is_reserved) ensemble_ask(ensemble, ZK_EXISTS, node->path, node);
        }
        if (ensemble_is_idle(ensemble)) return EXIT_DONE;
        progress_show("Looking for writes to the ensemble", asked, tree->nodes.count);
        struct ensemble_reply reply;
        if ((status = ensemble_next(ensemble, &reply)) != EXIT_DONE) return status;
        const struct import_node *node = reply.subject;
        if (reply.error != ZK_OK && reply.error != ZK_NO_NODE && reply.error != ZK_NO_AUTH)
            return ensemble_reject(ensemble, &reply, node->path);
        const char *change = change_to(tree, node, &reply);
        if (reply.body.failed) return ensemble_reject(ensemble, &reply, node->path);
        if (change != NULL) problems_add(problems, PROBLEM_WRITTEN, node->path, "%s", change);
    }
}

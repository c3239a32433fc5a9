#include "gateways/zookeeper/import/room.h"

#include "common/base/duration.h"
#include "common/command/report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

/* What these weigh in the budget; see docs/operate/memory.md. */
#define NODE_WEIGHT 224
#define LIST_ENTRY_WEIGHT 8

struct room {
    struct quota_entry quota;
    uint64_t budget_bytes, budget_used_bytes;
};

static bool on_quota(void *room, const struct client_outcome *outcome)
{
    if (outcome->failure.status != PAWL_OK || outcome->result.quotas.count != 1) return false;
    ((struct room *)room)->quota = outcome->result.quotas.items[0];
    return true;
}

static bool on_status(void *subject, const struct client_outcome *outcome)
{
    struct room *room = subject;
    if (outcome->failure.status != PAWL_OK) return false;
    room->budget_bytes = outcome->result.report.budget_bytes;
    room->budget_used_bytes = outcome->result.report.budget_used_bytes;
    return true;
}

static void check_bytes(struct problems *problems, const char *what, uint64_t needed, uint64_t used,
                        uint64_t limit)
{
    if (needed > 0 && used + needed > limit)
        problems_add(problems, PROBLEM_NO_ROOM, "/", "it needs %s of %s, which has %s left",
                     size_format(needed).text, what, size_format(limit - MIN(used, limit)).text);
}

static uint64_t weight_of(const struct import_list *list)
{
    const struct acl_entry *entries = list != NULL ? list->entries.items : NULL;
    size_t count = list != NULL ? list->entries.count : 0;
    /* The cell does not store a list that lets everyone do everything. */
    if (count == 1 && entries[0].rights == PAWL_MAY_ALL &&
        text_equal(entries[0].scheme, TEXT("world")))
        return 0;
    uint64_t weight = 0;
    for (size_t i = 0; i < count; i++)
        weight += LIST_ENTRY_WEIGHT + entries[i].scheme.size + entries[i].id.size;
    return weight;
}

int room_check(struct target *target, const struct import_tree *tree, struct problems *problems)
{
    struct room room = {0};
    target_submit(target, &(struct request){METHOD_QUOTAS, .principal = target_principal(target)},
                  0, on_quota, &room);
    target_submit(target, &(struct request){METHOD_STATUS}, 0, on_status, &room);
    int status = target_finish(target);
    if (status != EXIT_DONE) return status;

    struct text root = target_path(target, "/");
    uint64_t nodes = 0, bytes = 0, list_bytes = 0;
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const struct import_node *node = tree->nodes.items[i];
        if (node->is_present) continue;
        nodes++;
        bytes += root.size + strlen(node->path) + node->contents.size;
        list_bytes += weight_of(node->list);
    }
    free((void *)root.data);
    const struct pawl_quota *used = &room.quota.used, *limit = &room.quota.limit;
    if (nodes > 0 && used->nodes + nodes > limit->nodes)
        problems_add(problems, PROBLEM_NO_ROOM, "/",
                     "it needs %" PRIu64 " nodes of the caller's quota, which has %" PRIu64 " left",
                     nodes, limit->nodes - MIN(used->nodes, limit->nodes));
    check_bytes(problems, "the caller's quota", bytes, used->bytes, limit->bytes);
    if (room.budget_bytes == 0) return EXIT_DONE;
    uint64_t weight = bytes + list_bytes + nodes * NODE_WEIGHT;
    check_bytes(problems, "the caller's share of the budget", weight,
                used->bytes + used->nodes * NODE_WEIGHT,
                MAX(room.budget_bytes / 4 * 3, limit->bytes));
    check_bytes(problems, "the budget", weight, room.budget_used_bytes, room.budget_bytes);
    return EXIT_DONE;
}

#include "gateways/zookeeper/import/survey.h"

#include "common/command/progress.h"
#include "common/command/report.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    NODES_PER_READ = 200, /* With the longest lists, their result is still within its limit. */
    READ_BYTES = 128 * 1024
};

/* Children are read before their parents, so a child that lapses in between cannot look foreign. */
struct survey {
    struct import_tree *tree;
    struct problems *problems;
    bool is_final;
    size_t unanswered; /* The nodes before this place. */
    bool found_counters;
};

static bool lists_are_equal(acl_entry_array left, acl_entry_array right)
{
    if (left.count != right.count) return false;
    for (size_t i = 0; i < left.count; i++)
        if (left.items[i].rights != right.items[i].rights ||
            !text_equal(left.items[i].scheme, right.items[i].scheme) ||
            !text_equal(left.items[i].id, right.items[i].id))
            return false;
    return true;
}

static bool has_list(const struct import_node *node, const struct node_entry *entry)
{
    return lists_are_equal(node->list->entries, entry->acl_list);
}

static bool has_contents(const struct import_node *node, const struct pawl_stat *stat)
{
    return stat->length == node->contents.size && stat->checksum == hash_checksum(node->contents) &&
           ((stat->marks & PAWL_IS_NULL) != 0) == (node->contents.data == NULL);
}

/* ZooKeeper's root has no times, and the cell's keeps its own. */
static bool has_times(const struct node_counters *wanted, const struct pawl_stat *stat)
{
    return (wanted->created_ms == 0 || stat->created_ms == wanted->created_ms) &&
           (wanted->modified_ms == 0 || stat->modified_ms == wanted->modified_ms);
}

static bool has_versions(const struct node_counters *wanted, const struct pawl_stat *stat)
{
    return stat->content_generation == wanted->content_generation &&
           stat->acl_generation == wanted->acl_generation;
}

/* A root that was there before the import may be blank, and have counted other things. */
static const char *root_difference(struct survey *survey, struct import_node *root,
                                   const struct node_entry *entry)
{
    const struct pawl_stat *stat = &entry->stat;
    root->lacks_contents = !has_contents(root, stat);
    root->lacks_list = !has_list(root, entry);
    if (root->lacks_contents && (survey->is_final || stat->length > 0))
        return "its contents differ";
    if (root->lacks_list && (survey->is_final || (stat->marks & PAWL_HAS_ACL_LIST)))
        return "its ACL list differs";
    if (survey->is_final && (stat->content_generation != root->counters.content_generation ||
                             stat->acl_generation < root->counters.acl_generation ||
                             stat->children_created < root->counters.children_created))
        return "its counters differ";
    if (!survey->is_final)
        survey->tree->root_children_gone = stat->children_created - stat->child_count;
    return NULL;
}

/* NULL if there is none, or if the import has merely yet to set the counters. */
static const char *difference(struct survey *survey, struct import_node *node,
                              const struct node_entry *entry)
{
    const struct pawl_stat *stat = &entry->stat;
    const struct node_counters *wanted = &node->counters;
    if (stat->child_count > node->children_present)
        return "it has a child that the ensemble does not";
    if (stat->lifetime != node->lifetime || stat->ttl_ms != node->ttl_ms)
        return "its lifetime differs";
    if (node->parent == NULL) return root_difference(survey, node, entry);
    if (!has_contents(node, stat)) return "its contents differ";
    if (!has_list(node, entry)) return "its ACL list differs";
    if (stat->children_created > wanted->children_created) return "it has had more children";
    bool was_set = has_times(wanted, stat) && has_versions(wanted, stat);
    bool is_new = stat->content_generation == 1 && stat->acl_generation == 0;
    survey->found_counters |= was_set && wanted->created_ms != 0;
    node->has_counters = was_set && stat->children_created == wanted->children_created;
    if (survey->is_final ? !node->has_counters : !was_set && !is_new) return "its counters differ";
    return NULL;
}

static void add_problem(struct survey *survey, const struct import_node *node, const char *detail)
{
    problems_add(survey->problems, survey->is_final ? PROBLEM_BAD_COPY : PROBLEM_OTHER_DATA,
                 node->path, "%s", detail);
}

static bool on_read(void *subject, const struct client_outcome *outcome)
{
    struct survey *survey = subject;
    if (outcome->failure.status != PAWL_OK ||
        outcome->result.nodes.count != MIN(survey->unanswered, (size_t)NODES_PER_READ))
        return false;
    for (size_t i = 0; i < outcome->result.nodes.count; i++) {
        const struct node_entry *entry = &outcome->result.nodes.items[i];
        struct import_node *node = survey->tree->nodes.items[--survey->unanswered];
        node->is_present = entry->status == PAWL_OK;
        if (node->is_present && node->parent != NULL) node->parent->children_present++;
        const char *detail =
            node->is_present && !node->is_reserved ? difference(survey, node, entry) : NULL;
        if (detail != NULL) add_problem(survey, node, detail);
        node->children_present = 0;
    }
    return true;
}

static int read_nodes(struct target *target, struct survey *survey, const char *step)
{
    size_t total = survey->tree->nodes.count;
    survey->unanswered = total;
    for (size_t left = total; left > 0 && !target_has_failed(target);) {
        struct operation operations[NODES_PER_READ];
        size_t count = MIN(left, (size_t)NODES_PER_READ);
        for (size_t i = 0; i < count; i++)
            operations[i] = (struct operation){
                PAWL_DO_GET_ACL_LIST, target_path(target, survey->tree->nodes.items[--left]->path)};
        struct request request = {METHOD_READ, .read.operations = {operations, count}};
        target_submit(target, &request, READ_BYTES, on_read, survey);
        for (size_t i = 0; i < count; i++) free((void *)operations[i].path.data);
        progress_show(step, total - survey->unanswered, total);
    }
    return target_finish(target);
}

static void find_missing(struct survey *survey, const char *detail)
{
    for (size_t i = 0; i < survey->tree->nodes.count; i++) {
        const struct import_node *node = survey->tree->nodes.items[i];
        if (!node->is_present && (node->parent == NULL || node->parent->is_present) &&
            !node->is_reserved && !import_node_may_have_lapsed(node))
            add_problem(survey, node, detail);
    }
}

int survey_before(struct target *target, struct import_tree *tree, struct problems *problems)
{
    struct survey survey = {tree, problems};
    int status = read_nodes(target, &survey, "Looking at the cell");
    if (status != EXIT_DONE) return status;
    /* Counters are set once every node is there. Making one now could bring back what a client has
     * deleted since. */
    if (survey.found_counters) find_missing(&survey, "an import has finished here without it");
    return EXIT_DONE;
}

int survey_after(struct target *target, struct import_tree *tree, struct problems *problems)
{
    struct survey survey = {tree, problems, .is_final = true};
    int status = read_nodes(target, &survey, "Verifying the copy");
    if (status == EXIT_DONE) find_missing(&survey, "it is missing");
    return status;
}

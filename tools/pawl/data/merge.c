#include "tools/pawl/data/merge.h"

#include "client/library/private.h"
#include "common/api/advice.h"
#include "common/api/path.h"
#include "common/base/hash.h"
#include "common/command/progress.h"
#include "tools/pawl/data/outline.h"
#include "tools/pawl/data/published.h"
#include "tools/pawl/frame/report.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    BATCH_ENTRIES = 500,
    BATCH_BYTES = 1024 * 1024,
    MAX_DEPTH = PAWL_MAX_PATH / 2 + 1
};

/* No node has this revision, so a change with this guard only shows whether it would be allowed. */
#define ONLY_ASK PAWL_OPTIONS(.if_revision = INT64_MAX)

/* An entry, and the questions about its node that are in flight. */
struct visit {
    struct import_entry *entry;
    struct pawl_call *stat, *acl;
};

/* A node on the way to the last entry, as it will be once it has been written. */
struct level {
    size_t path_size;
    char *names[ACL_NAMES]; /* NULL if the input has no ACLs. */
    bool sheds_list;        /* A child to which the input gives no list must not take this one's. */
    bool is_childless_file;
    bool is_published;
    uint64_t children_created;
    uint64_t wanted_children_created;
    uint64_t next_number; /* Above those of the sequential names among its children. */
};

/* What the cell is asked once, and only if it matters. */
enum question {
    MAY_CREATE,
    MAY_SET_NAMES,
    MAY_SET_ANY_COUNTER,
    HAS_VERSION_2,
    QUESTIONS
};

struct merge {
    const struct merge_plan *plan;
    struct writer *writer;
    struct merge_totals *totals;
    int status;
    bool was_asked[QUESTIONS], answers[QUESTIONS];
    char top[PAWL_MAX_PATH + 1];    /* The plan's, or the nearest node above it that exists. */
    char absent[PAWL_MAX_PATH + 1]; /* Nothing beneath this needs looking up. */
    char last[PAWL_MAX_PATH + 1];
    struct level levels[MAX_DEPTH];
    size_t depth;
    uint64_t visited;
};

static bool goes_on(const struct merge *merge)
{
    return merge->status == EXIT_DONE &&
           (merge->writer == NULL ||
            (merge->writer->status == EXIT_DONE && merge->plan->obstacles->count == 0));
}

/* The cell advises a grant for the one request that it denied, which may be a read. An import needs
 * to write all of its path. */
static int report_denial(const char *top)
{
    struct buffer message = {0};
    buffer_format(&message, "%s", pawl_message());
    advice_replace_grant(&message, text_of(top), false);
    const char *text = (const char *)message.data;
    int status = strcmp(text, pawl_message()) == 0 ? report_status(PAWL_DENIED)
                                                   : report(EXIT_DENIED, "%s", text);
    buffer_free(&message);
    return status;
}

static void fail(struct merge *merge, enum pawl_status status)
{
    if (merge->status != EXIT_DONE) return;
    merge->status = status == PAWL_DENIED ? report_denial(merge->plan->top) : report_status(status);
}

static bool holds(const struct pawl_stat *stat, struct bytes contents)
{
    return stat->length == contents.size &&
           (contents.size == 0 || stat->checksum == hash_checksum(contents));
}

static bool is_placeholder(const struct pawl_stat *stat)
{
    return stat->content_generation == 1 && stat->child_count == 0 &&
           holds(stat, WRITER_PLACEHOLDER);
}

static void find_top(struct merge *merge)
{
    snprintf(merge->top, sizeof merge->top, "%s", merge->plan->top);
    for (;; merge->top[path_parent(text_of(merge->top)).size] = '\0') {
        struct pawl_call *answer;
        enum pawl_status status = pawl_node_stat(merge->plan->session, merge->top, NULL, &answer);
        bool is_missing =
            status == PAWL_NOT_FOUND || is_placeholder(pawl_call_result(answer)->stat);
        pawl_call_free(answer);
        if (!is_missing || merge->top[1] == '\0') return fail(merge, status);
    }
}

static enum pawl_status put_question(const struct merge *merge, enum question question,
                                     const char *path)
{
    struct pawl_session *session = merge->plan->session;
    switch (question) {
    case MAY_CREATE:
        return pawl_node_create(session, path, NULL, 0, ONLY_ASK, NULL);
    case MAY_SET_NAMES:
        return pawl_node_set_acl(session, merge->top, &(struct pawl_acl){0}, ONLY_ASK, NULL);
    case MAY_SET_ANY_COUNTER:
        /* No ACL file can have this name. */
        return library_set_children_created(session, "/pawl/acl/+", 0, NULL, NULL);
    default:
        return pawl_read(session, &(struct pawl_query){merge->top, PAWL_DO_STAT}, 1, NULL, NULL);
    }
}

static bool ask(struct merge *merge, enum question question, const char *path)
{
    if (merge->was_asked[question]) return merge->answers[question];
    enum pawl_status status = put_question(merge, question, path);
    bool is_no = status == PAWL_DENIED || status == PAWL_UNSUPPORTED;
    if (is_no ? question == MAY_CREATE : status != PAWL_WRONG_REVISION && status != PAWL_NOT_FOUND)
        fail(merge, status);
    merge->was_asked[question] = true;
    return merge->answers[question] = !is_no;
}

static void require_version_2(struct merge *merge, const char *path)
{
    if (!ask(merge, HAS_VERSION_2, path))
        obstacles_add(merge->plan->obstacles, EXIT_NO,
                      "%s needs cell version 2: upgrade every replica", path);
}

static bool names_equal(char *const left[ACL_NAMES], const char *const right[ACL_NAMES])
{
    for (size_t i = 0; i < ACL_NAMES; i++)
        if (strcmp(left[i], right[i]) != 0) return false;
    return true;
}

/* Returns whether they differ from those that the node would inherit. */
static bool choose_names(struct merge *merge, const struct import_entry *entry,
                         const struct level *parent, struct level *level)
{
    if (parent->names[0] == NULL) return false;
    for (size_t i = 0; i < ACL_NAMES; i++)
        level->names[i] = access_choose(&merge->plan->rules, entry->names[i], parent->names[i]);
    merge->totals->below_source +=
        entry->names[0][0] != '\0' && !names_equal(level->names, entry->names);
    if (names_equal(level->names, (const char *const *)parent->names)) return false;
    merge->totals->below_parent++;
    if (!ask(merge, MAY_SET_NAMES, entry->path))
        obstacles_add(merge->plan->obstacles, EXIT_DENIED,
                      "%s had another ACL than it would inherit here, and you may not set one: "
                      "ask an administrator, or give --acl inherit",
                      entry->path);
    if (strchr(level->names[0], '+') != NULL || strchr(level->names[1], '+') != NULL)
        require_version_2(merge, entry->path);
    return true;
}

static void create(struct merge *merge, const struct import_entry *entry, struct level *level)
{
    struct level *parent = level - 1;
    const struct import_facts *facts = &entry->facts;
    if (merge->writer == NULL) ask(merge, MAY_CREATE, entry->path);
    if (facts->lifetime != PAWL_PERMANENT || facts->is_null || entry->list.size > 0 ||
        parent->is_childless_file)
        require_version_2(merge, entry->path);
    bool needs_names = choose_names(merge, entry, parent, level);
    level->is_childless_file = !facts->is_directory;
    parent->children_created++;
    merge->totals->created++;
    if (merge->writer == NULL || !goes_on(merge)) return;
    if (!needs_names) return writer_create(merge->writer, entry, parent->sheds_list);
    struct import_entry placeholder = *entry;
    placeholder.contents = WRITER_PLACEHOLDER;
    placeholder.facts.is_null = false;
    writer_create(merge->writer, &placeholder, parent->sheds_list);
    writer_protect_and_set(merge->writer, entry, level->names);
}

static bool has_list(struct merge *merge, const struct import_entry *entry)
{
    struct pawl_call *answer;
    struct buffer packed = {0};
    fail(merge, acl_list_read(merge->plan->session, entry->path, &answer));
    const struct pawl_result *result = pawl_call_result(answer);
    for (size_t i = 0; result->count > 0 && i < result->nodes[0]->acl_list_count; i++)
        access_list_append(&packed, &result->nodes[0]->acl_list[i]);
    bool is_same = bytes_equal(buffer_bytes(&packed), entry->list);
    buffer_free(&packed);
    pawl_call_free(answer);
    return is_same;
}

static bool would_be_more_open(struct merge *merge, const struct import_entry *entry,
                               const struct level *level)
{
    for (size_t i = 0; i < ACL_NAMES && level->names[i] != NULL; i++)
        if (!access_is_within(&merge->plan->rules, level->names[i], entry->names[i])) return true;
    return entry->list.size > 0 && !has_list(merge, entry);
}

/* A lock's path becomes permanent when something is stored in it or beneath it. */
static bool would_go(const struct import_entry *entry, const struct pawl_stat *stat)
{
    if (stat->lifetime == PAWL_EPHEMERAL && stat->kind == PAWL_KIND_DIRECTORY)
        return !entry->facts.has_children && holds(stat, entry->contents);
    if (stat->lifetime == PAWL_EPHEMERAL || stat->lifetime == PAWL_WITH_SESSION) return true;
    return stat->lifetime != PAWL_PERMANENT && stat->lifetime != entry->facts.lifetime &&
           !entry->facts.is_implied;
}

static void meet_existing(struct merge *merge, const struct import_entry *entry,
                          const struct pawl_stat *stat, const struct level *level)
{
    struct obstacles *obstacles = merge->plan->obstacles;
    bool is_blank =
        stat->kind == PAWL_KIND_DIRECTORY && stat->content_generation <= 1 && stat->length == 0;
    if (would_go(entry, stat)) {
        obstacles_add(obstacles, EXIT_NO,
                      "%s exists, but will go by itself: remove it, or import elsewhere",
                      entry->path);
    } else if (entry->facts.is_implied || holds(stat, entry->contents)) {
        merge->totals->unchanged += !entry->facts.is_implied;
    } else if (!is_blank && !merge->plan->may_overwrite) {
        obstacles_add(obstacles, EXIT_NO,
                      "%s exists with other contents: give --overwrite, or import elsewhere",
                      entry->path);
    } else if (entry->contents.size > 0 && would_be_more_open(merge, entry, level)) {
        obstacles_add(obstacles, EXIT_NO,
                      "%s exists, and is more open than these contents were: remove it, narrow it "
                      "with \"pawl acl set\", or give --acl inherit",
                      entry->path);
    } else {
        merge->totals->replaced++;
        if (merge->writer != NULL) writer_set(merge->writer, entry, stat->revision);
    }
}

static void visit_existing(struct merge *merge, const struct visit *visit, struct level *level)
{
    const struct import_entry *entry = visit->entry;
    const struct pawl_stat *stat = pawl_call_result(visit->stat)->stat;
    level->children_created = stat->children_created;
    level->is_childless_file = stat->kind == PAWL_KIND_FILE && stat->children_created == 0;
    level->sheds_list |= merge->plan->rules.mode == ACCESS_EXACT && merge->plan->has_acls &&
                         (stat->marks & PAWL_HAS_ACL_LIST) != 0;
    if (merge->plan->has_acls && merge->depth > 1 && is_placeholder(stat) &&
        (level - 1)->names[0] != NULL) {
        choose_names(merge, entry, level - 1, level);
        merge->totals->created++;
        if (merge->writer != NULL && goes_on(merge))
            writer_protect_and_set(merge->writer, entry, level->names);
        return;
    }
    if (visit->acl != NULL) {
        fail(merge, pawl_call_wait(visit->acl, merge->plan->timeout_ms));
        if (merge->status != EXIT_DONE) return;
        const struct pawl_acl *acl = pawl_call_result(visit->acl)->acl;
        const char *names[ACL_NAMES] = {acl->read, acl->write, acl->change};
        for (size_t i = 0; i < ACL_NAMES; i++) level->names[i] = text_copy(text_of(names[i]));
    }
    meet_existing(merge, entry, stat, level);
}

/* A directory must not give a sequential name that sorts before those that it has. */
static void leave_level(struct merge *merge)
{
    struct level *level = &merge->levels[--merge->depth];
    merge->last[level->path_size] = '\0';
    for (size_t i = 0; i < ACL_NAMES; i++) free(level->names[i]);
    if (level->is_published && merge->writer != NULL && goes_on(merge))
        writer_order_versions(merge->writer, merge->last);
    if (!goes_on(merge) || level->children_created >= level->wanted_children_created) return;
    uint64_t wanted = level->wanted_children_created;
    if (!ask(merge, MAY_SET_ANY_COUNTER, merge->last)) {
        /* Others may lack the right to write a directory that the import only passes through. */
        if (level->next_number <= level->children_created) return;
        if (wanted > MAX_ORDINARY_COUNTER || !ask(merge, HAS_VERSION_2, merge->last))
            return obstacles_add(merge->plan->obstacles, EXIT_DENIED,
                                 "%s has sequential names, and new ones would sort before them: "
                                 "carrying its counter over needs %s; if their order does not "
                                 "matter, remove its \"children_created\"",
                                 merge->last,
                                 wanted > MAX_ORDINARY_COUNTER
                                     ? "an administrator, and cell version 2"
                                     : "cell version 2");
    }
    if (merge->writer != NULL) writer_set_counter(merge->writer, merge->last, wanted);
}

static void note_number(struct level *parent, const char *path)
{
    const char *end = path + strlen(path), *digits = end;
    while (isdigit((unsigned char)digits[-1]) && end - digits < SEQUENTIAL_DIGITS) digits--;
    if (end - digits < SHORT_SEQUENTIAL_DIGITS) return;
    /* A name with ten digits may have others just before them. */
    if (end - digits < SEQUENTIAL_DIGITS) digits = end - SHORT_SEQUENTIAL_DIGITS;
    uint64_t number = strtoull(digits, NULL, 10);
    if (number < parent->wanted_children_created)
        parent->next_number = MAX(parent->next_number, number + 1);
}

static struct level *enter_level(struct merge *merge, const struct import_entry *entry)
{
    size_t parent_size = path_parent(text_of(entry->path)).size;
    while (merge->depth > 1 && merge->levels[merge->depth - 1].path_size > parent_size)
        leave_level(merge);
    if (merge->depth > 0) {
        struct level *parent = &merge->levels[merge->depth - 1];
        note_number(parent, entry->path);
        parent->is_published |= published_names_current(entry);
    }
    struct level *level = &merge->levels[merge->depth++];
    *level = (struct level){.path_size = strlen(entry->path),
                            .sheds_list = entry->list.size > 0,
                            .wanted_children_created = entry->facts.children_created};
    memcpy(merge->last, entry->path, level->path_size + 1);
    return level;
}

static bool is_known_absent(const struct merge *merge, const char *path)
{
    return merge->absent[0] != '\0' && path_is_within(text_of(path), text_of(merge->absent));
}

static void visit_entry(struct merge *merge, const struct visit *visit)
{
    const struct import_entry *entry = visit->entry;
    struct level *level = enter_level(merge, entry);
    if (entry->facts.is_ambiguous)
        obstacles_add(merge->plan->obstacles, EXIT_NO,
                      "two entries of the input would both be %s: remove or rename one",
                      entry->path);
    if (is_known_absent(merge, entry->path)) return create(merge, entry, level);
    enum pawl_status status = pawl_call_wait(visit->stat, merge->plan->timeout_ms);
    if (status == PAWL_OK) {
        visit_existing(merge, visit, level);
    } else if (status == PAWL_NOT_FOUND && merge->depth > 1) {
        snprintf(merge->absent, sizeof merge->absent, "%s", entry->path);
        create(merge, entry, level);
    } else {
        fail(merge, status);
    }
}

static size_t gather(struct merge *merge, struct outline *outline, struct visit *visits)
{
    const struct pawl_options *pipelined = PAWL_OPTIONS(.pipelined = true);
    size_t count = 0, size_bytes = 0;
    for (struct import_entry *entry;
         count < BATCH_ENTRIES && size_bytes < BATCH_BYTES && (entry = outline_next(outline));) {
        struct visit *visit = &visits[count++];
        *visit = (struct visit){entry};
        size_bytes += entry->contents.size + entry->list.size;
        if (is_known_absent(merge, entry->path)) continue;
        pawl_node_stat(merge->plan->session, entry->path, pipelined, &visit->stat);
        if (merge->plan->has_acls)
            pawl_node_get_acl(merge->plan->session, entry->path, pipelined, &visit->acl);
    }
    return count;
}

static void visit_all(struct merge *merge)
{
    struct spool *spool = merge->plan->spool;
    struct outline outline;
    struct visit visits[BATCH_ENTRIES];
    outline_begin(&outline, spool, merge->top);
    for (size_t count; goes_on(merge) && (count = gather(merge, &outline, visits)) > 0;) {
        for (size_t i = 0; i < count; i++) {
            if (goes_on(merge)) visit_entry(merge, &visits[i]);
            merge->visited += !visits[i].entry->facts.is_implied;
            free(visits[i].entry);
            pawl_call_free(visits[i].stat);
            pawl_call_free(visits[i].acl);
        }
        progress_show(merge->writer != NULL ? "Writing" : "Checking", merge->visited, spool->count);
    }
    outline_end(&outline);
    if (merge->status == EXIT_DONE) merge->status = spool->status;
    while (merge->depth > 0) leave_level(merge);
}

int merge_run(const struct merge_plan *plan, struct writer *writer, struct merge_totals *totals)
{
    struct merge *merge = memory_zeroed(sizeof *merge);
    merge->plan = plan;
    merge->writer = writer;
    merge->totals = totals;
    *totals = (struct merge_totals){0};
    find_top(merge);
    if (merge->status == EXIT_DONE) visit_all(merge);
    int status = merge->status;
    free(merge);
    return status;
}

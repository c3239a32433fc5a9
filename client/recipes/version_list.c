/* Listing the versions of a directory, each with what hosts have reported of it. */
#include "client/recipes/hosts.h"
#include "client/recipes/versions.h"

#include <stdlib.h>

struct dated_report {
    uint64_t revision;
    struct pawl_host_report report;
};

struct listing {
    struct pawl_version_list list;
    struct version_list kept;
    struct buffer reports; /* Of struct dated_report. */
    /* What `list` points into. */
    struct pawl_version_entry *entries;
    const struct pawl_host_report **report_pointers;
};

static bool is_kept(const struct version_list *list, uint64_t revision)
{
    for (size_t i = 0; i < versions_kept(list); i++)
        if (list->entries[i].revision == revision) return true;
    return false;
}

static bool add_reports(void *context, const struct pawl_node *node)
{
    struct listing *listing = context;
    struct host_record record = hosts_parse(node->contents);
    for (size_t i = 0; i < record.count; i++) {
        const struct host_verdict *verdict = &record.verdicts[i];
        bool is_in_place = verdict->revision == record.in_place;
        if (!is_in_place && !is_kept(&listing->kept, verdict->revision)) continue;
        struct dated_report dated = {verdict->revision,
                                     {text_copy(record.host), text_copy(record.place),
                                      text_copy(verdict->reason), verdict->verdict, is_in_place}};
        buffer_append(&listing->reports, &dated, sizeof dated);
    }
    return true;
}

static int compare_reports(const void *left_report, const void *right_report)
{
    const struct dated_report *left = left_report, *right = right_report;
    if (left->revision != right->revision) return left->revision > right->revision ? -1 : 1;
    int order = strcmp(left->report.host, right->report.host);
    return order != 0 ? order : strcmp(left->report.place, right->report.place);
}

/* Merges the kept versions with the reports, both newest first. */
static void assemble(struct listing *listing)
{
    struct dated_report *reports = (struct dated_report *)listing->reports.data;
    size_t count = listing->reports.size / sizeof *reports, kept = versions_kept(&listing->kept);
    if (count > 1) qsort(reports, count, sizeof *reports, compare_reports);
    listing->entries = memory_zeroed((kept + count) * sizeof *listing->entries);
    listing->report_pointers = memory_zeroed((count + 1) * sizeof(void *));
    const struct pawl_version_entry **versions = memory_zeroed((kept + count) * sizeof(void *));
    listing->list.versions = versions;
    for (size_t version = 0, report = 0; version < kept || report < count;) {
        struct pawl_version_entry *entry = &listing->entries[listing->list.count];
        versions[listing->list.count++] = entry;
        if (report < count) entry->revision = reports[report].revision;
        if (version < kept && listing->kept.entries[version].revision >= entry->revision) {
            const struct version_entry *found = &listing->kept.entries[version++];
            *entry = (struct pawl_version_entry){found->revision, true, found->published_ms,
                                                 strtoull(found->seal.text, NULL, 10)};
        }
        entry->reports = listing->report_pointers + report;
        for (; report < count && reports[report].revision == entry->revision; report++) {
            listing->report_pointers[report] = &reports[report].report;
            entry->report_count++;
        }
    }
}

static enum pawl_status attempt_listing(struct recipe_call *recipe, void *context)
{
    struct listing *listing = memory_zeroed(sizeof *listing);
    enum pawl_status status = versions_list(recipe, &listing->kept);
    if (status == PAWL_OK) status = versions_check_current(recipe, &listing->kept);
    if (status == PAWL_OK && versions_kept(&listing->kept) == 0)
        status = library_fail(PAWL_NOT_FOUND, "nothing has been published in %s", recipe->path);
    if (status == PAWL_OK) status = hosts_walk(recipe, add_reports, listing);
    if (status != PAWL_OK) {
        pawl_version_list_free(&listing->list);
        return status;
    }
    assemble(listing);
    *(struct pawl_version_list **)context = &listing->list;
    return PAWL_OK;
}

enum pawl_status pawl_versions(struct pawl_agent *agent, const char *directory,
                               const struct pawl_options *options, struct pawl_version_list **list)
{
    *list = NULL;
    struct recipe_call recipe;
    RETURN_IF_FAILED(recipe_call_begin(&recipe, agent, directory, options, 0));
    return recipe_call_run(&recipe, attempt_listing, (void *)list);
}

void pawl_version_list_free(struct pawl_version_list *list)
{
    if (list == NULL) return;
    struct listing *listing = CONTAINER_OF(list, struct listing, list);
    struct dated_report *reports = (struct dated_report *)listing->reports.data;
    for (size_t i = 0; i < listing->reports.size / sizeof *reports; i++) {
        free((char *)reports[i].report.host);
        free((char *)reports[i].report.place);
        free((char *)reports[i].report.reason);
    }
    buffer_free(&listing->reports);
    versions_free(&listing->kept);
    free(listing->entries);
    free((void *)listing->report_pointers);
    free((void *)list->versions);
    free(listing);
}

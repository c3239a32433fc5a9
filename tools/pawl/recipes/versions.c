/* `pawl versions`. */
#include "client/json/json.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/recipes/recipes.h"

#include <inttypes.h>
#include <stdlib.h>

static const char *verdict_name(uint32_t verdict)
{
    if (verdict == PAWL_VERDICT_TOOK) return "took";
    return verdict == PAWL_VERDICT_REFUSED ? "refused" : "failed";
}

static json_t *report_json(const struct pawl_host_report *report)
{
    json_t *object = json_object();
    json_put_text(object, "host", report->host);
    json_put_text(object, "path", report->place);
    json_put_text(object, "verdict", verdict_name(report->verdict));
    json_put_flag(object, "in_place", report->is_in_place);
    json_put_text(object, "reason", report->reason[0] != '\0' ? report->reason : NULL);
    return object;
}

static json_t *version_json(const struct pawl_version_entry *version, bool is_current)
{
    json_t *object = json_object(), *hosts = json_array();
    json_put_number(object, "revision", version->revision);
    json_put_flag(object, "current", is_current);
    json_put_flag(object, "kept", version->is_kept);
    if (version->is_kept) {
        json_put_text(object, "published_at", time_words(version->published_ms / 1000).text);
        json_put_number(object, "files", version->file_count);
    }
    for (size_t i = 0; i < version->report_count; i++)
        json_array_append_new(hosts, report_json(version->reports[i]));
    json_object_set_new(object, "hosts", hosts);
    return object;
}

static void add_report_row(struct table *table, const struct pawl_host_report *report)
{
    char *host = escaped(text_bytes(text_of(report->host)));
    char *place = escaped(text_bytes(text_of(report->place)));
    bool has_it = report->verdict == PAWL_VERDICT_TOOK && report->is_in_place;
    table_row(table, "  %s\t%s\t%s%s%s", has_it ? "has" : verdict_name(report->verdict), host,
              place, report->reason[0] != '\0' ? "\t" : "", report->reason);
    free(host);
    free(place);
}

static void print_version(const struct pawl_version_entry *version, bool is_current)
{
    if (version->is_kept)
        output_line("%" PRIu64 "  %s  %" PRIu64 " file%s%s", version->revision,
                    time_words(version->published_ms / 1000).text, version->file_count,
                    version->file_count == 1 ? "" : "s", is_current ? "  current" : "");
    else
        output_line("%" PRIu64 "  no longer kept", version->revision);
    struct table table = {0};
    for (size_t i = 0; i < version->report_count; i++) add_report_row(&table, version->reports[i]);
    table_print(&table);
}

static int list_versions(struct invocation *call, struct pawl_agent *agent)
{
    struct pawl_version_list *list;
    enum pawl_status status = pawl_versions(agent, call->operands[0], NULL, &list);
    if (status != PAWL_OK) return report_status(status);
    if (call->json) output_json_list_begin(json_object(), "versions");
    bool has_met_current = false;
    for (size_t i = 0; i < list->count; i++) {
        const struct pawl_version_entry *version = list->versions[i];
        bool is_current = version->is_kept && !has_met_current;
        has_met_current |= is_current;
        if (call->json)
            output_json_list_item(version_json(version, is_current), i == 0);
        else
            print_version(version, is_current);
    }
    if (call->json) output_json_list_end();
    pawl_version_list_free(list);
    return EXIT_DONE;
}

static int run_versions(struct invocation *call)
{
    return recipe_run(call, list_versions);
}

const struct command versions_command = {
    .name = "versions",
    .summary = "List the published versions, and which host has which",
    .details = "The newest comes first. Under each are the hosts that have it, took it earlier, "
               "refused it, or failed to use it. A host is listed only if its \"pawl fetch\" may "
               "write DIR/hosts. To roll back, fetch a version with --at and publish it again.",
    .example = "pawl versions /config/web",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"DIR", ARGUMENT_PATH}),
    .run = run_versions,
};

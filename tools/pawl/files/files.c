#include "tools/pawl/files/files.h"

#include "common/base/memory.h"
#include "tools/pawl/frame/json.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"

#include <inttypes.h>

const char *kind_name(uint32_t kind)
{
    return kind == PAWL_KIND_DIRECTORY ? "directory" : "file";
}

static const char *lifetime_name(uint32_t lifetime)
{
    static const char *const names[] = {
        [PAWL_PERMANENT] = "permanent",  [PAWL_EPHEMERAL] = "ephemeral",
        [PAWL_WITH_SESSION] = "session", [PAWL_CONTAINER] = "container",
        [PAWL_WITH_TTL] = "ttl",
    };
    return lifetime < COUNT_OF(names) ? names[lifetime] : "unknown";
}

json_t *node_json(const char *path, const struct pawl_stat *stat)
{
    json_t *node = json_object();
    json_put_text(node, "path", path);
    json_put_text(node, "kind", kind_name(stat->kind));
    if (stat->instance == 0) {
        json_put_flag(node, "denied", true);
        return node;
    }
    json_put_text(node, "lifetime", lifetime_name(stat->lifetime));
    if (stat->owner != 0) json_put_number(node, "owner", stat->owner);
    if (stat->ttl_ms != 0) json_put_number(node, "ttl_ms", stat->ttl_ms);
    json_put_number(node, "instance", stat->instance);
    json_put_number(node, "revision", stat->revision);
    json_put_number(node, "children_revision", stat->children_revision);
    json_put_number(node, "content_generation", stat->content_generation);
    json_put_number(node, "lock_generation", stat->lock_generation);
    json_put_number(node, "acl_generation", stat->acl_generation);
    json_put_number(node, "length", stat->length);
    json_put_text(node, "checksum", hex_words(stat->checksum).text);
    json_put_number(node, "child_count", stat->child_count);
    json_put_number(node, "children_created", stat->children_created);
    json_put_text(node, "created_at", time_words(stat->created_ms / 1000).text);
    json_put_text(node, "modified_at", time_words(stat->modified_ms / 1000).text);
    if (stat->writer_size > 0) json_put_text(node, "writer", stat->writer);
    if ((stat->marks & PAWL_IS_NULL) != 0) json_put_flag(node, "null", true);
    if ((stat->marks & PAWL_HAS_ACL_LIST) != 0) json_put_flag(node, "has_acl_list", true);
    return node;
}

uint32_t stat_flag(const struct invocation *call)
{
    return option_given(call, "stat") ? PAWL_WITH_STAT : 0;
}

void json_put_stat(json_t *object, const char *path, const struct pawl_stat *stat)
{
    if (stat->instance != 0) json_object_set_new(object, "stat", node_json(path, stat));
}

int require_revision(const struct invocation *call, struct pawl_session *session, const char *path)
{
    if (!option_given(call, "if-revision")) return EXIT_DONE;
    uint64_t expected = option_number(call, "if-revision", 0);
    struct pawl_call *answer;
    int status = report_status(pawl_node_stat(session, path, NULL, &answer));
    uint64_t found = pawl_call_result(answer)->stat->revision;
    pawl_call_free(answer);
    if (status != EXIT_DONE || (found == expected && expected != 0)) return status;
    return report(EXIT_NO, "%s is at revision %" PRIu64 ", not %" PRIu64 "; nothing was changed",
                  path, found, expected);
}

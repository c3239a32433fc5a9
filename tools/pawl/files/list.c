/* ls and tree. */
#include "client/json/json.h"
#include "tools/pawl/files/files.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/listing.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"

static int depth_of(const char *path)
{
    int depth = 0;
    for (; *path != '\0'; path++) depth += path[0] == '/' && path[1] != '\0';
    return depth;
}

static void print_entry(const struct invocation *call, const struct listing *listing,
                        const struct pawl_node *node, bool is_first)
{
    if (call->json) {
        json_t *object = node_json(node->path, &node->stat);
        json_put_text(object, "name", node->name);
        output_json_list_item(object, is_first);
    } else if ((listing->flags & PAWL_RECURSIVE) != 0) {
        output_line("%*s%s%s", 2 * (depth_of(node->path) - depth_of(listing->path)), "", node->name,
                    node->stat.kind == PAWL_KIND_DIRECTORY ? "/" : "");
    } else {
        output_line("%s", node->name);
    }
}

static void print_heading(const struct invocation *call, const struct listing *listing)
{
    if (call->json) {
        json_t *heading = json_object();
        json_put_text(heading, "path", listing->path);
        json_put_number(heading, "cell_revision", listing->revision);
        json_put_stat(heading, listing->path, pawl_call_result(listing->page)->stat);
        output_json_list_begin(heading, "nodes");
    } else if ((listing->flags & PAWL_RECURSIVE) != 0) {
        output_line("%s", listing->path);
    }
}

static int list(struct invocation *call, uint32_t flags)
{
    struct listing listing = {
        .path = call->operands[0] != NULL ? call->operands[0] : "/",
        .flags = flags | stat_flag(call),
        .revision = option_number(call, "at", 0),
    };
    int status = connect_session(call, &listing.session);
    if (status != EXIT_DONE) return status;
    const struct pawl_node *node = listing_next(&listing);
    if (listing.status == PAWL_OK) print_heading(call, &listing);
    for (bool is_first = true; node != NULL; node = listing_next(&listing), is_first = false)
        print_entry(call, &listing, node, is_first);
    if (listing.status == PAWL_OK && call->json) output_json_list_end();
    return report_status(listing_end(&listing));
}

static int run_ls(struct invocation *call)
{
    return list(call, 0);
}

const struct command ls_command = {
    .name = "ls",
    .summary = "List a directory, a name a line, in byte order",
    .details = "However long it is, the list is the state at one revision. JSON has each node's "
               "stat. A file can be listed once it has had a child.",
    .example = "pawl ls /services",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"PATH", ARGUMENT_PATH, .optional = true, .browses = true}),
    .options = OPTIONS(OPTION_AT, OPTION_STAT),
    .run = run_ls,
};

static int run_tree(struct invocation *call)
{
    return list(call, PAWL_RECURSIVE);
}

const struct command tree_command = {
    .name = "tree",
    .summary = "List everything under a directory",
    .details =
        "However large it is, the tree is the state at one revision. JSON has each node's stat.",
    .example = "pawl tree /services",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"PATH", ARGUMENT_PATH, .optional = true, .browses = true}),
    .options = OPTIONS(OPTION_AT),
    .run = run_tree,
};

#include "gateways/zookeeper/core/root.h"

#include "gateways/zookeeper/core/mapping/paths.h"

#include <stdlib.h>
#include <sys/param.h>

#define LOOK_PERIOD_MS 1000
/* Longer than a period and a change of master together. */
#define OUT_OF_TOUCH_MS 3000

static void end_call(struct zk_root *root, const struct failure *failure)
{
    enum pawl_status status = failure->status;
    root->calls--;
    task_wake(&root->task);
    if (status == PAWL_OK || status == PAWL_EXISTS || root->end != PAWL_OK) return;
    bool is_lasting = status == PAWL_DENIED || status == PAWL_INVALID ||
                      status == PAWL_NOT_DIRECTORY || status == PAWL_BAD_CERTIFICATE ||
                      status == PAWL_WRONG_CELL;
    if (is_lasting && !root->was_found) root->end = status;
    free(root->why);
    root->why = text_copy(failure->message);
}

static void on_done(struct zk_call *call, const struct client_outcome *outcome)
{
    end_call(CONTAINER_OF(call, struct zk_root, other), &outcome->failure);
}

static void on_looked(struct zk_call *call, const struct client_outcome *outcome)
{
    struct zk_root *root = CONTAINER_OF(call, struct zk_root, looking);
    struct zk_statistics *statistics = &root->context->statistics;
    const struct result *result = &outcome->result;
    end_call(root, &outcome->failure);
    if (outcome->failure.status != PAWL_OK || result->nodes.count != 2) return;
    statistics->revision = MAX(statistics->revision, result->revision);
    root->must_make = result->nodes.items[0].status != PAWL_OK;
    if (root->must_make) return;
    statistics->nodes = 1 + result->nodes.items[1].count;
    root->was_found = true;
    root->has_answer = true;
    free(root->why);
    root->why = NULL;
}

static void submit(struct zk_root *root, const struct request *request, struct zk_call *call)
{
    root->calls++;
    client_submit(root->session, NULL, request, zk_ticket(call), root->context->now_ms);
}

static void make_node(struct zk_root *root, struct text path, uint32_t rights)
{
    struct acl_entry entry = {rights, TEXT("world"), TEXT("anyone")};
    submit(root,
           &(struct request){.method = METHOD_CREATE,
                             .path = zk_path_to_cell(root->context, path, 0),
                             .create.acl_list = {&entry, 1}},
           &root->other);
}

/* Another gateway, or an import, may be making them too. */
static void make_nodes(struct zk_root *root)
{
    submit(root,
           &(struct request){.method = METHOD_CREATE,
                             .path = root->context->settings.root,
                             .flags = PAWL_DIRECTORY | PAWL_PARENTS},
           &root->other);
    make_node(root, TEXT(ZK_OWN_NODE), PAWL_MAY_ALL);
    make_node(root, TEXT(ZK_QUOTA_NODE), PAWL_MAY_ALL);
    make_node(root, TEXT(ZK_CONFIG_NODE), PAWL_MAY_READ);
}

/* It looks for the config node because that is made last, and no client can close it by a list. */
static void look(struct zk_root *root)
{
    struct zk_context *context = root->context;
    struct operation operations[] = {
        {PAWL_DO_STAT, zk_path_to_cell(context, TEXT(ZK_CONFIG_NODE), 0)},
        {PAWL_DO_COUNT, context->settings.root},
    };
    submit(root,
           &(struct request){.method = METHOD_READ,
                             .read.operations = {operations, COUNT_OF(operations)}},
           &root->looking);
}

static void ensure_session(struct zk_root *root)
{
    const struct zk_context *context = root->context;
    if (root->session != NULL) {
        enum pawl_status state = client_session_state(root->session, NULL, context->now_ms);
        if (state == PAWL_OK || state == PAWL_IN_DOUBT) return;
        client_session_close(root->session, (struct client_ticket){0}, context->now_ms);
    }
    struct session_settings settings = {&root->task, .label = TEXT("zookeeper gateway")};
    root->calls++;
    root->session = client_session_open(context->settings.client, &settings,
                                        zk_ticket(&root->other), context->now_ms);
}

static void run(struct task *task)
{
    struct zk_root *root = CONTAINER_OF(task, struct zk_root, task);
    struct zk_context *context = root->context;
    if (root->has_answer) root->in_touch_ms = context->now_ms + OUT_OF_TOUCH_MS;
    root->has_answer = false;
    if (root->was_found)
        context->service = context->now_ms < root->in_touch_ms ? ZK_SERVING : ZK_OUT_OF_TOUCH;

    bool makes_now = root->must_make && !root->has_made;
    if (root->calls == 0 && root->end == PAWL_OK &&
        (makes_now || context->now_ms >= root->next_ms)) {
        ensure_session(root);
        if (makes_now) make_nodes(root);
        look(root);
        decoder_clear(&context->scratch);
        root->has_made = makes_now;
        root->must_make = false;
        root->next_ms = context->now_ms + LOOK_PERIOD_MS;
    }
    uint64_t next_ms = root->calls == 0 && root->end == PAWL_OK ? root->next_ms : UINT64_MAX;
    task_wake_at(task, context->service == ZK_SERVING ? MIN(next_ms, root->in_touch_ms) : next_ms);
}

void zk_root_init(struct zk_root *root, struct zk_context *context)
{
    *root = (struct zk_root){
        context, {&context->tasks, run}, .looking = {on_looked}, .other = {on_done}};
    task_wake(&root->task);
    if (zk_path_to_cell(context, TEXT(ZK_CONFIG_NODE), 0).size > 0) return;
    root->end = PAWL_INVALID;
    root->why = memory_format("the root is too long, or is under /pawl: choose another");
}

void zk_root_free(struct zk_root *root)
{
    uint64_t now_ms = root->context->now_ms;
    /* A close would leave the calls under way to complete later. */
    if (root->session != NULL && root->calls > 0)
        client_session_abandon(root->session, now_ms);
    else if (root->session != NULL)
        client_session_close(root->session, (struct client_ticket){0}, now_ms);
    task_cancel(&root->task);
    free(root->why);
}

enum pawl_status zk_root_state(const struct zk_root *root, const char **why)
{
    bool is_serving = root->context->service == ZK_SERVING;
    if (why != NULL && is_serving)
        *why = "serving";
    else if (why != NULL)
        *why = root->why != NULL ? root->why : "the cell does not answer";
    if (root->end != PAWL_OK) return root->end;
    return is_serving ? PAWL_OK : PAWL_PENDING;
}

#include "common/api/status.h"

#include <stdarg.h>
#include <stdio.h>

static const struct {
    const char *name;
    const char *description;
} statuses[] = {
    [PAWL_OK] = {"ok", "done"},
    [PAWL_NOT_FOUND] = {"not_found", "no such node"},
    [PAWL_EXISTS] = {"exists", "the node already exists"},
    [PAWL_NOT_EMPTY] = {"not_empty", "the directory is not empty"},
    [PAWL_NOT_DIRECTORY] = {"not_directory", "the node cannot have children"},
    [PAWL_WRONG_REVISION] = {"wrong_revision", "the node is at another revision"},
    [PAWL_STALE_SEQUENCER] = {"stale_sequencer", "that grant no longer stands"},
    [PAWL_LOCK_HELD] = {"lock_held", "the lock is held"},
    [PAWL_NOT_HOLDER] = {"not_holder", "the handle does not hold the lock"},
    [PAWL_LOCK_MISMATCH] = {"lock_mismatch", "the lock is in use with another limit"},
    [PAWL_NO_LEADER] = {"no_leader", "there is no leader"},
    [PAWL_NODE_DELETED] = {"node_deleted", "the handle's node was deleted"},
    [PAWL_HANDLE_CLOSED] = {"handle_closed", "the handle is not open"},
    [PAWL_SESSION_EXPIRED] = {"session_expired", "the session has ended"},
    [PAWL_SESSION_EVICTED] = {"session_evicted", "the session was evicted"},
    [PAWL_WRONG_MODE] = {"wrong_mode", "the handle was not opened for that"},
    [PAWL_DENIED] = {"denied", "not permitted"},
    [PAWL_OVER_LIMIT] = {"over_limit", "over a limit"},
    [PAWL_INVALID] = {"invalid", "invalid argument"},
    [PAWL_HISTORY_GONE] = {"history_gone", "that revision has left the history"},
    [PAWL_UNSAFE] = {"unsafe", "the cell might not survive that change"},
    [PAWL_UNSUPPORTED] = {"unsupported", "this release does not support that"},
    [PAWL_WRONG_CELL] = {"wrong_cell", "the replica belongs to another cell"},
    [PAWL_BAD_ACL_LIST] = {"bad_acl_list", "the ACL list is not valid"},
    [PAWL_SESSION_MOVED] = {"session_moved", "another client has resumed the session"},
    [PAWL_SESSION_GONE] = {"session_gone", "the carried session has ended"},
    [PAWL_KEY_REUSED] = {"key_reused", "the key was used for another request"},
    [PAWL_NOT_MASTER] = {"not_master", "the replica is not the master"},
    [PAWL_WRONG_EPOCH] = {"wrong_epoch", "the master is in another epoch"},
    [PAWL_NOT_ATTACHED] = {"not_attached", "the session is not attached to this connection"},
    [PAWL_OUT_OF_ORDER] = {"out_of_order", "an earlier request is missing"},
    [PAWL_NOT_SENT] = {"not_sent", "the cell could not be reached, and nothing was done"},
    [PAWL_PENDING] = {"pending", "the request has not been answered yet"},
    [PAWL_OUTCOME_UNKNOWN] =
        {"outcome_unknown",
         "the session ended with the request in flight; it may have taken effect"},
    [PAWL_TIMED_OUT] = {"timed_out", "the wait ran out"},
    [PAWL_IN_DOUBT] = {"in_doubt", "the session is in jeopardy, so its locks are in doubt"},
    [PAWL_POISONED] = {"poisoned", "the handle was poisoned"},
    [PAWL_FORKED] = {"forked", "a child process cannot use its parent's client"},
    [PAWL_BAD_CONFIG] = {"bad_config", "the configuration is wrong"},
    [PAWL_BAD_CERTIFICATE] = {"bad_certificate", "a certificate was refused"},
    [PAWL_SYSTEM_ERROR] = {"system_error", "a system call failed"},
};

static bool is_known(enum pawl_status status)
{
    return status < COUNT_OF(statuses) && statuses[status].name != NULL;
}

const char *status_name(enum pawl_status status)
{
    return is_known(status) ? statuses[status].name : "unknown";
}

const char *status_description(enum pawl_status status)
{
    return is_known(status) ? statuses[status].description : "an error from a later release";
}

enum pawl_status refuse(struct refusal *refusal, enum pawl_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(refusal->message, sizeof refusal->message, format, arguments);
    va_end(arguments);
    struct text message = text_of(refusal->message);
    /* A cut through a character would make stock decoders reject the whole response. */
    while ((size_t)length > message.size && !text_is_utf8(message)) message.size--;
    refusal->message[message.size] = '\0';
    refusal->failure = (struct failure){.status = status, .message = message};
    return status;
}

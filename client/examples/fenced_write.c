/* Writes a file under a lock: fenced_write VALUE. The write names the grant, so the cell refuses it
 * if the lock has passed on, however long this program was paused. */
#include <inttypes.h>
#include <pawl.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    const char *value = argc > 1 ? argv[1] : "hello";
    struct pawl_session *session;
    struct pawl_handle *lock;
    struct pawl_call *grant = NULL;
    enum pawl_status status = pawl_connect(NULL, NULL, &session);
    if (status == PAWL_OK) status = pawl_lock(session, "/report-lock", NULL, &lock, &grant);
    if (status == PAWL_OK) {
        const char *sequencer = pawl_call_result(grant)->sequencer;
        status = pawl_node_set(session, "/report", value, strlen(value),
                               PAWL_OPTIONS(.flags = PAWL_CREATE, .sequencer = sequencer), NULL);
    }
    if (status == PAWL_OK)
        printf("written with token %" PRIu64 "\n", pawl_call_result(grant)->token);
    else
        fprintf(stderr, "not written: %s\n", pawl_message());
    pawl_call_free(grant);
    pawl_session_close(session, NULL, NULL);
    return status != PAWL_OK;
}

/* Elects one master among all who run it: elect ADDRESS. `pawl leader /service` finds the winner.
 */
#include <inttypes.h>
#include <pawl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const char *address = argc > 1 ? argv[1] : "localhost:8080";
    struct pawl_session *session;
    struct pawl_handle *master;
    uint64_t token;
    if (pawl_connect(NULL, NULL, &session) == PAWL_OK &&
        pawl_elect(session, "/service", address, strlen(address), NULL, &master, NULL) == PAWL_OK)
        for (; pawl_holding(master, &token) == PAWL_OK; sleep(1))
            dprintf(STDOUT_FILENO, "%s is master, with token %" PRIu64 "\n", address, token);
    fprintf(stderr, "not master: %s\n", pawl_message());
    pawl_session_close(session, NULL, NULL);
    return 1;
}

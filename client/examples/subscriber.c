/* Prints each version that `pawl publish DIR LOCAL_DIR` makes current: subscriber DIR. */
#include <inttypes.h>
#include <pawl.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    const char *directory = argc > 1 ? argv[1] : "/config";
    struct pawl_client *client;
    struct pawl_agent *agent = NULL;
    if (pawl_client_open(NULL, &client) == PAWL_OK &&
        pawl_agent_open(client, NULL, &agent) == PAWL_OK) {
        struct pawl_set *version;
        for (uint64_t known = 0;
             pawl_fetch_next(agent, directory, known, NULL, &version) == PAWL_OK;
             pawl_set_free(version)) {
            known = version->revision;
            for (size_t i = 0; i < version->count; i++)
                printf("%" PRIu64 ": %s has %zu bytes\n", known, version->entries[i].name,
                       version->entries[i].contents_size);
            fflush(stdout);
        }
    }
    fprintf(stderr, "stopped: %s\n", pawl_message());
    pawl_agent_close(agent);
    pawl_client_close(client);
    return 1;
}

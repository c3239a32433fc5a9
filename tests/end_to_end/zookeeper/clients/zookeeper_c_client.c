/* Uses ZooKeeper's C client, and prints what it gets. The argument is a connection string whose
 * chroot is an empty node. */
#define THREADED
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <zookeeper/zookeeper.h>

static sem_t news;

static void on_event(zhandle_t *handle, int type, int state, const char *path, void *context)
{
    (void)handle, (void)context;
    if (type != ZOO_SESSION_EVENT) printf("event %d at %s\n", type, path);
    if (state == ZOO_CONNECTED_STATE) sem_post(&news);
}

static zhandle_t *connect_to(const char *servers)
{
    zhandle_t *handle = zookeeper_init(servers, on_event, 30000, NULL, NULL, 0);
    if (handle == NULL) exit(1);
    sem_wait(&news);
    return handle;
}

static void report(const char *call, int status)
{
    printf("%s: %s\n", call, zerror(status));
}

static void run_multi(zhandle_t *handle, int version)
{
    zoo_op_t operations[3];
    zoo_op_result_t results[3];
    char made[32] = "nothing";
    struct Stat stat = {0};
    zoo_create_op_init(&operations[0], "/q-", NULL, -1, &ZOO_OPEN_ACL_UNSAFE,
                       ZOO_EPHEMERAL_SEQUENTIAL, made, sizeof made);
    zoo_check_op_init(&operations[1], "/a", version);
    zoo_set_op_init(&operations[2], "/a", "two", 3, -1, &stat);
    report("multi", zoo_multi(handle, 3, operations, results));
    printf("made %s, version %d\n", made, stat.version);
}

int main(int count, char **arguments)
{
    if (count != 2) return 2;
    sem_init(&news, 0, 0);
    zhandle_t *handle = connect_to(arguments[1]);

    struct Stat stat;
    report("log in", zoo_add_auth(handle, "digest", "ann:secret", 10, NULL, NULL));
    report("create", zoo_create2(handle, "/a", "one", 3, &ZOO_CREATOR_ALL_ACL, ZOO_PERSISTENT, NULL,
                                 0, &stat));
    run_multi(handle, 5);
    run_multi(handle, 0);

    char data[8];
    int size = sizeof data;
    report("get", zoo_get(handle, "/a", 1, data, &size, &stat));
    printf("%.*s\n", size, data);
    int status = zoo_delete(handle, "/a", 1);
    sem_wait(&news);
    report("delete", status);

    report("watch", zoo_exists(handle, "/b", 1, &stat));
    report("remove watches", zoo_remove_all_watches(handle, "/b", ZWATCHTYPE_DATA, 0));
    report("container", zoo_create2(handle, "/c", NULL, -1, &ZOO_OPEN_ACL_UNSAFE, ZOO_CONTAINER,
                                    NULL, 0, &stat));
    report("ttl", zoo_create2_ttl(handle, "/t", NULL, -1, &ZOO_OPEN_ACL_UNSAFE,
                                  ZOO_PERSISTENT_WITH_TTL, 3600000, NULL, 0, &stat));
    report("close", zookeeper_close(handle));
    return 0;
}

/* gateways/zookeeper/import/problems.h: all that stands in an import's way, gathered by cause so
 * that one run names everything that has to be mended. Zeroed, the set is empty. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

enum problem_cause {
    PROBLEM_UNREADABLE,
    PROBLEM_HIDDEN_HASH,
    PROBLEM_WRONG_PASSWORD,
    PROBLEM_PATH,
    PROBLEM_CONTENTS,
    PROBLEM_LIST,
    PROBLEM_UNKNOWN_LIFETIMES,
    PROBLEM_NOT_IN_FOLDER,
    PROBLEM_WRITTEN,
    PROBLEM_OTHER_DATA,
    PROBLEM_NO_ROOM,
    PROBLEM_BAD_COPY,
    PROBLEM_CAUSES
};

struct problems {
    json_t *nodes[PROBLEM_CAUSES];
};

/* `path` is ZooKeeper's. The rest is a clause about that node, and may quote anything. */
__attribute__((format(printf, 4, 5))) void problems_add(struct problems *problems,
                                                        enum problem_cause cause, const char *path,
                                                        const char *format, ...);
bool problems_exist(const struct problems *problems);
/* Each cause, its remedy and its first few nodes, on standard error. */
void problems_report(const struct problems *problems, const char *root);
/* A new array of the same, with every node. */
json_t *problems_json(const struct problems *problems, const char *root);
void problems_free(struct problems *problems);

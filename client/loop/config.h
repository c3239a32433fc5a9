/* client/loop/config.h: finds and reads client.conf. */
#pragma once

#include "common/base/ini.h"
#include "common/net/tls.h"

struct client_config {
    char *path; /* Of the file; NULL if none was read. */
    char *cell; /* As written; and as a number, zero if it was left out. */
    uint64_t lineage;
    struct ini_list replicas;
    char *ca;
    char *certificate;
    char *key;
    char *authority;
    char *principal_uri;
};

/* With a NULL path it looks in the usual places, the environment among them. Returns NULL, or a
 * message for the caller to free. Either way the caller ends with client_config_release. */
char *client_config_read(const char *path, struct client_config *config);
void client_config_release(struct client_config *config);
/* It borrows from the config. */
struct tls_options client_config_tls(const struct client_config *config);

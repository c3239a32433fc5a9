/* cell/daemon/config.h: pawld.conf. docs/operate/configuration.md describes each key. */
#pragma once

#include "cell/core/replica.h"
#include "common/base/ini.h"
#include "common/net/tls.h"

#define CONFIG_PREFIX "PAWLD_"

struct config {
    char *data;
    char *ca;
    char *certificate;
    char *key;
    char *authority;
    char *principal_uri;
    char *rescue_admin;
    struct ini_list peers;
    char *cell; /* The only lineage to which it may belong; NULL for any. */
    /* For a replica that makes its own data folder; see volume.h. Each address has its one
     * spelling. */
    char *address;
    struct ini_list members;
    char *admin;
    char *listen;             /* NULL for the address that the other members know. */
    char *metrics;            /* NULL for no HTTP server. */
    uint64_t max_connections; /* Zero for as many as fit. */
    uint64_t memory_bytes;

    /* Zero leaves the core's default. */
    uint64_t suspect_after_ms;
    uint64_t disk_stall_ms;
    uint64_t link_silence_ms;
    uint64_t shutdown_timeout_ms;
    uint64_t history_bytes;
    uint64_t audit_bytes;
    uint64_t log_keep_bytes;
    uint64_t log_retain_bytes;
    uint64_t log_replay_bytes;
};

/* The environment overrides the file, and `path` may be NULL. Returns NULL, or a message to free.
 * Either way the caller ends with config_free. */
char *config_read(const char *path, struct config *config);
/* Logs each variable that has the prefix and is no setting. It is no error, since Kubernetes makes
 * up variables from the names of services. */
void config_warn_of_strays(void);
void config_free(struct config *config);
/* These two borrow from the config. */
struct replica_settings config_settings(const struct config *config);
struct tls_options config_tls(const struct config *config);

/* tools/bench/cluster.h: five pawld processes of the benchmark's own, on loopback and a real disk,
 * with default settings. There is one at most, and it never outlives the program. */
#pragma once

#include <stdint.h>

#define CLUSTER_REPLICAS 5

/* In a new folder under $TMPDIR, by the pawl and pawld that are beside this program. */
struct cluster *cluster_start(void);
const char *cluster_config(const struct cluster *cluster);
/* Lets the principal use /NAME. Returns the path of its client.conf, for the caller to free. */
char *cluster_add_principal(const struct cluster *cluster, char *name);
uint64_t cluster_age_ms(const struct cluster *cluster);
/* Waits until every replica is the master or follows it, and returns the master's number. */
uint32_t cluster_await_health(struct cluster *cluster);
/* The same, whatever the other replicas do. */
uint32_t cluster_await_master(struct cluster *cluster);
void cluster_signal(struct cluster *cluster, uint32_t replica, int signal);
/* Kills it, if need be, and starts it again. */
void cluster_restart(struct cluster *cluster, uint32_t replica);
double cluster_replica_cpu_seconds(const struct cluster *cluster, uint32_t replica);
/* Of all the replicas together. */
double cluster_cpu_seconds(const struct cluster *cluster);
uint64_t cluster_resident_mib(const struct cluster *cluster);
/* Stops the replicas and removes their folder, if there are any, and exits. */
_Noreturn void cluster_exit(int status);

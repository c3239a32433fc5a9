#include "gateways/zookeeper/command.h"

#include "common/base/duration.h"
#include "common/base/log.h"
#include "common/base/random.h"
#include "common/command/report.h"
#include "gateways/frame/guests.h"
#include "gateways/frame/server.h"
#include "gateways/zookeeper/core/gateway.h"
#include "gateways/zookeeper/metrics.h"

#include <sys/param.h>

#define DEFAULT_ROOT "/zk"

struct shell {
    struct zk_settings settings;
    struct zk_gateway *gateway;
};

static void effect_random(void *context, void *bytes, size_t size)
{
    (void)context;
    random_fill(bytes, size);
}

static void effect_log(void *context, const char *line)
{
    (void)context;
    log_warning("%s", line);
}

static void start(void *context, struct client *client, const struct gateway_room *room,
                  uint64_t now_ms)
{
    struct shell *shell = context;
    shell->settings.client = client;
    shell->settings.max_connections = room->connections;
    shell->gateway = zk_gateway_create(&shell->settings, now_ms);
}

static void stop(void *context, uint64_t now_ms)
{
    const struct shell *shell = context;
    zk_gateway_destroy(shell->gateway, now_ms);
}

static void *accept_guest(void *context, struct guest *guest, const struct guest_origin *origin,
                          uint64_t now_ms)
{
    const struct shell *shell = context;
    struct zk_peer peer = {origin->address, origin->port, origin->subject};
    return zk_gateway_accept(shell->gateway, guest, &peer, now_ms);
}

static size_t on_input(void *connection, struct bytes input, uint64_t now_ms)
{
    return zk_on_input(connection, input, now_ms);
}

static void on_drained(void *connection, uint64_t now_ms)
{
    zk_on_drained(connection, now_ms);
}

static void on_closed(void *connection, uint64_t now_ms)
{
    zk_on_closed(connection, now_ms);
}

static void flush(void *context, uint64_t now_ms)
{
    const struct shell *shell = context;
    zk_gateway_flush(shell->gateway, now_ms);
}

static uint64_t deadline_ms(void *context)
{
    const struct shell *shell = context;
    return zk_gateway_needs_flush(shell->gateway) ? 0 : zk_gateway_deadline_ms(shell->gateway);
}

static enum pawl_status state(void *context, const char **why)
{
    const struct shell *shell = context;
    return zk_gateway_state(shell->gateway, why);
}

static void write_metrics(void *context, struct buffer *page)
{
    const struct shell *shell = context;
    zk_metrics_write(page, &shell->settings, zk_gateway_statistics(shell->gateway));
}

static int read_settings(const struct invocation *call, struct zk_settings *settings)
{
    /* A bound that is given alone takes the other's default along, if it must. */
    uint64_t most_ms = option_number(call, "max-session-timeout", ZK_DEFAULT_MAX_TIMEOUT_MS);
    uint64_t least_ms =
        option_number(call, "min-session-timeout", MIN(ZK_DEFAULT_MIN_TIMEOUT_MS, most_ms));
    if (!option_given(call, "max-session-timeout")) most_ms = MAX(most_ms, least_ms);
    if (least_ms > most_ms)
        return report_usage(call, "--min-session-timeout %s is above --max-session-timeout %s",
                            duration_format(least_ms).text, duration_format(most_ms).text);
    const char *root = option_given(call, "root") ? option_text(call, "root") : DEFAULT_ROOT;
    *settings = (struct zk_settings){
        .effects = {NULL, guest_send, guest_pause, guest_close, effect_random, effect_log},
        .root = text_of(root),
        .min_timeout_ms = (uint32_t)least_ms,
        .max_timeout_ms = (uint32_t)most_ms,
        .max_connections =
            (uint32_t)option_number(call, "max-connections", ZK_DEFAULT_MAX_CONNECTIONS),
        .max_connections_per_address = (uint32_t)option_number(
            call, "max-connections-per-address", ZK_DEFAULT_MAX_CONNECTIONS_PER_ADDRESS),
        .memory_bytes =
            option_number(call, "memory", gateway_memory_bytes(ZK_DEFAULT_MEMORY_BYTES)),
    };
    return EXIT_DONE;
}

static int run_zookeeper(struct invocation *call)
{
    struct shell shell = {0};
    int status = read_settings(call, &shell.settings);
    if (status != EXIT_DONE) return status;
    struct protocol protocol = {
        .name = "ZooKeeper",
        .context = &shell,
        .client_effects = zk_client_effects(),
        .start = start,
        .stop = stop,
        .accept = accept_guest,
        .on_input = on_input,
        .on_drained = on_drained,
        .on_closed = on_closed,
        .flush = flush,
        .deadline_ms = deadline_ms,
        .state = state,
        .write_metrics = write_metrics,
    };
    struct gateway_options options;
    status = gateway_options_read(call, &options);
    shell.settings.port = options.listen.port;
    if (status == EXIT_DONE)
        status = server_run(&options, &protocol, shell.settings.max_connections);
    gateway_options_release(&options);
    return status;
}

const struct command zookeeper_command = {
    .name = "zookeeper",
    .summary = "Serve ZooKeeper's clients",
    .details =
        "ZooKeeper's / is the cell's --root, which the gateway makes. Every client acts as "
        "the principal of client.conf, within ZooKeeper's ACLs. Run several gateways as one "
        "principal, and list them all in the connection string.\n"
        "Plain text is served only on loopback, unless --allow-plaintext names networks. "
        "With --tls, any certificate from the CA gets in unless the cell has revoked it, and "
        "its subject is the client's x509 identity. Clients that verify the gateway need "
        "its certificate to name its host: see \"pawl cert issue --host\". The files are "
        "read again every few seconds, and on SIGHUP.\n"
        "It waits for a cell that is down. On SIGTERM it closes its connections, and their "
        "sessions go on at another gateway.",
    .example = "pawl-gateway zookeeper --listen 127.0.0.1:2181\n"
               "pawl-gateway zookeeper --listen :2181 --allow-plaintext 10.0.0.0/8\n"
               "pawl-gateway zookeeper --listen :2281 --tls --config zk/client.conf",
    .options = OPTIONS(
        GATEWAY_OPTIONS,
        {"root", ARGUMENT_PATH, "PATH", "the node that clients see as / (" DEFAULT_ROOT ")"},
        {"min-session-timeout", ARGUMENT_DURATION, "DUR",
         "the shortest that a client is given (4s)", .minimum = ZK_LEAST_TIMEOUT_MS,
         .maximum = ZK_MOST_TIMEOUT_MS},
        {"max-session-timeout", ARGUMENT_DURATION, "DUR",
         "the longest that a client is given (40s)", .minimum = ZK_LEAST_TIMEOUT_MS,
         .maximum = ZK_MOST_TIMEOUT_MS},
        {"max-connections", ARGUMENT_NUMBER, "N", "the most clients at once (10000)", .minimum = 1,
         .maximum = GATEWAY_MOST_CONNECTIONS},
        {"max-connections-per-address", ARGUMENT_NUMBER, "N", "the most from one address (5000)",
         .minimum = 1, .maximum = GATEWAY_MOST_CONNECTIONS},
        {"memory", ARGUMENT_SIZE, "SIZE",
         "for all clients' requests, replies and watches (512MiB, or a third of what the host "
         "allows)",
         .minimum = GATEWAY_LEAST_MEMORY_BYTES}),
    .run = run_zookeeper,
};

#include "gateways/http/service.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/random.h"
#include "common/command/report.h"
#include "gateways/frame/server.h"
#include "gateways/http/metrics.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    /* So many bodies can be arriving at once. */
    MAX_PARSERS = 1024
};

struct shell {
    struct http_service *service;
    struct parsers *parsers;
    struct connections *connections;
};

static void effect_random(void *context, void *bytes, size_t size)
{
    (void)context;
    random_fill(bytes, size);
}

static uint64_t effect_wall_ms(void *context)
{
    (void)context;
    return clock_wall_ms();
}

static void start(void *context, struct client *client, const struct gateway_room *room,
                  uint64_t now_ms)
{
    struct shell *shell = context;
    const struct http_service *service = shell->service;
    parsers_limit(shell->parsers, room->descriptors / PARSER_DESCRIPTORS);
    struct connections_settings settings = {
        .guard = &service->guard,
        .parsers = shell->parsers,
        .core = {.effects = {.random = effect_random, .wall_ms = effect_wall_ms},
                 .client = client,
                 .root = text_of(service->root)},
        .max_connections = room->connections,
        .memory_bytes = service->memory_bytes,
    };
    shell->connections = connections_create(&settings, now_ms);
    if (!service->prints_address) return;
    printf("http://%s/?token=%s\n", address_format(&room->address).text, service->guard.token.text);
    fflush(stdout);
}

static void stop(void *context, uint64_t now_ms)
{
    const struct shell *shell = context;
    connections_destroy(shell->connections, now_ms);
}

static void reload(void *context)
{
    struct http_service *service = ((struct shell *)context)->service;
    if (service->token_file == NULL) return;
    char *problem = token_load(&service->guard.token, service->token_file, false);
    if (problem != NULL)
        log_warning("the token stays as it was: %s", problem);
    else
        log_info("read the token in %s again", service->token_file);
    free(problem);
}

static void *accept_guest(void *context, struct guest *guest, const struct guest_origin *origin,
                          uint64_t now_ms)
{
    const struct shell *shell = context;
    return connections_accept(shell->connections, guest, origin, now_ms);
}

static void flush(void *context, uint64_t now_ms)
{
    const struct shell *shell = context;
    connections_flush(shell->connections, now_ms);
}

static uint64_t deadline_ms(void *context)
{
    const struct shell *shell = context;
    return connections_deadline_ms(shell->connections);
}

static enum pawl_status state(void *context, const char **why)
{
    const struct shell *shell = context;
    return http_gateway_state(connections_core(shell->connections), why);
}

static void write_metrics(void *context, struct buffer *page)
{
    const struct shell *shell = context;
    http_metrics_write(page, shell->connections, shell->service->memory_bytes);
}

int http_service_run(struct http_service *service, const struct gateway_options *options)
{
    struct shell shell = {service, parsers_create(MAX_PARSERS)};
    if (shell.parsers == NULL)
        return report(EXIT_NO, "cannot start libmicrohttpd: %s", strerror(errno));
    struct protocol protocol = {
        .name = "HTTP",
        .context = &shell,
        .client_effects = http_client_effects(),
        .descriptors = MAX_PARSERS * PARSER_DESCRIPTORS,
        .explains_turning_away = true,
        .start = start,
        .stop = stop,
        .reload = reload,
        .accept = accept_guest,
        .on_input = connections_on_input,
        .on_drained = connections_on_drained,
        .on_closed = connections_on_closed,
        .flush = flush,
        .deadline_ms = deadline_ms,
        .state = state,
        .write_metrics = write_metrics,
    };
    int status = server_run(options, &protocol, service->max_connections);
    parsers_destroy(shell.parsers);
    return status;
}

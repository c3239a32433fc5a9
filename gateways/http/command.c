#include "gateways/http/command.h"

#include "common/command/report.h"
#include "gateways/http/service.h"

#include <stdlib.h>

#define DEFAULT_CONNECTIONS 10000
#define DEFAULT_MEMORY_BYTES ((uint64_t)256 * 1024 * 1024)
#define CONSOLE_CONNECTIONS 256

static const char *root_of(const struct invocation *call)
{
    return option_given(call, "root") ? option_text(call, "root") : "/";
}

static int add_hosts(const struct invocation *call, const char *list, struct guard *guard)
{
    char *copy = text_copy(text_of(list));
    char *rest = copy;
    int status = EXIT_DONE;
    for (const char *host; status == EXIT_DONE && (host = address_list_next(&rest)) != NULL;) {
        if (guard->host_count == GUARD_MAX_HOSTS)
            status = report_usage(call, "--host names more than %d hosts", GUARD_MAX_HOSTS);
        else if (!host_name_parse(host, &guard->hosts[guard->host_count++]))
            status = report_usage(call,
                                  "--host \"%.300s\": expected a name such as pawl.example.com, "
                                  "with no scheme, path or wildcard",
                                  host);
    }
    free(copy);
    return status;
}

static int read_guard(const struct invocation *call, const struct gateway_options *options,
                      struct guard *guard)
{
    const char *list;
    for (size_t i = 0; (list = option_text_at(call, "host", i)) != NULL; i++) {
        int status = add_hosts(call, list, guard);
        if (status != EXIT_DONE) return status;
    }
    if (host_name_parse(address_format(&options->listen).text, &guard->hosts[guard->host_count]))
        guard->host_count++;
    guard->allows_leader_checks = option_given(call, "allow-leader-checks");
    const char *file = option_text(call, "token-file");
    if (file != NULL) return report_problem(EXIT_USAGE, token_load(&guard->token, file, true));
    if (options->has_tls) return EXIT_DONE;
    return report_usage(call, "callers need a token or a certificate; give --token-file FILE, "
                              "which is made if it is absent, or --tls");
}

static int run_http(struct invocation *call)
{
    struct http_service service = {
        .token_file = option_text(call, "token-file"),
        .root = root_of(call),
        .max_connections = (uint32_t)option_number(call, "max-connections", DEFAULT_CONNECTIONS),
        .memory_bytes = option_number(call, "memory", gateway_memory_bytes(DEFAULT_MEMORY_BYTES)),
    };
    struct gateway_options options;
    int status = gateway_options_read(call, &options);
    if (status == EXIT_DONE) status = read_guard(call, &options, &service.guard);
    if (status == EXIT_DONE) status = http_service_run(&service, &options);
    gateway_options_release(&options);
    return status;
}

const struct command http_command = {
    .name = "http",
    .summary = "Serve files, locks and the console over HTTP",
    .details =
        "GET /openapi.json describes the requests, and / is the console. A caller that sends "
        "\"Authorization: Bearer TOKEN\" acts as the principal of client.conf. With --tls, a "
        "caller with a principal's certificate needs no token, and acts as that principal if the "
        "gateway's has the gateway role. The token file is read again on SIGHUP.\n"
        "Plain text is served only on loopback, unless --allow-plaintext names networks. A "
        "request's Host must be localhost, the address that it came to, or a name from --listen, "
        "--host or the gateway's certificate. Pages from other origins are refused.\n"
        "It waits for a cell that is down, and keeps nothing: any request of a session may go to "
        "any gateway.",
    .example = "pawl-gateway http --listen 127.0.0.1:8080 --token-file token\n"
               "curl -H \"Authorization: Bearer $(cat token)\" 127.0.0.1:8080/v1/nodes/app/config\n"
               "pawl-gateway http --listen :8443 --tls --host pawl.example.com",
    .options = OPTIONS(
        GATEWAY_OPTIONS,
        {"token-file", ARGUMENT_FILE, "FILE",
         "holds the token; made, for its owner alone, if it is absent"},
        {"host", ARGUMENT_TEXT, "NAME", "another name that callers use for it; may be repeated",
         .repeats = true, .max_repeats = GUARD_MAX_HOSTS},
        {"allow-leader-checks", ARGUMENT_FLAG, NULL,
         "answer GET /v1/leader/PATH without a token, for a load balancer"},
        {"root", ARGUMENT_PATH, "PATH", "the node that callers see as / (/)"},
        {"max-connections", ARGUMENT_NUMBER, "N", "the most connections at once (10000)",
         .minimum = 1, .maximum = GATEWAY_MOST_CONNECTIONS},
        {"memory", ARGUMENT_SIZE, "SIZE",
         "for all requests and unread answers (256MiB, or a third of what the host allows)",
         .minimum = GATEWAY_LEAST_MEMORY_BYTES}),
    .run = run_http,
};

static int run_console(struct invocation *call)
{
    struct http_service service = {
        .root = root_of(call),
        .max_connections = CONSOLE_CONNECTIONS,
        .memory_bytes = gateway_memory_bytes(DEFAULT_MEMORY_BYTES),
        .prints_address = true,
    };
    token_generate(&service.guard.token);
    struct gateway_options options;
    int status = gateway_options_read(call, &options);
    options.listen = (struct address){"127.0.0.1", (uint16_t)option_number(call, "port", 0)};
    if (status == EXIT_DONE) status = http_service_run(&service, &options);
    gateway_options_release(&options);
    return status;
}

const struct command console_command = {
    .name = "ui",
    .summary = "Serve the console on loopback, for pawl ui",
    .example = "pawl-gateway ui",
    .traits = COMMAND_HIDDEN,
    .options = OPTIONS(
        {"config", ARGUMENT_FILE, "FILE", "the client.conf to use"},
        {"root", ARGUMENT_PATH, "PATH", "the node that is shown as / (/)"},
        {"port", ARGUMENT_NUMBER, "N", "the port (any that is free)", .maximum = UINT16_MAX}),
    .run = run_console,
};

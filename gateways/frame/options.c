#include "gateways/frame/options.h"

#include "common/base/memory_limit.h"
#include "common/command/report.h"

#include <sys/param.h>

static int read_address(const struct invocation *call, const char *name, struct address *address)
{
    const char *text = option_text(call, name);
    const char *flaw = text != NULL ? address_parse_local(text, address) : NULL;
    return flaw == NULL ? EXIT_DONE : report_usage(call, "--%s \"%.300s\": %s", name, text, flaw);
}

static int read_networks(const struct invocation *call, struct gateway_options *options)
{
    const char *list;
    for (size_t i = 0; (list = option_text_at(call, "allow-plaintext", i)) != NULL; i++) {
        const char *flaw = networks_add(&options->plain_text, list);
        if (flaw != NULL) return report_usage(call, "--allow-plaintext \"%.300s\": %s", list, flaw);
    }
    options->must_be_loopback = options->plain_text.count == 0 && !options->has_tls;
    if (options->must_be_loopback) options->plain_text = networks_loopback();
    return EXIT_DONE;
}

static const char *file_or(const struct invocation *call, const char *name, const char *otherwise)
{
    return option_given(call, name) ? option_text(call, name) : otherwise;
}

int gateway_options_read(const struct invocation *call, struct gateway_options *options)
{
    /* Whoever names a file for TLS wants TLS, and must never get plain text instead. */
    *options = (struct gateway_options){.has_tls = option_given(call, "tls") ||
                                                   option_given(call, "tls-cert") ||
                                                   option_given(call, "tls-ca")};
    if (option_given(call, "tls-cert") != option_given(call, "tls-key"))
        return report_usage(call, "--tls-cert and --tls-key go together");
    int status = read_address(call, "listen", &options->listen);
    if (status == EXIT_DONE) status = read_address(call, "metrics", &options->metrics);
    if (status == EXIT_DONE) status = read_networks(call, options);
    if (status != EXIT_DONE) return status;

    struct client_config *config = &options->config;
    char *problem = client_config_read(option_text(call, "config"), config);
    options->tls = (struct tls_options){
        .ca = file_or(call, "tls-ca", config->ca),
        .certificate = file_or(call, "tls-cert", config->certificate),
        .key = file_or(call, "tls-key", config->key),
        .is_for_guests = true,
        .naming = client_config_tls(config).naming,
    };
    return report_problem(EXIT_USAGE, problem);
}

void gateway_options_release(struct gateway_options *options)
{
    client_config_release(&options->config);
}

/* The rest is for what a budget does not count, such as TLS and the allocator's waste. */
uint64_t gateway_memory_bytes(uint64_t wanted)
{
    struct memory_limits limits = memory_limits_find();
    uint64_t least =
        MIN(MIN(limits.physical, limits.cgroup), MIN(limits.data, limits.address_space));
    return MAX(GATEWAY_LEAST_MEMORY_BYTES, MIN(wanted, least / 3));
}

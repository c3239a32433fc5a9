#include "gateways/zookeeper/core/words.h"

#include <inttypes.h>

/* Clients choose features by the number, and some parsers insist on a date in this form. */
#define VERSION "3.9.3-pawl-" PAWL_RELEASE ", built on 01/01/1970 00:00 UTC"
/* Like a follower, a gateway serves clients and leaves the deciding to others. */
#define MODE "follower"

struct zk_word {
    const char *letters;
    void (*write)(const struct zk_context *context, struct buffer *out);
    bool needs_service;
    bool has_version;
    bool lists_clients;
};

static double average_latency_ms(const struct zk_statistics *statistics)
{
    if (statistics->latency_count == 0) return 0;
    return (double)statistics->latency_total_ms / (double)statistics->latency_count;
}

static void write_ruok(const struct zk_context *context, struct buffer *out)
{
    (void)context;
    buffer_format(out, "imok");
}

static void write_isro(const struct zk_context *context, struct buffer *out)
{
    buffer_format(out, context->service == ZK_SERVING ? "rw" : "null");
}

static void write_envi(const struct zk_context *context, struct buffer *out)
{
    (void)context;
    buffer_format(out, "Environment:\nzookeeper.version=" VERSION "\n");
}

static void write_conf(const struct zk_context *context, struct buffer *out)
{
    const struct zk_settings *settings = &context->settings;
    buffer_format(out,
                  "clientPort=%u\ntickTime=%u\nmaxClientCnxns=%u\nminSessionTimeout=%u\n"
                  "maxSessionTimeout=%u\nserverId=0\n",
                  settings->port, settings->min_timeout_ms / 2,
                  settings->max_connections_per_address, settings->min_timeout_ms,
                  settings->max_timeout_ms);
}

static void write_summary(const struct zk_context *context, struct buffer *out)
{
    const struct zk_statistics *statistics = &context->statistics;
    buffer_format(out,
                  "Latency min/avg/max: %" PRIu64 "/%.4f/%" PRIu64 "\nReceived: %" PRIu64
                  "\nSent: %" PRIu64 "\nConnections: %" PRIu64 "\nOutstanding: %" PRIu64
                  "\nZxid: 0x%" PRIx64 "\nMode: " MODE "\nNode count: %" PRIu64 "\n",
                  statistics->latency_min_ms, average_latency_ms(statistics),
                  statistics->latency_max_ms, statistics->received, statistics->sent,
                  statistics->connections, statistics->outstanding, statistics->revision,
                  statistics->nodes);
}

static void write_mntr(const struct zk_context *context, struct buffer *out)
{
    const struct zk_statistics *statistics = &context->statistics;
    const struct {
        const char *name;
        uint64_t value;
    } rows[] = {
        {"max_latency", statistics->latency_max_ms},
        {"min_latency", statistics->latency_min_ms},
        {"packets_received", statistics->received},
        {"packets_sent", statistics->sent},
        {"num_alive_connections", statistics->connections},
        {"outstanding_requests", statistics->outstanding},
        {"znode_count", statistics->nodes},
        {"watch_count", statistics->watches},
        {"connection_rejected", statistics->refused_connections},
        {"connection_drop_count", statistics->dropped_connections},
    };
    buffer_format(out, "zk_version\t" VERSION "\nzk_server_state\t" MODE "\nzk_avg_latency\t%.4f\n",
                  average_latency_ms(statistics));
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        buffer_format(out, "zk_%s\t%" PRIu64 "\n", rows[i].name, rows[i].value);
}

static const struct zk_word words[] = {
    {"conf", write_conf},
    {"envi", write_envi},
    {"isro", write_isro},
    {"mntr", write_mntr, .needs_service = true},
    {"ruok", write_ruok},
    {"srvr", write_summary, .needs_service = true, .has_version = true},
    {"stat", write_summary, .needs_service = true, .has_version = true, .lists_clients = true},
};

const struct zk_word *zk_word_find(struct bytes letters)
{
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (text_equal(bytes_text(letters), text_of(words[i].letters))) return &words[i];
    return NULL;
}

bool zk_word_lists_clients(const struct zk_word *word)
{
    return word->lists_clients;
}

void zk_word_add_client(struct buffer *clients, const struct zk_outlet *outlet, size_t outstanding)
{
    buffer_format(clients, " /%s[1](queued=%zu,recved=%" PRIu64 ",sent=%" PRIu64 ")\n",
                  outlet->remote, outstanding, outlet->received, outlet->sent);
}

void zk_word_answer(const struct zk_word *word, const struct zk_context *context,
                    struct text clients, struct buffer *out)
{
    if (word->needs_service && context->service != ZK_SERVING) {
        buffer_format(out, "This ZooKeeper instance is not currently serving requests\n");
        return;
    }
    if (word->has_version) buffer_format(out, "Zookeeper version: " VERSION "\n");
    if (word->lists_clients) buffer_format(out, "Clients:\n%.*s\n", TEXT_ARGUMENTS(clients));
    word->write(context, out);
}

#include "cell/daemon/config.h"

#include "common/api/validate.h"
#include "common/base/ini.h"
#include "common/base/log.h"
#include "common/net/address.h"

#include <stdlib.h>
#include <unistd.h>

#define AT(field) offsetof(struct config, field)
#define KIB UINT64_C(1024)
#define GIB (KIB * KIB * KIB)

enum {
    HOUR_MS = 3600000
};

static const char *check_principal(const char *value)
{
    return name_is_valid(text_of(value)) ? NULL : "expected a principal's name";
}

static const char *check_cell(const char *value)
{
    size_t digits = strspn(value, "0123456789abcdefABCDEF");
    if (digits <= 16 && value[digits] == '\0' && strtoull(value, NULL, 16) != 0) return NULL;
    return "expected up to 16 hex digits, as \"pawl cell config\" prints them";
}

static const char *check_member(const char *value)
{
    struct address address;
    return address_parse_member(value, &address);
}

static const struct ini_key keys[] = {
    {"data", INI_PATH, AT(data), .required = true},
    {"ca", INI_PATH, AT(ca), .required = true},
    {"certificate", INI_PATH, AT(certificate), .required = true},
    {"key", INI_PATH, AT(key), .required = true},
    {"authority", INI_TEXT, AT(authority), .check = naming_check_authority},
    {"principal_uri", INI_TEXT, AT(principal_uri), .check = naming_check_prefix},
    {"rescue_admin", INI_TEXT, AT(rescue_admin), .check = check_principal},
    {"peer", INI_LIST, AT(peers), .check = address_check},
    {"cell", INI_TEXT, AT(cell), .check = check_cell},
    {"address", INI_TEXT, AT(address), .check = check_member},
    {"members", INI_LIST, AT(members), .check = address_list_check},
    {"admin", INI_TEXT, AT(admin), .check = check_principal},
    {"listen", INI_TEXT, AT(listen), .check = address_check_local},
    {"metrics", INI_TEXT, AT(metrics), .check = address_check_local},
    {"max_connections", INI_NUMBER, AT(max_connections), .minimum = 1, .maximum = 1000000},
    {"memory", INI_SIZE, AT(memory_bytes), .minimum = GIB / 8, .maximum = KIB * KIB * GIB},
    {"suspect_after", INI_DURATION, AT(suspect_after_ms), .minimum = 50, .maximum = 60000},
    {"disk_stall", INI_DURATION, AT(disk_stall_ms), .minimum = 100, .maximum = HOUR_MS},
    {"link_silence", INI_DURATION, AT(link_silence_ms), .minimum = 500, .maximum = HOUR_MS},
    {"shutdown_timeout", INI_DURATION, AT(shutdown_timeout_ms), .minimum = 1, .maximum = 60000},
    {"history_size", INI_SIZE, AT(history_bytes), .minimum = KIB, .maximum = 2 * GIB},
    {"audit_size", INI_SIZE, AT(audit_bytes), .minimum = KIB, .maximum = 2 * GIB},
    {"log_keep", INI_SIZE, AT(log_keep_bytes), .minimum = KIB, .maximum = 2 * GIB},
    {"log_retain", INI_SIZE, AT(log_retain_bytes), .minimum = KIB, .maximum = 2 * GIB},
    {"log_replay", INI_SIZE, AT(log_replay_bytes), .minimum = KIB, .maximum = 2 * GIB},
};

static char *settle_members(struct config *config)
{
    struct ini_list *members = &config->members;
    if ((config->address == NULL) != (members->count == 0))
        return memory_format("'address' and 'members' go together; set both or neither");
    if (config->address == NULL) return NULL;
    if (!config_tls(config).naming.is_external)
        return memory_format("'address' needs 'authority = external', so that the same certificate "
                             "can serve under a new number");
    struct address own;
    address_parse(config->address, &own);
    free(config->address);
    config->address = text_copy(text_of(address_format(&own).text));
    address_lists_expand(members);
    if (members->count > PAXOS_MAX_VOTERS)
        return memory_format("'members' lists %zu addresses, and a cell has at most %d replicas",
                             members->count, PAXOS_MAX_VOTERS);
    for (size_t i = 0; i < members->count; i++)
        for (size_t j = 0; j < i; j++)
            if (strcmp(members->items[i], members->items[j]) == 0)
                return memory_format("%s is in 'members' twice", members->items[i]);
    return NULL;
}

char *config_read(const char *path, struct config *config)
{
    *config = (struct config){.memory_bytes = UINT64_MAX};
    char *error = ini_read_with_environment(path, CONFIG_PREFIX, keys, COUNT_OF(keys), config);
    return error != NULL ? error : settle_members(config);
}

void config_warn_of_strays(void)
{
    for (char **entry = environ; *entry != NULL; entry++) {
        struct text name = {*entry, strcspn(*entry, "=")};
        bool is_stray = bytes_start_with(text_bytes(name), text_bytes(TEXT(CONFIG_PREFIX)));
        for (size_t i = 0; i < COUNT_OF(keys) && is_stray; i++) {
            char *known = ini_variable(CONFIG_PREFIX, &keys[i]);
            is_stray = !text_equal(name, text_of(known));
            free(known);
        }
        if (is_stray) log_warning("$%.*s is not a setting, and is ignored", TEXT_ARGUMENTS(name));
    }
}

void config_free(struct config *config)
{
    ini_release(keys, COUNT_OF(keys), config);
}

struct replica_settings config_settings(const struct config *config)
{
    return (struct replica_settings){
        .paxos.suspect_ms = config->suspect_after_ms,
        .paxos.stall_ms = config->disk_stall_ms,
        .paxos.keep_bytes = config->log_keep_bytes,
        .paxos.retain_bytes = config->log_retain_bytes,
        .machine.history_bytes = config->history_bytes,
        .machine.audit_bytes = config->audit_bytes,
        .storage.save_log_bytes = config->log_replay_bytes,
        .peers.link_silence_ms = config->link_silence_ms,
        .peers.other_addresses = (const char *const *)config->peers.items,
        .peers.other_address_count = config->peers.count,
        .frontend.rescue_admin = config->rescue_admin,
        .shutdown_ms = config->shutdown_timeout_ms,
    };
}

struct tls_options config_tls(const struct config *config)
{
    return (struct tls_options){config->ca, config->certificate, config->key, .is_replica = true,
                                .naming = naming_of(config->authority, config->principal_uri)};
}

#include "client/loop/config.h"

#include "common/base/bytes.h"
#include "common/base/memory.h"
#include "common/net/address.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SYSTEM_CONFIG "/etc/pawl/client.conf"
#define MOST_REPLICAS 32

static const char *check_cell(const char *value)
{
    size_t digits = strspn(value, "0123456789abcdefABCDEF");
    if (digits > 0 && digits <= 16 && value[digits] == '\0') return NULL;
    return "expected up to 16 hex digits, as \"pawl cell config\" prints them";
}

#define AT(member) offsetof(struct client_config, member)

static const struct ini_key keys[] = {
    {"cell", INI_TEXT, AT(cell), .check = check_cell},
    {"replica", INI_LIST, AT(replicas), .required = true, .check = address_list_check},
    {"authority", INI_TEXT, AT(authority), .check = naming_check_authority},
    {"principal_uri", INI_TEXT, AT(principal_uri), .check = naming_check_prefix},
    {"ca", INI_PATH, AT(ca), .required = true},
    {"certificate", INI_PATH, AT(certificate), .required = true},
    {"key", INI_PATH, AT(key), .required = true},
};

/* A set-user-id program does not let its user choose whom it trusts. */
static const char *variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value != NULL && value[0] != '\0' ? value : NULL;
}

static char *find(void)
{
    if (variable("PAWL_CONFIG") != NULL) return memory_format("%s", variable("PAWL_CONFIG"));
    char *path = NULL;
    if (variable("XDG_CONFIG_HOME") != NULL)
        path = memory_format("%s/pawl/client.conf", variable("XDG_CONFIG_HOME"));
    else if (variable("HOME") != NULL)
        path = memory_format("%s/.config/pawl/client.conf", variable("HOME"));
    if (path != NULL && access(path, F_OK) == 0) return path;
    free(path);
    return access(SYSTEM_CONFIG, F_OK) == 0 ? memory_format(SYSTEM_CONFIG) : NULL;
}

/* The files are read again at each dial, and by then the program may be in another folder. Links
 * stay unresolved, since moving one is a common way to replace a certificate. */
static void anchor(char **path)
{
    char *folder = (*path)[0] != '/' ? getcwd(NULL, 0) : NULL;
    if (folder == NULL) return;
    char *relative = *path;
    *path = memory_format("%s/%s", folder, relative);
    free(relative);
    free(folder);
}

/* From a file, or with a NULL path from the environment. The two are never mixed: a command that
 * was given one cell's file must not reach another because of a variable that it inherited. */
static char *read_settings(const char *path, struct client_config *config)
{
    config->path = path != NULL ? text_copy(text_of(path)) : NULL;
    char *error = ini_read_with_environment(path, path == NULL ? "PAWL_" : NULL, keys,
                                            COUNT_OF(keys), config);
    if (error != NULL) return error;
    /* The cell spells addresses one way, and the client matches them as text. */
    address_lists_expand(&config->replicas);
    if (config->replicas.count > MOST_REPLICAS)
        return memory_format("%s: %zu replicas are over the limit of %d: keep the present members",
                             path != NULL ? path : "$PAWL_REPLICA", config->replicas.count,
                             MOST_REPLICAS);
    anchor(&config->ca);
    anchor(&config->certificate);
    anchor(&config->key);
    if (config->cell != NULL) config->lineage = strtoull(config->cell, NULL, 16);
    return NULL;
}

char *client_config_read(const char *path, struct client_config *config)
{
    *config = (struct client_config){0};
    if (path != NULL) return read_settings(path, config);
    if (variable("PAWL_CONFIG") == NULL && variable("PAWL_REPLICA") != NULL)
        return read_settings(NULL, config);
    char *found = find();
    if (found == NULL)
        return memory_format("there is no client.conf: set PAWL_CONFIG to its path, or put it in "
                             "~/.config/pawl or /etc/pawl (\"pawl dev DIR\" makes a cell to try)");
    char *error = read_settings(found, config);
    free(found);
    return error;
}

void client_config_release(struct client_config *config)
{
    ini_release(keys, COUNT_OF(keys), config);
    free(config->path);
    config->path = NULL;
}

struct tls_options client_config_tls(const struct client_config *config)
{
    return (struct tls_options){config->ca, config->certificate, config->key,
                                .naming = naming_of(config->authority, config->principal_uri)};
}

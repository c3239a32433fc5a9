/* pawld: runs one replica, or works on a data folder or a backup while none runs. */
#include "cell/daemon/config.h"
#include "cell/daemon/extract.h"
#include "cell/daemon/offline.h"
#include "cell/daemon/server.h"
#include "cell/daemon/volume.h"
#include "common/api/cell_version.h"
#include "common/base/escape.h"
#include "common/base/memory.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static const char help[] =
    "Usage: pawld [--config FILE]\n"
    "\n"
    "Runs one replica of a Pawl cell in the foreground, and logs to standard error.\n"
    "SIGHUP reloads its certificates. SIGTERM hands mastership over and stops it.\n"
    "A variable such as PAWLD_DATA sets that key, over the file or in its place.\n"
    "\n"
    "Example:\n"
    "  pawl init cell --replicas a:7400,b:7400,c:7400,d:7400,e:7400\n"
    "  pawld --config cell/replica-1/pawld.conf\n"
    "\n"
    "With 'address' and 'members' set, it makes its own data folder, and rejoins its\n"
    "cell if that is lost. To found a cell, run each of these on every replica:\n"
    "  pawld --mark             prints the blank volume's mark\n"
    "  pawld --found MARK,...   makes it a founder; --restore FILE starts from a backup\n"
    "\n"
    "These are for the pawl command, which runs them for you:\n"
    "  pawld --format DATA_DIR --cell HEX --replica N --members 1=HOST:PORT,2=...\n"
    "        [--lineage HEX] [--join | --new-key] [--first-revision N] [--cell-version N]\n"
    "        [--restore FILE_OR_DATA_DIR... --revision-floor N [--no-wait]\n"
    "         [--revoked FILE]] [--admin NAME]\n"
    "  pawld --merge NEW_FILE --restore FILE_OR_DATA_DIR...\n"
    "  pawld --check-backup FILE\n"
    "  pawld --extract PATH --restore FILE\n"
    "  pawld --lineage-of FILE_OR_DATA_DIR\n"
    "\n"
    "Also --help and --version.\n"
    "\n"
    "Exit status: 0 when stopped by a signal; 1 if starting again may help, as after\n"
    "an I/O error or with the port in use; 2 if the usage, the configuration or the\n"
    "data folder is wrong, or the replica has left the cell.\n";

/* Exactly one of the modes is given. The flags after them go only with FORMAT, except that
 * RESTORE also goes with MERGE and EXTRACT. */
enum flag {
    HELP,
    VERSION,
    CONFIG,
    CHECK_BACKUP,
    LINEAGE_OF,
    EXTRACT,
    MERGE,
    FORMAT,
    CELL,
    REPLICA,
    MEMBERS,
    LINEAGE,
    RESTORE,
    REVISION_FLOOR,
    FIRST_REVISION,
    JOIN,
    NO_WAIT,
    CELL_VERSION,
    NEW_KEY,
    REVOKED,
    ADMIN,
    /* The founding step, which has rules of its own. */
    MARK,
    FOUND,
    FLAG_COUNT,
};

static const struct option options[FLAG_COUNT + 1] = {
    [HELP] = {"help", no_argument, NULL, HELP},
    [VERSION] = {"version", no_argument, NULL, VERSION},
    [CONFIG] = {"config", required_argument, NULL, CONFIG},
    [CHECK_BACKUP] = {"check-backup", required_argument, NULL, CHECK_BACKUP},
    [LINEAGE_OF] = {"lineage-of", required_argument, NULL, LINEAGE_OF},
    [EXTRACT] = {"extract", required_argument, NULL, EXTRACT},
    [MERGE] = {"merge", required_argument, NULL, MERGE},
    [FORMAT] = {"format", required_argument, NULL, FORMAT},
    [CELL] = {"cell", required_argument, NULL, CELL},
    [REPLICA] = {"replica", required_argument, NULL, REPLICA},
    [MEMBERS] = {"members", required_argument, NULL, MEMBERS},
    [LINEAGE] = {"lineage", required_argument, NULL, LINEAGE},
    [RESTORE] = {"restore", required_argument, NULL, RESTORE},
    [REVISION_FLOOR] = {"revision-floor", required_argument, NULL, REVISION_FLOOR},
    [FIRST_REVISION] = {"first-revision", required_argument, NULL, FIRST_REVISION},
    [JOIN] = {"join", no_argument, NULL, JOIN},
    [NO_WAIT] = {"no-wait", no_argument, NULL, NO_WAIT},
    [CELL_VERSION] = {"cell-version", required_argument, NULL, CELL_VERSION},
    [NEW_KEY] = {"new-key", no_argument, NULL, NEW_KEY},
    [REVOKED] = {"revoked", required_argument, NULL, REVOKED},
    [ADMIN] = {"admin", required_argument, NULL, ADMIN},
    [MARK] = {"mark", no_argument, NULL, MARK},
    [FOUND] = {"found", required_argument, NULL, FOUND},
};

/* A flag that takes no value gets its own name. Only --restore may repeat, and `sources` gets each.
 * Returns NULL, or a message to free. */
static char *parse(int count, char **arguments, const char *values[FLAG_COUNT],
                   const char **sources)
{
    for (;;) {
        const char *typed = arguments[optind];
        int flag = getopt_long(count, arguments, "+:h", options, NULL);
        if (flag == -1) break;
        if (flag == 'h') flag = HELP;
        if (flag == '?') return memory_format("unknown option '%s'", typed);
        if (flag == ':') return memory_format("%s needs a value", typed);
        if (flag == RESTORE)
            *sources++ = optarg;
        else if (values[flag] != NULL)
            return memory_format("--%s is given twice", options[flag].name);
        values[flag] = optarg != NULL ? optarg : options[flag].name;
    }
    if (optind < count)
        return memory_format("unexpected argument '%s'; the config file goes after --config",
                             arguments[optind]);
    return NULL;
}

static char *check_founding(const char *const values[FLAG_COUNT], const char *const *sources)
{
    enum flag step = values[MARK] != NULL ? MARK : FOUND;
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++) {
        bool fits = flag == step || flag == CONFIG || (flag == RESTORE && step == FOUND);
        if (values[flag] != NULL && !fits)
            return memory_format("--%s and --%s do not go together", options[step].name,
                                 options[flag].name);
    }
    if (sources[1] != NULL) return memory_format("--found takes one --restore, of a backup");
    return NULL;
}

static char *check(const char *const values[FLAG_COUNT])
{
    if (values[HELP] != NULL) return NULL;
    bool reads_sources = values[MERGE] != NULL || values[EXTRACT] != NULL;
    if (reads_sources && values[RESTORE] == NULL)
        return memory_format("--%s needs --restore", values[MERGE] != NULL ? "merge" : "extract");
    const char *mode = NULL;
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++) {
        const char *name = options[flag].name;
        if (values[flag] == NULL || (flag == RESTORE && reads_sources)) continue;
        if (flag > FORMAT && values[FORMAT] == NULL)
            return memory_format("--%s goes only with --format", name);
        if (flag > FORMAT) continue;
        if (mode != NULL) return memory_format("--%s and --%s do not go together", mode, name);
        mode = name;
    }
    if (mode != NULL || getenv(CONFIG_PREFIX "DATA") != NULL) return NULL;
    return memory_format("say which replica to run, with --config FILE or $" CONFIG_PREFIX "DATA");
}

static int run(const char *const values[FLAG_COUNT], const char *const *sources)
{
    if (values[HELP] != NULL) return fputs(help, stdout) < 0;
    if (values[VERSION] != NULL)
        return printf("pawld %s (cell version %d)\n", PAWL_RELEASE, CELL_VERSION_LATEST) < 0;
    if (values[CHECK_BACKUP] != NULL) return offline_check_backup(values[CHECK_BACKUP]);
    if (values[LINEAGE_OF] != NULL) return offline_print_lineage(values[LINEAGE_OF]);
    if (values[EXTRACT] != NULL) return extract_print(values[EXTRACT], values[RESTORE]);
    if (values[MERGE] != NULL) return offline_merge(values[MERGE], sources);
    if (values[MARK] != NULL) return volume_print_mark(values[CONFIG]);
    if (values[FOUND] != NULL) return volume_found(values[CONFIG], values[FOUND], values[RESTORE]);
    if (values[FORMAT] == NULL) return (int)server_run(values[CONFIG]);
    return offline_format(&(struct offline_format_flags){
        .folder = values[FORMAT],
        .cell = values[CELL],
        .replica = values[REPLICA],
        .members = values[MEMBERS],
        .lineage = values[LINEAGE],
        .restore = values[RESTORE] != NULL ? sources : NULL,
        .revision_floor = values[REVISION_FLOOR],
        .first_revision = values[FIRST_REVISION],
        .join = values[JOIN] != NULL,
        .no_wait = values[NO_WAIT] != NULL,
        .cell_version = values[CELL_VERSION],
        .new_key = values[NEW_KEY] != NULL,
        .revoked = values[REVOKED],
        .admin = values[ADMIN],
    });
}

int main(int count, char **arguments)
{
    /* LevelDB makes its files readable by all, and they hold every node's contents. */
    umask(S_IRWXG | S_IRWXO);
    const char *values[FLAG_COUNT] = {0};
    const char **sources = memory_zeroed(((size_t)count + 1) * sizeof *sources);
    char *error = parse(count, arguments, values, sources);
    bool is_founding = values[HELP] == NULL && (values[MARK] != NULL || values[FOUND] != NULL);
    if (error == NULL) error = is_founding ? check_founding(values, sources) : check(values);
    int status = error == NULL ? run(values, sources) : SERVER_REFUSED;
    free((void *)sources);
    if (error == NULL) return status;

    char *safe = escape_copy(text_of(error));
    fprintf(stderr, "pawld: %s\nTry 'pawld --help'.\n", safe);
    free(safe);
    free(error);
    return status;
}

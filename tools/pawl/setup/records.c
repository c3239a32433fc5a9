#include "tools/pawl/setup/records.h"

#include "client/loop/config.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/setup/draft.h"
#include "tools/pawl/setup/layout.h"
#include "tools/pawl/setup/ledger.h"

#include <stdlib.h>

char *records_read(const char *folder, const char *file, struct name_times *list)
{
    char *path = memory_format("%s/%s", folder, file);
    char *problem = name_times_read(path, list);
    free(path);
    return problem;
}

char *records_raise(const char *folder, const char *file, const char *principal, uint64_t time_us)
{
    char *path = memory_format("%s/%s", folder, file);
    char *problem = name_times_raise(path, principal, time_us);
    free(path);
    return problem;
}

char *records_find_folder(const struct invocation *call, bool *is_external)
{
    struct client_config config;
    free(client_config_read(option_text(call, "config"), &config));
    *is_external = client_config_tls(&config).naming.is_external;
    const char *given = option_text(call, "ca");
    char *folder = given != NULL ? text_copy(text_of(given))
                                 : file_path_beside(config.path != NULL ? config.path : "", "ca");
    client_config_release(&config);
    return folder;
}

char *records_check_cell(const struct invocation *call, const char *folder)
{
    if (!folder_has(folder, FILE_TRUSTED) || !folder_has(folder, FILE_ROSTER))
        return memory_format("%s is not a CA's folder that this user can read", folder);
    struct client_config config;
    char *trusted = memory_format("%s/" FILE_TRUSTED, folder);
    char *former = memory_format("%s/" FILE_FORMER, folder);
    char *problem = client_config_read(option_text(call, "config"), &config);
    char *doubt = problem == NULL ? certificate_verify(trusted, config.certificate) : NULL;
    if (doubt != NULL && !certificate_was_issued_by(former, config.certificate))
        problem = memory_format("%s is the CA of another cell: it did not issue %s", folder,
                                config.certificate);
    client_config_release(&config);
    free(doubt);
    free(former);
    free(trusted);
    return problem;
}

int records_carry(const char *old_folder, const char *new_folder)
{
    /* Reading it first refuses a list that is damaged, or is a link to a disk that is away. */
    struct name_times revoked;
    int status = report_problem(EXIT_USAGE, records_read(old_folder, FILE_REVOKED, &revoked));
    name_times_free(&revoked);
    const char *files[] = {FILE_ISSUED, FILE_REVOKED, FILE_FORMER, FILE_LEDGER};
    for (size_t i = 0; i < COUNT_OF(files) && status == EXIT_DONE; i++) {
        char *source = memory_format("%s/%s", old_folder, files[i]);
        if (folder_has(old_folder, files[i]))
            status = folder_copy(new_folder, files[i], source, 0644);
        free(source);
    }
    return status;
}

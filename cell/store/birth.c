#include "cell/store/birth.h"

#include "common/base/clock.h"
#include "common/base/duration.h"
#include "common/base/file.h"
#include "common/base/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define BIRTH_FILE "formatted"
#define MAX_FILE_BYTES 32

char *birth_note(const char *data_folder)
{
    char *path = memory_format("%s/" BIRTH_FILE, data_folder);
    char *digits = memory_format("%" PRIu64, clock_wall_us());
    int error = file_write(path, text_bytes(text_of(digits)), 0600);
    char *problem =
        error == 0 ? NULL : memory_format("cannot write %s: %s", path, file_error_text(error));
    free(digits);
    free(path);
    return problem;
}

void birth_forget(const char *data_folder)
{
    char *path = memory_format("%s/" BIRTH_FILE, data_folder);
    unlink(path);
    free(path);
}

char *birth_refusal(const char *data_folder, uint64_t issued_us)
{
    char *path = memory_format("%s/" BIRTH_FILE, data_folder);
    struct buffer digits = {0};
    int error = file_read(path, MAX_FILE_BYTES, &digits);
    uint64_t formatted_us = 0;
    char *refusal = NULL;
    if (error == 0 && !number_parse((const char *)digits.data, &formatted_us))
        refusal = memory_format("%s does not hold a time; replace this replica", path);
    else if (error != 0 && error != ENOENT && error != ENOTDIR)
        refusal = memory_format("cannot read %s: %s", path, file_error_text(error));
    else if (issued_us < formatted_us)
        refusal = memory_format("%s was formatted after this replica's key was issued, so it would "
                                "start a second cell under the first one's name; bring the host "
                                "back with \"pawl cell add\" or \"pawl cell replace\"",
                                data_folder);
    buffer_free(&digits);
    free(path);
    return refusal;
}

#include "tools/pawl/frame/input.h"

#include "common/base/duration.h"
#include "common/base/file.h"
#include "tools/pawl/frame/report.h"

#include <errno.h>
#include <unistd.h>

int input_file(const char *operand, size_t max_bytes, struct buffer *contents)
{
    bool is_piped = strcmp(operand, "-") == 0;
    const char *name = is_piped ? "standard input" : operand;
    int error = is_piped ? file_read_descriptor(STDIN_FILENO, max_bytes, contents)
                         : file_read(operand, max_bytes, contents);
    if (error == EFBIG) {
        return report(EXIT_NO,
                      "%s is over the limit of %s; nothing was changed. Split it, or store it "
                      "elsewhere and keep a pointer in the cell",
                      name, size_format(max_bytes).text);
    }
    return error == 0 ? EXIT_DONE : report(EXIT_USAGE, "cannot read %s: %s", name, strerror(error));
}

int input_value(const char *operand, struct buffer *value)
{
    if (operand == NULL) return EXIT_DONE;
    if (strcmp(operand, "-") == 0) return input_file(operand, PAWL_MAX_CONTENTS, value);
    buffer_append(value, operand, strlen(operand));
    return EXIT_DONE;
}

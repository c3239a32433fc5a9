#include "common/command/argument.h"

#include "common/api/path.h"
#include "common/api/sequencer.h"
#include "common/api/validate.h"
#include "common/base/duration.h"
#include "common/command/report.h"

#include <inttypes.h>

static uint64_t maximum_of(const struct command_option *rule)
{
    return rule->maximum != 0 ? rule->maximum : INT64_MAX;
}

static int check_number(const struct invocation *call, const char *label,
                        const struct command_option *rule, const char *text, uint64_t *number)
{
    bool is_size = rule->type == ARGUMENT_SIZE;
    if (!(is_size ? size_parse(text, number) : number_parse(text, number))) {
        return report_usage(call, "%s must be %s, not \"%s\"", label,
                            is_size ? SIZE_EXAMPLES : "a whole number below 2^63", text);
    }
    if (*number > maximum_of(rule))
        return report_usage(call, "%s is at most %" PRIu64, label, maximum_of(rule));
    if (*number < rule->minimum)
        return report_usage(call, "%s is at least %" PRIu64, label, rule->minimum);
    return EXIT_DONE;
}

static int check_duration(const struct invocation *call, const char *label,
                          const struct command_option *rule, const char *text, uint64_t *number)
{
    if (!duration_parse(text, number))
        return report_usage(call, "%s must be " DURATION_EXAMPLES ", not \"%s\"", label, text);
    if (*number > maximum_of(rule))
        return report_usage(call, "%s is at most %s", label,
                            duration_format(maximum_of(rule)).text);
    if (*number < rule->minimum)
        return report_usage(call, "%s is at least %s", label, duration_format(rule->minimum).text);
    return EXIT_DONE;
}

static int check_choice(const struct invocation *call, const char *label, const char *choices,
                        const char *text)
{
    for (const char *choice = choices; *choice != '\0'; choice += *choice == '|') {
        size_t size = strcspn(choice, "|");
        if (text_equal((struct text){choice, size}, text_of(text))) return EXIT_DONE;
        choice += size;
    }
    return report_usage(call, "%s must be one of %s, not \"%s\"", label, choices, text);
}

static int check_path(const struct invocation *call, const char *text, size_t digits)
{
    const char *problem = path_problem_before_digits(text_of(text), digits);
    if (problem == NULL) return EXIT_DONE;
    const int shown = 200;
    return report_usage(call, "the path \"%.*s%s\" %s", shown, text,
                        strlen(text) > (size_t)shown ? "..." : "", problem);
}

static size_t digits_to_follow(const struct invocation *call)
{
    if (!option_given(call, "sequential")) return 0;
    return option_given(call, "ten-digits") ? SHORT_SEQUENTIAL_DIGITS : SEQUENTIAL_DIGITS;
}

static int check_sequencer(const struct invocation *call, const char *label, const char *text)
{
    struct sequencer sequencer;
    char path[PAWL_MAX_PATH];
    if (sequencer_parse(text_of(text), &sequencer, path)) return EXIT_DONE;
    return report_usage(call,
                        "%s is not a sequencer: \"%.200s\"; pawl lock gives its command one in "
                        "$PAWL_SEQUENCER",
                        label, text);
}

int argument_check(const struct invocation *call, const char *label,
                   const struct command_option *rule, const char *text, uint64_t *number)
{
    switch (rule->type) {
    case ARGUMENT_NUMBER:
    case ARGUMENT_SIZE:
        return check_number(call, label, rule, text, number);
    case ARGUMENT_REPLICA:
        return check_number(call, label,
                            &(struct command_option){.minimum = 1, .maximum = UINT32_MAX}, text,
                            number);
    case ARGUMENT_DURATION:
        return check_duration(call, label, rule, text, number);
    case ARGUMENT_CHOICE:
        return check_choice(call, label, rule->placeholder, text);
    case ARGUMENT_PATH:
        return check_path(call, text, 0);
    case ARGUMENT_PREFIX:
        return check_path(call, text, digits_to_follow(call));
    case ARGUMENT_NAME:
        if (name_is_valid(text_of(text))) return EXIT_DONE;
        return report_usage(call,
                            "%s must be 1 to %d letters, digits and \"._@-\", with no \".\" or "
                            "\"-\" first, not \"%.200s\"",
                            label, PAWL_MAX_NAME, text);
    case ARGUMENT_SEQUENCER:
        return check_sequencer(call, label, text);
    case ARGUMENT_FILE:
        return text[0] != '\0' ? EXIT_DONE : report_usage(call, "%s is empty", label);
    case ARGUMENT_FLAG:
    case ARGUMENT_TEXT:
        break;
    }
    return EXIT_DONE;
}

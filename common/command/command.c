#include "common/command/command.h"

#include "common/base/duration.h"
#include "common/base/invariant.h"

#include <string.h>

static const struct command_option connecting_options[] = {
    {"config", ARGUMENT_FILE, "FILE", "the client.conf to use, rather than $PAWL_CONFIG"},
    {"timeout", ARGUMENT_DURATION, "DUR", "how long to try to reach the cell (10s)", .minimum = 1},
    {0},
};

static const struct command_option reporting_options[] = {
    {"json", ARGUMENT_FLAG, NULL, "print JSON"},
    {0},
};

static const struct command_option writing_options[] = {
    {"if-revision", ARGUMENT_NUMBER, "N",
     "only if the node was last written at revision N; 0 if it must not exist"},
    {"sequencer", ARGUMENT_SEQUENCER, "S", "only while that grant of a lock stands"},
    {0},
};

static const struct command_option universal_options[] = {
    {"help", ARGUMENT_FLAG, NULL, "show this help", 'h'},
    {0},
};

static bool is_listed(const struct command_option *const *options, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(options[i]->name, name) == 0) return true;
    }
    return false;
}

size_t command_options(const struct command *command,
                       const struct command_option *options[COMMAND_MAX_OPTIONS])
{
    /* Its own come first, so that a command can say what a common option means for it. */
    const struct command_option *lists[] = {
        command->options,
        (command->traits & COMMAND_WRITES) != 0 ? writing_options : NULL,
        (command->traits & COMMAND_REPORTS) != 0 ? reporting_options : NULL,
        (command->traits & COMMAND_CONNECTS) != 0 ? connecting_options : NULL,
        universal_options,
    };
    size_t count = 0;
    for (size_t i = 0; i < sizeof lists / sizeof lists[0]; i++) {
        for (const struct command_option *option = lists[i]; option && option->name; option++) {
            INVARIANT(count < COMMAND_MAX_OPTIONS);
            if (!is_listed(options, count, option->name)) options[count++] = option;
        }
    }
    return count;
}

const struct command *command_at(const struct command_group *const *groups, size_t index)
{
    for (const struct command_group *const *group = groups; *group != NULL; group++) {
        for (const struct command *const *command = (*group)->commands; *command; command++) {
            if (index-- == 0) return *command;
        }
    }
    return NULL;
}

const char *command_within(const struct command *command, const char *family)
{
    size_t size = strlen(family);
    if (strncmp(command->name, family, size) != 0 || command->name[size] != ' ') return NULL;
    return command->name + size + 1;
}

const struct command_operand *command_operand_at(const struct command *command, size_t index)
{
    for (const struct command_operand *operand = command->operands;
         operand != NULL && operand->placeholder != NULL; operand++) {
        if (index-- == 0 || operand->repeats) return operand;
    }
    return NULL;
}

static const struct option_value *find_value(const struct invocation *call, const char *name)
{
    for (size_t i = 0; i < call->value_count; i++) {
        const struct option_value *value = &call->values[i];
        if (value->text != NULL && strcmp(value->option->name, name) == 0) return value;
    }
    return NULL;
}

bool option_given(const struct invocation *call, const char *name)
{
    return find_value(call, name) != NULL;
}

const char *option_text(const struct invocation *call, const char *name)
{
    const struct option_value *value = find_value(call, name);
    return value != NULL ? value->text : NULL;
}

const char *option_text_at(const struct invocation *call, const char *name, size_t index)
{
    const struct option_value *value = find_value(call, name);
    return value != NULL && index < value->count ? value->texts[index] : NULL;
}

uint64_t option_number(const struct invocation *call, const char *name, uint64_t otherwise)
{
    const struct option_value *value = find_value(call, name);
    return value != NULL ? value->number : otherwise;
}

uint64_t operand_number(const struct invocation *call, size_t index, uint64_t otherwise)
{
    uint64_t number;
    bool given = index < call->operand_count && number_parse(call->operands[index], &number);
    return given ? number : otherwise;
}

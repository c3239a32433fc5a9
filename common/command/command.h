/* common/command/command.h: what a command is. Parsing, checks on operands, --help, suggestions,
 * the man page and completion all come from these tables, so a command's `run` starts with
 * arguments that are already valid. A program's main.c lists its commands, in groups, in a
 * `struct tool`. Every list here ends with a zeroed entry. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum argument_type {
    ARGUMENT_FLAG, /* An option with no value. */
    ARGUMENT_TEXT,
    ARGUMENT_NUMBER,   /* Decimal, 64 bits. */
    ARGUMENT_SIZE,     /* In bytes once parsed. */
    ARGUMENT_DURATION, /* In milliseconds once parsed, as are its bounds. */
    ARGUMENT_CHOICE,   /* One of the words of its placeholder, such as "stop|continue". */
    ARGUMENT_PATH,     /* In the cell. */
    ARGUMENT_PREFIX,   /* A path, or the start of a sequential name. */
    ARGUMENT_NAME,     /* Of a principal or an ACL. */
    ARGUMENT_REPLICA,  /* Its number. */
    ARGUMENT_SEQUENCER,
    ARGUMENT_FILE /* A local file or folder. */
};

struct command_option {
    const char *name; /* Without the dashes. */
    enum argument_type type;
    const char *placeholder; /* NULL for a flag. */
    const char *help;        /* A phrase with no full stop; name the default in it. */
    char letter;
    bool required;
    uint64_t minimum;
    uint64_t maximum;   /* Zero for none. */
    bool repeats;       /* May be given up to COMMAND_MAX_REPEATS times; see option_text_at. */
    size_t max_repeats; /* Another limit for that, up to COMMAND_MAX_TEXTS. */
};

struct command_operand {
    const char *placeholder;
    enum argument_type type;
    bool optional;
    bool repeats; /* Only the last. */
    /* A path that may end in "/", as completion leaves a directory. Never for one that is changed:
     * "/app/$UNSET" must not mean "/app". */
    bool browses;
};

#define OPTIONS(...) ((const struct command_option[]){__VA_ARGS__, {0}})
#define OPERANDS(...) ((const struct command_operand[]){__VA_ARGS__, {0}})

/* Each brings options, or a part of the command line, that many commands share. */
enum command_trait {
    COMMAND_CONNECTS = 1 << 0, /* --config, --timeout */
    COMMAND_REPORTS = 1 << 1,  /* --json */
    COMMAND_WRITES = 1 << 2,   /* --if-revision, --sequencer */
    COMMAND_RUNS = 1 << 3,     /* -- COMMAND..., unless it has --command and that is given */
    COMMAND_MAY_RUN = 1 << 4,  /* [-- COMMAND...] */
    COMMAND_HIDDEN = 1 << 5    /* For scripts of our own; left out of help and completion. */
};

struct invocation;

struct command {
    const char *name;    /* One word, or two for a sub-command: "cert issue". */
    const char *summary; /* One short line, with no full stop. */
    const char *details; /* Optional. Sentences, wrapped for you; "\n" starts a paragraph. */
    const char *example; /* Shell lines, separated by "\n". */
    unsigned traits;
    const struct command_operand *operands;
    const struct command_option *options;
    int (*run)(struct invocation *call); /* Returns the exit status. */
};

struct command_group {
    const char *title;
    const struct command *const *commands;
};

#define COMMANDS(...) ((const struct command *const[]){__VA_ARGS__, NULL})

/* A program that is made of commands. */
struct tool {
    const char *name;
    const char *summary;      /* For the man page's title. */
    const char *introduction; /* Whole lines, for --help. */
    const struct command_group *const *groups;
    const char *const (*synonyms)[2]; /* Optional. A word that users try, and the command. */
    /* Optional. Why there is no such command, or NULL to suggest one. */
    const char *(*explain_absence)(const char *word);
    /* Optional. Passes the paths that `typed` could become to complete_offer. */
    void (*complete_path)(const char *config, const char *typed);
    int manual_section;
    const char *manual_description; /* In roff. */
    const char *manual_closing;     /* In roff: the sections after the commands. */
};

enum {
    COMMAND_MAX_OPTIONS = 32,
    COMMAND_MAX_REPEATS = 12,
    COMMAND_MAX_TEXTS = 128
};

struct option_value {
    const struct command_option *option;
    const char *text; /* NULL if it was not given. */
    uint64_t number;
    const char *texts[COMMAND_MAX_TEXTS]; /* Each time that it was given. */
    size_t count;
};

struct invocation {
    const struct tool *tool; /* main sets it. */
    const struct command *command;
    char **operands; /* Ends with NULL, so an optional one that is missing reads as NULL. */
    size_t operand_count;
    char **program; /* What followed "--", ready for execvp; NULL if nothing did. */
    bool json;
    uint64_t timeout_ms;

    /* The frame's own. */
    struct option_value values[COMMAND_MAX_OPTIONS];
    size_t value_count;
    struct pawl_client *client;
    struct pawl_session *session;
};

/* An option that the command does not have reads as not given, so commands can share code. */
bool option_given(const struct invocation *call, const char *name);
/* NULL if it was not given. */
const char *option_text(const struct invocation *call, const char *name);
/* Of an option that repeats; NULL past the last. */
const char *option_text_at(const struct invocation *call, const char *name, size_t index);
/* A number, or a duration in milliseconds. */
uint64_t option_number(const struct invocation *call, const char *name, uint64_t otherwise);
/* Of an operand that is a number. */
uint64_t operand_number(const struct invocation *call, size_t index, uint64_t otherwise);

/* Fills `options` with the command's own and those of its traits; returns how many. */
size_t command_options(const struct command *command,
                       const struct command_option *options[COMMAND_MAX_OPTIONS]);
/* The commands of all groups, in order; NULL past the last. */
const struct command *command_at(const struct command_group *const *groups, size_t index);
/* The second word of its name if the first is `family`, else NULL. */
const char *command_within(const struct command *command, const char *family);
/* What the operand at that place is; NULL if the command takes no more. */
const struct command_operand *command_operand_at(const struct command *command, size_t index);

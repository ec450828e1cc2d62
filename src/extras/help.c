/* hako help */
#include <stdio.h>
#include <string.h>

#include "extras/extras.h"

enum { HELP_COLUMN = 28, WIDTH = 100 };

/* Gives the column that it leaves. */
static int new_line(void) {
    putchar('\n');
    return 0;
}

static void print_entry(const char *name, const char *help) {
    int column = printf("  %s", name);
    if (column + 2 > HELP_COLUMN)
        column = new_line();
    Texts words = text_split(help, ' ');
    EACH (word, words) {
        if (column + 1 + (int)strlen(*word) > WIDTH)
            column = new_line();
        column += printf("%*s%s", column < HELP_COLUMN ? HELP_COLUMN - column : 1, "", *word);
    }
    putchar('\n');
}

Texts help_flags(const Setting *setting) {
    Texts flags = {0};
    for (const Flag *flag = setting->flags; flag->name; flag++)
        PUSH(&flags,
             flag->arguments ? text_format("%s %s", flag->name, flag->arguments) : flag->name);
    return flags;
}

static void print_options(void) {
    puts("\nOptions:");
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        if (settings[id].flags[0].name)
            print_entry(text_join(help_flags(&settings[id]), ", "), settings[id].help);
    puts("\nExit status: the command's own; 128+N for signal N; 123 something was blocked "
         "(--fail-on-block);\n"
         "124 a limit ended the run; 125 hako failed or refused; 126 and 127 as in a shell.");
}

/* scripts/reference reads this, and the options. */
static void print_settings(void) {
    puts("These are the keys of a policy file. Until you accept a project's .hako.toml with hako "
         "trust,\nonly those that have a line \"Without trust\" count in it.\n");
    for (const Setting *setting = settings; setting < settings + SETTING_COUNT; setting++) {
        if (!setting->key)
            continue;
        print_entry(setting->key, setting->help);
        if (setting->choices)
            print_entry(
                "", text_format("Values: %s", text_join(text_split(setting->choices, ' '), ", ")));
        if (setting->flags[0].name)
            print_entry("", text_format("Flags: %s", text_join(help_flags(setting), ", ")));
        if (setting->effect == TIGHTENS || setting->effect == LOWERS)
            print_entry("", setting->effect == LOWERS ? "Without trust: may lower"
                                                      : "Without trust: applies");
    }
}

static void print_overview(void) {
    puts("hako runs a command, and everything that it starts, behind a wall that the kernel "
         "enforces.\n\n"
         "Usage: hako [OPTION...] [--] [COMMAND [ARG...]]\n"
         "       hako SUBCOMMAND [ARG...]\n\nSubcommands:");
    for (const Command *command = commands; command->name; command++)
        if (command->usage)
            print_entry(command->name, command->help);
    print_options();
    puts("\n`hako help SUBCOMMAND` shows its arguments, and `hako help settings` the policy's "
         "keys.");
}

bool cli_help(Texts words, int *status) {
    *status = 0;
    if (words.count && text_among(words.at[0], "--help -h"))
        words = TEXTS("help");
    if (!words.count || text_is(words.at[0], "settings")) {
        (words.count ? print_settings : print_overview)();
        return true;
    }
    const Command *command = command_named(words.at[0]);
    if (!command)
        return fail("there is no subcommand \"%s\" (see hako --help)", words.at[0]);
    printf("Usage: hako %s %s\n  %s\n", command->name, command->usage, command->help);
    if (strstr(command->usage, "[OPTION..."))
        print_options();
    return true;
}

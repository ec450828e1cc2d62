/* hako: chooses the subcommand. */
#include <stdio.h>

#include "cli/cli.h"
#include "run/run.h"

static bool dispatch(const char *const *words, int *status) {
    const char *first = words[0] ? words[0] : "";

    if (text_among(first, "--version -V"))
        return cli_version((Texts){0}, status);
    for (const Command *command = commands; command->name; command++) {
        if (!text_is(first, command->name))
            continue;
        if (!command->run)
            return fail("\"%s\" is reserved for hako itself; to run the program: hako -- %s", first,
                        first);
        return command->run(texts_of(words + 1), status) ||
               (flags_help_asked && cli_help(TEXTS(first), status));
    }
    return cli_run_short(texts_of(words), status) ||
           (flags_help_asked && cli_help((Texts){0}, status));
}

/* Otherwise the first files that hako opens would be taken for the standard streams. */
static bool fill_standard_streams(void) {
    for (int stream = 0; stream < 3; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) != stream)
            return fail_errno("cannot open /dev/null");
    return true;
}

int main(int count, char **words) {
    int status = 0;
    if (count > 0 && fill_standard_streams() && dispatch((const char *const *)words + 1, &status) &&
        ((fflush(stdout) == 0 && !ferror(stdout)) || fail_errno("cannot write the output")))
        return status;
    fflush(stdout);
    error_print();
    return STATUS_FAILED;
}

#include <stdio.h>
#include <string.h>

#include "cli/cli.h"

static Texts words_from(Texts words, size_t first) {
    return first < words.count ? texts_of(words.at + first) : (Texts){0};
}

bool cli_request(Texts words, const Option *options, Request *out) {
    Policy flags = {0};
    size_t used;
    *out = (Request){0};
    TRY(place_find_user(&out->place));
    TRY(flags_parse(words, options, (Anchors){out->place.home, out->place.folder}, &flags, &used));
    out->command = words_from(words, used);
    out->options = (Texts){words.at, used};
    return place_find_workspace(&out->place, &flags) && layers_load(out, &flags);
}

static bool read_options(Texts words, const Option *options, Texts *operands) {
    while (words.count) { /* options may follow operands, up to "--" */
        size_t used;
        TRY(flags_parse(words, options, (Anchors){0}, NULL, &used));
        bool ended = used && text_is(words.at[used - 1], "--");
        size_t end = ended ? words.count : used + 1;
        for (size_t i = used - ended; i < end && i < words.count; i++) {
            if (!operands)
                return fail("unexpected argument \"%s\" (see hako --help)", words.at[i]);
            PUSH(operands, words.at[i]);
        }
        words = words_from(words, end);
    }
    return true;
}

bool cli_place(Texts words, const Option *options, Place *place, Texts *operands) {
    const char *workspace = NULL;
    LIST(Option) all = {0};
    for (; options && options->name; options++)
        PUSH(&all, *options);
    if (place)
        PUSH(&all, (Option){"--workspace", "DIR", &workspace});
    TRY(read_options(words, all.at, operands));
    if (!place)
        return true;
    Policy flags = {0};
    TRY(place_find_user(place));
    TRY(!workspace || value_add(&flags, RUN_WORKSPACE, workspace, NULL, "--workspace",
                                (Anchors){place->home, place->folder}));
    return place_find_workspace(place, &flags);
}

bool cli_confirm(const char *question, bool yes) {
    if (yes)
        return true;
    fflush(stdout);
    if (!isatty(0))
        return fail(
            "there is no terminal to ask on, so nothing was changed: add --yes to go ahead");
    char answer[64] = "";
    fprintf(stderr, "%s [y/N] ", text_printable(question));
    ignore(read(0, answer, sizeof answer - 1));
    answer[strcspn(answer, " \r\n")] = '\0';
    return text_among(text_lower(answer), "y yes") || fail("nothing was changed");
}

void cli_print(const char *format, ...) {
    POOL_SCOPE;
    va_list arguments;
    va_start(arguments, format);
    puts(text_printable(text_vformat(format, arguments)));
    va_end(arguments);
}

#include "fuzz.h"

#include "base/path.h"
#include "format/glob.h"

/* A pattern, a newline and a path. */
FUZZ(input) {
    Bytes pattern;
    Glob glob;
    if (!take_until(&input, '\n', &pattern) || input.size > 1000 ||
        !glob_parse(bytes_text(pattern), &glob))
        return;
    const char *path = text_join(text_split(bytes_text(input), '/'), "/");
    if (!path[0])
        return;
    REQUIRE(!glob_matches(&glob, path, true) || glob_reaches_below(&glob, path_parent(path)));
    REQUIRE(glob_parse(glob_quote(path), &glob) && glob_matches(&glob, path, false));
}

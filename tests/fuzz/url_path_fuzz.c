#include "fuzz.h"

#include "format/url_path.h"

FUZZ(input) {
    const char *target = text_format("/%s", bytes_text(input));
    UrlPath path, again;
    REQUIRE(text_is(url_decode(url_encode(target)), target));
    REQUIRE(strlen(url_path_pattern(target, false)) <= strlen(target));
    if (!url_path_parse(target, &path))
        return;
    REQUIRE(!strstr(text_format("%s/", url_decode(path.sent)), "/../"));
    /* What the server gets reads the same as what was judged. */
    REQUIRE(url_path_parse(text_format("%s%s", path.sent, path.query), &again));
    REQUIRE(text_is(again.sent, path.sent) && text_is(again.query, path.query));
    REQUIRE(text_is(again.plain, path.plain) && text_is(again.widest, path.widest));
}

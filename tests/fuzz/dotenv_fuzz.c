#include "fuzz.h"

#include "format/dotenv.h"
#include "format/dotenv_steering.h"
#include "format/setting_lines.h"

FUZZ(input) {
    REQUIRE(!strpbrk(setting_lines_value(bytes_text(input), "A"), "\r\n"));
    REQUIRE(!strpbrk(setting_lines_value(bytes_text(input), "A.B"), "\r\n"));
    Dotenv variables = dotenv_parse(input);
    EACH (variable, variables) {
        const char *line =
            text_format("%s=%s", variable->name, variable->plain ? variable->value : "");
        REQUIRE(text_is(text_printable(line), line) && !strpbrk(line, "@?\"'`$ "));
    }
    Bytes longer = bytes_of(text_format("%s\nA_KEY=x", bytes_text(input)));
    REQUIRE(dotenv_edit_is_plain(input, input));
    REQUIRE(!dotenv_edit_is_plain(bytes_of(bytes_text(input)), longer));
    DotenvPieces pieces = dotenv_find_steering(input);
    AUTO_BUFFER Buffer joined = {0};
    EACH (piece, pieces)
        buffer_add(&joined, piece->text);
    REQUIRE(bytes_equal(buffer_bytes(&joined), input));
}

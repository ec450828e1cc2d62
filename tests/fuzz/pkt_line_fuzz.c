#include "fuzz.h"

#include "format/pkt_line.h"

FUZZ(input) {
    Push push, early;
    Parsed parsed = push_parse(input, &push),
           half = push_parse(bytes_at(input.data, input.size / 2), &early);
    /* More of the body never changes a decision. */
    REQUIRE(half == PARSE_MORE || half == parsed);
    if (parsed != PARSE_DONE)
        return;
    REQUIRE(half == PARSE_MORE || early.commands.count == push.commands.count);
    Texts reasons = {0};
    EACH (command, push.commands) {
        REQUIRE(text_after(command->ref, "refs/") && !strpbrk(command->ref, " \n*"));
        REQUIRE(!strstr(command->ref, "..") && bytes_contain(input, bytes_of(command->ref)));
        PUSH(&reasons, "no");
    }
    AUTO_BUFFER Buffer out = {0};
    push_write_refusal(&push, reasons, &out);
    const char *line = buffer_text(&out);
    for (size_t size; (size = strtoul(text_format("%.4s", line), NULL, 16)); line += size)
        REQUIRE(size > 4 && size <= 65520 && size < strlen(line));
    REQUIRE(text_is(line, "0000"));
}

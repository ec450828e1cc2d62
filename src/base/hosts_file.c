#include "base/hosts_file.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/map.h"

HostsEntries hosts_file_parse(const char *text) {
    HostsEntries entries = {0};
    AUTO_MAP Map seen = {0};
    Texts lines = text_split(text ? text : "", '\n');
    EACH (line, lines) {
        char *content = bytes_text(bytes_at(*line, strcspn(*line, "#\r")));
        for (char *tab; (tab = strchr(content, '\t'));)
            *tab = ' ';
        Texts words = text_split(content, ' ');
        struct in_addr address;
        for (size_t i = 1; i < words.count && inet_pton(AF_INET, words.at[0], &address) == 1; i++) {
            if (!map_has(&seen, words.at[i]))
                PUSH(&entries, (HostsEntry){words.at[i], address});
            map_put(&seen, words.at[i], NULL);
        }
    }
    return entries;
}

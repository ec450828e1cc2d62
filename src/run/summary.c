#include "run/summary.h"

#include <stdlib.h>

#include "base/map.h"
#include "run/log.h"

enum { KEPT_MAX = 1000, SHOWN_MAX = 10 };

typedef struct {
    bool blocked;
    char *subject, *program, *reason, *flags;
    uint64_t count;
} Entry;

static Map entries, notes;
static uint64_t unkept;
static bool any_blocked;

void summary_add(Trouble trouble) {
    const char *key = text_format("%s\n%s", trouble.subject, trouble.reason);
    Entry *entry = map_get(&entries, key);
    any_blocked |= trouble.blocked;
    if (!entry && entries.count == KEPT_MAX) {
        unkept++;
        return;
    }
    if (!entry) {
        map_put(&entries, key, entry = allocate(sizeof *entry));
        *entry = (Entry){trouble.blocked,
                         duplicate(trouble.subject),
                         NULL,
                         duplicate(trouble.reason),
                         trouble.flags ? duplicate(trouble.flags) : NULL,
                         0};
    }
    if (!entry->program && trouble.program)
        entry->program = duplicate(trouble.program);
    entry->count++;
}

void summary_note(const char *text) {
    summary_note_as("note", text);
}

void summary_note_as(const char *event, const char *text) {
    log_event((LogEvent){event, json_pack("{so}", "text", json_text(log_clean(text)))});
    if (notes.count < KEPT_MAX)
        map_put(&notes, text, NULL);
}

bool summary_has_blocked(void) {
    return any_blocked;
}

static void print_entry(const Entry *entry) {
    Texts details = {0};
    if (entry->program)
        PUSH(&details, entry->program);
    if (entry->count > 1)
        PUSH(&details, text_times(entry->count));
    notice("%s %s%s: %s", entry->blocked ? "blocked" : "could not reach", entry->subject,
           details.count ? text_format(" (%s)", text_join(details, ", ")) : "", entry->reason);
}

void summary_print(const Request *request) {
    Texts flags = {0};
    uint64_t unshown = unkept;
    for (size_t i = 0; i < entries.count; i++) {
        const Entry *entry = entries.at[i].value;
        if (i >= SHOWN_MAX) {
            unshown += entry->count;
            continue;
        }
        print_entry(entry);
        if (entry->flags)
            texts_add_once(&flags, entry->flags);
    }
    if (unshown)
        notice("and %llu more like these; hako log --blocked lists them",
               (unsigned long long)unshown);
    if (flags.count)
        notice_more("to allow %s: hako %s %s%s", flags.count == 1 ? "it" : "them",
                    text_join(flags, " "), text_shell_word(request->command.at[0]),
                    request->command.count > 1 ? " ..." : "");
    EACH (note, notes)
        notice("%s", note->key);
}

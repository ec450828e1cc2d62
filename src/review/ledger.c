#include "review/ledger.h"

#include <errno.h>

#include "base/map.h"

enum { LEDGER_MAX = 1 << 30, UNSURE = 1, HIDES_HOST = 2, MASKED = 4 };

/* On disk: "MODE FLAGS STAMP UNUSED COPIED PATH" and a NUL. */
typedef struct {
    uint64_t mode, flags;
    const char *stamp, *copied; /* of the host's file, and of a copy as it was made */
} Record;

static bool read_ledger(const Layer *layer, Map *out) {
    const char *file = path_join(layer->folder, "ledger");
    Bytes content, line, fields[5];
    if (!file_read(AT_FDCWD, file, LEDGER_MAX, &content))
        return errno == ENOENT && !layer->copy;
    while (take_field(&content, '\0', &line)) {
        Record *record = NEW(Record);
        for (size_t i = 0; i < COUNT(fields); i++)
            TRY(take_until(&line, ' ', &fields[i]) || fail("%s is damaged", file));
        *record = (Record){0, 0, bytes_text(fields[2]), bytes_text(fields[4])};
        TRY((text_to_number(bytes_text(fields[0]), 0177777, &record->mode) &&
             text_to_number(bytes_text(fields[1]), 7, &record->flags)) ||
            fail("%s is damaged", file));
        map_put(out, bytes_text(line), record);
    }
    return true;
}

static bool was_hidden(const Map *ledger, const char *path) {
    const Record *above = NULL;
    while (!above && (path = path_parent(path))[0])
        above = map_get(ledger, path);
    return above && above->flags & HIDES_HOST;
}

/* The scan has compared it with the host's present file. */
static void correct(const Layer *layer, const Map *ledger, int64_t started, Touched *one) {
    const Record *record = map_get(ledger, one->path);
    struct stat host = {0};
    Version now = layer_lower(layer, one->path);
    if (now.mode && stat_beneath(AT_FDCWD, now.file, &host))
        one->stamp = stamp_of(&host);
    one->unsure = false;
    if (record && (record->flags & MASKED || (!S_ISDIR(one->after.mode) &&
                                              text_is(record->copied, stamp_at(one->after.file)))))
        one->before = one->after;
    else if (layer_rebased(layer, one->path, &one->before))
        one->unsure = S_ISSOCK(one->before.mode);
    else if (record ? !record->mode : layer->copy || was_hidden(ledger, one->path))
        one->before = (Version){0};
    else if (record && S_ISDIR(record->mode))
        one->before = (Version){(mode_t)record->mode | 0500};
    else /* a run that was killed has left no record */
        one->unsure = record ? !text_is(record->stamp, one->stamp)
                             : !S_ISDIR(now.mode) && nanoseconds(host.st_ctim) >= started;
    if (!text_is(one->before.file, now.file))
        one->stamp = NULL;
}

bool ledger_scan(const Layer *layer, int64_t started, bool overrides, TouchedList *out) {
    AUTO_MAP Map ledger = {0};
    TRY(read_ledger(layer, &ledger) && layer_scan(layer, overrides, out));
    EACH (one, *out)
        correct(layer, &ledger, started, one);
    return true;
}

bool ledger_carry_over(const Layer *layer, TouchedList changes) {
    AUTO_MAP Map known = {0};
    TouchedList touched;
    EACH (change, changes)
        map_put(&known, change->path, change);
    TRY(layer_scan(layer, false, &touched));
    EACH (one, touched) {
        POOL_SCOPE;
        const Touched *change = map_get(&known, one->path);
        Version wanted = !change          ? one->after
                         : change->unsure ? (Version){S_IFSOCK}
                                          : change->before;
        /* In a copy, a file that is older than the base counts only if it was rebased. */
        if (S_ISSOCK(wanted.mode) || !versions_same(one->before, wanted) ||
            (layer->copy && !versions_same(wanted, one->after)))
            TRY(layer_rebase(layer, one->path, wanted));
    }
    return true;
}

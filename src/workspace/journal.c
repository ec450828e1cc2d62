#include "workspace/journal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>

/* The file is a row of terminated records, each led by a letter. The folder's name is its version.
 */
enum {
    TOP = 'T',
    WORKSPACE = 'W',
    STARTED = 'S',
    GUARD = 'G',
    UNGUARD = 'U',
    OWNED = 'O',
    MADE = 'M',
    NESTED = 'N',
    COMPLETE = 'C'
};
#define JOURNALS "guarding-1"

void journal_begin(Journal *journal, bool nested) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    *journal = (Journal){.fd = -1, .started = nanoseconds(now), .nested = nested};
}

static void add_record(Buffer *out, char letter, const char *text) {
    buffer_add_byte(out, (uint8_t)letter);
    buffer_add(out, bytes_at(text, strlen(text) + 1));
}

static void append(const Journal *journal, char letter, const char *text) {
    AUTO_BUFFER Buffer record = {0};
    add_record(&record, letter, text);
    ignore(journal->fd >= 0 && write_all(journal->fd, buffer_bytes(&record)));
}

static void add_rules(Buffer *out, char letter, RuleList list) {
    EACH (rule, list)
        if (!rule->built_in)
            add_record(out, letter,
                       rule->glob.body
                           ? rule->text
                           : text_format("%s/%s%s", rule->glob.negated ? "!" : "",
                                         rule->absolute.body, rule->glob.folders_only ? "/" : ""));
}

/* Until it is locked, another run may take it for a killed run's, and remove it. */
static bool create_locked(Journal *journal) {
    struct stat info;
    do {
        close_fd(&journal->fd);
        journal->fd = open(journal->file, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
        TRY(journal->fd >= 0 && flock(journal->fd, LOCK_EX) == 0 && fstat(journal->fd, &info) == 0);
    } while (!info.st_nlink);
    return true;
}

bool journal_store(Journal *journal, const Place *place, const Share *share, const Rules *rules) {
    AUTO_BUFFER Buffer content = {0};
    struct timespec now;
    /* Then only its time shows a file to be the host's, even one written within this tick. */
    if (!journal->complete && clock_gettime(CLOCK_REALTIME, &now) == 0)
        await_file_clock(journal->started = nanoseconds(now));
    add_record(&content, WORKSPACE, rules->workspace ? rules->workspace : "");
    add_record(&content, STARTED, text_format("%" PRId64, journal->started));
    add_rules(&content, GUARD, rules->guards);
    add_rules(&content, UNGUARD, rules->unguards);
    EACH (entry, journal->owned)
        add_record(&content, OWNED, entry->key);
    EACH (path, journal->made)
        add_record(&content, MADE, *path);
    if (journal->nested)
        add_record(&content, NESTED, "");
    if (journal->complete)
        add_record(&content, COMPLETE, "");
    add_record(&content, TOP, share->top); /* last: a file without it is still being written */

    const char *folder = path_join(place->state, JOURNALS);
    journal->file =
        text_format("%s/%s.%d.%" PRId64, folder, place_key(share->top), getpid(), journal->started);
    TRY(folder_make(folder));
    return (create_locked(journal) && write_all(journal->fd, buffer_bytes(&content))) ||
           fail_errno("cannot write %s", journal->file);
}

/* Empty for what is no folder. An inode's number is used again, so its time of birth goes with it.
 */
static const char *folder_identity(const Share *share, const char *path) {
    AUTO_CLOSE int fd = open_beneath(share->fd, path, O_PATH | O_DIRECTORY, 0);
    struct statx info = {0};
    return fd >= 0 && statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &info) == 0
               ? text_format("/%ju.%jd.%u", (uintmax_t)info.stx_ino,
                             (intmax_t)info.stx_btime.tv_sec, info.stx_btime.tv_nsec)
               : "";
}

static const char *key_of(const Journal *journal, const Share *share, const char *path) {
    struct stat parent;
    return stat_beneath(share->fd, path_parent(path), &parent)
               ? text_format("%ju/%s%s", (uintmax_t)parent.st_ino, path_name(path),
                             journal->nested ? folder_identity(share, path) : "")
               : "";
}

void journal_own(Journal *journal, const Share *share, const char *path) {
    const char *key = key_of(journal, share, path);
    if (!key[0] || map_has(&journal->owned, key))
        return;
    map_put(&journal->owned, key, NULL);
    append(journal, OWNED, key);
}

void journal_set_complete(Journal *journal) {
    journal->complete = true;
    append(journal, COMPLETE, "");
}

bool journal_owns(const Journal *journal, const Share *share, const char *path) {
    return map_has(&journal->owned, key_of(journal, share, path));
}

bool journal_predates(const Journal *journal, const Share *share, const char *path) {
    struct stat info;
    return stat_beneath(share->fd, path, &info) && nanoseconds(info.st_ctim) < journal->started;
}

bool journal_overlooked(const Journal *journal, const Share *share, const char *path) {
    return !journal->complete && journal_predates(journal, share, path);
}

void journal_remove(Journal *journal) {
    if (journal->fd >= 0)
        unlink(journal->file);
    close_fd(&journal->fd);
    map_free(&journal->owned);
}

Texts journal_files(const Place *place) {
    const char *folder = path_join(place->state, JOURNALS);
    Texts files = folder_names(folder);
    EACH (file, files)
        *file = path_join(folder, *file);
    return files;
}

static void read_record(char letter, const char *text, Journal *journal, Share *share,
                        Rules *rules) {
    if (letter == TOP)
        share->top = share->inside = text;
    else if (letter == WORKSPACE)
        rules->workspace = text;
    else if (letter == STARTED)
        journal->started = strtoll(text, NULL, 10);
    else if (letter == GUARD || letter == UNGUARD)
        rules_add(letter == GUARD ? &rules->guards : &rules->unguards, text, "an earlier run");
    else if (letter == OWNED)
        map_put(&journal->owned, text, NULL);
    else if (letter == MADE)
        PUSH(&journal->made, text);
    else if (letter == NESTED)
        journal->nested = true;
    else if (letter == COMPLETE)
        journal->complete = true;
}

bool journal_adopt(const Place *place, const char *file, Journal *journal, Share *share,
                   Rules *rules) {
    AUTO_CLOSE int fd = open(file, O_RDONLY | O_CLOEXEC);
    Bytes content, record;
    struct stat info;
    TRY(fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &info) == 0 && info.st_nlink &&
        file_read(AT_FDCWD, file, 256 << 20, &content));
    *journal = (Journal){file, -1};
    *share = (Share){.guarded = true};
    rules_make(NEW(Request), rules);
    while (take_until(&content, '\0', &record))
        if (record.size)
            read_record((char)record.data[0], (const char *)record.data + 1, journal, share, rules);
    if (!share->top) { /* its run ended before it had a box */
        unlink(file);
        map_free(&journal->owned);
        return false;
    }
    journal->fd = take_fd(&fd);
    share->held = held_of(place, share->top);
    share->fd = open_beneath(AT_FDCWD, share->top, O_PATH | O_DIRECTORY, 0);
    return true;
}

int64_t journal_company_since(const Journal *journal, const Place *place, const Share *share) {
    Texts files = journal_files(place);
    int64_t first = INT64_MAX;
    EACH (file, files) {
        if (text_is(*file, journal->file) ||
            !text_after(path_name(*file), text_format("%s.", place_key(share->top))))
            continue;
        int64_t started = strtoll(strrchr(*file, '.') + 1, NULL, 10);
        first = started < first ? started : first;
    }
    return first;
}

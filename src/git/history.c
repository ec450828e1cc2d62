#include "git/history.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>

#include "base/sha.h"

enum { STORED_MAX = 64 << 20, TIPS_MAX = 20000, PATIENCE_S = 120 };
#define COMMITS_MAX "--max-count=5000"
#define REMOVED "000000 0"

static bool git_for(const Place *place, const char *git_dir, const char *common, Git *out) {
    Place there = {.workspace = "/work-tree", .git_dir = git_dir, .repository = common};
    TRY(git_dir && git_find(place, out));
    *out = git_in_repository(*out, &there, false);
    out->seconds_max = PATIENCE_S; /* a box can put a FIFO where git reads */
    out->variables = TEXTS("GIT_GRAFT_FILE=/dev/null", "GIT_LITERAL_PATHSPECS=1",
                           "GIT_CONFIG_PARAMETERS='core.commitgraph=false'");
    return true;
}

bool history_git_for(const Place *place, const char *top, Git *out) {
    const char *git_dir, *common;
    return place_git_dirs(top, &git_dir, &common) && git_for(place, git_dir, common, out);
}

static bool own_git(const History *history, Git *out) {
    const char *real = link_target(AT_FDCWD, fd_path(history->git_folder));
    return git_for(history->place, real, real, out);
}

static bool read_stored(const History *history, const char *name, Texts *out) {
    Bytes content, field;
    *out = (Texts){0};
    TRY(file_read(history->store, name, STORED_MAX, &content));
    while (take_until(&content, '\0', &field))
        PUSH(out, (const char *)field.data);
    return true;
}

/* For what is the user's: less of it only holds more. */
static Texts stored(const History *history, const char *name) {
    Texts fields;
    ignore(read_stored(history, name, &fields));
    return fields;
}

/* Without these tips, a box's commits would pass for new ones of the user's. */
static bool seen_tips(const History *history, Texts *out) {
    return read_stored(history, "seen", out) || errno == ENOENT;
}

static bool store(const History *history, const char *name, Texts fields) {
    AUTO_BUFFER Buffer content = {0};
    EACH (field, fields)
        buffer_add(&content, bytes_at(*field, strlen(*field) + 1));
    return file_replace(history->store, name, buffer_bytes(&content), 0600);
}

/* For git's --stdin: all but what these tips lead to. */
static Bytes all_but(Texts tips) {
    Texts lines = {0};
    EACH (tip, tips)
        PUSH(&lines, text_format("^%s\n", *tip));
    return bytes_of(text_join(lines, ""));
}

/* The earlier tips stay, so that a branch of a box's does not come back as the user's. */
static bool note_tips(const History *history, const Git *git) {
    AUTO_MAP Map all = {0};
    Bytes printed;
    Texts earlier;
    TRY(seen_tips(history, &earlier) &&
        git_run(git, TEXTS("rev-list", "--no-walk", "--ignore-missing", "--all"), NO_INPUT,
                &printed));
    Texts tips = text_split(bytes_text(printed), '\n');
    EACH (tip, tips)
        map_put(&all, *tip, NULL);
    EACH (tip, earlier)
        if (!map_has(&all, *tip) && tips.count < TIPS_MAX)
            PUSH(&tips, *tip);
    return store(history, "seen", tips);
}

typedef struct {
    const Rules *rules;
    bool first; /* no box has written here, so every version in sight is the user's */
    Texts versions, objects;
    Texts tips; /* of the user's new commits */
} Lesson;

static void add_version(Lesson *lesson, const char *mode, const char *id, const char *path) {
    Candidate file = {lesson->rules->workspace ? lesson->rules->workspace : "/", path};
    if (text_is(mode, "040000"))
        PUSH(&lesson->objects, text_format("%s^{tree}\n", id));
    else if (rules_standing(lesson->rules, file, true).guarded ||
             rules_hiding(lesson->rules, file, NULL))
        PUSH(&lesson->versions, text_is(mode, "000000") ? text_format(REMOVED " %s", path)
                                                        : text_format("%s %s %s", mode, id, path));
}

/* A change has a colon, a mode and an id for each parent, and a last mode and id of its own. */
static void read_change(Lesson *lesson, const char *line, const char *path) {
    size_t parents = strspn(line, ":");
    Texts parts = text_split(line + parents, ' ');
    for (size_t i = 0; i <= parents && parts.count > 2 * parents + 1; i++)
        if (i == parents || text_is(parts.at[i], "040000") ||
            (lesson->first && !text_is(parts.at[i], "000000")))
            add_version(lesson, parts.at[i], parts.at[parents + 1 + i], path);
}

static bool read_log(const History *history, const Git *git, Lesson *lesson, bool *any) {
    AUTO_MAP Map parents = {0};
    Bytes log, field, path;
    Texts seen;
    TRY(seen_tips(history, &seen) &&
        git_run(git,
                TEXTS("log", "--format=%H %P", "--raw", "-z", "-t", "-c", "--root", "--no-abbrev",
                      "--no-renames", "--no-color", "--no-show-signature", COMMITS_MAX,
                      "--ignore-missing", "--branches", "--tags", "--remotes", "HEAD", "--stdin",
                      "--"),
                all_but(seen), &log));
    *any = log.size;
    while (take_field(&log, '\0', &field)) {
        const char *line = (const char *)field.data + strspn((const char *)field.data, "\n");
        Texts commits = line[0] == ':' ? (Texts){0} : text_split(line, ' ');
        if (commits.count && !map_has(&parents, commits.at[0]))
            PUSH(&lesson->tips, commits.at[0]);
        EACH (commit, commits) {
            PUSH(&lesson->objects, text_format("%s^{tree}\n", *commit));
            map_put(&parents, *commit, NULL);
        }
        if (line[0] == ':' && take_field(&log, '\0', &path))
            read_change(lesson, line, (const char *)path.data);
    }
    return true;
}

/* A long history is not read to its start. */
static void read_head(const Git *git, Lesson *lesson) {
    Bytes listing = {0}, entry, facts;
    ignore(git_run(git, TEXTS("ls-tree", "-r", "-z", "--full-tree", "HEAD"), NO_INPUT, &listing));
    while (take_until(&listing, '\0', &entry) && take_until(&entry, '\t', &facts)) {
        Texts parts = text_split(bytes_text(facts), ' ');
        if (parts.count == 3)
            add_version(lesson, parts.at[0], parts.at[2], bytes_text(entry));
    }
}

/* An earlier box can have stored other bytes under an object's name, to make its own file seem new
 * in the user's next commit. git compares name and bytes only when it is asked to peel. */
static bool are_genuine(const Git *git, Texts objects) {
    Bytes found;
    return git_run(git, TEXTS("cat-file", "--batch-check=%(objecttype)"),
                   bytes_of(text_join(objects, "")), &found) &&
           found.size == objects.count * strlen("tree\n");
}

static bool learn(const History *history, const Rules *rules) {
    POOL_SCOPE;
    Git git;
    bool any;
    Lesson lesson = {rules, faccessat(history->store, "seen", F_OK, 0) < 0 && errno == ENOENT};
    TRY(own_git(history, &git) && read_log(history, &git, &lesson, &any));
    if (any && lesson.first)
        read_head(&git, &lesson);
    if (lesson.versions.count && (lesson.first || are_genuine(&git, lesson.objects))) {
        Texts all = stored(history, "own");
        EACH (version, lesson.versions)
            PUSH(&all, *version);
        texts_sort_unique(&all);
        TRY(store(history, "own", all));
    }
    Texts earlier = stored(history, "own-tips");
    EACH (tip, earlier)
        if (lesson.tips.count < TIPS_MAX)
            PUSH(&lesson.tips, *tip);
    return !any || (store(history, "own-tips", lesson.tips) && note_tips(history, &git));
}

static void load(History *history) {
    POOL_SCOPE;
    Texts versions = stored(history, "own");
    EACH (version, versions) {
        const char *id = strchr(*version, ' '), *path = id ? strchr(id + 1, ' ') : NULL;
        map_put(&history->versions, *version, NULL);
        map_put(&history->versions, path ? path : "", NULL);
    }
}

static int open_store(const Place *place, int git_folder) {
    FileIdentity folder;
    if (git_folder < 0 || !identify_beneath(git_folder, "", &folder))
        return -1;
    const char *path = text_format("%s/histories/1/%" PRIu64 "-%" PRId64, place->state,
                                   folder.inode, folder.birth);
    return folder_make(path) ? open_beneath(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0) : -1;
}

/* The file "writing" is there from the first box's entry until the last has noted the tips. */
bool history_enter(const Place *place, const Rules *rules, const char *real, History *out) {
    AUTO_CLOSE int git_folder = open_beneath(AT_FDCWD, real, O_PATH | O_DIRECTORY, 0);
    int folder = open_store(place, git_folder);
    if (folder < 0)
        return fail_context("cannot keep track of the commits in %s", real);
    *out = (History){place, take_fd(&git_folder), folder, -1};
    flock(out->store, LOCK_EX);
    if (rules && faccessat(out->store, "writing", F_OK, 0) < 0 && errno == ENOENT &&
        faccessat(out->git_folder, "HEAD", F_OK, 0) == 0)
        ignore(learn(out, rules)); /* what is not learned is held */
    out->writing = openat(out->store, "writing", O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    bool entered = (out->writing >= 0 && flock(out->writing, LOCK_SH) == 0) ||
                   fail_errno("cannot keep track of the commits in %s", real);
    flock(out->store, LOCK_UN);
    if (entered)
        load(out);
    else
        history_abandon(out);
    return entered;
}

void history_abandon(History *history) {
    if (!history->place)
        return;
    close_fd(&history->git_folder);
    close_fd(&history->store);
    close_fd(&history->writing);
    map_free(&history->versions);
    map_free_all(&history->ids);
    history->place = NULL;
}

void history_leave(History *history) {
    POOL_SCOPE;
    Git git;
    struct stat info;
    if (!history->place)
        return;
    flock(history->store, LOCK_EX);
    const char *kept = link_target(AT_FDCWD, fd_path(history->store));
    if (fstat(history->git_folder, &info) == 0 && !info.st_nlink && kept)
        ignore(remove_beneath(AT_FDCWD, kept));
    else if (flock(history->writing, LOCK_EX | LOCK_NB) == 0 && own_git(history, &git) &&
             note_tips(history, &git))
        unlinkat(history->store, "writing", 0);
    history_abandon(history);
}

static const char *id_of(History *history, Bytes content) {
    const char *key = sha256_hex(content);
    Git git;
    Bytes printed, id;
    if (!map_has(&history->ids, key) && own_git(history, &git) &&
        git_run(&git, TEXTS("hash-object", "--no-filters", "--stdin"), content, &printed) &&
        take_until(&printed, '\n', &id))
        map_put(&history->ids, key, duplicate(bytes_text(id)));
    return map_get(&history->ids, key);
}

static const char *version_of(History *history, const char *path, mode_t mode, Bytes content) {
    const char *kind = S_ISLNK(mode) ? "120000" : mode & S_IXUSR ? "100755" : "100644";
    const char *id =
        map_has(&history->versions, text_format(" %s", path)) ? id_of(history, content) : NULL;
    return id ? text_format("%s %s %s", kind, id, path) : NULL;
}

bool history_has(History *history, const char *path, mode_t mode, Bytes content) {
    const char *version = version_of(history, path, mode, content);
    return version && map_has(&history->versions, version);
}

bool history_has_kind(const History *history, const char *path, bool folder) {
    const char *key = text_format(" %s%s", path, folder ? "/" : "");
    EACH (version, history->versions) {
        /* A removal does not say what was removed, so only a version with a mode shows a file. */
        const char *id = version->key[0] == '1' ? strchr(version->key, ' ') : NULL;
        if (folder ? text_after(version->key, key) != NULL
                   : id && text_is(strchr(id + 1, ' '), key))
            return true;
    }
    return false;
}

void history_lasting_paths(const Place *place, const Rules *rules, const char *real, Map *out) {
    History history;
    if (!history_enter(place, rules, real, &history))
        return;
    EACH (version, history.versions) {
        const char *path = version->key[0] == ' ' ? version->key : NULL;
        const char *id = path ? NULL : strchr(version->key, ' ');
        if (id)
            map_put(out, text_format("/%s", id + 1), NULL);
        else if (path && !map_has(&history.versions, text_format(REMOVED "%s", path)))
            map_put(out, path + 1, NULL);
    }
    history_leave(&history);
}

bool history_lasting_version(const Map *lasting, const char *path, Bytes content) {
    AUTO_BUFFER Buffer blob = {0};
    buffer_format(&blob, "blob %zu%c", content.size, 0);
    buffer_add(&blob, content);
    return map_has(lasting, text_format("/%s %s", text_hex(sha1(buffer_bytes(&blob))), path)) ||
           map_has(lasting, text_format("/%s %s", sha256_hex(buffer_bytes(&blob)), path));
}

void history_add(History *history, const char *path, mode_t mode, Bytes content) {
    const char *version = version_of(history, path, mode, content);
    if (!version || map_has(&history->versions, version))
        return;
    map_put(&history->versions, version, NULL);
    flock(history->store, LOCK_EX);
    Texts all = stored(history, "own");
    PUSH(&all, version);
    ignore(store(history, "own", all));
    flock(history->store, LOCK_UN);
}

bool history_has_removal(History *history, const char *top, const char *path) {
    Git git;
    Bytes touched, roots;
    TRY(history_git_for(history->place, top, &git) &&
        text_is(git_line(&git, TEXTS("ls-tree", "--full-tree", "HEAD", "--", path)), ""));
    /* A history that a box has begun lacks every file, though no commit removes one. */
    TRY(git_run(&git,
                TEXTS("rev-list", "--max-parents=0", "--ignore-missing", "HEAD", "--stdin", "--"),
                all_but(stored(history, "own-tips")), &roots) &&
        !roots.size);
    return map_has(&history->versions, text_format(REMOVED " %s", path)) ||
           (git_run(&git, TEXTS("rev-list", "-1", "--ignore-missing", "HEAD", "--", path), NO_INPUT,
                    &touched) &&
            !touched.size);
}

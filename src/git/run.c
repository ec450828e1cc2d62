#include "git/run.h"

#include "base/doubt.h"
#include "box/offline.h"
#include "git/settings.h"
#include "plan/writable.h"

enum { OUTPUT_MAX = 1 << 30, COMPLAINT_MAX = 600, ALTERNATES_DEPTH_MAX = 5 };

bool git_find(const Place *place, Git *out) {
    Request request = {.place = *place};
    Plan plan = {.request = &request};
    bool doubted = doubt_pending();
    const char *program = writable_safe_program(&plan, "git"),
               *real = program ? path_resolve(program, NULL) : NULL;
    *out = (Git){0};
    TRY(real);
    ignore(doubted || doubt_check()); /* a broken drive on PATH is only left out */
    const char *prefix = path_parent(path_parent(real));
    Mounts mounts = offline_mounts(place, program);
    PUSH(&mounts,
         (Mount){MOUNT_SHARE, "/dev/urandom", "/dev/urandom", .device = true, .why = "git"});
    *out = (Git){program, .mounts = mounts,
                 .libraries = text_among(prefix, "/ /usr") ? NULL : path_join(prefix, "lib")};
    return true;
}

bool git_make_folder(const char *dir, const char *config) {
    return remove_beneath(AT_FDCWD, dir) && folder_make(path_join(dir, "objects")) &&
           folder_make(path_join(dir, "refs")) &&
           file_write(AT_FDCWD, path_join(dir, "HEAD"), bytes_of("ref: refs/heads/none\n"), 0600) &&
           file_write(AT_FDCWD, path_join(dir, "config"), bytes_of(config), 0600);
}

static Git with_mount(Git git, Mount added) {
    Mounts mounts = {0};
    EACH (mount, git.mounts)
        PUSH(&mounts, *mount);
    PUSH(&mounts, added);
    git.mounts = mounts;
    return git;
}

Git git_sharing(Git git, const char *path, bool writable) {
    return with_mount(git, (Mount){MOUNT_SHARE, path, path, .writable = writable, .why = "git"});
}

static Git with_alternates(Git git, const char *objects, int depth) {
    const char *listed = depth < ALTERNATES_DEPTH_MAX
                             ? file_text(AT_FDCWD, path_join(objects, "info/alternates"))
                             : NULL;
    Texts lines = text_split(listed ? listed : "", '\n');
    EACH (line, lines) {
        Links links = {0};
        const char *real = path_resolve(path_join(objects, *line), &links);
        if (!real || !folder_exists(path_join(real, "pack")))
            continue;
        EACH (link, links)
            git = with_mount(git, (Mount){MOUNT_LINK, link->path, link->target, .why = "git"});
        git = with_alternates(git_sharing(git, real, false), real, depth + 1);
    }
    return git;
}

Git git_in_repository(Git git, const Place *place, bool writable) {
    git = with_mount(git, (Mount){MOUNT_TEMP, place->workspace, .why = "git", .writable = true});
    git = with_alternates(git_sharing(git, place->repository, writable),
                          path_join(place->repository, "objects"), 0);
    git.dir = place->git_dir;
    git.work_tree = place->workspace;
    return git;
}

/* Without any, git would stop at an include that begins with "~". */
static const char *home_of(const Git *git) {
    return git->home ? git->home : "/nonexistent";
}

static Texts environment_of(const Git *git) {
    Texts all = TEXTS("GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1",
                      "GIT_NO_REPLACE_OBJECTS=1", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none",
                      "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0", "LC_ALL=C",
                      "PATH=/usr/bin:/bin", text_format("HOME=%s", home_of(git)),
                      text_format("GIT_DIR=%s", git->dir ? git->dir : "/dev/null"));
    if (git->libraries)
        PUSH(&all, text_format("LD_LIBRARY_PATH=%s", git->libraries));
    if (git->work_tree)
        PUSH(&all, text_format("GIT_WORK_TREE=%s", git->work_tree));
    EACH (variable, git->variables)
        PUSH(&all, *variable);
    return all;
}

/* git passes over an included file that is absent, and stops at one that is closed. */
static Git with_includes(Git git) {
    if (!git.dir)
        return git;
    const char *common = file_text(AT_FDCWD, path_join(git.dir, "commondir"));
    Texts lines = text_split(common ? common : "", '\n');
    GitConfig config = git_user_settings(
        &(Place){.home = home_of(&git)},
        TEXTS(path_join(path_join(git.dir, lines.count ? lines.at[0] : "."), "config"),
              path_join(git.dir, "config.worktree")),
        true);
    EACH (setting, config) {
        struct stat info;
        if (git_user_is_include(setting) && stat_at(AT_FDCWD, setting->value, 0, &info) &&
            S_ISREG(info.st_mode))
            git = git_sharing(git, setting->value, false);
    }
    return git;
}

int git_stream(const Git *git, Texts words, int input, int output) {
    POOL_SCOPE;
    Texts all =
        TEXTS("git", "--no-pager", "-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null", "-c",
              "gc.auto=0", "-c", "maintenance.auto=false");
    EACH (word, words)
        PUSH(&all, *word);
    AUTO_CLOSE int errors = memory_file(NO_INPUT);
    if (errors < 0)
        return -1;
    bool outlives = git->lock > 0; /* a git that is killed leaves lock files in the project */
    Plan plan = {.mounts = git->mounts};
    plan_finish(&plan);
    Program program = {git->program,
                       all,
                       environment_of(git),
                       git->work_tree ? git->work_tree : "/",
                       (int[]){input, output, errors, git->lock},
                       3 + outlives,
                       .own_session = outlives,
                       .outlives = outlives,
                       .memory_max = git->memory_max,
                       .file_max = git->file_max};
    int status = offline_run(plan.mounts, &program, git->seconds_max);
    if (status == OFFLINE_NO_NAMESPACES)
        status = offline_run_bare(with_includes(*git).mounts, &program, git->seconds_max);
    if (status > 0) {
        char complaint[COMPLAINT_MAX] = "";
        ignore(pread(errors, complaint, sizeof complaint - 1, 0));
        error_set("git %s failed (status %d): %s", words.at[0], status,
                  text_join(text_split(complaint, '\n'), "; "));
    }
    return status;
}

int git_status(const Git *git, Texts words, Bytes input, Bytes *out) {
    AUTO_CLOSE int from = memory_file(input), to = memory_file(NO_INPUT);
    int status = from < 0 || to < 0 ? -1 : git_stream(git, words, from, to);
    if (status < 0 || !out)
        return status;
    AUTO_BUFFER Buffer output = {0};
    if (lseek(to, 0, SEEK_SET) < 0 || !read_all(to, OUTPUT_MAX, &output)) {
        error_prefix("cannot read what git %s printed", words.at[0]);
        return -1;
    }
    *out = bytes_at(buffer_text(&output), output.size);
    return status;
}

bool git_run(const Git *git, Texts words, Bytes input, Bytes *out) {
    return git_status(git, words, input, out) == 0;
}

const char *git_line(const Git *git, Texts words) {
    Bytes output, line = {0};
    TRY(git_run(git, words, NO_INPUT, &output));
    return take_field(&output, '\n', &line) ? bytes_text(line) : "";
}

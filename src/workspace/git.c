#include "workspace/git.h"

#include "base/process.h"
#include "box/writable.h"

enum { OUTPUT_MAX = 1 << 30, COMPLAINT_MAX = 600 };

bool git_find(const Place *place, const Plan *plan, Git *out) {
    Request request = {.place = *place};
    *out = (Git){writable_safe_program(plan ? plan : &(Plan){.request = &request}, "git")};
    return out->program != NULL;
}

static Texts environment_of(const Git *git) {
    Texts all =
        TEXTS("GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1",
              "GIT_NO_REPLACE_OBJECTS=1", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none",
              "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0", "LC_ALL=C", "PATH=/usr/bin:/bin",
              text_format("GIT_DIR=%s", git->dir ? git->dir : "/dev/null"));
    if (git->work_tree)
        PUSH(&all, text_format("GIT_WORK_TREE=%s", git->work_tree));
    EACH (variable, git->variables)
        PUSH(&all, *variable);
    return all;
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
    pid_t pid = process_start(&(Program){git->program, all, environment_of(git),
                                         git->work_tree ? git->work_tree : "/",
                                         (int[]){input, output, errors, git->lock}, 3 + outlives,
                                         .own_session = outlives, .outlives = outlives});
    int status = pid < 0 ? -1 : process_wait(pid);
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

/* hako ps */
#include "cli/run_views.h"

static const char *state_of(const RunRecord *run) {
    return run->live ? "live" : run->ended ? text_format("exit %d", run->status) : "killed";
}

static void print_run(const RunRecord *run, const Place *place, json_t *questions) {
    cli_print("%-9s %-12s %-9s %-5s %s  %.60s", run->id, run->name ? run->name : "-", state_of(run),
              views_age(wall_clock_ms() - run->started),
              run->workspace ? place_short(place, run->workspace) : "-",
              text_shell_words(run->command));
    for (size_t i = 0; i < json_array_size(questions); i++) {
        const json_t *question = json_array_get(questions, i);
        Texts lines = text_split(json_member_text(question, "text"), '\n');
        EACH (line, lines)
            cli_print("  %-23s %s",
                      line == lines.at ? text_format("waiting %s", json_member_text(question, "id"))
                                       : "",
                      *line);
    }
}

bool cli_ps(Texts words, int *status) {
    const char *json = NULL, *all = NULL;
    Place place;
    *status = 0;
    TRY(views_place(words, (Option[]){{"--json", NULL, &json}, {"--all", NULL, &all}, {0}}, &place,
                    NULL));
    RunRecords runs = all ? runs_list(&place) : views_live_runs(&place);
    AUTO_JSON json_t *list = json_array();
    if (!json)
        cli_print(runs.count ? "RUN       NAME         STATE     AGE   WORKSPACE  COMMAND"
                             : "No run is live; --all lists those that have ended.");
    EACH (run, runs) {
        AUTO_JSON json_t *questions = views_questions(&place, run);
        json_array_append_new(list,
                              json_pack("{ss so sb so si sI so ss so sO}", "id", run->id, "name",
                                        json_text(run->name), "live", run->live, "status",
                                        run->ended ? json_integer(run->status) : json_null(), "pid",
                                        run->pid, "started", (json_int_t)run->started, "workspace",
                                        json_text(run->workspace), "mode", run->mode, "command",
                                        json_texts(run->command), "questions", questions));
        if (!json)
            print_run(run, &place, questions);
    }
    if (json)
        json_print(json_incref(list));
    return true;
}

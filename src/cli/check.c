/* hako check */
#include "check/grants.h"
#include "check/here.h"
#include "cli/cli.h"
#include "run/run.h"

bool cli_check(Texts words, int *status) {
    const char *json = NULL, *here = NULL;
    static Request request;
    static Run run;
    Report report = {0};
    if (texts_have(words, "--here")) {
        Place place = {0};
        report.subject = "this place";
        TRY(cli_place(words, (Option[]){{"--json", NULL, &json}, {"--here", NULL, &here}, {0}},
                      NULL, NULL));
        TRY(place_find_user(&place) && check_here(&place, &report));
    } else {
        report.subject = "hako's box";
        TRY(cli_request(words, (Option[]){{"--json", NULL, &json}, {0}}, &request));
        TRY(run_plan(&request, &run));
        check_grants(&run.plan, &report);
    }
    report_print(&report, json);
    *status = report_status(&report);
    return true;
}

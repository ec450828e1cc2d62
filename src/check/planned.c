#include "check/planned.h"

#include "run/run.h"

const Plan *check_plan(const Request *request) {
    static Run run;
    return run_plan(request, &run) ? &run.plan : NULL;
}

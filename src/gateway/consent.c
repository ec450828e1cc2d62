/* The stage in which a connection to a host that no rule names waits for the user. Until then the
 * name is not looked up. */
#include "gateway/connection.h"
#include "gateway/questions.h"

bool consent_ask(Question *question, const Destination *to, const char *reason, const char *request,
                 const char *body) {
    return question_ask(question, GATEWAY_ASK,
                        TEXTS(to->host, number_field(to->port),
                              authority_text(address_text(to->dialled), to->port), reason, request,
                              body));
}

static Step consent_step(Connection *connection) {
    Question *question = connection->state;
    Verdict verdict = network_judge(gateway_policy, connection->to.host, connection->to.port);
    if (verdict.outcome == NEEDS_APPROVAL) {
        if (!consent_ask(question, &connection->to, verdict.reason, "", ""))
            return STEP_WAIT;
        verdict = (Verdict){question->status == 200 ? ALLOWED : NEEDS_APPROVAL,
                            text_format("%s, and %s", verdict.reason,
                                        question->text ? question->text : "nobody answered")};
    }
    if (verdict.outcome != ALLOWED) {
        report_blocked(&connection->to, verdict, NULL);
        return STEP_ABORT;
    }
    dial_begin(connection);
    return STEP_AGAIN;
}

static void consent_release(void *question) {
    question_drop(question);
}

void consent_begin(Connection *connection) {
    static const Stage stage = {consent_step, consent_release};
    connection_enter(connection, &stage, sizeof(Question));
}

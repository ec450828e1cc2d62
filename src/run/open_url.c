#include "run/open_url.h"

#include <string.h>
#include <strings.h>

#include "base/loop.h"
#include "base/message.h"
#include "box/init_protocol.h"
#include "run/box_sockets.h"
#include "run/publish.h"
#include "run/summary.h"
#include "run/terminal.h"

#define PROGRAMS "/run/hako/bin"
enum { URL_MAX = 8192, REQUESTS_MAX = 20, URL_ARRIVED = 1 };

static void (*url_handler)(const char *url);
static int arrivals[2]; /* from the clients' threads to the event loop */
static Watch arrived;

void open_url_set_handler(void (*handler)(const char *url)) {
    url_handler = handler;
}

void open_url_plan(Plan *plan) {
    const char *why = "requests to open a URL";
    Texts names = text_split(OPEN_URL_NAMES, ' ');
    box_sockets_plan(plan, path_name(OPEN_URL_SOCKET));
    EACH (name, names)
        PUSH(&plan->mounts,
             (Mount){MOUNT_LINK, path_join(PROGRAMS, *name), INIT_INSIDE, .why = why});
    /* The system's xdg-open follows $BROWSER too, unless that has its own name. */
    if (!plan_get(plan, "BROWSER"))
        plan_set(plan, "BROWSER", PROGRAMS "/open-url", why);
    if (texts_have(policy_texts(&plan->request->policy, ENV_SET), "PATH"))
        return;
    EACH (variable, plan->variables)
        if (text_is(variable->name, "PATH") && !text_after(variable->value, PROGRAMS ":"))
            variable->value = text_format(PROGRAMS ":%s", variable->value);
}

/* What a terminal, a shell's double quotes or a reader could take amiss is percent-encoded. */
static const char *checked_url(const char *asked) {
    AUTO_BUFFER Buffer text = {0};
    Url url;
    for (const unsigned char *c = (const unsigned char *)asked; *c; c++)
        buffer_format(&text, *c <= ' ' || *c > '~' || strchr("\"<>\\`", *c) ? "%%%02X" : "%c", *c);
    if (strlen(asked) > URL_MAX)
        error_set("a URL has at most %d bytes", URL_MAX);
    else if (strncasecmp(asked, "http://", 7) != 0 && strncasecmp(asked, "https://", 8) != 0)
        error_set("only http and https URLs leave the box");
    else if (!url_parse(buffer_text(&text), &url))
        error_prefix("bad URL");
    else if (url.user)
        error_set("a URL with a login in it could pass for another host's");
    else
        return buffer_text(&text);
    return NULL;
}

static bool take_url(const char *asked) {
    static unsigned count;
    const char *url = checked_url(asked);
    TRY(url);
    if (count == REQUESTS_MAX)
        return fail("one run can ask for %d URLs", REQUESTS_MAX);
    count++;
    publish_follow(); /* the page may lead back to a server that has only just started */
    const char *text = text_format("the box asks you to open %s", url);
    if (url_handler)
        url_handler(url);
    else if (!terminal_is_open())
        notice("%s", text);
    else if (!terminal_show(text))
        summary_note(text);
    return true;
}

static void on_arrival(void *unused) {
    (void)unused;
    AUTO_MESSAGE Message message = {0};
    if (!message_receive(arrivals[0], &message))
        return;
    AUTO_CLOSE int client = message_take_fd(&message, 0);
    const char *answer = take_url(message_text(&message, 0)) ? OPEN_URL_TAKEN : error_text();
    send(client, answer, strlen(answer), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void serve(int client) {
    char url[URL_MAX + 2] = "";
    if (recv(client, url, sizeof url - 1, MSG_WAITALL) >= 0)
        ignore(message_send_fds(arrivals[1], URL_ARRIVED, TEXTS(url), &client, 1));
}

bool open_url_start(const Box *box) {
    return channel_make(arrivals) &&
           watch_start(&arrived, arrivals[0], EPOLLIN, on_arrival, NULL) &&
           box_sockets_serve(box, path_name(OPEN_URL_SOCKET), serve);
}

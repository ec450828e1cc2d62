#include "reader/answers.h"

#include "base/message.h"
#include "base/path_text.h"
#include "format/document.h"
#include "format/dotenv.h"
#include "format/dotenv_steering.h"
#include "format/git_config.h"
#include "format/git_index.h"
#include "format/setting_lines.h"
#include "format/shown_url.h"
#include "format/ssh_agent.h"
#include "format/token_request.h"
#include "format/toml.h"

static bool add(Parts *out, Bytes part) {
    PUSH(out, part);
    return true;
}

static bool add_buffer(Parts *out, const Buffer *buffer) {
    return add(out, bytes_at(buffer_text(buffer), buffer->size));
}

static bool add_text(Parts *out, const char *text) {
    return text && add(out, bytes_of(text));
}

static bool add_tree(Parts *out, json_t *made) {
    AUTO_JSON json_t *tree = made;
    if (tree)
        parts_add_tree(out, tree);
    return tree;
}

static bool add_toml(Parts *out, const Toml *root) {
    if (root)
        parts_add_toml(out, root);
    return root;
}

static const char *optional(const char *text) {
    return text ? text_format("=%s", text) : "";
}

static bool answer_git_config(Bytes text, Parts *out) {
    GitConfig config;
    TRY(git_config_parse(text, &config));
    EACH (setting, config) {
        add_text(out, setting->section);
        add_text(out, setting->name);
        add_text(out, optional(setting->subsection));
        add_text(out, optional(setting->value));
    }
    return true;
}

static bool answer_git_index(Bytes index, Bytes shared, Parts *out) {
    AUTO_BUFFER Buffer paths = {0};
    const char *name = shared.size ? NULL : git_index_shared_name(index);
    if (!name && !git_index_paths(index, shared, &paths))
        return fail("it is no index of git's");
    return add_text(out, name ? name : "") && add_buffer(out, &paths);
}

static bool answer_moved_index(Bytes index, Bytes moves, Parts *out) {
    AUTO_BUFFER Buffer moved = {0};
    return git_index_move(index, moves, &moved) ? add_buffer(out, &moved)
                                                : fail("it is no index of git's");
}

static bool answer_dotenv(Bytes text, Parts *out) {
    Dotenv variables = dotenv_parse(text);
    EACH (variable, variables) {
        add_text(out, variable->name);
        add_text(out, variable->value);
        add_text(out, variable->spelling);
        add(out, part_flag(variable->exported));
        add(out, part_flag(variable->plain));
    }
    return true;
}

static bool answer_dotenv_steering(Bytes text, Parts *out) {
    DotenvPieces pieces = dotenv_find_steering(text);
    EACH (piece, pieces) {
        add_text(out, piece->name);
        add(out, piece->text);
        add(out, part_flag(piece->open));
    }
    return true;
}

static bool answer_terminal(Filters *filters, Bytes output, bool passthrough, bool unseen,
                            Parts *out) {
    AUTO_BUFFER Buffer shown = {0}, answers = {0};
    if (!filters->terminal)
        filters->terminal = escapes_new(passthrough);
    if (unseen)
        escapes_filter_unseen(filters->terminal, output, &shown, &answers);
    else
        escapes_filter(filters->terminal, output, &shown);
    return add_buffer(out, &shown) && add_buffer(out, &answers);
}

static bool answer_terminal_modes(const Filters *filters, Parts *out) {
    AUTO_BUFFER Buffer leave = {0}, resume = {0}, reports = {0};
    if (filters->terminal)
        escapes_handover(filters->terminal, &leave, &resume, &reports);
    return add_buffer(out, &leave) && add_buffer(out, &resume) && add_buffer(out, &reports);
}

static bool answer_terminal_end(const Filters *filters, Parts *out) {
    AUTO_BUFFER Buffer restoring = {0};
    if (!filters->terminal)
        return true;
    escapes_restore(filters->terminal, &restoring);
    EscapeCounts counts = escapes_counts(filters->terminal);
    return add_buffer(out, &restoring) && add_text(out, number_field(counts.dropped)) &&
           add_text(out, number_field(counts.copies));
}

static bool answer_editor(Filters *filters, EditorStep step, Bytes input, Parts *out) {
    AcpFilter *filter = filters->editor ? filters->editor : (filters->editor = acp_new());
    AUTO_BUFFER Buffer output = {0};
    if (step == STEP_FROM_EDITOR)
        acp_from_editor(filter, input, &output);
    else if (step == STEP_FROM_BOX)
        acp_from_box(filter, input, &output);
    else if (step == STEP_RESUME)
        acp_resume(filter, &output);
    else
        acp_take_answers(filter, &output);
    add_buffer(out, &output);
    add_text(out, number_field(acp_state(filter)));
    add(out, part_flag(acp_is_waiting(filter)));
    for (AcpRefusal refusal; acp_take_refusal(filter, &refusal);) {
        add_text(out, text_copy(refusal.subject));
        add_text(out, refusal.reason);
        add_text(out, number_field(refusal.count));
    }
    return true;
}

bool answer_question(Filters *filters, uint8_t type, Parts question, Parts *out) {
    Bytes first = part_at(question, 0), second = part_at(question, 1);
    const char *text = (const char *)first.data, *more = (const char *)second.data;
    switch (type) {
    case READ_GIT_CONFIG:
        return answer_git_config(first, out);
    case READ_GIT_EDIT:
        return add_text(out, git_config_repeat_edit(first, second, part_at(question, 2)));
    case READ_GIT_INDEX:
        return answer_git_index(first, second, out);
    case READ_SAME_INDEX:
        return add(out, part_flag(git_index_same(first, second)));
    case READ_MOVED_INDEX:
        return answer_moved_index(first, second, out);
    case READ_DOTENV:
        return answer_dotenv(first, out);
    case READ_PLAIN_EDIT:
        return add(out, part_flag(dotenv_edit_is_plain(first, second)));
    case READ_STEERING:
        return answer_dotenv_steering(first, out);
    case READ_SETTING_LINE:
        return add_text(out, setting_lines_value(text, more));
    case READ_DOCUMENT:
        return add_tree(out, document_parse(first, more));
    case READ_TOML:
        return add_toml(out, toml_parse(first, more));
    case READ_TOKEN_REQUEST:
        return add_tree(out, token_request_parse(text));
    case READ_SSH_REQUEST:
        return add(out, part_flag(ssh_agent_request_passes(first)));
    case READ_URL:
        return add_text(out, url_to_show(text));
    case READ_TERMINAL:
        return answer_terminal(filters, first, second.size, part_at(question, 2).size, out);
    case READ_TERMINAL_MODES:
        return answer_terminal_modes(filters, out);
    case READ_TERMINAL_END:
        return answer_terminal_end(filters, out);
    case READ_EDITOR:
        return answer_editor(filters, (EditorStep)text[0], second, out);
    default:
        return fail("hako-reader is of another version than hako: install hako again");
    }
}

#include "policy/trust.h"

#include <errno.h>

#include "format/toml.h"

bool trust_read_file(const Place *place, Bytes *content) {
    *content = (Bytes){0};
    const char *path = place->workspace ? path_join(place->workspace, PROJECT_POLICY) : NULL;
    if (!path || read_beneath(AT_FDCWD, path, TOML_SIZE_MAX, content) || errno == ENOENT)
        return true;
    return errno == ELOOP &&
           fail_mend("replace the link with the file itself, or use --policy FILE");
}

static const char *copies_folder(const Place *place) {
    return path_join(place_repository_state(place), "trusted");
}

Trust trust_check(const Place *place, Bytes content) {
    const char *folder = copies_folder(place);
    Texts names = folder_names(folder);
    EACH (name, names) {
        Bytes copy;
        if (file_read(AT_FDCWD, path_join(folder, *name), TOML_SIZE_MAX, &copy) &&
            bytes_equal(copy, content))
            return TRUST_GIVEN;
    }
    return names.count ? TRUST_CHANGED : TRUST_NEVER;
}

Bytes trust_copy(const Place *place) {
    const char *copy =
        file_text(AT_FDCWD, path_join(copies_folder(place), place_key(place->workspace)));
    return bytes_of(copy ? copy : "");
}

bool trust_give(const Place *place, Bytes content) {
    const char *folder = copies_folder(place);
    return folder_make(folder) &&
           file_replace(AT_FDCWD, path_join(folder, place_key(place->workspace)), content, 0600);
}

bool trust_revoke(const Place *place) {
    return remove_beneath(AT_FDCWD, copies_folder(place));
}

/* Its denies and budgets stand in a table that neither allows the host nor narrows it. */
static void divide_table(const Item *table, Policy *policy, Policy *rest) {
    Policy *tightening = NEW(Policy), unused = {0};
    trust_divide(table->record, tightening, &unused);
    if (tightening->of[HTTP_DENY].count || tightening->of[HTTP_MAX_REQUESTS].count ||
        tightening->of[HTTP_MAX_UPLOAD].count)
        PUSH(&policy->of[HTTP_RULES],
             (Item){table->text, .origin = table->origin, .record = tightening});
    if (table->number)
        PUSH(&rest->of[HTTP_RULES], *table);
}

void trust_divide(const Policy *layer, Policy *policy, Policy *rest) {
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        EACH (item, layer->of[id]) {
            if (id == HTTP_RULES) {
                divide_table(item, policy, rest);
                continue;
            }
            Effect effect = settings[id].effect;
            const Item *before = policy_item(policy, id);
            bool lower = effect == LOWERS && (!before || item->number <= before->number);
            PUSH(effect == TIGHTENS || lower ? &policy->of[id] : &rest->of[id], *item);
        }
}

#include "policy/policy_json.h"

#include "policy/values.h"

static json_t *item_json(SettingId id, const Item *item) {
    json_t *value = settings[id].type == TYPE_SWITCH ? json_boolean(item->number)
                                                     : json_text(value_text(id, item));
    json_t *object = json_pack("{so so}", "value", value, "origin", json_text(item->origin));
    if (item->record)
        json_object_set_new(object, "settings", policy_json(item->record, false));
    return object;
}

json_t *policy_json(const Policy *policy, bool with_defaults) {
    json_t *object = json_object();
    for (SettingId id = 0; id < SETTING_COUNT; id++) {
        const Item *item = policy_item(policy, id);
        const Item usual = {.text = policy_text(policy, id), .origin = "default"};
        if (!settings[id].key || !(item || (with_defaults && setting_table(id) == SETTING_COUNT)))
            continue;
        json_t *value = settings[id].list ? json_array() : item_json(id, item ? item : &usual);
        EACH (each, policy->of[id])
            if (settings[id].list)
                json_array_append_new(value, item_json(id, each));
        json_object_set_new(object, settings[id].key, value);
    }
    return object;
}

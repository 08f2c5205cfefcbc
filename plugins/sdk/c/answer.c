// Builds an answer. All its parts come from `malloc`, because the bindings free them once the host has read them.

#include <string.h>

#include "internal.h"

#define CHANGES(answer) ((answer)->wire.action.val.retry)

// Makes a list one longer, and stands for its new item.
#define PUSH(list) (*((list).ptr = retrial_resize((list).ptr, ++(list).len, sizeof *(list).ptr), LAST(list)))
#define LAST(list) (&(list).ptr[(list).len - 1])

// Address 0 can be read in Wasm, so NULL would otherwise pass as text.
static wire_text text(const char *given, const char *what) {
    if (!given) {
        retrial_panic("%s is NULL", what);
    }
    const size_t length = strlen(given);
    return (wire_text){(uint8_t *)retrial_terminated(given, length), length};
}

static error_strategy_option_string_t optional_text(const char *given) {
    return given ? (error_strategy_option_string_t){true, text(given, "")} : (error_strategy_option_string_t){0};
}

static retrial_answer *set_amount(retrial_answer *answer, error_strategy_option_u64_t *amount, uint64_t value) {
    *amount = (error_strategy_option_u64_t){true, value};
    return answer;
}

static retrial_answer *add_entry(retrial_answer *answer, retrial_strategy_types_list_entry_t *entries, const char *key,
                                 const char *value) {
    PUSH(*entries) = (retrial_strategy_types_entry_t){text(key, "an entry's key"), text(value, "an entry's value")};
    return answer;
}

static retrial_answer *new_answer(retrial_action action) {
    retrial_answer *answer = retrial_resize(NULL, 1, sizeof *answer);
    *answer = (retrial_answer){.wire.action.tag = (uint8_t)action};
    return answer;
}

retrial_answer *retrial_retry(void) {
    return new_answer(RETRIAL_RETRY);
}

retrial_answer *retrial_ignore(void) {
    return new_answer(RETRIAL_IGNORE);
}

retrial_answer *retrial_finish(void) {
    return new_answer(RETRIAL_FINISH);
}

retrial_answer *retrial_terminate(void) {
    return new_answer(RETRIAL_TERMINATE);
}

retrial_answer *retrial_error(const char *format, ...) {
    retrial_answer *answer = retrial_terminate();
    va_list arguments;
    va_start(arguments, format);
    answer->error = (error_strategy_option_string_t){true, retrial_format(format, arguments)};
    va_end(arguments);
    return answer;
}

retrial_answer *retrial_note(retrial_answer *answer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    answer->wire.note = (error_strategy_option_string_t){true, retrial_format(format, arguments)};
    va_end(arguments);
    return answer;
}

retrial_answer *retrial_after_ms(retrial_answer *answer, uint64_t ms) {
    return set_amount(answer, &CHANGES(answer).delay_ms, ms);
}

retrial_answer *retrial_memory(retrial_answer *answer, uint64_t bytes) {
    return set_amount(answer, &CHANGES(answer).resources.memory_bytes, bytes);
}

retrial_answer *retrial_millicpus(retrial_answer *answer, uint64_t millicpus) {
    return set_amount(answer, &CHANGES(answer).resources.millicpus, millicpus);
}

retrial_answer *retrial_disk(retrial_answer *answer, uint64_t bytes) {
    return set_amount(answer, &CHANGES(answer).resources.disk_bytes, bytes);
}

retrial_answer *retrial_time_ms(retrial_answer *answer, uint64_t ms) {
    return set_amount(answer, &CHANGES(answer).resources.time_ms, ms);
}

retrial_answer *retrial_resource(retrial_answer *answer, const char *name, uint64_t amount) {
    PUSH(CHANGES(answer).resources.other) =
        (retrial_strategy_types_named_resource_t){text(name, "a resource's name"), amount};
    return answer;
}

retrial_answer *retrial_set_node_selector(retrial_answer *answer, const char *key, const char *value) {
    return add_entry(answer, &CHANGES(answer).set_node_selector, key, value);
}

retrial_answer *retrial_remove_node_selector(retrial_answer *answer, const char *key) {
    PUSH(CHANGES(answer).remove_node_selector) = text(key, "the node selector's key");
    return answer;
}

retrial_answer *retrial_tolerate(retrial_answer *answer, retrial_toleration toleration) {
    PUSH(CHANGES(answer).tolerations) = (retrial_strategy_types_toleration_t){
        .key = text(toleration.key, "a toleration's key"),
        .value = optional_text(toleration.value),
        .effect = optional_text(toleration.effect),
        .seconds = {toleration.seconds.set, toleration.seconds.value},
    };
    return answer;
}

retrial_answer *retrial_env(retrial_answer *answer, const char *name, const char *value) {
    return add_entry(answer, &CHANGES(answer).env, name, value);
}

retrial_answer *retrial_avoid_node(retrial_answer *answer, const char *node) {
    PUSH(CHANGES(answer).avoid_nodes) = text(node, "the node to avoid");
    return answer;
}

retrial_answer *retrial_extension(retrial_answer *answer, const char *key, const char *value) {
    return add_entry(answer, &CHANGES(answer).extensions, key, value);
}

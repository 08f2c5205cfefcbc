// What the host says, in the SDK's types.

#include <string.h>
#include <strings.h>

#include "internal.h"

char *retrial_terminated(const void *bytes, size_t length) {
    char *text = retrial_resize(NULL, length + 1, 1);
    for (size_t i = 0; i < length; i++) {
        // Logs can hold a NUL, which would hide all that follows it.
        const char byte = ((const char *)bytes)[i];
        text[i] = byte ? byte : ' ';
    }
    text[length] = '\0';
    return text;
}

static const char *text(wire_text wire) {
    return retrial_terminated(wire.ptr, wire.len);
}

static const char *optional_text(error_strategy_option_string_t wire) {
    return wire.is_some ? text(wire.val) : NULL;
}

static retrial_number number(error_strategy_option_u64_t wire) {
    return (retrial_number){wire.is_some, wire.is_some ? wire.val : 0};
}

static retrial_entries entries(const retrial_strategy_types_entry_t *wire, size_t count) {
    retrial_entry *items = retrial_resize(NULL, count, sizeof *items);
    for (size_t i = 0; i < count; i++) {
        items[i] = (retrial_entry){text(wire[i].key), text(wire[i].value)};
    }
    return (retrial_entries){items, count};
}

static retrial_resources resources(const retrial_strategy_types_resources_t *wire) {
    retrial_named_resource *other = retrial_resize(NULL, wire->other.len, sizeof *other);
    for (size_t i = 0; i < wire->other.len; i++) {
        other[i] = (retrial_named_resource){text(wire->other.ptr[i].name), wire->other.ptr[i].amount};
    }
    return (retrial_resources){
        .memory_bytes = number(wire->memory_bytes),
        .millicpus = number(wire->millicpus),
        .disk_bytes = number(wire->disk_bytes),
        .time_ms = number(wire->time_ms),
        .other = other,
        .other_count = wire->other.len,
    };
}

retrial_failure retrial_lift_failure(const retrial_strategy_types_failure_t *wire) {
    return (retrial_failure){
        .exit_status = {wire->exit_status.is_some, wire->exit_status.is_some ? wire->exit_status.val : 0},
        .termination_reason = optional_text(wire->termination_reason),
        .aborted = wire->aborted,
        .attempt = wire->attempt,
        .failure_class = (retrial_class)wire->class_,
        .limit = optional_text(wire->limit),
        .started = wire->started,
        .container = optional_text(wire->container),
        .aborts = wire->aborts,
        .task = text(wire->task),
        .group = text(wire->group),
        .item = optional_text(wire->item),
        .node = optional_text(wire->node),
        .message = optional_text(wire->message),
        .run_time_ms = number(wire->run_time_ms),
        .resources = resources(&wire->resources),
        .node_selector = entries(wire->node_selector.ptr, wire->node_selector.len),
    };
}

const char *retrial_params(void) {
    static const char *json;
    if (!json) {
        wire_text wire;
        retrial_strategy_host_params(&wire);
        json = text(wire);
    }
    return json;
}

retrial_entries retrial_labels(void) {
    retrial_strategy_host_list_entry_t wire;
    retrial_strategy_host_labels(&wire);
    return entries(wire.ptr, wire.len);
}

retrial_past_failures retrial_history(void) {
    static retrial_past_failures history;
    if (!history.items) {
        retrial_strategy_host_list_past_failure_t wire;
        retrial_strategy_host_history(&wire);
        error_strategy_list_option_string_t causes;
        retrial_strategy_host_past_causes(&causes);
        retrial_past_failure *items = retrial_resize(NULL, wire.len, sizeof *items);
        for (size_t i = 0; i < wire.len; i++) {
            items[i] = (retrial_past_failure){
                .failure = retrial_lift_failure(&wire.ptr[i].failure),
                .action = (retrial_action)wire.ptr[i].action,
                .note = optional_text(wire.ptr[i].note),
                .cause = optional_text(causes.ptr[i]),
            };
        }
        history = (retrial_past_failures){items, wire.len};
    }
    return history;
}

const char *retrial_log_tail(void) {
    static const char *log;
    wire_text wire;
    if (!log && retrial_strategy_host_log_tail(&wire)) {
        log = text(wire);
    }
    return log;
}

retrial_number retrial_retries_left(void) {
    uint32_t left = 0;
    const bool set = retrial_strategy_host_retries_left(&left);
    return (retrial_number){set, set ? left : 0};
}

retrial_resources retrial_ceilings(void) {
    retrial_strategy_types_resources_t wire;
    retrial_strategy_host_ceilings(&wire);
    return resources(&wire);
}

const char *retrial_cause(void) {
    wire_text wire;
    return retrial_strategy_host_cause(&wire) ? text(wire) : NULL;
}

const char *retrial_cause_line(void) {
    wire_text wire;
    return retrial_strategy_host_cause_line(&wire) ? text(wire) : NULL;
}

uint64_t retrial_retry_delay_ms(void) {
    return retrial_strategy_host_retry_delay_ms();
}

bool retrial_exited_with(const retrial_failure *failure, int32_t status) {
    return failure->exit_status.set && failure->exit_status.value == status;
}

bool retrial_has_reason(const retrial_failure *failure, const char *name) {
    return failure->termination_reason && strcasecmp(failure->termination_reason, name) == 0;
}

bool retrial_is(const char *text, const char *expected) {
    return text && strcmp(text, expected) == 0;
}

const char *retrial_lookup(retrial_entries entries, const char *key) {
    for (size_t i = 0; i < entries.count; i++) {
        if (retrial_is(entries.items[i].key, key)) {
            return entries.items[i].value;
        }
    }
    return NULL;
}

// The conformance strategy: the task's name chooses what it does.

#define _POSIX_C_SOURCE 200809L

#include <inttypes.h>
#include <stdio.h>

#include "retrial.h"

static const char *const ACTIONS[] = {"retry", "ignore", "finish", "terminate"};
static const char *const CLASSES[] = {"application", "infrastructure", "configuration"};

// A log line that is written piece by piece.
static char *line;
static size_t line_length;

static FILE *begin_line(const char *start) {
    FILE *out = open_memstream(&line, &line_length);
    fputs(start, out);
    return out;
}

static void end_line(FILE *out) {
    fclose(out);
    retrial_log("%s", line);
}

static const char *or_dash(const char *text) {
    return text ? text : "-";
}

static const char *truth(bool value) {
    return value ? "true" : "false";
}

static void put_number(FILE *out, retrial_number number, const char *then) {
    if (number.set) {
        fprintf(out, "%" PRIu64 "%s", number.value, then);
    } else {
        fprintf(out, "-%s", then);
    }
}

static void put_entries(FILE *out, retrial_entries entries) {
    fputc('[', out);
    for (size_t i = 0; i < entries.count; i++) {
        fprintf(out, "%s%s=%s", i ? "," : "", entries.items[i].key, entries.items[i].value);
    }
    fputc(']', out);
}

static void put_resources(FILE *out, retrial_resources resources) {
    put_number(out, resources.memory_bytes, "/");
    put_number(out, resources.millicpus, "/");
    put_number(out, resources.disk_bytes, "/");
    put_number(out, resources.time_ms, "/[");
    for (size_t i = 0; i < resources.other_count; i++) {
        fprintf(out, "%s%s=%" PRIu64, i ? "," : "", resources.other[i].name, resources.other[i].amount);
    }
    fputc(']', out);
}

static void log_failure(const retrial_failure *f) {
    FILE *out = begin_line("failure exit=");
    if (f->exit_status.set) {
        fprintf(out, "%" PRId32, f->exit_status.value);
    } else {
        fputc('-', out);
    }
    fprintf(out, " reason=%s aborted=%s attempt=%u", or_dash(f->termination_reason), truth(f->aborted), f->attempt);
    fprintf(out, " class=%s limit=%s started=%s", CLASSES[f->failure_class], or_dash(f->limit), truth(f->started));
    fprintf(out, " container=%s aborts=%u task=%s group=%s", or_dash(f->container), f->aborts, f->task, f->group);
    fprintf(out, " item=%s node=%s message=%s run-time-ms=", or_dash(f->item), or_dash(f->node), or_dash(f->message));
    put_number(out, f->run_time_ms, " resources=");
    put_resources(out, f->resources);
    fputs(" selector=", out);
    put_entries(out, f->node_selector);
    end_line(out);
}

static void describe(const retrial_failure *failure) {
    log_failure(failure);
    retrial_log("params %s", retrial_params());

    FILE *out = begin_line("labels ");
    put_entries(out, retrial_labels());
    end_line(out);

    retrial_log("log-tail %s", or_dash(retrial_log_tail()));

    out = begin_line("retries-left ");
    put_number(out, retrial_retries_left(), "");
    end_line(out);

    out = begin_line("ceilings ");
    put_resources(out, retrial_ceilings());
    end_line(out);

    const retrial_past_failures history = retrial_history();
    for (size_t i = 0; i < history.count; i++) {
        retrial_log("past %s %s", ACTIONS[history.items[i].action], or_dash(history.items[i].note));
        log_failure(&history.items[i].failure);
    }
}

static retrial_answer *every_change(const retrial_failure *failure) {
    retrial_answer *answer = retrial_note(retrial_retry(), "all changes");
    retrial_after_ms(answer, 1500);
    retrial_memory(answer, 2 * failure->resources.memory_bytes.value);
    retrial_millicpus(answer, 2500);
    retrial_disk(answer, 10 * RETRIAL_GIB);
    retrial_time_ms(answer, 7200000);
    retrial_resource(answer, "nvidia.com/gpu", 2);
    retrial_set_node_selector(answer, "pool", "big");
    retrial_remove_node_selector(answer, "spot");
    retrial_tolerate(answer, (retrial_toleration){"gpu", "yes", "NoExecute", {true, 60}});
    retrial_tolerate(answer, (retrial_toleration){.key = "any"});
    retrial_env(answer, "MODE", "säfe ✓");
    return retrial_avoid_node(answer, failure->node);
}

retrial_answer *retrial_decide(const retrial_failure *failure) {
    const char *task = failure->task;
    if (retrial_is(task, "retry")) {
        return retrial_retry();
    }
    if (retrial_is(task, "ignore")) {
        return retrial_note(retrial_ignore(), "as asked");
    }
    if (retrial_is(task, "finish")) {
        return retrial_note(retrial_finish(), "as asked");
    }
    if (retrial_is(task, "terminate")) {
        return retrial_note(retrial_terminate(), "as asked");
    }
    if (retrial_is(task, "error")) {
        return retrial_error("no idea");
    }
    if (retrial_is(task, "panic")) {
        retrial_panic("out of ideas");
    }
    if (retrial_is(task, "extension")) {
        return retrial_extension(retrial_retry(), "colour", "blue");
    }
    if (retrial_is(task, "change")) {
        return every_change(failure);
    }
    if (retrial_is(task, "cause")) {
        retrial_log("cause %s line %s", or_dash(retrial_cause()), or_dash(retrial_cause_line()));
        const retrial_past_failures history = retrial_history();
        for (size_t i = 0; i < history.count; i++) {
            retrial_log("past %s", or_dash(history.items[i].cause));
        }
        return retrial_after_ms(retrial_retry(), retrial_retry_delay_ms() + 1);
    }
    if (retrial_is(task, "print")) {
        printf("to %s\n", "stdout");
        fprintf(stderr, "to %s\n", "stderr");
    } else {
        describe(failure);
    }
    return retrial_finish();
}

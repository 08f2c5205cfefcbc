// Waits out network errors, and leaves it to the task file whether a lack of memory is worth a retry.

#include <string.h>

#include "retrial.h"

// Linux's ECONNRESET, which some tools pass on as their exit status.
enum { CONNECTION_RESET = 104 };

static bool log_has(const char *text) {
    const char *log = retrial_log_tail();
    return log && strstr(log, text);
}

// 10 s, doubled with each attempt for as long as 64 bits can hold it.
static uint64_t delay_ms(uint32_t attempt) {
    return attempt > 50 ? UINT64_MAX : UINT64_C(10000) << (attempt - 1);
}

retrial_answer *retrial_decide(const retrial_failure *failure) {
    if (retrial_is(failure->limit, "memory") && !failure->container) {
        retrial_log("%s ran out of memory on attempt %u", failure->task, failure->attempt);
        // `retryOn: OOMKilled` overrides this.
        return retrial_terminate();
    }

    if (retrial_exited_with(failure, CONNECTION_RESET) || log_has("Connection reset")) {
        double patience = 3;
        if (!retrial_param_number("patience", &patience)) {
            return retrial_error("params.patience: expected a number");
        }
        if (failure->attempt > patience) {
            return retrial_note(retrial_ignore(), "the network stayed down");
        }
        return retrial_note(retrial_after_ms(retrial_retry(), delay_ms(failure->attempt)), "a passing network error");
    }

    if (failure->aborted && failure->node) {
        return retrial_avoid_node(retrial_retry(), failure->node);
    }
    return retrial_finish();
}

use super::*;

fn rejected(code: u16, reason: &str, message: &str) -> RequestError {
    RequestError::Rejected(Rejection { code, reason: reason.into(), message: message.into(), retry_after: None })
}

fn forbidden(pod: &str, cause: &str) -> RequestError {
    rejected(403, "Forbidden", &format!("pods \"{pod}\" is forbidden: {cause}"))
}

fn kind(sorted: Sorted) -> String {
    match sorted {
        Sorted::Exists => "exists".into(),
        Sorted::Refused(Refusal::Transient(TransientRefusal { cause, .. })) => format!("{cause:?}"),
        Sorted::Refused(Refusal::Fatal(_)) => "fatal".into(),
        Sorted::Refused(Refusal::Failed(failure)) => {
            assert_eq!((failure.class, failure.reason.as_deref()), (Class::Configuration, Some("CreateRefused")));
            "never".into()
        }
    }
}

#[track_caller]
fn check(error: RequestError, expected: &str) {
    assert_eq!(kind(Sorter::default().sort(&error, Instant::now())), expected, "{error:?}");
}

#[test]
fn a_full_quota_passes_unless_the_pod_alone_is_too_large_for_it() {
    let quota = |amounts: &str| forbidden("a", &format!("exceeded quota: q, {amounts}"));
    check(quota("requested: cpu=500m, used: cpu=1, limited: cpu=1"), "Quota");
    check(quota("requested: memory=1Gi, used: memory=1, limited: memory=1024Mi"), "Quota");
    check(quota("requested: cpu=1500m, used: cpu=0, limited: cpu=1"), "never");
    check(quota("requested: cpu=1,memory=1Gi, used: cpu=1,memory=0, limited: cpu=1,memory=1G"), "never");
}

#[test]
fn what_is_forbidden_is_sorted_by_its_words() {
    for (cause, expected) in [
        ("status unknown for quota: q, resources: cpu", "Unavailable"),
        ("not yet ready to handle request", "Unavailable"),
        ("failed quota: q: must specify cpu for: main", "never"),
        ("maximum memory usage per Container is 1Gi, but limit is 2Gi", "never"),
        ("violates PodSecurity \"restricted:latest\": runAsNonRoot != true", "never"),
        ("no PriorityClass with name high was found", "never"),
        ("unable to create new content in namespace lab because it is being terminated", "fatal"),
        ("User \"u\" cannot create resource \"pods\" in API group \"\" in the namespace \"lab\"", "fatal"),
    ] {
        check(forbidden("a", cause), expected);
    }
}

#[test]
fn a_webhook_is_not_mistaken_for_what_it_quotes() {
    let denial = "admission webhook \"w\" denied the request: exceeded quota: q, because it is being terminated";
    for code in [400, 401, 403, 404, 409] {
        check(rejected(code, "AlreadyExists", denial), "never");
    }
    check(rejected(429, "", denial), "Throttled");
    check(rejected(503, "", denial), "Unavailable");
    check(rejected(422, "Invalid", "ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no"), "never");
}

#[test]
fn other_errors_are_sorted_by_their_status() {
    check(rejected(409, "AlreadyExists", "pods \"a\" already exists"), "exists");
    check(rejected(409, "Conflict", "Operation cannot be fulfilled on resourcequotas \"q\""), "Unavailable");
    check(rejected(401, "Unauthorized", "Unauthorized"), "fatal");
    check(rejected(404, "NotFound", "namespaces \"lab\" not found"), "fatal");
    check(rejected(413, "RequestEntityTooLarge", "limit is 3145728"), "never");
    check(rejected(422, "Invalid", "Pod \"a\" is invalid"), "never");
    check(rejected(500, "InternalError", "failed calling webhook \"w\""), "Unavailable");
    check(rejected(504, "Timeout", "request did not complete"), "NoReply");
    check(RequestError::NoReply("connection closed".into()), "NoReply");
    check(RequestError::Unreachable("connection refused".into()), "Unavailable");
}

#[test]
fn a_missing_service_account_is_waited_for_briefly_and_once_for_all_pods() {
    let (mut sorter, start) = (Sorter::default(), Instant::now());
    let mut sort = |pod, account: &str, now| {
        let cause = format!("error looking up service account lab/{account}: serviceaccount \"{account}\" not found");
        kind(sorter.sort(&forbidden(pod, &cause), now))
    };
    assert_eq!(sort("a", "x", start), "Unavailable");
    assert_eq!(sort("b", "x", start + PATIENCE), "never");
    assert_eq!(sort("c", "y", start + PATIENCE), "Unavailable");
}

#[test]
fn the_wait_that_the_server_asks_for_is_passed_on() {
    let rejection = Rejection::read(429, Some("4"), b"later", jiff::Timestamp::UNIX_EPOCH);
    let expected = Refusal::Transient(TransientRefusal {
        cause: Obstacle::Throttled,
        message: "429 Too Many Requests: later".into(),
        retry_after: Some(Duration::from_secs(4)),
    });
    assert_eq!(Sorter::default().sort(&RequestError::Rejected(rejection), Instant::now()), Sorted::Refused(expected));
}

//! What the proxy tells apart, and what it can do to each.

use std::{collections::HashMap, time::Duration};

use axum::http::{Method, Uri};

/// What [`Fault::Throttled`] asks for.
pub(crate) const RETRY_AFTER: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Create,
    Delete,
    /// Of one pod.
    Read,
    List,
    Watch,
    /// Not a request, but one line of a watch's reply.
    WatchEvent,
    Log,
    Events,
    /// The checks before a run, its dry runs included; and all that a controller asks beside pods.
    Other,
    /// Of one pod.
    Patch,
}

impl Kind {
    pub(super) fn of(method: &Method, uri: &Uri) -> Self {
        let asks = |words: &str| uri.query().is_some_and(|query| query.contains(words));
        let in_namespace: Vec<_> = uri.path().split('/').skip("/api/v1/namespaces/NAME".split('/').count()).collect();
        match (method.as_str(), in_namespace.as_slice()) {
            ("POST", ["pods"]) if !asks("dryRun") => Self::Create,
            ("DELETE", ["pods", _]) => Self::Delete,
            ("PATCH", ["pods", _]) => Self::Patch,
            ("GET", ["pods", _]) => Self::Read,
            ("GET", ["pods"]) if asks("watch=true") => Self::Watch,
            ("GET", ["pods"]) => Self::List,
            ("GET", ["pods", _, "log"]) => Self::Log,
            ("GET", ["events"]) => Self::Events,
            _ => Self::Other,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    /// 429 with `Retry-After`.
    Throttled,
    /// This status, with no `Retry-After`.
    Status(u16),
    /// The connection is cut, and nothing is forwarded.
    Cut,
    /// The request is forwarded, and then the connection is cut.
    LostReply,
    /// A create is accepted, and not forwarded.
    Swallowed,
    /// The request is neither forwarded nor ever answered.
    Held,
    /// The request is forwarded, and never answered.
    HeldReply,
    /// This event and those of the next second are dropped, and the watch ends with 410.
    Expired,
}

/// A rule that breaks a third of all requests, and a watch about every 20 events.
///
/// Each kind draws from a shuffled deck of its own, so that no seed leaves a fault out.
pub(crate) fn chaos(seed: u64) -> impl FnMut(Kind) -> Option<Fault> + Send {
    let mut decks = HashMap::new();
    move |kind| {
        let (random, deck) =
            decks.entry(kind).or_insert_with(|| (fastrand::Rng::with_seed(seed ^ kind as u64), Vec::new()));
        if deck.is_empty() {
            let (faults, size) = match kind {
                Kind::WatchEvent => (&[Fault::Expired, Fault::Cut][..], 40),
                _ => (&[Fault::Throttled, Fault::Status(500), Fault::Cut, Fault::LostReply][..], 12),
            };
            deck.extend((0..size).map(|card| faults.get(card).copied()));
            random.shuffle(deck);
        }
        deck.pop().flatten()
    }
}

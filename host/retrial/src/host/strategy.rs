//! A registered strategy, whose version can be changed while it is in use.

use std::sync::{Arc, RwLock, Weak};

use futures::future::BoxFuture;
use retrial_core::{
    answer::{Fault, FaultKind, Reply},
    case::Case,
    decision::{Decision, decide},
};
use retrial_sandbox::watch::Watcher;
use tokio::sync::{Mutex, mpsc};

use super::{Error, Host, Source, permits::Permit, source::Version};

/// A tenant's strategy. Clones share it.
#[derive(Clone)]
pub struct Strategy(Arc<Registered>);

struct Registered {
    host: Host,
    permit: Permit,
    version: RwLock<Version>,
    /// Held through a load, so that a slow older version cannot replace a newer one.
    origin: Mutex<Origin>,
}

struct Origin {
    reloadable: Option<Source>,
    watcher: Option<Watcher>,
}

/// A strategy's reply to one failure, and the decision that follows from it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Ruling {
    /// What the strategy said and logged, and the digest of the version that did. Its text is the
    /// tenant's: escape it before you show it.
    pub reply: Reply,
    /// What to do, after the host's rules have been applied to the reply.
    pub decision: Decision,
}

/// The result of reloading a watched file.
#[derive(Debug)]
#[non_exhaustive]
pub enum Reload {
    /// The component of this digest now decides.
    Swapped(String),
    /// The file does not load now, so the last good version stays.
    Refused(Error),
}

impl Strategy {
    pub(super) async fn load(host: Host, permit: Permit, source: Source) -> Result<Self, Error> {
        let origin = Mutex::new(Origin { reloadable: source.if_reloadable(), watcher: None });
        let version = RwLock::new(source.load(&host, permit.tenant.clone()).await?);
        Ok(Self(Arc::new(Registered { host, permit, version, origin })))
    }

    /// The digest of the present version, as `sha256:…`; none for a plain action.
    pub fn digest(&self) -> Option<String> {
        self.version().digest().map(str::to_owned)
    }

    /// Asks the strategy in its tenant's turn, and applies the case's policy to the answer.
    /// If the strategy faults, the fault is in the reply, and the policy's `on_fault` gives the answer.
    pub async fn decide(&self, case: impl Into<Arc<Case>>) -> Ruling {
        let case = case.into();
        let reply = self.clone().reply_to(case.clone()).await;
        Ruling { decision: decide(&case, &reply.answer), reply }
    }

    /// Replaces the strategy. Decisions go on meanwhile, each by either the old or the new version.
    /// After an error the old one stays.
    pub async fn swap(&self, source: Source) -> Result<(), Error> {
        let mut origin = self.0.origin.lock().await;
        let reloadable = source.if_reloadable();
        self.load_version(source).await?;
        *origin = Origin { reloadable, watcher: None };
        Ok(())
    }

    /// Reads the strategy's file or registry again, and says whether it has changed. After an error the old version stays.
    pub async fn reload(&self) -> Result<bool, Error> {
        let origin = self.0.origin.lock().await;
        let (Some(source), before) = (origin.reloadable.clone(), self.digest()) else { return Ok(false) };
        self.load_version(source).await?;
        Ok(self.digest() != before)
    }

    /// Reloads the strategy whenever its file changes, until it is swapped or dropped, and passes each result to `report`.
    /// Returns whether it has a file to watch. The work is a task on the present Tokio runtime.
    pub async fn watch(&self, report: impl Fn(Reload) + Send + 'static) -> Result<bool, Error> {
        let mut origin = self.0.origin.lock().await;
        let Some(Source::Path(path)) = &origin.reloadable else { return Ok(false) };
        let (sender, changes) = mpsc::channel(1);
        let on_change = move || _ = sender.try_send(());
        origin.watcher = Some(Watcher::new(path, on_change.clone())?);
        // The file may have changed between the load and the start of the watch.
        on_change();
        tokio::spawn(reload_on_change(Arc::downgrade(&self.0), changes, report));
        Ok(true)
    }

    fn version(&self) -> Version {
        self.0.version.read().expect("a version is only ever replaced").clone()
    }

    async fn load_version(&self, source: Source) -> Result<(), Error> {
        let version = source.load(&self.0.host, self.0.permit.tenant.clone()).await?;
        *self.0.version.write().expect("a version is only ever replaced") = version;
        Ok(())
    }

    async fn reply_to(self, case: Arc<Case>) -> Reply {
        if let Version::Action(action) = self.version() {
            return action.into();
        }
        // The version is read when the call starts, so that calls queued before a swap use the new one.
        let strategy = self.clone();
        let ask = move || match strategy.version() {
            Version::Action(action) => action.into(),
            Version::Component(component) => component.ask(&case),
        };
        let reply = self.0.host.0.deciders.run(self.0.permit.tenant.clone(), ask).await;
        reply.unwrap_or_else(|lost| Err(Fault::new(FaultKind::Trap, lost.to_string())).into())
    }
}

async fn reload_on_change(strategy: Weak<Registered>, mut changes: mpsc::Receiver<()>, report: impl Fn(Reload)) {
    let mut last_error = None;
    while let Some(strategy) = changes.recv().await.and_then(|()| strategy.upgrade()).map(Strategy) {
        let reloaded = strategy.reload().await;
        // The watcher may fire when the file has not changed, so the same error is not reported twice in a row.
        let is_new = std::mem::replace(&mut last_error, reloaded.as_ref().err().map(Error::to_string)) != last_error;
        match reloaded {
            Ok(true) => report(Reload::Swapped(strategy.digest().unwrap_or_default())),
            Err(error) if is_new => report(Reload::Refused(error)),
            _ => {}
        }
    }
}

#[doc(hidden)]
impl retrial_engine::strategy::Strategy for Strategy {
    fn ask(&self, case: Arc<Case>) -> BoxFuture<'static, Reply> {
        Box::pin(self.clone().reply_to(case))
    }
}

impl std::fmt::Debug for Strategy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Strategy").field("tenant", &self.0.permit.tenant).field("digest", &self.digest()).finish()
    }
}

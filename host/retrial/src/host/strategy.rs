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
    changeable: Option<Source>,
    watcher: Option<Watcher>,
}

/// What was made of one failure.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Ruling {
    /// What the strategy said and logged, and the digest of the version that did. Its text is the
    /// tenant's: escape it before you show it.
    pub reply: Reply,
    /// What to do, once the host's rules have had their say.
    pub decision: Decision,
}

/// What came of a change to a watched file.
#[derive(Debug)]
#[non_exhaustive]
pub enum Reload {
    /// The component of this digest now decides.
    Swapped(String),
    /// The file is no strategy now, so the last good version stays.
    Refused(Error),
}

impl Strategy {
    pub(super) async fn load(host: Host, permit: Permit, source: Source) -> Result<Self, Error> {
        let origin = Mutex::new(Origin { changeable: source.if_changeable(), watcher: None });
        let version = RwLock::new(source.load(&host, permit.tenant.clone()).await?);
        Ok(Self(Arc::new(Registered { host, permit, version, origin })))
    }

    /// The digest of the present version, as `sha256:…`; none for a plain action.
    pub fn digest(&self) -> Option<String> {
        self.version().digest().map(str::to_owned)
    }

    /// Asks the strategy in its tenant's turn, and holds the answer to the case's policy.
    /// A strategy that misbehaves is no error: its fault is in the reply, and `on_fault` answers for it.
    pub async fn decide(&self, case: impl Into<Arc<Case>>) -> Ruling {
        let case = case.into();
        let reply = self.clone().reply_to(case.clone()).await;
        Ruling { decision: decide(&case, &reply.answer), reply }
    }

    /// Replaces the strategy. Decisions go on meanwhile, each by one whole version. After an error the old one stays.
    pub async fn swap(&self, source: Source) -> Result<(), Error> {
        let mut origin = self.0.origin.lock().await;
        let changeable = source.if_changeable();
        self.take_from(source).await?;
        *origin = Origin { changeable, watcher: None };
        Ok(())
    }

    /// Reads the strategy's file or registry again, and says whether it has changed. After an error the old version stays.
    pub async fn reload(&self) -> Result<bool, Error> {
        let origin = self.0.origin.lock().await;
        let (Some(source), before) = (origin.changeable.clone(), self.digest()) else { return Ok(false) };
        self.take_from(source).await?;
        Ok(self.digest() != before)
    }

    /// Reloads the strategy whenever its file changes, until it is swapped or dropped, and tells `report` what came of that.
    /// Returns whether it has a file to watch. The work is a task on the present Tokio runtime.
    pub async fn watch(&self, report: impl Fn(Reload) + Send + 'static) -> Result<bool, Error> {
        let mut origin = self.0.origin.lock().await;
        let Some(Source::Path(path)) = &origin.changeable else { return Ok(false) };
        let (sender, changes) = mpsc::channel(1);
        let on_change = move || _ = sender.try_send(());
        origin.watcher = Some(Watcher::new(path, on_change.clone())?);
        // The file may have changed between the load and the start of the watch.
        on_change();
        tokio::spawn(follow(Arc::downgrade(&self.0), changes, report));
        Ok(true)
    }

    fn version(&self) -> Version {
        self.0.version.read().expect("a version is only ever replaced").clone()
    }

    async fn take_from(&self, source: Source) -> Result<(), Error> {
        let version = source.load(&self.0.host, self.0.permit.tenant.clone()).await?;
        *self.0.version.write().expect("a version is only ever replaced") = version;
        Ok(())
    }

    async fn reply_to(self, case: Arc<Case>) -> Reply {
        if let Version::Action(action) = self.version() {
            return action.into();
        }
        // The version is chosen when the turn comes, so that a mended strategy also serves the backlog.
        let strategy = self.clone();
        let ask = move || match strategy.version() {
            Version::Action(action) => action.into(),
            Version::Component(component) => component.ask(&case),
        };
        let reply = self.0.host.0.deciders.run(self.0.permit.tenant.clone(), ask).await;
        reply.unwrap_or_else(|lost| Err(Fault::new(FaultKind::Trap, lost.to_string())).into())
    }
}

async fn follow(strategy: Weak<Registered>, mut changes: mpsc::Receiver<()>, report: impl Fn(Reload)) {
    let mut last_trouble = None;
    while let Some(strategy) = changes.recv().await.and_then(|()| strategy.upgrade()).map(Strategy) {
        let reloaded = strategy.reload().await;
        // A change beside a broken file is no reason to complain of it again.
        let is_news =
            std::mem::replace(&mut last_trouble, reloaded.as_ref().err().map(Error::to_string)) != last_trouble;
        match reloaded {
            Ok(true) => report(Reload::Swapped(strategy.digest().unwrap_or_default())),
            Err(error) if is_news => report(Reload::Refused(error)),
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

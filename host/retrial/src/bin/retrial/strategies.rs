//! Turns the name of a strategy, as a user writes it, into a loaded strategy.

use std::{
    collections::HashMap,
    env,
    path::{Path, PathBuf},
    sync::Arc,
};

use retrial::{Config, Host, Source, Strategy};
use retrial_core::{answer::Action, text};
use retrial_engine::strategy::objection_to_params;
use retrial_sandbox::{Compiler, Limits, SHIPPED_NAMES, Sandbox, oci};
use tokio::sync::Mutex;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Host(#[from] retrial::Error),
    #[error("cannot load the strategy `{name}`: {cause}")]
    Load { name: String, cause: String },
    #[error("the strategy `{name}` cannot use its params: {problem}")]
    Params { name: String, problem: String },
    #[error("there is no strategy `{name}`: {cure}")]
    Unknown { name: String, cure: String },
}

impl Error {
    fn load(name: &str, cause: impl ToString) -> Self {
        Self::Load { name: without_password(name), cause: cause.to_string() }
    }
}

/// Loads each strategy once, however many groups name it.
pub(crate) struct Loader {
    host: Host,
    loaded: Mutex<HashMap<String, Strategy>>,
}

impl Loader {
    pub(crate) fn new() -> Result<Self, Error> {
        Self::with(Limits::default())
    }

    pub(crate) fn with(limits: Limits) -> Result<Self, Error> {
        Self::bounded(Config::default(), limits)
    }

    pub(crate) fn bounded(mut config: Config, limits: Limits) -> Result<Self, Error> {
        config.sandbox.limits = limits;
        config.sandbox.compiler = crate::own_program()
            .map_or(Compiler::InProcess, |program| Compiler::Helper(vec![program.into(), "compile-helper".into()]));
        config.sandbox.cache = cache_folder();
        Ok(Self { host: Host::new(config)?, loaded: Mutex::default() })
    }

    pub(crate) fn host(&self) -> &Host {
        &self.host
    }

    pub(crate) fn sandbox(&self) -> &Sandbox {
        self.host.sandbox()
    }

    /// Loads an action, a shipped strategy, an `oci://` reference, or the component at a path.
    pub(crate) async fn load(&self, name: &str, relative_to: &Path) -> Result<Strategy, Error> {
        let mut loaded = self.loaded.lock().await;
        if let Some(strategy) = loaded.get(name) {
            return Ok(strategy.clone());
        }
        // Each is a tenant of its own, so that a slow one holds up no other group's decisions.
        let strategy =
            self.host.register(name, source(name, relative_to)?).await.map_err(|cause| Error::load(name, cause))?;
        Ok(loaded.entry(name.to_owned()).or_insert(strategy).clone())
    }

    /// The component that a name stands for, not compiled.
    pub(crate) async fn bytes(&self, name: &str, relative_to: &Path) -> Result<Vec<u8>, Error> {
        match source(name, relative_to)? {
            Source::Action(_) => Err(Error::load(name, "it is an action, and has no component: name a `.wasm` file")),
            source => source.read(self.sandbox()).await.map_err(|cause| Error::load(name, cause)),
        }
    }

    /// Each strategy that has been loaded, with its name.
    pub(crate) fn into_loaded(self) -> impl Iterator<Item = (String, Strategy)> {
        self.loaded.into_inner().into_iter()
    }
}

fn source(name: &str, relative_to: &Path) -> Result<Source, Error> {
    let (path, lower) = (relative_to.join(name), name.to_lowercase());
    if let Ok(action) = name.parse() {
        Ok(Source::Action(action))
    } else if retrial_sandbox::shipped(&lower).is_some() {
        Ok(Source::Shipped(lower))
    } else if name.contains("://") {
        Ok(Source::Oci(name.parse().map_err(|cause| Error::load(name, cause))?, oci::Access::default()))
    } else if name.contains(['/', '.']) || path.is_file() {
        Ok(Source::Path(path))
    } else {
        Err(unknown(name))
    }
}

/// A reference with a password in it is refused, and the refusal must not put it in a log.
fn without_password(name: &str) -> String {
    let Some((scheme, rest)) = name.split_once("://") else { return name.to_owned() };
    let before_digest = rest.split_once("@sha256:").map_or(rest, |(before, _)| before);
    before_digest.rfind('@').map_or(name.to_owned(), |end| format!("{scheme}://…{}", &rest[end..]))
}

/// Where compiled code is kept. An empty `RETRIAL_CACHE_DIR` keeps none.
fn cache_folder() -> Option<PathBuf> {
    if let Some(chosen) = env::var_os("RETRIAL_CACHE_DIR") {
        return (!chosen.is_empty()).then(|| chosen.into());
    }
    let by_convention = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(by_convention.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("retrial/compiled"))
}

/// Tries a shipped strategy's parameters, so that a misspelt key shows before any task starts.
pub(crate) async fn check_params(name: &str, strategy: &Strategy, params: &Arc<str>) -> Result<(), Error> {
    if retrial_sandbox::shipped(&name.to_lowercase()).is_none() {
        return Ok(());
    }
    let objection = objection_to_params(strategy, params).await;
    objection.map_or(Ok(()), |problem| Err(Error::Params { name: name.to_owned(), problem }))
}

fn unknown(name: &str) -> Error {
    let known = || Action::ALL.map(Action::name).into_iter().chain(SHIPPED_NAMES.iter().copied());
    let cure = match text::nearest(name, known()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("give the path of a .wasm file, or one of {}", known().collect::<Vec<_>>().join(", ")),
    };
    Error::Unknown { name: name.to_owned(), cure }
}

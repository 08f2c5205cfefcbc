//! Turns the name of a strategy, as a user writes it, into a loaded strategy.

use std::{
    env,
    fmt::Display,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, anyhow, bail};
use retrial::{Config, Host, Source, Strategy};
use retrial_core::{answer::Action, text};
use retrial_engine::strategy::objection_to_params;
use retrial_sandbox::{Compiler, Limits, SHIPPED_NAMES, Sandbox, oci};

/// A host that compiles in a helper process, and caches the code in the user's folder.
pub(crate) struct Loader {
    pub(crate) host: Host,
}

impl Loader {
    pub(crate) fn with(limits: Limits) -> Result<Self> {
        Self::bounded(Config::default(), limits)
    }

    pub(crate) fn bounded(mut config: Config, limits: Limits) -> Result<Self> {
        config.sandbox.limits = limits;
        config.sandbox.compiler = crate::own_program()
            .map_or(Compiler::InProcess, |program| Compiler::Helper(vec![program.into(), "compile-helper".into()]));
        config.sandbox.cache = cache_folder();
        Ok(Self { host: Host::new(config)? })
    }

    pub(crate) fn sandbox(&self) -> &Sandbox {
        self.host.sandbox()
    }

    /// Loads an action, a shipped strategy, an `oci://` reference, or the component at a path.
    pub(crate) async fn load(&self, name: &str, relative_to: &Path) -> Result<Strategy> {
        // Each is a tenant of its own, so that a slow one holds up no other group's decisions.
        self.host.register(name, source(name, relative_to)?).await.map_err(|cause| cannot_load(name, cause))
    }

    /// The component that a name stands for, not compiled.
    pub(crate) async fn bytes(&self, name: &str, relative_to: &Path) -> Result<Vec<u8>> {
        match source(name, relative_to)? {
            Source::Action(_) => Err(cannot_load(name, "it is an action, and has no component: name a `.wasm` file")),
            source => source.read(self.sandbox()).await.map_err(|cause| cannot_load(name, cause)),
        }
    }
}

fn source(name: &str, relative_to: &Path) -> Result<Source> {
    let (path, lower) = (relative_to.join(name), name.to_lowercase());
    if let Ok(action) = name.parse() {
        Ok(Source::Action(action))
    } else if retrial_sandbox::shipped(&lower).is_some() {
        Ok(Source::Shipped(lower))
    } else if name.contains("://") {
        Ok(Source::Oci(name.parse().map_err(|cause| cannot_load(name, cause))?, oci::Access::default()))
    } else if name.contains(['/', '.']) || path.is_file() {
        Ok(Source::Path(path))
    } else {
        let known = [&Action::ALL.map(Action::name)[..], &SHIPPED_NAMES[..]].concat();
        let cure = text::did_you_mean(name, known.iter().copied())
            .unwrap_or_else(|| format!("give the path of a .wasm file, or one of {}", known.join(", ")));
        bail!("there is no strategy `{name}`: {cure}")
    }
}

fn cannot_load(name: &str, cause: impl Display) -> anyhow::Error {
    anyhow!("cannot load the strategy `{}`: {cause}", without_password(name))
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
pub(crate) async fn check_params(name: &str, strategy: &Strategy, params: &Arc<str>) -> Result<()> {
    if retrial_sandbox::shipped(&name.to_lowercase()).is_none() {
        return Ok(());
    }
    let Some(problem) = objection_to_params(strategy, params).await else { return Ok(()) };
    bail!("the strategy `{name}` cannot use its params: {problem}")
}

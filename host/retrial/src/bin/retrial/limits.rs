//! The flag that sets what a strategy may use.

use retrial_core::{settings::parse, text};
use retrial_sandbox::Limits;

#[derive(Debug, Clone, clap::Args)]
pub(crate) struct LimitArgs {
    /// A limit of the sandbox, such as time=1s or memory=64Mi; repeat it, or use commas
    #[arg(long = "strategy-limit", value_name = "NAME=AMOUNT", value_delimiter = ',', value_parser = checked, env = "RETRIAL_STRATEGY_LIMITS", hide_env_values = true)]
    settings: Vec<String>,
}

impl LimitArgs {
    pub(crate) fn limits(&self) -> Limits {
        let mut limits = Limits::default();
        self.settings.iter().for_each(|setting| set(&mut limits, setting).expect("it was checked when it was parsed"));
        limits
    }
}

type Setter = fn(&mut Limits, &str) -> Result<(), String>;

const SETTERS: [(&str, Setter); 12] = [
    ("fuel", |limits, text| count(text).map(|count| limits.fuel = count)),
    ("time", |limits, text| parse::wait(text).map(|time| limits.time = time)),
    ("memory", |limits, text| parse::value(text).map(|size| limits.memory = size)),
    ("tableElements", |limits, text| count(text).map(|count| limits.table_elements = count)),
    ("stack", |limits, text| parse::value(text).map(|size| limits.stack = size)),
    ("handles", |limits, text| count(text).map(|count| limits.handles = count)),
    ("answerSize", |limits, text| parse::value(text).map(|size| limits.answer_size = size)),
    ("logSize", |limits, text| parse::value(text).map(|size| limits.log_size = size)),
    ("componentSize", |limits, text| parse::value(text).map(|size| limits.component_size = size)),
    ("compileTime", |limits, text| parse::wait(text).map(|time| limits.compile_time = time)),
    ("compileMemory", |limits, text| parse::value(text).map(|size| limits.compile_memory = size)),
    ("cacheSize", |limits, text| parse::value(text).map(|size| limits.cache_size = size)),
];

fn checked(setting: &str) -> Result<String, String> {
    set(&mut Limits::default(), setting).map(|()| setting.to_owned())
}

fn set(limits: &mut Limits, setting: &str) -> Result<(), String> {
    if setting.is_empty() {
        return Ok(());
    }
    let (name, amount) = setting.split_once('=').ok_or("write it like `time=1s`")?;
    let names = SETTERS.map(|(name, _)| name);
    let Some((_, setter)) = SETTERS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim())) else {
        let cure = text::did_you_mean(name, names).unwrap_or_else(|| format!("name one of {}", names.join(", ")));
        return Err(format!("there is no such limit: {cure}"));
    };
    setter(limits, amount.trim())
}

fn count<T: std::str::FromStr>(text: &str) -> Result<T, String> {
    text.replace('_', "").parse().map_err(|_| format!("`{text}` is not a whole number: write it like `50_000`"))
}

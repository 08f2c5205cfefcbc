//! Refuses values that would make the next launch impossible, or that are the host's to set.

use super::{Answer, Fault, FaultKind};
use crate::{
    names,
    setup::{Changes, Resources, Toleration},
    text::shortened,
    units::duration,
};

/// A pebibyte, or as many devices: more than any machine has, so the strategy must have miscalculated.
const ABSURD: u64 = 1 << 50;
const LONGEST_NOTE: usize = 1024;
const MOST_ENTRIES: usize = 64;

impl Answer {
    /// The answer with its note cut to a line's length, or the first value in it that cannot be used.
    pub fn checked(mut self) -> Result<Self, Fault> {
        check(&self.changes)
            .map_err(|problem| Fault::new(FaultKind::InvalidAnswer, format!("the answer {problem}")))?;
        self.note = self.note.filter(|note| !note.is_empty()).map(|note| shortened(&note, LONGEST_NOTE).into_owned());
        Ok(self)
    }
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem()) }
}

fn check(changes: &Changes) -> Result<(), String> {
    let Changes { delay: _, resources, node_selector, tolerations, env, avoid_nodes } = changes;
    let longest = [resources.other.len(), node_selector.len(), tolerations.len(), env.len(), avoid_nodes.len()];
    require(longest.iter().all(|&len| len <= MOST_ENTRIES), || format!("has a list of over {MOST_ENTRIES} entries"))?;
    check_resources(resources)?;
    for (key, value) in node_selector {
        let value = value.as_deref().unwrap_or_default();
        let valid = names::is_label_key(key) && names::is_label_value(value);
        require(valid, || format!("has the node selector `{key}={value}`, which is no Kubernetes label"))?;
    }
    for (name, value) in env {
        names::check_variable(name, value).map_err(|problem| format!("sets a variable, but {problem}"))?;
    }
    for node in avoid_nodes {
        require(names::is_subdomain(node), || format!("avoids `{node}`, which is no name of a node"))?;
    }
    tolerations.iter().try_for_each(check_toleration)
}

fn check_resources(resources: &Resources) -> Result<(), String> {
    for (name, amount, most) in [
        ("memory", resources.memory.map(|bytes| bytes.0), ABSURD),
        ("cpus", resources.cpus.map(|cpus| cpus.0), ABSURD),
        ("disk", resources.disk.map(|bytes| bytes.0), ABSURD),
        ("time", resources.time.map(duration::millis), duration::millis(duration::LONGEST)),
    ] {
        // To Kubernetes a limit of 0 is no limit, which would pass every ceiling.
        require(amount != Some(0), || format!("asks for 0 {name}"))?;
        require(amount <= Some(most), || format!("asks for more {name} than any machine has"))?;
    }
    for (name, &amount) in &resources.other {
        require(names::is_named_resource(name), || {
            format!("asks for `{name}`, which is no name like `nvidia.com/gpu`")
        })?;
        require(amount <= ABSURD, || format!("asks for more {name} than any machine has"))?;
    }
    Ok(())
}

fn check_toleration(Toleration { key, value, effect, seconds }: &Toleration) -> Result<(), String> {
    let effect = effect.as_deref();
    let valid = names::is_label_key(key) && value.as_deref().is_none_or(names::is_label_value);
    require(valid, || format!("tolerates `{key}` with a key or value that no taint can have"))?;
    let known = matches!(effect, None | Some("NoSchedule" | "PreferNoSchedule" | "NoExecute"));
    require(known, || {
        format!("tolerates `{key}` with an effect other than NoSchedule, PreferNoSchedule or NoExecute")
    })?;
    require(seconds.is_none() || effect == Some("NoExecute"), || {
        format!("tolerates `{key}` for a time, which needs NoExecute")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::Bytes;

    #[track_caller]
    fn refused(says: &str, change: impl FnOnce(&mut Changes)) {
        let mut changes = Changes::default();
        change(&mut changes);
        let fault = Answer::retry(changes).checked().unwrap_err();
        assert_eq!(fault.kind, FaultKind::InvalidAnswer);
        assert!(fault.message.contains(says), "{fault}");
    }

    #[test]
    fn values_that_cannot_be_used_are_faults() {
        let toleration = Toleration { key: "spot".into(), value: None, effect: None, seconds: None };
        refused("0 memory", |c| c.resources.memory = Some(Bytes(0)));
        refused("more disk", |c| c.resources.disk = Some(Bytes(u64::MAX)));
        refused("`memory`", |c| c.resources.other = [("memory".into(), 1)].into());
        refused("no Kubernetes label", |c| c.node_selector = [("a b".into(), None)].into());
        refused("RETRIAL_", |c| c.env = [("RETRIAL_ATTEMPT".into(), "1".into())].into());
        refused("NUL", |c| c.env = [("A".into(), "\0".into())].into());
        refused("no name of a node", |c| c.avoid_nodes = vec!["Node 1".into()]);
        refused("over 64", |c| c.avoid_nodes = vec!["n".into(); 65]);
        refused("effect", |c| c.tolerations = vec![Toleration { effect: Some("Never".into()), ..toleration.clone() }]);
        refused("NoExecute", |c| c.tolerations = vec![Toleration { seconds: Some(1), ..toleration.clone() }]);
    }
}

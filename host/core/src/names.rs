//! The names of tasks, and those that Kubernetes and the operating system accept.

/// The group and the item of a task named `group[item]`. Any other name is that of a group of one.
pub fn split_task(task: &str) -> (&str, Option<&str>) {
    let parts = task.strip_suffix(']').and_then(|task| task.split_once('['));
    parts.map_or((task, None), |(group, item)| (group, Some(item)))
}

/// Whether the text can name a namespace.
pub fn is_namespace(text: &str) -> bool {
    text.len() <= 63 && !text.contains('.') && is_subdomain(text)
}

/// Whether the text can name a node or a pod.
pub fn is_subdomain(text: &str) -> bool {
    let is_part = |part: &str| !part.is_empty() && is_word(part, "-") && !part.contains(char::is_uppercase);
    text.len() <= 253 && text.split('.').all(is_part)
}

/// Whether the text can be the key of a label or a taint.
pub fn is_label_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_subdomain) && !name.is_empty() && is_label_value(name)
}

/// Whether the text can be the value of a label or a taint.
pub fn is_label_value(text: &str) -> bool {
    text.len() <= 63 && is_word(text, "-_.")
}

/// Whether the text names a resource other than memory, cpus and disk.
pub fn is_named_resource(text: &str) -> bool {
    is_label_key(text) && (text.contains('/') || text.starts_with("hugepages-"))
}

/// Letters and digits, with `punctuation` between them.
fn is_word(text: &str, punctuation: &str) -> bool {
    let inner = |c: char| punctuation.contains(c);
    text.chars().all(|c| c.is_ascii_alphanumeric() || inner(c)) && !text.starts_with(inner) && !text.ends_with(inner)
}

/// Says why a task cannot be given this environment variable.
pub fn check_variable(name: &str, value: &str) -> Result<(), String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    if name.is_empty() || name.starts_with(|c: char| c.is_ascii_digit()) || !name.chars().all(allowed) {
        Err(format!("`{name}` cannot name a variable: use letters, digits and `_`, with no digit first"))
    } else if name.starts_with("RETRIAL_") {
        Err(format!("`{name}` begins with `RETRIAL_`, as only retrial's own variables may: rename it"))
    } else if value.contains('\0') {
        Err(format!("`{name}` holds a NUL character, which no environment can: take it out"))
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_may_hold_brackets_of_its_own() {
        let split = ["align", "align[a]", "align[a[1]]", "align[a"].map(split_task);
        assert_eq!(split, [("align", None), ("align", Some("a")), ("align", Some("a[1]")), ("align[a", None)]);
    }

    #[test]
    fn a_namespace_is_one_short_part_of_a_domain() {
        assert!(is_namespace("lab-2") && is_namespace(&"a".repeat(63)));
        assert!(!is_namespace("") && !is_namespace("a.b") && !is_namespace("Lab") && !is_namespace(&"a".repeat(64)));
    }

    #[test]
    fn labels_follow_the_rules_of_kubernetes() {
        assert!(is_label_key("karpenter.sh/capacity-type") && is_label_key("A_b"));
        assert!(!is_label_key("") && !is_label_key("a/b/c") && !is_label_key("UPPER.io/a") && !is_label_key("-a"));
        assert!(is_label_value("") && !is_label_value(&"a".repeat(64)) && !is_label_value("a."));
    }
}

//! A group while it is being read, with the places that later checks point at.

use std::sync::Arc;

use retrial_core::{answer::Action, policy::Policy, setup::Resources};
use retrial_engine::plan::Group;
use retrial_kubernetes::pod;

use super::{Error, Warnings};
use crate::document::{Node, Place};

pub(super) struct Draft {
    pub(super) group: Box<Group>,
    /// Where it is named.
    pub(super) place: Place,
    pub(super) needs: Vec<Need>,
    /// Where its strategy is named.
    pub(super) strategy: Option<Place>,
    /// Why a local run could not do what it says.
    pub(super) not_local: Option<Error>,
}

#[derive(Clone)]
pub(super) struct Need {
    pub(super) task: String,
    pub(super) partial: bool,
    pub(super) place: Place,
}

impl Draft {
    /// A group with every default.
    pub(super) fn new(place: &Place) -> Self {
        let group = Group { strategy: Action::Terminate.name().to_owned(), params: "{}".into(), ..Group::default() };
        Self { group: group.into(), place: place.clone(), needs: Vec::new(), strategy: None, not_local: None }
    }

    pub(super) fn policy(&mut self) -> &mut Policy {
        Arc::make_mut(&mut self.group.policy)
    }

    /// Keeps one copy of the large parts that are the same in both, as they are in most entries of a long file.
    pub(super) fn share_with(&mut self, other: &Self) {
        fn share<T: PartialEq + ?Sized>(own: &mut Arc<T>, other: &Arc<T>) {
            if own == other {
                own.clone_from(other);
            }
        }
        let (own, other) = (&mut *self.group, &*other.group);
        share(&mut own.policy, &other.policy);
        share(&mut own.setup, &other.setup);
        share(&mut own.env, &other.env);
        share(&mut own.labels, &other.labels);
        share(&mut own.params, &other.params);
    }

    /// Sets up the first launch: what the pod has, then what the task asks for, within the ceilings.
    /// `written` is the pod as it stands in the file.
    pub(super) fn set_up(
        &mut self,
        asked: &Resources,
        written: Option<&Node>,
        warnings: &mut Warnings,
    ) -> Result<(), Error> {
        let Group { pod, container, setup, policy, name, limits_memory, .. } = &mut *self.group;
        let setup = Arc::make_mut(setup);
        *limits_memory = asked.memory.is_some();
        if let Some(pod) = pod {
            *setup = pod::setup_of_json(pod, container.as_deref()).map_err(|error| {
                let pod::Error::Quantity { resource, amount } = &error else {
                    return self.place.error(format!("in the pod of `{name}`: {error}"));
                };
                written.and_then(|pod| value_in(pod, resource, amount)).map_or(&self.place, Node::place).error(&error)
            })?;
            *limits_memory |= pod::has_memory_limit(pod, container.as_deref());
        }
        let wanted = asked.or(&setup.resources);
        setup.resources = wanted.at_most(&policy.resource_limits);
        if setup.resources != wanted {
            let (asked, given) = (wanted.changed_from(&setup.resources), setup.resources.changed_from(&wanted));
            warnings.at(&self.place, format!("this task asks for {asked}, and `resourceLimits` holds it to {given}"));
        }
        Ok(())
    }
}

/// The value of this key and text, at any depth.
fn value_in<'a>(node: &'a Node, key: &str, text: &str) -> Option<&'a Node> {
    let mut children =
        node.as_list().into_iter().flatten().chain(node.as_map().into_iter().flatten().map(|it| &it.value));
    node.get(key)
        .filter(|value| value.as_text() == Some(text))
        .or_else(|| children.find_map(|it| value_in(it, key, text)))
}

//! A group while it is being read, with the places that later checks point at.

use retrial_core::{answer::Action, setup::Resources};
use retrial_engine::plan::Group;
use retrial_kubernetes::observe::Rules;

use super::{Error, Warnings};
use crate::document::Place;

pub(super) struct Draft {
    pub(super) group: Group,
    /// Where it is named.
    pub(super) place: Place,
    pub(super) needs: Vec<Need>,
    /// Where its strategy is named.
    pub(super) strategy: Option<Place>,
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
        let Rules { start_timeout, grace, .. } = Rules::default();
        let group = Group {
            strategy: Action::Terminate.name().to_owned(),
            params: "{}".into(),
            start_timeout,
            grace,
            ..Group::default()
        };
        Self { group, place: place.clone(), needs: Vec::new(), strategy: None }
    }

    /// Sets up the first launch: what the pod has, then what the task asks for, within the ceilings.
    pub(super) fn set_up(&mut self, asked: &Resources, warnings: &mut Warnings) -> Result<(), Error> {
        let Group { pod, container, setup, policy, name, .. } = &mut self.group;
        if let Some(pod) = pod {
            *setup = retrial_kubernetes::pod::setup_of_json(pod, container.as_deref())
                .map_err(|error| self.place.error(format!("in the pod of `{name}`: {error}")))?;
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

//! How the requests and limits for one resource move when its amount changes.

use retrial_core::setup::Bounds;

/// One resource, in the task's container and in the whole pod (`spec.resources`).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Amounts {
    pub(super) own: Bounds,
    pub(super) shared: Bounds,
}

impl Amounts {
    /// What bounds the task, or else what it has reserved.
    pub(super) fn limit_or_request(self) -> Option<u64> {
        self.own.limit.or(self.shared.limit).or(self.own.request).or(self.shared.request)
    }

    pub(super) fn request_or_limit(self) -> Option<u64> {
        reserved(self.own).or(reserved(self.shared))
    }

    /// With what the cluster gives a container that has no limit.
    pub(super) fn with_default(self, default: Option<&Bounds>) -> Self {
        let Some(default) = default.filter(|_| self.own.limit.is_none()) else { return self };
        let request = self.own.request.or(default.request);
        Self { own: Bounds { request, limit: default.limit.map(|limit| limit.max(request.unwrap_or(0))) }, ..self }
    }

    /// Moves requests and limits in proportion. No limit is made, since a task without one may be using any amount.
    pub(super) fn scaled_to(self, to: u64) -> Self {
        let Some(from) = self.limit_or_request().filter(|from| *from > 0) else {
            return self.with_own(Bounds { request: Some(to), ..self.own });
        };
        // Rounded up, to keep within a LimitRange's `maxLimitRequestRatio`.
        let scale = |amount| (u128::from(amount) * u128::from(to)).div_ceil(from.into()).try_into().unwrap_or(to);
        let scaled = |bounds: Bounds| Bounds { request: bounds.request.map(scale), limit: bounds.limit.map(scale) };
        let is_the_pods = self.own.limit.is_none() && (self.shared.limit.is_some() || self.own.request.is_none());
        if is_the_pods {
            Self { own: scaled(self.own), shared: scaled(self.shared) }
        } else {
            self.with_own(scaled(self.own))
        }
    }

    /// Makes both the request and the limit this amount.
    pub(super) fn fixed_at(self, to: u64) -> Self {
        self.with_nearest(|_| Bounds { request: Some(to), limit: Some(to) })
    }

    /// Sets the request. A cpu limit throttles, so none is made; but one below the request would be refused.
    pub(super) fn requesting(self, to: u64) -> Self {
        self.with_nearest(|bounds| Bounds { request: Some(to), limit: bounds.limit.map(|limit| limit.max(to)) })
    }

    /// Changes the container's bounds, or the pod's if it alone has any.
    fn with_nearest(self, change: impl Fn(Bounds) -> Bounds) -> Self {
        if self.own == Bounds::default() && self.shared != Bounds::default() {
            Self { shared: change(self.shared), ..self }
        } else {
            self.with_own(change(self.own))
        }
    }

    /// The whole pod's amounts must cover those of its containers, so they grow by as much as the task's.
    fn with_own(self, own: Bounds) -> Self {
        let rise = |side: fn(Bounds) -> Option<u64>| side(own).unwrap_or(0).saturating_sub(side(self.own).unwrap_or(0));
        let (request, limit) = (rise(reserved), rise(|bounds| bounds.limit.or(bounds.request)));
        let shared = Bounds {
            request: self.shared.request.map(|amount| amount.saturating_add(request)),
            limit: self.shared.limit.map(|amount| amount.saturating_add(limit.max(request))),
        };
        Self { own, shared }
    }
}

/// Kubernetes takes the limit for a request that is left out.
fn reserved(bounds: Bounds) -> Option<u64> {
    bounds.request.or(bounds.limit)
}

//! Bounds the number of registered strategies, in all and for each tenant.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use super::{Error, queue::Tenant};

pub(super) struct Permits {
    taken: Arc<Mutex<Taken>>,
    most: usize,
    most_per_tenant: usize,
}

#[derive(Default)]
struct Taken {
    all: usize,
    by_tenant: HashMap<Tenant, usize>,
}

/// The right to keep one strategy registered. Dropping it gives that back.
pub(super) struct Permit {
    pub(super) tenant: Tenant,
    taken: Arc<Mutex<Taken>>,
}

impl Permits {
    pub(super) fn new(most: usize, most_per_tenant: usize) -> Self {
        Self { taken: Arc::default(), most, most_per_tenant }
    }

    pub(super) fn take(&self, tenant: &str) -> Result<Permit, Error> {
        let mut taken = self.taken.lock().expect("counting does not panic");
        if taken.by_tenant.get(tenant).copied().unwrap_or(0) >= self.most_per_tenant {
            return Err(Error::TenantIsFull(self.most_per_tenant));
        }
        if taken.all >= self.most {
            return Err(Error::HostIsFull(self.most));
        }
        let tenant = Tenant::from(tenant);
        taken.all += 1;
        *taken.by_tenant.entry(tenant.clone()).or_default() += 1;
        Ok(Permit { tenant, taken: self.taken.clone() })
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut taken = self.taken.lock().expect("counting does not panic");
        taken.all -= 1;
        if let Some(count @ 2..) = taken.by_tenant.remove(&self.tenant) {
            taken.by_tenant.insert(self.tenant.clone(), count - 1);
        }
    }
}

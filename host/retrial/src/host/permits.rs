//! Bounds the number of registered strategies, in all and for each tenant.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use super::{Error, queue::Tenant};

/// How many permits each tenant holds.
type Taken = Arc<Mutex<HashMap<Tenant, usize>>>;

pub(super) struct Permits {
    taken: Taken,
    most: usize,
    most_per_tenant: usize,
}

/// Counts as one registered strategy until it is dropped.
pub(super) struct Permit {
    pub(super) tenant: Tenant,
    taken: Taken,
}

impl Permits {
    pub(super) fn new(most: usize, most_per_tenant: usize) -> Self {
        Self { taken: Arc::default(), most, most_per_tenant }
    }

    pub(super) fn take(&self, tenant: &str) -> Result<Permit, Error> {
        let mut taken = self.taken.lock().expect("counting does not panic");
        if taken.get(tenant).copied().unwrap_or(0) >= self.most_per_tenant {
            return Err(Error::TenantIsFull(self.most_per_tenant));
        }
        if taken.values().sum::<usize>() >= self.most {
            return Err(Error::HostIsFull(self.most));
        }
        let tenant = Tenant::from(tenant);
        *taken.entry(tenant.clone()).or_default() += 1;
        Ok(Permit { tenant, taken: self.taken.clone() })
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut taken = self.taken.lock().expect("counting does not panic");
        if let Some(count @ 2..) = taken.remove(&self.tenant) {
            taken.insert(self.tenant.clone(), count - 1);
        }
    }
}

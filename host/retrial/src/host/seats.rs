//! Bounds the number of registered strategies, in all and for each tenant.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use super::{Error, queue::Tenant};

pub(super) struct Seats {
    taken: Arc<Mutex<Taken>>,
    most: usize,
    most_per_tenant: usize,
}

#[derive(Default)]
struct Taken {
    all: usize,
    by_tenant: HashMap<Tenant, usize>,
}

/// One strategy's place, which is given back when dropped.
pub(super) struct Seat {
    pub(super) tenant: Tenant,
    taken: Arc<Mutex<Taken>>,
}

impl Seats {
    pub(super) fn new(most: usize, most_per_tenant: usize) -> Self {
        Self { taken: Arc::default(), most, most_per_tenant }
    }

    pub(super) fn take(&self, tenant: &str) -> Result<Seat, Error> {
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
        Ok(Seat { tenant, taken: self.taken.clone() })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut taken = self.taken.lock().expect("counting does not panic");
        taken.all -= 1;
        if let Some(count @ 2..) = taken.by_tenant.remove(&self.tenant) {
            taken.by_tenant.insert(self.tenant.clone(), count - 1);
        }
    }
}

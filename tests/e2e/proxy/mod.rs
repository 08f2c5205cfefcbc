//! A proxy between retrial and the test cluster's API server. It records every request, and breaks those
//! that a test's rule picks. These faults are simulated, since a healthy cluster cannot be made to show them.

mod relay;
mod rule;
mod witness;

use std::{
    net::TcpListener,
    sync::{Arc, Mutex},
    time::Instant,
};

use axum::Router;
use kube::{Client, Config, config::Kubeconfig};
use serde_json::json;
use tokio::runtime::{Builder, Runtime};

pub(crate) use self::{
    rule::{Fault, Kind, RETRY_AFTER, chaos},
    witness::Witness,
};
use crate::harness::{Invocation, Namespace};

/// A request that reached the proxy, or an event of a watch.
#[derive(Debug, Clone)]
pub(crate) struct Exchange {
    pub(crate) kind: Kind,
    pub(crate) at: Instant,
    /// The pod that a create asks for.
    pub(crate) pod: Option<String>,
    pub(crate) fault: Option<Fault>,
    /// The API server's own answer, once it has given one.
    pub(crate) status: Option<u16>,
}

type Rule = Box<dyn FnMut(Kind) -> Option<Fault> + Send>;

struct Shared {
    upstream: Client,
    rule: Mutex<Rule>,
    exchanges: Mutex<Vec<Exchange>>,
}

/// It listens on loopback, in plain HTTP, until it is dropped.
pub(crate) struct Proxy<'a> {
    namespace: &'a Namespace,
    shared: Arc<Shared>,
    _runtime: Runtime,
}

impl<'a> Proxy<'a> {
    /// A proxy that breaks nothing yet.
    pub(crate) fn new(namespace: &'a Namespace) -> Self {
        Self::signed_in(namespace, "kubeconfig")
    }

    /// The same, with only the rights of this kubeconfig. Its clients use the kubeconfig `proxied`.
    pub(crate) fn signed_in(namespace: &'a Namespace, kubeconfig: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let server = format!("http://{}", listener.local_addr().unwrap());
        namespace.kubeconfig_with("proxied", |config| {
            config["clusters"][0]["cluster"] = json!({"server": server});
            config["users"][0]["user"] = json!({});
        });

        let (runtime, upstream) = connect(namespace, kubeconfig);
        let shared = Arc::new(Shared { upstream, rule: Mutex::new(Box::new(|_| None)), exchanges: Mutex::default() });
        let router = Router::new().fallback(relay::handle).with_state(shared.clone());
        runtime.spawn(async { axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).await });
        Self { namespace, shared, _runtime: runtime }
    }

    /// [`Scratch::run`](crate::harness::Scratch::run), through the proxy.
    pub(crate) fn run(&self, tasks: &str) -> Invocation {
        self.namespace.run(tasks).env("KUBECONFIG", self.namespace.path("proxied"))
    }

    /// From now on, `rule` says what befalls each exchange.
    pub(crate) fn inject(&self, rule: impl FnMut(Kind) -> Option<Fault> + Send + 'static) {
        *self.shared.rule.lock().unwrap() = Box::new(rule);
    }

    /// From now on, nothing is broken.
    pub(crate) fn mend(&self) {
        self.inject(|_| None);
    }

    /// The exchanges of one kind so far, in the order of their arrival.
    pub(crate) fn seen(&self, kind: Kind) -> Vec<Exchange> {
        self.shared.exchanges.lock().unwrap().iter().filter(|exchange| exchange.kind == kind).cloned().collect()
    }

    /// How many exchanges of this kind have met this fault.
    pub(crate) fn fired(&self, kind: Kind, fault: Fault) -> usize {
        self.seen(kind).iter().filter(|exchange| exchange.fault == Some(fault)).count()
    }
}

/// A client of the namespace's cluster that repeats no request, and the runtime that it lives on.
pub(crate) fn connect(namespace: &Namespace, kubeconfig: &str) -> (Runtime, Client) {
    let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let client = runtime.block_on(async {
        let kubeconfig = Kubeconfig::read_from(namespace.path(kubeconfig)).unwrap();
        let mut config = Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await.unwrap();
        config.default_retry = false;
        Client::try_from(config).unwrap()
    });
    (runtime, client)
}

//! The least that Wasmtime needs for a fresh instance: a pool and fuel, with no other limit, check or log.

use wasmtime::{
    AsContextMut, Config, Enabled, Engine, PoolingAllocationConfig, Store, StoreContextMut,
    component::{Component, HasSelf, Linker, Resource, ResourceType, Type, Val, types::ComponentItem},
};

use self::retrial::strategy::{host, types};

wasmtime::component::bindgen!({ path: "../../wit", world: "error-strategy" });

pub(super) struct Bare(ErrorStrategyPre<Nothing>);

/// The host's state, and every WASI resource.
struct Nothing;

impl Bare {
    pub(super) fn new(component: &[u8]) -> anyhow::Result<Self> {
        Self::link(component).map_err(|error| anyhow::anyhow!("{error:#}"))
    }

    fn link(component: &[u8]) -> wasmtime::Result<Self> {
        let mut pool = PoolingAllocationConfig::new();
        pool.total_memories(16).total_tables(32).max_tables_per_module(8);
        pool.linear_memory_keep_resident(2 << 20).table_keep_resident(64 << 10).pagemap_scan(Enabled::Auto);
        let engine = Engine::new(Config::new().consume_fuel(true).allocation_strategy(pool))?;
        let (component, mut linker) = (Component::new(&engine, component)?, Linker::new(&engine));
        host::add_to_linker::<_, HasSelf<_>>(&mut linker, |nothing| nothing)?;
        add_blank_wasi(&mut linker, &component)?;
        ErrorStrategyPre::new(linker.instantiate_pre(&component)?).map(Self)
    }

    pub(super) fn retries(&self, exit_status: u8) -> bool {
        let mut store = Store::new(self.0.engine(), Nothing);
        store.set_fuel(u64::MAX).unwrap();
        let instance = self.0.instantiate(&mut store).unwrap();
        let answer = instance.retrial_strategy_strategy().call_decide(&mut store, &failure(exit_status));
        matches!(answer.unwrap().unwrap().action, types::Action::Retry(_))
    }
}

fn failure(exit_status: u8) -> types::Failure {
    types::Failure {
        exit_status: Some(exit_status.into()),
        termination_reason: None,
        aborted: false,
        attempt: 1,
        class: types::FailureClass::Application,
        limit: None,
        started: true,
        container: None,
        aborts: 0,
        task: "align".into(),
        group: "align".into(),
        item: None,
        node: None,
        message: None,
        run_time_ms: None,
        resources: no_resources(),
        node_selector: Vec::new(),
    }
}

fn no_resources() -> types::Resources {
    types::Resources { memory_bytes: None, millicpus: None, disk_bytes: None, time_ms: None, other: Vec::new() }
}

impl host::Host for Nothing {
    fn params(&mut self) -> String {
        "{}".into()
    }

    fn labels(&mut self) -> Vec<types::Entry> {
        Vec::new()
    }

    fn history(&mut self) -> Vec<types::PastFailure> {
        Vec::new()
    }

    fn log_tail(&mut self) -> Option<String> {
        None
    }

    fn retries_left(&mut self) -> Option<u32> {
        None
    }

    fn ceilings(&mut self) -> types::Resources {
        no_resources()
    }

    fn log(&mut self, _: String) {}

    fn cause(&mut self) -> Option<String> {
        None
    }

    fn cause_line(&mut self) -> Option<String> {
        None
    }

    fn past_causes(&mut self) -> Vec<Option<String>> {
        Vec::new()
    }

    fn retry_delay_ms(&mut self) -> u64 {
        0
    }
}

/// Answers what a language's runtime asks at its start, and does no work for it.
fn add_blank_wasi(linker: &mut Linker<Nothing>, component: &Component) -> wasmtime::Result<()> {
    let (engine, shape) = (component.engine(), component.component_type());
    for (import, item) in shape.imports(engine).filter(|(import, _)| import.starts_with("wasi:")) {
        let (ComponentItem::ComponentInstance(wanted), mut instance) = (item.ty, linker.instance(import)?) else {
            continue;
        };
        for (name, item) in wanted.exports(engine) {
            match item.ty {
                ComponentItem::Resource(_) => {
                    instance.resource(name, ResourceType::host::<Nothing>(), |_, _| Ok(()))?
                }
                _ if name.ends_with("random-bytes") => {
                    instance.func_wrap(name, |_, (count,): (u64,)| Ok((vec![7_u8; count as usize],)))?;
                }
                ComponentItem::ComponentFunc(_) => instance.func_new(name, |mut store, function, _, results| {
                    for (result, ty) in results.iter_mut().zip(function.results()) {
                        *result = blank(&mut store, &ty)?;
                    }
                    Ok(())
                })?,
                _ => {}
            }
        }
    }
    Ok(())
}

fn blank(store: &mut StoreContextMut<'_, Nothing>, ty: &Type) -> wasmtime::Result<Val> {
    Ok(match ty {
        // Go refuses a clock that reads zero.
        Type::U64 => Val::U64(1),
        Type::U32 => Val::U32(1),
        Type::List(_) => Val::List(Vec::new()),
        Type::Option(_) => Val::Option(None),
        Type::Own(_) => Val::Resource(Resource::<Nothing>::new_own(0).try_into_resource_any(store.as_context_mut())?),
        Type::Record(record) => {
            let fields = record.fields().map(|field| Ok((field.name.to_owned(), blank(store, &field.ty)?)));
            Val::Record(fields.collect::<wasmtime::Result<_>>()?)
        }
        _ => wasmtime::bail!("the bare host has no answer of the type {ty:?}"),
    })
}

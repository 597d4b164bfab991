//! What a script has built so far: its modules, instances and registered names, both real and skipped.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::rc::Rc;

use skerry::{Engine, Instance, Linker, Module, ModuleError, Store, Val};
use wast::parser::{self, ParseBuffer};
use wast::token::Id;
use wast::{QuoteWat, WastInvoke};

use super::footprint::{Footprint, Ledger};
use super::{spectest, values};

pub type Outcome<T> = Result<T, Stop>;

/// Why a directive did not run to its end. An assertion may be expecting just that.
pub enum Stop {
    Skipped,
    Unparsable(wast::Error),
    Engine(skerry::Error),
    Failed(String),
}

impl From<skerry::Error> for Stop {
    fn from(error: skerry::Error) -> Self {
        Self::Engine(error)
    }
}

impl Display for Stop {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Skipped => formatter.write_str("a proposal is not supported"),
            Self::Unparsable(error) => formatter.write_str(&error.message()),
            Self::Engine(error) => error.fmt(formatter),
            Self::Failed(message) => formatter.write_str(message),
        }
    }
}

pub struct ScriptModule {
    binary: Vec<u8>,
    /// Absent if it needs a proposal that the engine lacks.
    compiled: Option<Module>,
}

impl ScriptModule {
    pub fn supported(&self) -> Outcome<&Module> {
        self.compiled.as_ref().ok_or(Stop::Skipped)
    }
}

pub struct ScriptInstance {
    footprint: Footprint,
    /// Absent if its instantiation was skipped.
    instance: Option<Instance>,
}

impl ScriptInstance {
    pub fn live(&self) -> Outcome<Instance> {
        self.instance.ok_or(Stop::Skipped)
    }
}

/// The modules or instances that a script can refer to: by name, or with `None` for the latest.
struct Bindings<T>(HashMap<Option<String>, Rc<T>>);

impl<T> Bindings<T> {
    /// A failure unbinds the name, so that later directives cannot pass against an older item.
    fn bind(&mut self, name: Option<Id>, item: Outcome<T>) -> Outcome<Rc<T>> {
        let item = item.map(Rc::new);
        for key in [None, name.map(|name| name.name().to_owned())] {
            match &item {
                Ok(item) => self.0.insert(key, item.clone()),
                Err(_) => self.0.remove(&key),
            };
        }
        item
    }

    fn get(&self, name: Option<Id>) -> Outcome<Rc<T>> {
        let key = name.map(|name| name.name().to_owned());
        self.0.get(&key).cloned().ok_or_else(|| {
            Stop::Failed(key.map_or("there is no current module".to_owned(), |name| format!("there is no ${name}")))
        })
    }
}

pub struct World {
    store: Store<()>,
    modules: Bindings<ScriptModule>,
    instances: Bindings<ScriptInstance>,
    registered: HashMap<String, Rc<ScriptInstance>>,
    ledger: Ledger,
}

impl World {
    pub fn new(engine: &Engine) -> anyhow::Result<Self> {
        let mut world = Self {
            store: Store::new(engine, ()),
            modules: Bindings(HashMap::new()),
            instances: Bindings(HashMap::new()),
            registered: HashMap::new(),
            ledger: Ledger::default(),
        };
        let buffer = ParseBuffer::new(spectest::STATE)?;
        let spectest = world
            .compile(&mut QuoteWat::Wat(parser::parse(&buffer)?))
            .and_then(|module| world.instantiate(&module))
            .map_err(|stop| anyhow::anyhow!("cannot set up `{}`: {stop}", spectest::NAME))?;
        world.registered.insert(spectest::NAME.to_owned(), Rc::new(spectest));
        Ok(world)
    }

    pub fn store(&self) -> &Store<()> {
        &self.store
    }

    pub fn compile(&self, source: &mut QuoteWat) -> Outcome<ScriptModule> {
        let binary = source.encode().map_err(Stop::Unparsable)?;
        let compiled = match Module::from_binary(self.store.engine(), &binary) {
            Ok(module) => Some(module),
            Err(error) if matches!(error.downcast_ref(), Some(ModuleError::Unsupported(_))) => None,
            Err(error) => return Err(error.into()),
        };
        Ok(ScriptModule { binary, compiled })
    }

    pub fn module(&self, name: Option<Id>) -> Outcome<Rc<ScriptModule>> {
        self.modules.get(name)
    }

    pub fn bind_module(&mut self, name: Option<Id>, module: Outcome<ScriptModule>) -> Outcome<()> {
        self.modules.bind(name, module)?.supported().map(drop)
    }

    pub fn bind_instance(&mut self, name: Option<Id>, instance: Outcome<ScriptInstance>) -> Outcome<()> {
        self.instances.bind(name, instance)?.live().map(drop)
    }

    pub fn register(&mut self, as_name: &str, instance: Option<Id>) -> Outcome<()> {
        let instance = self.instances.get(instance)?;
        self.registered.insert(as_name.to_owned(), instance.clone());
        instance.live().map(drop)
    }

    /// Instantiates a module or, if that must be skipped, notes what it would have changed.
    pub fn instantiate(&mut self, module: &ScriptModule) -> Outcome<ScriptInstance> {
        let footprint = self.footprint(module)?;
        let instance = match self.link(module, &footprint) {
            Ok(instance) => Some(instance),
            Err(Stop::Skipped) => {
                self.ledger.skip(&footprint.instantiation);
                None
            }
            Err(other) => return Err(other),
        };
        Ok(ScriptInstance { footprint, instance })
    }

    /// Instantiates a module that should fail to link, and so would change nothing even if it were not skipped.
    pub fn link_only(&mut self, module: &ScriptModule) -> Outcome<Instance> {
        let footprint = self.footprint(module)?;
        self.link(module, &footprint)
    }

    fn footprint(&mut self, module: &ScriptModule) -> Outcome<Footprint> {
        let provider = |name: &str| self.registered.get(name).map(|instance| &instance.footprint);
        Footprint::new(&module.binary, provider, &mut self.ledger).map_err(|error| Stop::Failed(error.to_string()))
    }

    fn link(&mut self, module: &ScriptModule, footprint: &Footprint) -> Outcome<Instance> {
        let module = module.supported()?;
        if self.ledger.is_stale(&footprint.instantiation) {
            return Err(Stop::Skipped);
        }
        // The linker is a new one because registering a name again must also drop the old instance's exports.
        let mut linker = Linker::new(self.store.engine());
        spectest::define_functions(linker.allow_shadowing(true))?;
        for import in module.imports() {
            if let Some(provider) = self.registered.get(import.module())
                && let Some(export) = provider.live()?.get_export(&mut self.store, import.name())
            {
                linker.define(import.module(), import.name(), export)?;
            }
        }
        Ok(linker.instantiate(&mut self.store, module)?)
    }

    pub fn invoke(&mut self, call: &WastInvoke) -> Outcome<Vec<Val>> {
        let instance = self.use_export(call.module, call.name)?;
        let function = instance.get_func(&mut self.store, call.name).ok_or_else(|| no_export("function", call.name))?;
        let params: Option<Vec<_>> = call.args.iter().map(|arg| values::argument(&mut self.store, arg)).collect();
        let params = params.ok_or_else(|| Stop::Failed("an argument is of an unsupported type".to_owned()))?;
        let mut results = vec![Val::I32(0); function.ty(&self.store)?.results().len()];
        function.call(&mut self.store, &params, &mut results)?;
        Ok(results)
    }

    pub fn read_global(&mut self, instance: Option<Id>, name: &str) -> Outcome<Val> {
        let instance = self.use_export(instance, name)?;
        let global = instance.get_global(&mut self.store, name).ok_or_else(|| no_export("global", name))?;
        Ok(global.get(&mut self.store)?)
    }

    /// The instance on which to use an export. If that use must be skipped, notes what it would have changed.
    fn use_export(&mut self, instance: Option<Id>, export: &str) -> Outcome<Instance> {
        let instance = self.instances.get(instance)?;
        let effects = instance.footprint.of_using(export);
        if instance.instance.is_none() || self.ledger.is_stale(&effects) {
            self.ledger.skip(&effects);
            return Err(Stop::Skipped);
        }
        instance.live()
    }
}

fn no_export(kind: &str, name: &str) -> Stop {
    Stop::Failed(format!("no exported {kind} is named {name:?}"))
}

//! A guest that forwards each WASI call, so that a test can make the calls one by one and look at memory in between.

use std::fs;
use std::path::PathBuf;

use skerry::{Config, Engine, Instance, Linker, Memory, Module, Store, Val, ValType};
use skerry_wasi::WasiCtx;
use tempfile::TempDir;

use crate::abi::*;

#[path = "../cli/command.rs"]
mod command;

/// The descriptor of the guest's folder.
pub const ROOT: u64 = 3;
/// 64 KiB that tests use for results.
pub const OUT: u64 = 0;
pub const MEMORY_SIZE: u64 = 64 << 16;

/// A parameter of a call. A string is copied into memory and passed as its address and length.
pub trait Param {
    fn lower(&self, guest: &mut Guest) -> Vec<u64>;
}

impl Param for u64 {
    fn lower(&self, _: &mut Guest) -> Vec<u64> {
        vec![*self]
    }
}

impl Param for &str {
    fn lower(&self, guest: &mut Guest) -> Vec<u64> {
        vec![guest.put(self.as_bytes()), self.len() as u64]
    }
}

/// `call!(guest.fd_close(3))` makes the call and gives its error number.
macro_rules! call {
    ($guest:ident.$name:ident($($param:expr),*)) => {
        $guest.call(stringify!($name), &[$(&$param),*])
    };
}
pub(crate) use call;

pub struct Guest {
    store: Store<WasiCtx>,
    instance: Instance,
    memory: Memory,
    next_free: u64,
    /// Holds `root`, which is the guest's folder, and whatever a test puts beside it.
    parent: TempDir,
}

/// Runs `test` in each mode on a new guest, whose folder holds `file` with the text "0123456789".
pub fn in_every_mode(test: impl Fn(&mut Guest)) {
    for mode in command::MODES {
        println!("with {mode:?}");
        let command = command::skerry(mode);
        let flag = |name: &str| command.get_envs().find(|(flag, _)| *flag == name)?.1?.to_str().map(str::to_owned);
        test(&mut Guest::new(&Engine::new(&Config::from_vars(flag).unwrap()).unwrap()));
    }
}

fn forwarding_module() -> String {
    let (mut imports, mut exports) = (String::new(), String::new());
    for (name, params) in CALLS.split_whitespace().map(|call| call.split_once(':').unwrap()) {
        let types: String = params.chars().map(|param| if param == 'I' { " i64" } else { " i32" }).collect();
        let args: String = (0..params.len()).map(|index| format!(" (local.get {index})")).collect();
        imports += &format!(r#"(import "wasi_snapshot_preview1" "{name}" (func ${name} (param{types}) (result i32)))"#);
        exports += &format!(r#"(func (export "{name}") (param{types}) (result i32) (call ${name}{args}))"#);
    }
    format!(r#"(module {imports} {exports} (memory (export "memory") {}))"#, MEMORY_SIZE >> 16)
}

impl Guest {
    fn new(engine: &Engine) -> Self {
        let parent = TempDir::new().unwrap();
        let root = parent.path().join("root");
        fs::create_dir(&root).unwrap();
        fs::write(root.join("file"), "0123456789").unwrap();
        let wasi = WasiCtx::builder().args(["guest", ""]).env("KEY", "value").preopen_dir(root, "/").build().unwrap();

        let mut store = Store::new(engine, wasi);
        let mut linker = Linker::new(engine);
        skerry_wasi::add_to_linker(&mut linker, |wasi| wasi).unwrap();
        let instance = linker.instantiate(&mut store, &Module::new(engine, forwarding_module()).unwrap()).unwrap();
        let memory = instance.get_memory(&mut store, "memory").unwrap();
        Self { store, instance, memory, next_free: 1 << 16, parent }
    }

    /// Where the host finds a path that is relative to the guest's folder.
    pub fn host_path(&self, path: &str) -> PathBuf {
        self.parent.path().join("root").join(path)
    }

    pub fn host_text(&self, path: &str) -> String {
        fs::read_to_string(self.host_path(path)).unwrap()
    }

    pub fn call(&mut self, name: &str, params: &[&dyn Param]) -> u16 {
        let params: Vec<u64> = params.iter().flat_map(|param| param.lower(self)).collect();
        let function = self.instance.get_func(&mut self.store, name).unwrap();
        let ty = function.ty(&self.store).unwrap();
        assert_eq!(params.len(), ty.params().len(), "parameters of {name}");
        let typed = |(value, ty): (u64, &ValType)| match ty {
            ValType::I64 => Val::I64(value as i64),
            _ => Val::I32(value as i32),
        };
        let params: Vec<Val> = params.into_iter().zip(ty.params()).map(typed).collect();
        let mut results = [Val::I32(-1)];
        function.call(&mut self.store, &params, &mut results).unwrap();
        let [Val::I32(errno)] = results else { panic!("{name} returned {results:?}") };
        errno.try_into().unwrap()
    }

    pub fn bytes(&mut self, address: u64, length: u64) -> &mut [u8] {
        &mut self.memory.data_mut(&mut self.store).unwrap()[address as usize..][..length as usize]
    }

    /// The little-endian number of `size` bytes at `address`.
    pub fn number(&mut self, address: u64, size: u64) -> u64 {
        self.bytes(address, size).iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
    }

    /// Copies bytes to unused memory, and returns their address.
    pub fn put(&mut self, bytes: &[u8]) -> u64 {
        let address = self.next_free;
        self.next_free += bytes.len() as u64;
        self.bytes(address, bytes.len() as u64).copy_from_slice(bytes);
        address
    }

    /// Stores an iovec for each address and length.
    pub fn put_iovecs(&mut self, buffers: &[(u64, u64)]) -> u64 {
        let bytes: Vec<u8> =
            buffers.iter().flat_map(|(address, length)| (address | length << 32).to_le_bytes()).collect();
        self.put(&bytes)
    }

    /// The 32-bit result at `OUT` of a call that ended with `errno`.
    pub fn result(&mut self, errno: u16) -> Result<u64, u16> {
        if errno == SUCCESS { Ok(self.number(OUT, 4)) } else { Err(errno) }
    }

    pub fn open(&mut self, path: &str, open_flags: u64, rights: u64) -> Result<u64, u16> {
        let errno = call!(self.path_open(ROOT, FOLLOW, path, open_flags, rights, 0, 0, OUT));
        self.result(errno)
    }

    /// Reads up to 100 bytes.
    pub fn read(&mut self, fd: u64) -> Result<String, u16> {
        let iovecs = self.put_iovecs(&[(OUT + 8, 100)]);
        let errno = call!(self.fd_read(fd, iovecs, 1, OUT));
        let length = self.result(errno)?;
        Ok(String::from_utf8(self.bytes(OUT + 8, length).to_vec()).unwrap())
    }

    pub fn write(&mut self, fd: u64, text: &str) -> Result<u64, u16> {
        let address = self.put(text.as_bytes());
        let iovecs = self.put_iovecs(&[(address, text.len() as u64)]);
        let errno = call!(self.fd_write(fd, iovecs, 1, OUT));
        self.result(errno)
    }
}

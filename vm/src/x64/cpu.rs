//! What the processor must have, and the registers that Rust reads or sets.

use std::arch::{asm, is_x86_feature_detected};
use std::ffi::c_void;

use skerry_jit::abi::registers::{FRAME, interpreter};
use skerry_jit::x64::Reg;

use crate::runtime::os;
use crate::{Error, Result, Trap};

/// Fails, naming what is missing, unless generated code can run here.
pub fn check_support() -> Result<()> {
    let requirements = [
        ("AVX2", is_x86_feature_detected!("avx2")),
        ("BMI1", is_x86_feature_detected!("bmi1")),
        ("BMI2", is_x86_feature_detected!("bmi2")),
        ("FMA", is_x86_feature_detected!("fma")),
        ("LZCNT", is_x86_feature_detected!("lzcnt")),
        ("POPCNT", is_x86_feature_detected!("popcnt")),
        ("FSGSBASE (Linux 5.9 or later)", os::allows_setting_gs()),
    ];
    match requirements.iter().find(|(_, present)| !present) {
        Some((missing, _)) => Err(Error::msg(format!("Skerry needs {missing}, which this machine does not have"))),
        None => Ok(()),
    }
}

/// The address that guest code takes for the start of its memory.
fn heap_base() -> usize {
    let base;
    // SAFETY: `check_support` has found the instruction, and it only reads.
    unsafe { asm!("rdgsbase {}", out(reg) base, options(nomem, nostack, preserves_flags)) };
    base
}

/// Writing the register is much slower than reading it, and it is usually right already.
#[inline]
pub fn set_heap_base(base: usize) {
    if heap_base() != base {
        // SAFETY: `check_support` has found the instruction, and nothing but guest code uses `gs` on Linux.
        unsafe { asm!("wrgsbase {}", in(reg) base, options(nostack, preserves_flags)) };
    }
}

/// The trap that the instruction at `address` raises, if it is a `ud2` followed by a trap's code.
///
/// # Safety
/// `address` must be in generated code.
pub unsafe fn trap_at(address: usize) -> Option<Trap> {
    // SAFETY: the caller vouches for the address.
    match unsafe { (address as *const [u8; 3]).read() } {
        [0x0f, 0x0b, code] => Trap::from_code(code),
        _ => None,
    }
}

/// The registers of a thread that a signal has stopped.
pub struct InterruptedState<'a>(&'a mut [libc::greg_t]);

impl InterruptedState<'_> {
    /// # Safety
    /// `context` must be the third argument of a running signal handler.
    pub unsafe fn new(context: *mut c_void) -> Self {
        // SAFETY: the caller vouches for the pointer.
        Self(unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs })
    }

    fn register(&self, reg: Reg) -> usize {
        use libc::{REG_R8, REG_RAX, REG_RBP, REG_RBX, REG_RCX, REG_RDI, REG_RDX, REG_RSI, REG_RSP};
        let first_eight = [REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI];
        let position = first_eight.get(reg.index()).copied().unwrap_or(REG_R8 + i32::from(reg.number()) - 8);
        self.0[position as usize] as usize
    }

    pub fn instruction(&self) -> usize {
        self.0[libc::REG_RIP as usize] as usize
    }

    pub fn frame(&self) -> usize {
        self.register(FRAME)
    }

    pub fn step(&self) -> usize {
        self.register(interpreter::STEP)
    }

    pub fn resume_at(&mut self, address: usize) {
        self.0[libc::REG_RIP as usize] = address as libc::greg_t;
    }
}

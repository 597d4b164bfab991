//! The fixed routines between tiers, instances and the host. One copy serves the whole process.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

use dynasmrt::DynamicLabel;
use skerry_jit::abi::context::{Context, Extent, FuncRef, FunctionCell, StoreHeader};
use skerry_jit::abi::frame::{self, SavedRegisters, foreign, interpreted};
use skerry_jit::abi::registers::interpreter::{PROFILE, STEP};
use skerry_jit::abi::registers::{
    ALLOCATABLE, CALLEE, CALLEE_CELL, CALLEE_SAVED, CONTEXT, EXCEPTION, FLOAT_ARGUMENTS, FLOAT_RESULT, FRAME,
    INT_ARGUMENTS, INT_RESULT, RESUME_ADDRESS, STACK,
};
use skerry_jit::operator::Type;
use skerry_jit::x64;
use skerry_jit::x64::calls::{self, Transfer};
use skerry_jit::x64::{Address, Assembled, Assembler, Class, Reg, RegSet};

use crate::runtime::code::{CodeSpace, OutOfCodeMemory};
use crate::runtime::requests::{Outcome, request, serve};

const SAVED_SIZE: i32 = size_of::<SavedRegisters>() as i32;
/// What System V has a callee preserve.
const HOST_CALLEE_SAVED: [Reg; 6] = [Reg::RBP, Reg::RBX, Reg::R12, Reg::R13, Reg::R14, Reg::R15];

/// Takes the argument registers, which get the result; the function; and its transfer area on the guest stack.
type Enter = unsafe extern "C" fn(*mut SavedRegisters, *const FuncRef, usize);

pub struct Stubs {
    pub enter: Enter,
    /// Abandons the guest's frames and returns from `enter`.
    pub unwind: usize,
    /// Carries out the builtin numbered in the callee register.
    pub call_builtin: usize,
    /// The entry of a function that has no code yet.
    pub first_call: usize,
    /// Its entry calls the reference in the callee register, which is another instance's or the host's.
    pub foreign_cell: FunctionCell,
    pub poll_at_entry: usize,
    pub poll_at_loop: usize,
    pub side_exit: usize,
    space: CodeSpace,
}

impl Stubs {
    pub fn contains(&self, address: usize) -> bool {
        self.space.contains(address)
    }
}

static STUBS: OnceLock<Stubs> = OnceLock::new();

pub fn initialize_stubs() -> Result<(), OutOfCodeMemory> {
    if STUBS.get().is_none() {
        _ = STUBS.set(generate()?);
    }
    Ok(())
}

pub fn stubs() -> &'static Stubs {
    STUBS.get().expect("making an engine generates the stubs")
}

/// What a direct call goes to while its callee has no compiled code.
pub fn entry_thunk(cell: &FunctionCell) -> Vec<u8> {
    let mut asm = Assembler::default();
    asm.mov_bits(CALLEE_CELL, std::ptr::from_ref(cell).expose_provenance() as u64);
    x64!(asm ; jmp QWORD [Rq(CALLEE_CELL) + FunctionCell::ENTRY]);
    asm.finish().bytes
}

fn generate() -> Result<Stubs, OutOfCodeMemory> {
    let mut asm = Assembler::default();
    let call_rust = asm.raw().new_dynamic_label();
    let mut generator = Generator { asm, call_rust };
    let writers: [fn(&mut Generator); _] = [
        // This has jumps that change size, so no label of `dynasm!` may come before it.
        |generator| {
            super::bulk::short_bulk_operations(&mut generator.asm);
            generator.call_rust();
        },
        Generator::enter,
        Generator::unwind,
        Generator::first_call,
        Generator::foreign_call,
        |generator| generator.poll(request::POLL_AT_ENTRY),
        |generator| generator.poll(request::POLL_AT_LOOP),
        Generator::side_exit,
    ];
    let starts = writers.map(|write| {
        let start = generator.asm.position();
        write(&mut generator);
        start
    });
    let (code, mut space) = (generator.asm.finish(), CodeSpace::default());
    let base = space.add_bytes(&code.bytes, Assembled::ALIGNMENT)?;
    let [call_builtin, enter, unwind, first_call, foreign_call, poll_at_entry, poll_at_loop, side_exit] =
        starts.map(|start| base + code.offset(start) as usize);
    Ok(Stubs {
        // SAFETY: `Generator::enter` follows System V with these parameters.
        enter: unsafe { std::mem::transmute::<usize, Enter>(enter) },
        unwind,
        call_builtin,
        first_call,
        foreign_cell: FunctionCell { entry: AtomicUsize::new(foreign_call), stream: AtomicUsize::new(0) },
        poll_at_entry,
        poll_at_loop,
        side_exit,
        space,
    })
}

fn argument_registers() -> RegSet {
    RegSet::of(&INT_ARGUMENTS) | RegSet::of(&FLOAT_ARGUMENTS)
}

fn saved(base: Reg, reg: Reg) -> Address {
    Address::at(base, SavedRegisters::offset(reg))
}

/// The widest type that `reg` holds.
fn contents(reg: Reg) -> Type {
    if reg.class() == Class::Int { Type::I64 } else { Type::V128 }
}

struct Generator {
    asm: Assembler,
    call_rust: DynamicLabel,
}

impl Generator {
    fn save(&mut self, base: Reg, registers: RegSet) {
        registers.iter().for_each(|reg| self.asm.store_slot(contents(reg), saved(base, reg), reg));
    }

    fn restore(&mut self, base: Reg, registers: RegSet) {
        registers.iter().for_each(|reg| self.asm.load_slot(contents(reg), reg, saved(base, reg)));
    }

    /// Saves `registers` in a new [`SavedRegisters`] on the stack, and points the first argument at it.
    fn push_saved(&mut self, registers: RegSet) {
        x64!(self.asm ; sub rsp, SAVED_SIZE);
        self.save(STACK, registers);
        x64!(self.asm ; mov rdi, rsp);
    }

    fn load_store_header(&mut self, to: Reg) {
        self.asm.load_word(to, Address::at(CONTEXT, Context::STORE));
    }

    /// Points `gs` at the running instance's memory.
    fn select_heap(&mut self) {
        x64!(self.asm
            ; mov Rq(CALLEE_CELL), [Rq(CONTEXT) + Context::HEAP]
            ; mov Rq(CALLEE_CELL), [Rq(CALLEE_CELL) + Extent::BASE]
            ; wrgsbase Rq(CALLEE_CELL)
        );
    }

    fn request(&mut self, number: u32) {
        self.asm.mov_bits(CALLEE, number.into());
        x64!(self.asm ; call =>self.call_rust);
    }

    /// Falls through to `unwind`, which is also how a call returns.
    fn enter(&mut self) {
        for reg in HOST_CALLEE_SAVED {
            x64!(self.asm ; push Rq(reg));
        }
        // This seventh word also leaves the host's stack aligned for calls back into Rust.
        x64!(self.asm ; push rdi ; mov Rq(CONTEXT), [rsi + FuncRef::CONTEXT]);
        self.load_store_header(Reg::RAX);
        self.select_heap();
        x64!(self.asm
            ; mov [rax + StoreHeader::HOST_STACK], rsp
            ; mov rsp, rdx
            ; xor ebp, ebp
            ; mov Rq(CALLEE_CELL), [rsi + FuncRef::CELL]
            ; mov rax, rdi
        );
        self.restore(Reg::RAX, argument_registers());
        calls::call_cell(&mut self.asm, Transfer::Call);
    }

    fn unwind(&mut self) {
        x64!(self.asm ; ->unwind:);
        self.load_store_header(Reg::RDI);
        x64!(self.asm ; mov rsp, [rdi + StoreHeader::HOST_STACK] ; pop rdi);
        self.save(Reg::RDI, RegSet::of(&[INT_RESULT, FLOAT_RESULT]));
        for reg in HOST_CALLEE_SAVED.into_iter().rev() {
            x64!(self.asm ; pop Rq(reg));
        }
        x64!(self.asm ; ret);
    }

    /// Runs [`serve`] on the host's stack, with the first five argument registers as they are.
    fn call_rust(&mut self) {
        let in_header = || frame::callee_saved_at(StoreHeader::CALLEE_SAVED);
        x64!(self.asm ; =>self.call_rust);
        calls::push_frame(&mut self.asm);
        self.load_store_header(Reg::R9);
        in_header().for_each(|(reg, offset)| self.asm.store_word(Address::at(Reg::R9, offset), reg));
        x64!(self.asm
            ; mov [r9 + StoreHeader::GUEST_FRAME], rbp
            ; mov [r9 + StoreHeader::CALLER], Rq(CONTEXT)
            ; mov rsp, [r9 + StoreHeader::HOST_STACK]
            ; mov r9d, Rd(CALLEE)
            ; mov rax, QWORD serve as *const () as i64
            ; call rax
        );
        self.load_store_header(Reg::RDI);
        in_header().for_each(|(reg, offset)| self.asm.load_word(reg, Address::at(Reg::RDI, offset)));
        x64!(self.asm
            ; cmp edx, Outcome::Failed as i32
            ; je ->unwind
            ; ja >caught
            ; leave
            ; ret
            ; caught:
            ; mov Rq(EXCEPTION), rax
            ; mov Rq(CONTEXT), [rdi + StoreHeader::CALLER]
            ; mov rbp, [rdi + StoreHeader::GUEST_FRAME]
            ; mov rsp, [rdi + StoreHeader::LANDING_STACK]
        );
        self.reload_interpreter();
        x64!(self.asm ; jmp QWORD [rdi + StoreHeader::LANDING]);
    }

    fn first_call(&mut self) {
        calls::push_frame(&mut self.asm);
        self.push_saved(argument_registers());
        x64!(self.asm ; mov rdi, Rq(CALLEE_CELL));
        self.request(request::FIRST_CALL);
        self.restore(STACK, argument_registers());
        x64!(self.asm ; mov Rq(CALLEE_CELL), rax ; leave ; jmp QWORD [rax + FunctionCell::ENTRY]);
    }

    fn switch_to_callee(&mut self, transfer: Transfer) {
        self.asm.load_word(CONTEXT, Address::at(CALLEE, FuncRef::CONTEXT));
        self.select_heap();
        self.asm.load_word(CALLEE_CELL, Address::at(CALLEE, FuncRef::CELL));
        calls::call_cell(&mut self.asm, transfer);
    }

    fn foreign_call(&mut self) {
        let (incoming, count) = (frame::incoming(0), CALLEE_CELL);
        // After a tail call from a function that this stub called, the frame that will switch back is there already.
        x64!(self.asm
            ; lea Rq(CALLEE_CELL), [->foreign_return]
            ; cmp Rq(CALLEE_CELL), [rsp]
            ; jne >needs_frame
            ; cmp QWORD [Rq(CALLEE) + FuncRef::CONTEXT], 0
            ; je >needs_frame
        );
        self.switch_to_callee(Transfer::Jump);
        x64!(self.asm ; needs_frame:);
        calls::push_frame(&mut self.asm);
        x64!(self.asm
            ; push Rq(CONTEXT)
            ; push Rq(CALLEE)
            ; cmp QWORD [Rq(CALLEE) + FuncRef::CONTEXT], 0
            ; je >host

            // This frame is in the way, so the callee gets a copy of the transfer area.
            ; mov Rd(count), [Rq(CALLEE) + FuncRef::TRANSFER_WORDS]
            ; copy_in:
            ; sub Rd(count), 1
            ; jb >call
            ; push QWORD [rbp + Rq(count) * 8 + incoming]
            ; jmp <copy_in
            ; call:
        );
        self.switch_to_callee(Transfer::Call);
        x64!(self.asm
            ; ->foreign_return:
            ; mov rsi, [rbp + foreign::CALLEE]
            ; mov ecx, [rsi + FuncRef::POPPED_WORDS]
            ; copy_out:
            ; cmp ecx, [rsi + FuncRef::TRANSFER_WORDS]
            ; jae >switch_back
            ; pop QWORD [rbp + rcx * 8 + incoming]
            ; inc ecx
            ; jmp <copy_out
            ; switch_back:
            ; mov Rq(CONTEXT), [rbp + foreign::CALLER_CONTEXT]
        );
        self.select_heap();
        x64!(self.asm ; jmp >done ; host:);
        self.push_saved(argument_registers());
        x64!(self.asm ; mov rsi, Rq(CALLEE) ; lea rdx, [rbp + incoming]);
        self.request(request::CALL_HOST);
        self.restore(STACK, RegSet::of(&[INT_RESULT, FLOAT_RESULT]));
        x64!(self.asm
            ; done:
            ; mov rcx, [rbp + foreign::CALLEE]
            ; mov ecx, [rcx + FuncRef::POPPED_WORDS]
        );
        calls::return_popping_rcx(&mut self.asm);
    }

    fn reload_interpreter(&mut self) {
        self.asm.load_word(STEP, Address::at(FRAME, interpreted::SAVED_STEP));
        self.asm.load_word(PROFILE, Address::at(FRAME, interpreted::PROFILE));
    }

    /// Goes on with the current step, or drops the frame and enters compiled code as if that had been called.
    fn poll(&mut self, number: u32) {
        x64!(self.asm ; mov [rbp + interpreted::SAVED_STEP], Rq(STEP) ; mov rdi, rbp);
        self.request(number);
        self.reload_interpreter();
        x64!(self.asm ; test rax, rax ; jnz >replace ; jmp QWORD [Rq(STEP)] ; replace:);
        self.load_store_header(INT_ARGUMENTS[0]);
        self.asm.load_word(INT_ARGUMENTS[0], Address::at(INT_ARGUMENTS[0], StoreHeader::FRAME_IMAGE));
        x64!(self.asm ; leave ; jmp rax);
    }

    /// Rust answers with the frames' image, and sets the frame pointer, the callee-saved registers and where to go on.
    fn side_exit(&mut self) {
        calls::push_frame(&mut self.asm);
        self.push_saved(ALLOCATABLE);
        x64!(self.asm ; mov rsi, rbp);
        self.request(request::SIDE_EXIT);
        x64!(self.asm ; mov rcx, rax);
        self.restore(STACK, CALLEE_SAVED | RegSet::of(&[INT_RESULT, FLOAT_RESULT, RESUME_ADDRESS]));
        self.load_store_header(Reg::RSI);
        x64!(self.asm
            ; mov rsi, [rsi + StoreHeader::FRAME_IMAGE]
            ; mov rdi, [rbp + frame::CALLER_FRAME]
            ; mov rbp, [rsp + SavedRegisters::offset(FRAME)]
            ; sub rdi, rcx
            ; mov rsp, rdi
            ; rep movsb
        );
        self.reload_interpreter();
        x64!(self.asm ; jmp Rq(RESUME_ADDRESS));
    }
}

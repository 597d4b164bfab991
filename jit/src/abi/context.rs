//! The runtime's structures that generated code reads, with their offsets.

use std::mem::offset_of;
use std::sync::atomic::AtomicUsize;

use super::frame::CalleeSaved;

/// Declares a `#[repr(C)]` structure and, for fields that generated code uses, a constant with the offset.
macro_rules! shared_struct {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $field:ident: $ty:ty $(=> $offset:ident)?,)* }) => {
        $(#[$meta])*
        #[repr(C)]
        pub struct $name {
            $($(#[$doc])* pub $field: $ty,)*
        }

        impl $name {
            $($(pub const $offset: i32 = offset_of!($name, $field) as i32;)?)*
        }
    };
}

shared_struct! {
    /// The start of an instance's context. Its globals, tables, memories and so on follow; see [`ContextLayout`].
    Context {
        store: *mut StoreHeader => STORE,
        /// Its first memory, which `gs` points into while it runs. Empty if it has none.
        heap: *mut Extent => HEAP,
        /// The cell whose entry calls a function of another instance or of the host.
        foreign_cell: *const FunctionCell => FOREIGN_CELL,
        /// The stub that calls the builtin numbered in the callee register.
        call_builtin: usize => CALL_BUILTIN,
        /// The stub that turns the calling compiled frame into an interpreted one.
        side_exit: usize => SIDE_EXIT,
        /// The stubs that the interpreter jumps to when its countdown ends.
        poll_at_entry: usize => POLL_AT_ENTRY,
        poll_at_loop: usize => POLL_AT_LOOP,
        /// The instance's position in its store.
        instance: usize,
    }
}

shared_struct! {
    /// The state of a store's innermost call into the guest.
    #[derive(Clone, Copy, Default)]
    StoreHeader {
        /// Where the host's stack stood when the guest was entered.
        host_stack: usize => HOST_STACK,
        /// Where the guest's stack stood then. Zero outside any call.
        stack_top: usize,
        /// The lowest guest frame, while Rust runs on the guest's behalf.
        guest_frame: usize => GUEST_FRAME,
        /// The context of the instance that asked Rust to run.
        caller: usize => CALLER,
        /// The image of an interpreted frame, on its way into or out of compiled code.
        frame_image: usize => FRAME_IMAGE,
        /// The guest's callee-saved registers, while Rust runs.
        callee_saved: CalleeSaved => CALLEE_SAVED,
        /// Where an exception lands, and the stack pointer there. The frame and context are in the fields above.
        landing: usize => LANDING,
        landing_stack: usize => LANDING_STACK,
    }
}

shared_struct! {
    /// The current bytes of a memory or elements of a table.
    #[derive(Clone, Copy)]
    Extent {
        base: *mut u8 => BASE,
        /// In bytes for a memory, in elements for a table.
        length: usize => LENGTH,
    }
}

shared_struct! {
    /// How to enter one function of a module, whichever tier it is in. All instances share it.
    #[derive(Default)]
    FunctionCell {
        entry: AtomicUsize => ENTRY,
        /// The interpreter's stream, once the function is translated.
        stream: AtomicUsize => STREAM,
    }
}

shared_struct! {
    /// What a function reference points to.
    #[derive(Clone, Copy)]
    FuncRef {
        /// Null for a host function.
        context: *mut Context => CONTEXT,
        cell: *const FunctionCell => CELL,
        /// Equal for two functions exactly when their types are.
        type_id: u32 => TYPE_ID,
        /// The function's index in its module, or a host function's position in its store.
        index: u32,
        /// The words of arguments on the stack.
        popped_words: u32 => POPPED_WORDS,
        /// The size of the transfer area.
        transfer_words: u32 => TRANSFER_WORDS,
    }
}

/// Where an instance keeps something, as an offset from its context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The thing itself is here: the instance defines it.
    Inline(i32),
    /// A pointer to it is here: the instance imports it.
    Imported(i32),
}

impl Place {
    pub fn offset(self) -> i32 {
        let (Place::Inline(offset) | Place::Imported(offset)) = self;
        offset
    }
}

/// Hands out the places after a [`Context`].
#[derive(Debug)]
pub struct ContextLayout {
    size: usize,
}

impl Default for ContextLayout {
    fn default() -> Self {
        Self { size: size_of::<Context>() }
    }
}

impl ContextLayout {
    /// A place for a `T` that the instance defines.
    pub fn inline<T>(&mut self) -> Place {
        Place::Inline(self.reserve(size_of::<T>()))
    }

    /// A place for something that the instance imports.
    pub fn imported(&mut self) -> Place {
        Place::Imported(self.reserve(size_of::<usize>()))
    }

    /// The size of the whole context in words.
    pub fn words(&self) -> usize {
        self.size / size_of::<u64>()
    }

    fn reserve(&mut self, bytes: usize) -> i32 {
        // Validation allows a million of each kind of thing, so this stays far below 2 GiB.
        let offset = self.size as i32;
        self.size += bytes.next_multiple_of(size_of::<u64>());
        offset
    }
}
